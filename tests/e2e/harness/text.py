"""Parsers for the text of `script` and for folded stacks. A line that fits nothing is an error."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

HEADER = re.compile(r"""
    \s*(?P<comm>.*?) \s+ (?:(?P<pid>-?\d+)/)? (?P<tid>-?\d+) \s+ (?:\[(?P<cpu>\d+)\]\s+)?
    (?P<time>\d+\.\d+): \s+ (?:(?P<period>\d+)\s+)? (?P<event>\S+): (?:\s+(?P<rest>.*))?
    """, re.VERBOSE)
FRAME = re.compile(r"""
    \s*(?P<address>[0-9a-f]+) \ (?P<symbol>.*?) (?:\+0x(?P<offset>[0-9a-f]+))?
    \ \((?P<dso>[^()]*(?:\([^()]*\)[^()]*)*)\)
    """, re.VERBOSE)


@dataclass(frozen=True)
class Frame:
    address: int
    symbol: str
    offset: int | None
    dso: str  # "inlined" for an inline frame.

    @property
    def is_kernel(self) -> bool:
        return any(mark in self.dso for mark in ("kallsyms", "/vmlinux", ".ko"))


@dataclass
class Sample:
    comm: str
    pid: int | None
    tid: int
    cpu: int | None
    time: float
    period: int | None
    event: str
    frames: list[Frame] = field(default_factory=list)  # Leaf first.

    @property
    def symbols(self) -> list[str]:
        return [frame.symbol for frame in self.frames]

    @property
    def user_symbols(self) -> list[str]:
        return [frame.symbol for frame in self.frames if not frame.is_kernel]


def _number(digits: str | None, base: int = 10) -> int | None:
    return None if digits is None else int(digits, base)


def _frame(match: re.Match[str]) -> Frame:
    return Frame(int(match["address"], 16), match["symbol"], _number(match["offset"], 16),
                 match["dso"])


def parse_script(text: str) -> list[Sample]:
    """Reads the default fields, with or without pid and cpu."""
    samples: list[Sample] = []
    for line in text.split("\n"):
        if not line.strip() or line.startswith("#"):
            continue
        match = (FRAME if line.startswith("\t") else HEADER).fullmatch(line.rstrip())
        assert match, f"not a line of script's text: {line!r}"
        if match.re is FRAME:
            samples[-1].frames.append(_frame(match))
            continue
        samples.append(Sample(match["comm"], _number(match["pid"]), int(match["tid"]),
                              _number(match["cpu"]), float(match["time"]),
                              _number(match["period"]), match["event"]))
        # Without call chains, the one frame shares the header's line.
        if only := FRAME.fullmatch(match["rest"] or ""):
            samples[-1].frames.append(_frame(only))
    return samples


def parse_folded(text: str) -> dict[tuple[str, ...], int]:
    """Maps each stack, root first, to its value."""
    stacks = {}
    for line in text.splitlines():
        names, _, value = line.rpartition(" ")
        stack = tuple(names.split(";"))
        assert stack not in stacks, f"a stack is listed twice: {names}"
        stacks[stack] = int(value)
    return stacks


def percent(samples: Sequence[Sample], test: str | Callable[[Sample], object]) -> float:
    """The share of the samples that pass `test`, or that have the function `test` on the stack."""
    assert samples, "there are no samples"
    passed = [test in sample.symbols if isinstance(test, str) else bool(test(sample))
              for sample in samples]
    return 100 * sum(passed) / len(samples)


def section(summary: str, title: str) -> list[list[str]]:
    """The lines under a heading of the summary, split into cells."""
    lines = next(part for part in summary.split("\n\n") if title in part).splitlines()
    return [re.split(r"\s{2,}", line.strip()) for line in lines[1:]]
