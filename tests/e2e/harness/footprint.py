"""What a running process holds."""

import os
import re
from pathlib import Path
from typing import NamedTuple


class Footprint(NamedTuple):
    kilobytes: int  # Resident, and neither a file's nor a ring's.
    descriptors: int


def footprint(pid: int) -> Footprint:
    """A process that has exited, and is yet to be reaped, holds nothing."""
    size = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    try:
        return Footprint(int(size[1]) if size else 0, len(os.listdir(f"/proc/{pid}/fd")))
    except PermissionError:
        return Footprint(0, 0)
