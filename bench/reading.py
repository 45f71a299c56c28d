"""The rows that read a large recording of call chains."""

import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.perfdata import Recording

from .figure import Bench, Figure, saving
from .inputs import CALL_PATHS, WORKLOADS, prepare, sample_count
from .measure import Cost, Failure, Profiler, interleave

GRAPHS = "report", "--stdio", "-g", "graph,0.5,caller", "--children"
FLAT = "report", "--stdio", "-g", "none", "--no-children"
GROWTH = 10
SAMPLES_A_STACK = 4
SAMPLES_A_ROUND = 2000
LOAD_ADDRESS = 0x555555554000


def prepare_floor(bench: Bench, recording: Path) -> Profiler:
    """The bare loop, which has been tried on `recording`."""
    floor = Profiler(bench.inputs / "floor", bench.inputs)
    subprocess.run(["gcc", "-O2", WORKLOADS / "floor.c", "-o", floor.path], check=True)
    # This also brings the file into memory, for whoever goes first.
    if int(floor.text(recording).split()[0]) != sample_count(bench.perf, recording):
        raise Failure(f"the bare loop and perf disagree on the samples in {recording}")
    return floor


def race_with_floor(bench: Bench, recording: Path, arguments: tuple[str, ...], repeats: int,
                    keeps_output: bool = True) -> list[Cost]:
    """What the command costs perf and sonde, and what the bare loop costs."""
    floor = prepare_floor(bench, recording)
    return interleave(repeats, [
        *(partial(profiler.run, *arguments, "-i", recording, keeps_output=keeps_output)
          for profiler in (bench.perf, bench.sonde)), partial(floor.run, recording)])


def time_figures(work: str, costs: list[Cost], target: int) -> Iterator[Figure]:
    """In the second, the floor stands in perf's column."""
    perf, sonde, floor = (cost.seconds for cost in costs)
    yield saving(work, perf, sonde, "{:.3f} s", target)
    yield Figure("  beside the floor", f"{floor:.3f} s", f"{sonde:.3f} s", floor / sonde, "", True)


def program_rows(profiler: Profiler) -> list[list[str]]:
    lines = profiler.output.read_text().splitlines()
    return sorted(line.split() for line in lines if "[.] step_" in line)


def check_same_rows(bench: Bench) -> None:
    if not program_rows(bench.perf) or program_rows(bench.perf) != program_rows(bench.sonde):
        raise Failure("perf and sonde give the program's functions different shares")


def report(bench: Bench) -> Iterator[Figure]:
    """report with children and call graphs, on 435,000 samples of 25 frames (one repeat)"""
    recording = prepare(CALL_PATHS, bench.perf, bench.inputs)
    work = f"report, {sample_count(bench.perf, recording):,} samples"
    perf, sonde, _ = costs = race_with_floor(bench, recording, GRAPHS, repeats=1)
    yield from time_figures(f"{work}: time", costs, 30)
    yield saving(f"{work}: memory", perf.peak_bytes / 1e6, sonde.peak_bytes / 1e6, "{:,.0f} MB", 4)


def flat(bench: Bench) -> Iterator[Figure]:
    """the flat report of those samples"""
    recording = prepare(CALL_PATHS, bench.perf, bench.inputs)
    costs = race_with_floor(bench, recording, FLAT, 3 * bench.repeats)
    check_same_rows(bench)
    yield from time_figures("flat report", costs, 3)


def take_line_count(profiler: Profiler) -> int:
    """Without inline frames, of which perf finds fewer. Removes the output, which is large."""
    count = subprocess.run(["grep", "-cvF", "(inlined)", profiler.output], env={"LC_ALL": "C"},
                           capture_output=True).stdout
    profiler.output.unlink()
    return int(count)


def chains(bench: Bench) -> Iterator[Figure]:
    """script of those samples, 700 MB of text, to /dev/null and to a file"""
    recording = prepare(CALL_PATHS, bench.perf, bench.inputs)
    costs = race_with_floor(bench, recording, ("script",), bench.repeats, keeps_output=False)
    yield from time_figures("script of call chains", costs, 10)
    perf, sonde = bench.race("script", "-i", recording)
    theirs, ours = take_line_count(bench.perf), take_line_count(bench.sonde)
    if abs(ours - theirs) > theirs / 100:
        raise Failure(f"perf printed {theirs:,} lines, and sonde {ours:,}")
    yield Figure("  to a file", f"{perf.seconds:.3f} s", f"{sonde.seconds:.3f} s",
                 perf.seconds / sonde.seconds, "", True)


@dataclass(frozen=True)
class Size:
    samples: int = 40_000
    processes: int = 2_000
    depth: int = 25


def random_stacks(program: Path, size: Size) -> list[list[int]]:
    """Leaf first. Each function has two callees, so stacks share their beginnings."""
    symbols = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    places = [LOAD_ADDRESS + int(line.split()[0], 16) + 1
              for line in symbols.splitlines() if " step_" in line]
    chance = random.Random(1)
    callees = {place: chance.sample(places, 2) for place in places}
    stacks = [places[:1] for _ in range(size.samples // SAMPLES_A_STACK)]
    for stack in stacks:
        while len(stack) < size.depth:
            stack.append(callees[stack[-1]][chance.getrandbits(1)])
    return [stack[::-1] for stack in stacks]


def made_up_recording(program: Path, size: Size) -> Path:
    """Of exactly this size, which no real run would be. All its processes are alive at once."""
    path = program.with_name(f"growth-{size.samples}-{size.processes}-{size.depth}.data")
    if path.exists() and path.stat().st_mtime > max(program.stat().st_mtime,
                                                    Path(__file__).stat().st_mtime):
        return path
    data = Recording()
    pids = range(1000, 1000 + size.processes)
    for pid in pids:
        data.fork(pid=pid)
        data.comm(program.name, exec=True, pid=pid)
        data.mmap2(LOAD_ADDRESS, program.stat().st_size, str(program), pid=pid)
    stacks = random_stacks(program, size)
    chance = random.Random(2)
    for number in range(size.samples):
        data.sample(*chance.choice(stacks), pid=chance.choice(pids))
        if number % SAMPLES_A_ROUND == 0:
            data.finish_round()
    return data.write(path)


def growth_figure(work: str, before: float, after: float, form: str) -> Figure:
    """The smaller input stands in perf's column, and the ratio is how much the cost grew."""
    return Figure(work, form.format(before), form.format(after), after / before, f"<={GROWTH}x",
                  after / before <= GROWTH)


def growth(bench: Bench) -> Iterator[Figure]:
    """report and script on ten times the samples, the processes or the depth"""
    program = prepare(CALL_PATHS, bench.perf, bench.inputs).with_suffix("")
    small = made_up_recording(program, Size())
    for what, amount in vars(Size()).items():
        large = made_up_recording(program, replace(Size(), **{what: GROWTH * amount}))
        for command in GRAPHS, ("script",):
            before, after = interleave(3 * bench.repeats, [
                partial(bench.sonde.run, *command, "-i", recording, keeps_output=False)
                for recording in (small, large)])
            work = f"{GROWTH}x the {what}: {command[0]}"
            yield growth_figure(f"{work} time", before.seconds, after.seconds, "{:.3f} s")
            yield growth_figure(f"{work} memory", before.peak_bytes / 1e6, after.peak_bytes / 1e6,
                                "{:,.0f} MB")
