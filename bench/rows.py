"""What is measured, and what sonde must reach."""

import re
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from guest.debian import debug_vmlinux

from .converting import firefox
from .figure import Bench, Figure, saving, share
from .inputs import INLINED, MILLION, WORKLOADS, prepare, sample_count, write_project
from .measure import Cost, Failure, Profiler, interleave
from .page import Page, in_browser
from .reading import chains, flat, growth, report
from .recording import kept_and_lost, lost, recorder, slowdown, whole
from .stacks import is_whole, stacks
from .terminal import on_terminal

PROJECT_FILES = 500


def profile(profiler: Profiler, *arguments: str | Path) -> tuple[float, float]:
    """Records a command. Gives the percentage of whole stacks, and the file's bytes a sample."""
    profiler.run("record", "-F", "999", "-o", "perf.data", *arguments)
    found = stacks(profiler.text("script", "--no-inline", "--max-stack", "4096", "-i", "perf.data"))
    if not found:
        raise Failure(f"{profiler.path} recorded no samples")
    size = (profiler.folder / "perf.data").stat().st_size
    return 100 * sum(map(is_whole, found)) / len(found), size / len(found)


def python(bench: Bench) -> Iterator[Figure]:
    """whole stacks and file size, on Debian's python3"""
    command = "/usr/bin/python3", str(WORKLOADS / "interpreter.py")
    perf_whole, perf_size = profile(bench.perf, "--call-graph", "dwarf", *command)
    sonde_whole, sonde_size = profile(bench.sonde, *command)
    yield share("whole stacks, python3", perf_whole, sonde_whole, 99)
    yield saving("file size a sample, python3", perf_size, sonde_size, "{:,.0f} B", 100)


def compiler(bench: Bench) -> Iterator[Figure]:
    """whole stacks, on g++ -O2 compiling a file that uses <regex>"""
    command = "g++", "-O2", "-c", str(WORKLOADS / "regex.cc")
    perf_whole, _ = profile(bench.perf, "--call-graph", "dwarf", *command)
    sonde_whole, _ = profile(bench.sonde, *command)
    yield share("whole stacks, g++ -O2", perf_whole, sonde_whole, 97)


def startup(bench: Bench) -> Iterator[Figure]:
    """record --no-bpf-event true"""
    perf, sonde = bench.race("record", "--no-bpf-event", "-o", "true.data", "true",
                             repeats=7 * bench.repeats)
    yield saving("record true", perf.seconds, sonde.seconds, "{:.3f} s", 2)


def stat(bench: Bench) -> Iterator[Figure]:
    """stat true"""
    perf, sonde = bench.race("stat", "true", repeats=7 * bench.repeats)
    yield saving("stat true", perf.seconds, sonde.seconds, "{:.3f} s", 1)


def record_build(profiler: Profiler, *options: str) -> float:
    """Records a build of the project. Gives the percentage of its samples that were not lost."""
    write_project(profiler.folder, PROJECT_FILES)
    profiler.run("record", "-F", "999", "-o", "perf.data", *options, "make", "-s", "-j2")
    kept, gone = kept_and_lost(profiler)
    return 100 * kept / (kept + gone)


def in_a_second(work: str, perf: Cost, sonde: Cost) -> Figure:
    return Figure(work, f"{perf.seconds:.2f} s", f"{sonde.seconds:.2f} s",
                  perf.seconds / sonde.seconds, "1 s", sonde.seconds < 1)


def make(bench: Bench) -> Iterator[Figure]:
    """lost samples, command lines and report times, on make -j2 of 500 small files"""
    yield share("make -j2: samples not lost", record_build(bench.perf, "--call-graph", "dwarf"),
                record_build(bench.sonde), 100)
    yield in_a_second("make -j2: report --tasks", *bench.race("report", "--tasks"))
    # make, and for each file the driver, the compiler and the assembler.
    programs = 1 + 3 * PROJECT_FILES
    perf, sonde = (100 * len(re.findall(r" -j2$|\bunit\d+\.[co]\b.*", text, re.M)) / programs
                   for text in (bench.perf.output.read_text(), bench.sonde.output.read_text()))
    yield share("make -j2: command lines", perf, sonde, 95)
    yield in_a_second("make -j2: report --stdio", *bench.race("report", "--stdio"))


