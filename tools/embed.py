#!/usr/bin/env python3
"""usage: embed.py OUTPUT.c FILE...

Writes each file as a C string that is named after it: viewer.js becomes `viewer_js`."""

import sys
from pathlib import Path


def definition(path: Path) -> str:
    data = path.read_bytes()
    lines = ('"' + "".join(f"\\{byte:03o}" for byte in data[start:start + 24]) + '"'
             for start in range(0, len(data) + 1, 24))
    return f"const char {path.name.replace('.', '_')}[] =\n" + "\n".join(lines) + ";\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(definition(Path(name)) for name in sys.argv[2:]))
