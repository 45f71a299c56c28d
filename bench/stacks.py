"""Reads the stacks in the text of `script`."""

import re

ENTRY_POINT = re.compile(r"(_start|_dl_start_user|(__GI_)?_*clone3?)\b")


def stacks(script: str) -> list[list[str]]:
    """Each sample's frames, root first, as `symbol (dso)`."""
    return [[line.split(maxsplit=1)[1] for line in reversed(block.splitlines())
             if line.startswith("\t")] for block in script.split("\n\n") if block.strip()]


def is_whole(stack: list[str]) -> bool:
    """In a stripped program the entry point has no name, and is known by what it calls."""
    return (any(map(ENTRY_POINT.match, stack[:1]))
            or any(frame.startswith("__libc_start_main") for frame in stack[1:2]))
