"""The rows on recording: how whole the stacks are, and what it costs to take them."""

import math
import os
import random
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .figure import Bench, Figure, share
from .footprint import footprint
from .inputs import WORKLOADS, write_project
from .measure import Failure, Profiler
from .stacks import is_whole, stacks

USUAL_COPY = "--call-graph", "dwarf"
LARGEST_COPY = "--call-graph", "dwarf,65528"
PYTHON = "/usr/bin/python3", str(WORKLOADS / "interpreter.py")
TAKE_OVER_SECONDS = 0.3
SHORT_FILES = 100
ROUNDS_A_REPEAT = 4


def record(rate: int, *arguments: str | Path) -> list[str | Path]:
    return ["record", "--no-bpf-event", "-F", str(rate), "-o", "perf.data", *arguments]


def build_deep(bench: Bench) -> Path:
    program = bench.sonde.folder / "deep"
    subprocess.run(["gcc", "-O2", "-g", WORKLOADS / "deep.c", "-o", program], check=True)
    return program


def whole_share(profiler: Profiler, *arguments: str | Path) -> float:
    """The percentage of whole stacks among the samples that follow the first 300 ms."""
    profiler.run(*record(999, *arguments))
    first = float(profiler.text("script", "-F", "time").split(":", 1)[0])
    found = stacks(profiler.text("script", "--no-inline", "--max-stack", "4096",
                                 "--time", f"{first + TAKE_OVER_SECONDS:.6f},"))
    if not found:
        raise Failure(f"{profiler.path} recorded no samples")
    return 100 * sum(map(is_whole, found)) / len(found)


def whole(bench: Bench) -> Iterator[Figure]:
    """whole stacks as root after 300 ms, beside perf's largest copy"""
    if os.geteuid() != 0:
        raise Failure("only root can unwind in the kernel; use sudo")
    for profiler in bench.perf, bench.sonde:
        write_project(profiler.folder, SHORT_FILES)
    commands = {
        "1,000 frames of 512 bytes": (str(build_deep(bench)), "1000", "1000"),
        "g++ -O2": ("g++", "-O2", "-c", str(WORKLOADS / "regex.cc")),
        f"make -j2 of {SHORT_FILES} files": ("make", "-s", "-B", "-j2"),
    }
    for work, command in commands.items():
        yield share(f"whole stacks, {work}", whole_share(bench.perf, *LARGEST_COPY, *command),
                    whole_share(bench.sonde, *command), 99)


def stretch(profiler: Profiler, *arguments: str | Path) -> float:
    """How many times longer than undisturbed work `deep` says that it took."""
    times = float(profiler.text(*arguments))
    # Else the next run would share the machine with the writing of this file.
    (profiler.folder / "perf.data").unlink(missing_ok=True)
    if math.isnan(times):
        raise Failure("other programs took the CPU in every slice; use an idle machine")
    return times


def slowdown(bench: Bench) -> Iterator[Figure]:
    """how much slower a program runs at 4,999 Hz under 30 frames, beside sampling with no stacks"""
    command = build_deep(bench), "30", "650"
    runs: dict[str, Callable[[], float]] = {
        "alone": lambda: stretch(Profiler(command[0], bench.sonde.folder), *command[1:]),
        "floor": lambda: stretch(bench.perf, *record(4999, "-N", *command)),
        "8 KB": lambda: stretch(bench.perf, *record(4999, "-N", *USUAL_COPY, *command)),
        "64 KB": lambda: stretch(bench.perf, *record(4999, "-N", *LARGEST_COPY, *command)),
        "sonde": lambda: stretch(bench.sonde, *record(4999, "-N", *command)),
    }
    shuffler = random.Random(0)
    rounds = [{name: runs[name]() for name in shuffler.sample(list(runs), len(runs))}
              for _ in range(ROUNDS_A_REPEAT * bench.repeats)]

    def points(name: str, base: str) -> list[float]:
        return [100 * (times[name] - times[base]) / times["alone"] for times in rounds]

    floor, sonde = (statistics.median(points(name, "alone")) for name in ("floor", "sonde"))
    yield Figure("slowdown at 4,999 Hz: no stacks (floor)", f"{floor:.1f}%", "-", None, "", True)
    for copy in "8 KB", "64 KB":
        perf = statistics.median(points(copy, "alone"))
        yield Figure(f"slowdown at 4,999 Hz: perf copies {copy}", f"{perf:.1f}%", f"{sonde:.1f}%",
                     perf / sonde, "", True)
    low, excess, high = statistics.quantiles(points("sonde", "floor"))
    yield Figure(f"points above the floor ({low:.1f} to {high:.1f})", "-", f"{excess:.1f}", None,
                 "2", excess <= 2)


def recorder(bench: Bench) -> Iterator[Figure]:
    """the recorder's own CPU and memory, over a minute of python3 at 999 Hz"""
    # Both run in the same minute. Only CPU time is compared, so neither pays for the other.
    with ThreadPoolExecutor() as pool:
        theirs = pool.submit(footprint, bench.perf, *record(999, *USUAL_COPY, *PYTHON, "60"))
        sonde = footprint(bench.sonde, *record(999, *PYTHON, "60"))
        perf = theirs.result()
    perf_cpu, cpu = (100 * use.own_seconds / use.program_seconds for use in (perf, sonde))
    yield Figure("recorder: CPU, of the program's", f"{perf_cpu:.2f}%", f"{cpu:.2f}%",
                 perf_cpu / cpu, "1%", cpu <= 1)
    yield Figure("recorder: memory beside the rings", f"{perf.peak_bytes / 1e6:.0f} MB",
                 f"{sonde.peak_bytes / 1e6:.0f} MB", perf.peak_bytes / sonde.peak_bytes, "64 MB",
                 sonde.peak_bytes <= 64e6)


def kept_and_lost(profiler: Profiler) -> tuple[int, int]:
    # The totals come first, and then what each event kept and lost.
    events = profiler.text("report", "--stats", "-i", "perf.data").split(" stats:", 2)[-1]
    kept, gone = (sum(map(int, re.findall(rf"\b{kind} events: +(\d+)", events)))
                  for kind in ("SAMPLE", "LOST_SAMPLES"))
    if not kept:
        raise Failure(f"{profiler.path} recorded no samples")
    return kept, gone


def count_losses(profiler: Profiler, *options: str) -> tuple[int, int]:
    profiler.run(*record(20_000, "-N", *options, *PYTHON, "2"))
    kept, gone = kept_and_lost(profiler)
    # sonde states apart what the kernel dropped while the rings had room, and perf does not.
    dropped = re.search(r"dropped by the kernel : (\d+)",
                        profiler.text("report", "--header-only", "-i", "perf.data"))
    (profiler.folder / "perf.data").unlink()
    return kept, gone + (int(dropped[1]) if dropped else 0)


def lost(bench: Bench) -> Iterator[Figure]:
    """samples lost at 20,000 Hz, on python3"""
    rounds = [(count_losses(bench.perf, *USUAL_COPY), count_losses(bench.sonde),
               count_losses(bench.perf)) for _ in range(bench.repeats)]
    perf, sonde, floor = (100 * sum(gone for _, gone in runs) / sum(map(sum, runs))
                          for runs in zip(*rounds))
    yield Figure("samples lost at 20,000 Hz", f"{perf:.3g}%", f"{sonde:.3g}%",
                 (100 - sonde) / (100 - perf), "none", sonde == 0)
    yield Figure("  beside no stacks (floor)", f"{floor:.3g}%", f"{sonde:.3g}%",
                 (100 - sonde) / (100 - floor), "", True)
