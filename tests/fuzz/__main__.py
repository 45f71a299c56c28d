"""Runs libFuzzer on one target after another. `./dev fuzz` builds it and calls this."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.programs import Programs

from .leaks import LSAN_OPTIONS
from .seeds import SEEDS, write_seeds

# Past these, an input counts as a fault. The memory allows for docs/limits.md and for ASan.
CAPS = ["-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512", "-max_len=32768"]


def fuzz(fuzzer: Path, target: str, seconds: int, program: Programs) -> bool:
    """The inputs that reach new code are kept, so a later run goes on from there."""
    folder = fuzzer.parent / target
    corpus, log = folder / "corpus", folder / "log"
    corpus.mkdir(parents=True, exist_ok=True)
    write_seeds(target, corpus, program)
    # Names of fields are GLib's quarks, whose table is dropped on purpose each time that it grows.
    leaks = int(target != "filters")
    before = os.times()
    with log.open("w") as output:
        status = subprocess.call(
            [fuzzer, *CAPS, f"-max_total_time={seconds}", "-print_final_stats=1",
             f"-detect_leaks={leaks}",
             f"-artifact_prefix={folder}/", corpus], stdout=output, stderr=output,
            env=os.environ | {"SONDE_FUZZ_TARGET": target, "G_SLICE": "always-malloc",
                              "ASAN_OPTIONS": f"detect_leaks={leaks}",
                              "LSAN_OPTIONS": LSAN_OPTIONS,
                              "UBSAN_OPTIONS": "print_stacktrace=1"})
    after = os.times()
    spent = (after.children_user + after.children_system
             - before.children_user - before.children_system)
    runs = re.findall(r"number_of_executed_units: (\d+)", log.read_text(errors="replace")) or ["?"]
    print(f"{target:10} {runs[-1]:>10} runs {spent:6.0f} CPU-seconds  "
          + (f"FAULT: see {log}" if status else "no fault"), flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", usage="%(prog)s [SECONDS] [TARGET...]",
                                     epilog=f"targets: {' '.join(SEEDS)}")
    parser.add_argument("--fuzzer", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    options = parser.parse_args()
    words = options.words
    seconds = int(words.pop(0)) if words and words[0].isdecimal() else 600
    if seconds == 0 or not set(words) <= set(SEEDS):
        parser.error(f"give at least one second, and targets among: {' '.join(SEEDS)}")
    with tempfile.TemporaryDirectory() as folder:
        program = Programs(Path(folder))
        passed = [fuzz(options.fuzzer, target, seconds, program) for target in words or SEEDS]
    return 0 if all(passed) else 1


sys.exit(main())
