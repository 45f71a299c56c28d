"""Runs a profiler and measures the run."""

import os
import shlex
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


class Failure(Exception):
    """A figure could not be taken."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: float


@dataclass(frozen=True)
class Profiler:
    path: Path
    folder: Path  # Its working folder and its home, so that no cache of the user's takes part.

    @property
    def output(self) -> Path:
        """What the last run printed."""
        return self.folder / "output"

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LANG": "C.UTF-8"}

    def empty_caches(self) -> None:
        for cache in ".cache", ".debug":
            shutil.rmtree(self.folder / cache, ignore_errors=True)

    def run(self, *arguments: str | Path, keeps_output: bool = True) -> Cost:
        self.empty_caches()
        command = [str(word) for word in (self.path, *arguments)]
        # A child of this process would start with Python's own peak; a child of time(1) does not.
        peak = self.folder / "peak"
        # ext4 would start to write a file that was overwritten to disk, during the next run.
        self.output.unlink(missing_ok=True)
        with open(self.output if keeps_output else os.devnull, "wb") as output:
            start = time.perf_counter()
            result = subprocess.run(["time", "-f", "%M", "-o", str(peak), *command],
                                    cwd=self.folder, env=self.environment,
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
            seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise Failure(f"`{shlex.join(command)}` ended with status {result.returncode}: "
                          + result.stderr.decode(errors="replace").strip())
        return Cost(seconds, 1024 * int(peak.read_text()))

    def text(self, *arguments: str | Path) -> str:
        self.run(*arguments)
        return self.output.read_text(errors="replace")


def interleave(repeats: int, jobs: Sequence[Callable[[], Cost]]) -> list[Cost]:
    """Runs the jobs in turn, so that a change in the machine's load falls on all of them alike.
    Gives each one's median time and highest peak."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [Cost(statistics.median(cost.seconds for cost in costs),
                 max(cost.peak_bytes for cost in costs)) for costs in zip(*rounds)]
