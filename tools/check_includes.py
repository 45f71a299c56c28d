"""usage: check_includes.py SRC

Checks that each folder under SRC includes only itself and the folders that it builds on.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include those before it.
ORDER = ["core", "base", "perfdata", "object", "events", "stream", "target", "unwind", "probe",
         "record", "profile", "query", "views", "api", "cli", "standalone", "collector"]
# These run inside the program under profile, so they build on core/ alone and never on GLib.
FREESTANDING = {"core", "collector"}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
GLIB = re.compile(r"glib[-./]|gio/|gmodule\.h")


def objection(source: Path, header: str, root: Path) -> str | None:
    """Why `source`, a path below `root`, may not include `header`."""
    folder = source.parts[0]
    if GLIB.match(header):
        return f"{folder}/ may not use GLib" if folder in FREESTANDING else None
    if header.startswith(".") or (root / source.parent / header).exists():
        header = os.path.normpath(source.parent / header)
    included = header.partition("/")[0]
    allowed = ["core"] if folder in FREESTANDING else ORDER[:ORDER.index(folder)]
    if included in ORDER and included not in (folder, *allowed):
        return f"{folder}/ may not include {included}/"
    return None


def problems(root: Path) -> Iterator[str]:
    for path in sorted(root.rglob("*.[ch]")):
        source = path.relative_to(root)
        if source.parts[0] not in ORDER:
            yield f"{path}: not in one of the folders that {Path(__file__).name} lists"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (match := INCLUDE.match(line)) and (reason := objection(source, match[1], root)):
                yield f"{path}:{number}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
