"""Records probes in one step, and reads back their hits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .process import Word
from .text import HEADER, Sample, parse_script
from .tool import Tool

VALUE = re.compile(r"""(\w+)=("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\S+)""")


@dataclass(frozen=True)
class Hit:
    sample: Sample
    values: dict[str, str]  # As `script` prints them, with any quotes.

    @property
    def event(self) -> str:
        return self.sample.event

    def number(self, name: str) -> int:
        return int(self.values[name], 0)


def parse_hits(script: str) -> list[Hit]:
    headers = [match for line in script.split("\n")
               if not line.startswith(("\t", "#")) and (match := HEADER.fullmatch(line.rstrip()))]
    return [Hit(sample, dict(VALUE.findall(header["rest"] or "")))
            for sample, header in zip(parse_script(script), headers, strict=True)]


def probe_options(probes: Sequence[str]) -> list[str]:
    return [word for probe in probes for word in ("--probe", probe)]


@dataclass(frozen=True)
class Prober:
    """The rings hold 900 hits, so a program that makes fewer loses none on any machine."""
    sonde: Tool  # In a mount namespace of its own, without tracefs.
    ls: Tool  # In one with tracefs.

    def __call__(self, program: Word, *probes: str, arguments: Sequence[Word] = (),
                 options: Sequence[Word] = ()) -> list[Hit]:
        """Runs the program, which must succeed, and gives the hits in order of time."""
        self.sonde("record", *options, *probe_options(probes), program, *arguments)
        return self.hits()

    def hits(self) -> list[Hit]:
        return parse_hits(self.sonde("script", "-i", "perf.data").stdout)

    def error(self, program: Word, *probes: str) -> str:
        """What sonde says when it refuses the probes."""
        result = self.sonde("record", *probe_options(probes), program, status=None)
        assert result.status > 0, "the probes were accepted"
        return result.stderr

    def groups(self) -> list[str]:
        """The groups of events that the kernel has, everybody's probes included."""
        return self.ls("/sys/kernel/tracing/events").stdout.splitlines()