# What is done, its keys, and what the screen must then show.
INTERFACE_STEPS = [
    ("list", "2", r"Function.* step_"),
    ("sort by thread", "sthread,function\n", r"Tid.* step_"),
    ("sort by time", "stime\n", r"Time.* 0\.100"),
    ("sort by function", "sfunction\n", r"Function.* step_"),
    ("filter by time", "wtime > 10%\n", r"of all.*where time.* step_"),
    ("filter by stack", "w && stack has \"step_1*\"\n", r"of all.*stack has.* step_"),
    ("zoom out", "<", r"samples, [\d.]+ m?s\s+Self.* step_"),
    ("zoom to a function", ">", r"under step_"),
    ("zoom to an object", "<d", r"object call_paths"),
    ("zoom to a thread", "dt\n", r"thread \d+:call_paths"),
    ("callers", "tc", r"caller.* total"),
    ("top-down tree", "3", r"▾ main"),
    ("bottom-up tree", "4", r"▸ step_"),
    ("flame graph", "5", r"▏main"),
]


def interface_times(sonde: Profiler, recording: Path) -> list[float]:
    with on_terminal(sonde, "report", "--tui", "-i", recording) as terminal:
        return [terminal.frame("Top functions by self cost"),
                *(terminal.press(keys, f"(?s){shown}") for _, keys, shown in INTERFACE_STEPS)]


def interface(bench: Bench) -> Iterator[Figure]:
    """the terminal interface's first screen and answers, on a million samples"""
    recording = prepare(MILLION, bench.perf, bench.inputs / "million")
    runs = [interface_times(bench.sonde, recording) for _ in range(bench.repeats)]
    first, *steps = (float(statistics.median(times)) for times in zip(*runs))
    yield Figure(f"first screen, {sample_count(bench.perf, recording):,} samples", "-",
                 f"{first:.2f} s", None, "1 s", first < 1)
    for (work, _, _), seconds in zip(INTERFACE_STEPS, steps):
        yield Figure(f"interface: {work}", "-", f"{1000 * seconds:.0f} ms", None, "100 ms",
                     seconds < 0.1)


def page_times(page: Page) -> dict[str, float]:
    times = {"first drawn": page.load()}
    most = "1000000000-900000000000"
    zoomed = page.first_callees(8)
    for work, state, expected in [
        ("zoom out", "zoom=", "100.0%"),
        ("zoom", zoomed, "flame graph zoomed"),
        ("range", f"range={most}", "1 s to 900 s"),
        ("zoom the timeline", f"range={most}&span={most}", "timeline zoomed"),
    ]:
        times[work] = page.go(state, expected)
    return times


def html(bench: Bench) -> Iterator[Figure]:
    """the HTML page's size, writing, first drawing and answers, on a million samples"""
    recording = prepare(MILLION, bench.perf, bench.inputs / "million")
    [cost] = interleave(bench.repeats, [lambda: bench.sonde.run("html", "-i", recording)])
    path = bench.sonde.folder / "profile.html"
    size = path.stat().st_size / 1e6
    yield Figure(f"html, {sample_count(bench.perf, recording):,} samples: size", "-",
                 f"{size:.1f} MB", None, "10 MB", size < 10)
    yield Figure("html: written", "-", f"{cost.seconds:.2f} s", None, "3 s", cost.seconds < 3)
    with in_browser(path) as page:
        runs = [page_times(page) for _ in range(bench.repeats)]
    for work in runs[0]:
        milliseconds = 1000 * statistics.median(run[work] for run in runs)
        target = 1000 if work == "first drawn" else 100
        yield Figure(f"html: {work}", "-", f"{milliseconds:.0f} ms", None, f"{target} ms",
                     milliseconds < target)


