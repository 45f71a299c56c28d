"""Drives tests/programs/puppet.c one order at a time, so that no test depends on timing."""

import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

import pytest

from .process import Process, Word, wait_until
from .text import Sample, parse_script
from .tool import Tool


class Puppet:
    def __init__(self, process: Process, orders: int) -> None:
        """`process` is the puppet or its recorder, and `orders` leads to its standard input."""
        self.process = process
        self._orders = orders
        self._given = 0
        wait_until(lambda: "\n" in process.stdout or not process.running(), "the puppet to start")
        assert process.stdout, process.stderr
        self.pid, self.thread = map(int, process.stdout.split())

    @classmethod
    def start(cls, tool: Tool, *arguments: Word) -> "Puppet":
        process = tool.start(*arguments, stdin=subprocess.PIPE)
        assert process.popen.stdin
        return cls(process, process.popen.stdin.fileno())

    def order(self, name: str, number: int) -> None:
        """Returns once the order is carried out."""
        os.write(self._orders, f"{name} {number}\n".encode())
        self._given += 1
        wait_until(lambda: self.process.stdout.count("done\n") == self._given, f"the order {name}")

    def exit(self, status: int = 0) -> None:
        os.write(self._orders, f"exit {status}\n".encode())

    def warm_up(self, sonde: Tool, order: str = "warm_up", path: Word = "perf.data") -> None:
        """Works a little at a time until the recording at `path` shows it."""
        def recorded() -> bool:
            self.order(order, 5)
            time.sleep(0.1)
            return count(samples_so_far(sonde, path), f"in_{order}") > 0

        wait_until(recorded, "the first samples")


def samples_so_far(sonde: Tool, path: Word = "perf.data") -> list[Sample]:
    """Reads a recording that may not be there yet, or is being written."""
    return parse_script(sonde("script", "-i", path, status=None).stdout)


def count(samples: Sequence[Sample], function: str) -> int:
    return sum(function in sample.symbols for sample in samples)


def about(samples: float) -> object:
    """Equal to a count near that one. Timers drift, most of all in a busy virtual machine."""
    return pytest.approx(samples, rel=0.25)


def ring_sizes(pid: int) -> list[int]:
    """The bytes of data in each perf ring that the process has mapped."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    ranges = [line.split()[0].split("-") for line in lines if "[perf_event]" in line]
    return [int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE") for start, end in ranges]
