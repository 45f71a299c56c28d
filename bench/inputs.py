"""What both profilers work on: large recordings, which perf makes once, and a source tree."""

import hashlib
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from .measure import Failure, Profiler

WORKLOADS = Path(__file__).resolve().parent / "workloads"


@dataclass(frozen=True)
class Recipe:
    source: str
    compile: tuple[str, ...]
    call_graph: str
    samples: int
    period_microseconds: int


CALL_PATHS = Recipe("call_paths.c", ("gcc", "-O2", "-g", "-fno-omit-frame-pointer",
                                     "-fno-optimize-sibling-calls", "-fno-shrink-wrap"),
                    "fp", samples=435_000, period_microseconds=50)
MILLION = replace(CALL_PATHS, samples=1_050_000)
INLINED = Recipe("inlined.cc", ("g++", "-O2", "-g"), "dwarf", samples=28_000,
                 period_microseconds=500)


def sample_count(perf: Profiler, recording: Path) -> int:
    match = re.search(r"SAMPLE events: +(\d+)", perf.text("report", "--stats", "-i", recording))
    if not match:
        raise Failure(f"{recording} has no samples")
    return int(match[1])


def prepare(recipe: Recipe, perf: Profiler, folder: Path) -> Path:
    """The recording of `recipe` in `folder`. It is made anew if the recipe or its source differ."""
    source = WORKLOADS / recipe.source
    program = folder / source.stem
    recording = program.with_suffix(".data")
    stamp = program.with_suffix(".recipe")
    digest = hashlib.sha256(repr(recipe).encode() + source.read_bytes()).hexdigest()
    if recording.exists() and stamp.exists() and stamp.read_text() == digest:
        return recording

    milliseconds = recipe.samples * recipe.period_microseconds // 1000
    print(f"bench: recording {recording} ({milliseconds // 1000} s)", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    recording.unlink(missing_ok=True)
    subprocess.run([*recipe.compile, source, "-o", program], check=True)
    perf.run("record", "--no-bpf-event", "-e", "cpu-clock", "--call-graph", recipe.call_graph,
             "-c", str(1000 * recipe.period_microseconds), "-o", recording,
             program, str(milliseconds))
    stamp.write_text(digest)
    return recording


def write_project(folder: Path, files: int) -> None:
    """Small C files, and a Makefile that compiles each of them."""
    for number in range(files):
        (folder / f"unit{number}.c").write_text(
            f"int sum{number}(const int *values, int count) {{\n"
            f"    int sum = {number};\n"
            "    while (count-- > 0) sum += values[count];\n"
            "    return sum;\n}\n")
    (folder / "Makefile").write_text(
        "CC = gcc\nCFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