def script(bench: Bench) -> Iterator[Figure]:
    """script with inlines, on 28,000 stack copies of a C++ program"""
    recording = prepare(INLINED, bench.perf, bench.inputs)
    count = sample_count(bench.perf, recording)
    perf, sonde = bench.race("script", "-i", recording)
    for profiler in bench.perf, bench.sonde:
        text = profiler.output.read_text(errors="replace")
        if len(stacks(text)) != count or "(inlined)" not in text:
            raise Failure(f"{profiler.path} did not print {count} samples with inline frames")
    yield saving(f"script, {count:,} stack copies", perf.seconds, sonde.seconds, "{:.2f} s", 5)


def probe(bench: Bench) -> Iterator[Figure]:
    """probe -V and -L, on the debug vmlinux of Debian's kernel"""
    vmlinux = debug_vmlinux("amd64", "linux-image-amd64")
    # The package has no source, and neither tool cares what a line says.
    source = bench.inputs / "linux"
    for name in "net/ipv4/tcp.c", "include/net/tcp.h":
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("statement;\n" * 10_000)
    for option, place, sign in (("-V", "tcp_sendmsg", "size"), ("-L", "tcp_sendmsg", "statement"),
                                ("-V", "tcp_rto_min", "sk"), ("-L", "tcp_rto_min", "statement")):
        perf, sonde = bench.race("probe", "-k", vmlinux, "-s", source, option, place)
        for profiler in bench.perf, bench.sonde:
            if sign not in profiler.output.read_text():
                raise Failure(f"{profiler.path} showed nothing for {option} {place}")
        yield saving(f"probe {option} {place}", perf.seconds, sonde.seconds, "{:.2f} s", 1)


def heap(bench: Bench) -> Iterator[Figure]:
    """--heap beside heaptrack, which stands in perf's column, on pairs of malloc and free"""
    if not (path := shutil.which("heaptrack")):
        raise Failure("heaptrack is not installed")
    heaptrack = Profiler(Path(path), bench.perf.folder)
    program = bench.sonde.folder / "allocations"
    subprocess.run(["gcc", "-O2", "-g", WORKLOADS / "allocations.c", "-o", program], check=True)
    for flag, millions, target in ("--heap=exact", 2, 2), ("--heap", 20, 20):
        command = program, str(millions * 1_000_000)
        peer, sonde = interleave(bench.repeats, [
            lambda: heaptrack.run("-o", "heaptrack", *command),
            lambda: bench.sonde.run("record", flag, *command)])
        work = f"{flag}, {millions}M pairs"
        yield saving(work, peer.seconds, sonde.seconds, "{:.2f} s", target)
        if flag == "--heap=exact":
            theirs = sum(file.stat().st_size for file in heaptrack.folder.glob("heaptrack.*"))
            ours = (bench.sonde.folder / "perf.data").stat().st_size
            yield Figure(f"{work}: file", f"{theirs:,} B", f"{ours:,} B", theirs / ours, "1 MB",
                         ours < 1_000_000)


def instruments(bench: Bench) -> Iterator[Figure]:
    """g++ under --heap --locks --io, beside a plain record, which stands in perf's column"""
    command = "g++", "-O2", "-c", str(WORKLOADS / "regex.cc")
    plain, full = interleave(bench.repeats, [
        lambda: bench.sonde.run("record", *command),
        lambda: bench.sonde.run("record", "--heap", "--locks", "--io", *command)])
    yield Figure("g++ under --heap --locks --io", f"{plain.seconds:.2f} s", f"{full.seconds:.2f} s",
                 plain.seconds / full.seconds, "5% slower", full.seconds <= 1.05 * plain.seconds)


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    row.__name__: row
    for row in (python, compiler, startup, stat, make, report, interface, html, script, probe,
                heap, instruments, whole, slowdown, recorder, lost, firefox,
                flat, chains, growth)
}
