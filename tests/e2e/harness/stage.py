"""A made-up recording of a program whose functions are named by the test.

    stage = Stage(program, ["main", "work"])
    stage.sample("main work", count=3)
    stage.data.write()
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .perfdata import Event, Recording
from .programs import Programs

BASE, TEXT, FUNCTION_SIZE = 0x400000, 0x401000, 16


class Stage:
    def __init__(self, program: Programs, names: Sequence[str], *events: Event) -> None:
        source = "".join(f'.type "{name}", %function\n"{name}": .zero {FUNCTION_SIZE}\n'
                         f'.size "{name}", {FUNCTION_SIZE}\n' for name in names)
        self.build_id = hashlib.sha1(source.encode()).digest()
        path = Path(f"{self.build_id.hex()}.s").resolve()
        path.write_text(source)
        self.binary = program(path, "-g0", "-nostdlib", "-static", f"-Wl,-Ttext={TEXT:#x}",
                              f"-Wl,-e,{TEXT:#x},--build-id=0x{self.build_id.hex()}", name="demo")
        self._addresses = {name: TEXT + FUNCTION_SIZE * index for index, name in enumerate(names)}
        self.data = Recording(*events)
        self.start("demo")

    def start(self, comm: str | bytes, **where: Any) -> None:
        """A process begins to run the program."""
        self.data.comm(comm, exec=True, **where)
        self.data.mmap2(BASE, 0x100000, str(self.binary), build_id=self.build_id, **where)

    def address(self, place: str) -> int:
        """A place is NAME, NAME+OFFSET, or ? for one where nothing is mapped."""
        name, _, offset = place.partition("+")
        return 0x10 if name == "?" else self._addresses[name] + int(offset or 4)

    def sample(self, stack: str | Sequence[str], count: int = 1, **details: Any) -> None:
        """The stack's places go root first."""
        places = stack.split() if isinstance(stack, str) else stack
        for _ in range(count):
            self.data.sample(*map(self.address, reversed(places)), **details)


def branching(program: Programs) -> Stage:
    """Writes 100 samples, in which no two functions or branches cost the same."""
    stage = Stage(program, ["main", "parse", "scan", "solve", "step", "tidy"])
    for stack, count in [("main solve step", 41), ("main parse scan", 23), ("main solve", 5),
                         ("main solve solve step+8", 17), ("main parse step", 11),
                         ("main tidy", 1), ("main", 2)]:
        stage.sample(stack, count, period=1000)
    stage.data.write()
    return stage
