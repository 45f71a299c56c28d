"""What a row is given, and the figures that it gives."""

from dataclasses import dataclass
from pathlib import Path

from .measure import Cost, Profiler, interleave


@dataclass(frozen=True)
class Bench:
    sonde: Profiler
    perf: Profiler
    inputs: Path
    repeats: int
    samply: Path | None

    def race(self, *arguments: str | Path, repeats: int = 0) -> list[Cost]:
        """What the same command line costs perf, and what it costs sonde."""
        return interleave(repeats or self.repeats,
                          [lambda: self.perf.run(*arguments), lambda: self.sonde.run(*arguments)])


@dataclass(frozen=True)
class Figure:
    work: str
    perf: str
    sonde: str
    ratio: float | None  # Above 1 where sonde does better. None where perf is not measured.
    target: str  # Empty for a figure that is shown only for comparison.
    met: bool


def share(work: str, perf: float, sonde: float, target: int) -> Figure:
    return Figure(work, f"{perf:.1f}%", f"{sonde:.1f}%", sonde / perf if perf else None,
                  f"{target}%", sonde >= target)


def saving(work: str, perf: float, sonde: float, form: str, target: int) -> Figure:
    return Figure(work, form.format(perf), form.format(sonde), perf / sonde, f"{target}x",
                  perf / sonde >= target)
