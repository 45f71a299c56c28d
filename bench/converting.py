"""The conversion of a large file of stack copies, beside samply."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .figure import Bench, Figure
from .inputs import INLINED, prepare, sample_count
from .measure import Cost, Failure, Profiler, interleave
from .reading import prepare_floor, time_figures

STACK_COPIES = replace(INLINED, samples=416_000, period_microseconds=50)
OUTPUT = "profile.json"  # Neither tool compresses a file of this name.


def convert(profiler: Profiler, *arguments: str | Path) -> Cost:
    (profiler.folder / OUTPUT).unlink(missing_ok=True)
    return profiler.run(*arguments, "-o", OUTPUT)


def check_output(profiler: Profiler, count: int, names: set[str]) -> None:
    profile = json.loads((profiler.folder / OUTPUT).read_bytes())
    written = sum(thread["samples"]["length"] for thread in profile["threads"])
    # samply leaves out a sample now and then.
    if written < 0.999 * count:
        raise Failure(f"{profiler.path} wrote {written} of {count} samples")
    if missing := names - set(profile.get("shared", {}).get("stringArray", [])):
        raise Failure(f"{profiler.path} did not name {min(missing)}")


def firefox(bench: Bench) -> Iterator[Figure]:
    """3.5 GB of stack copies to Firefox's format, beside samply, which stands in perf's column"""
    if not bench.samply:
        raise Failure("samply is not installed; get 0.13 with `cargo install --locked samply` or "
                      "from conda-forge, and put it on PATH or name it with --samply")
    samply = Profiler(bench.samply, bench.perf.folder)
    recording = prepare(STACK_COPIES, bench.perf, bench.inputs / "copies")
    count = sample_count(bench.perf, recording)
    floor = prepare_floor(bench, recording)
    peer, sonde, _ = costs = interleave(bench.repeats, [
        lambda: convert(samply, "import", "--save-only", recording),
        lambda: convert(bench.sonde, "export", "--format", "firefox", "-i", recording),
        lambda: floor.run(recording)])
    check_output(samply, count, set())
    check_output(bench.sonde, count, {"main", "malloc"})
    work = f"Firefox's format from {recording.stat().st_size / 1e9:.1f} GB"
    yield from time_figures(f"{work}: time", costs, 2)
    yield Figure(f"{work}: memory", f"{peer.peak_bytes / 1e6:,.0f} MB",
                 f"{sonde.peak_bytes / 1e6:,.0f} MB", peer.peak_bytes / sonde.peak_bytes, "500 MB",
                 sonde.peak_bytes < 500e6)
