#!/usr/bin/env python3
"""usage: embed.py OUTPUT.c FILE...

Writes each file as a C string that is named after it: viewer.js becomes `viewer_js`, and its
length `viewer_js_size`."""

import sys
from pathlib import Path


def literal(data: bytes) -> str:
    return "\n".join('"' + "".join(f"\\{byte:03o}" for byte in data[start:start + 24]) + '"'
                     for start in range(0, len(data) + 1, 24))


def definition(path: Path) -> str:
    data = path.read_bytes()
    name = path.name.replace(".", "_")
    return (f"const char {name}[] =\n{literal(data)};\n"
            f"const size_t {name}_size = {len(data)};\n")


if __name__ == "__main__":
    definitions = "".join(definition(Path(name)) for name in sys.argv[2:])
    Path(sys.argv[1]).write_text("#include <stddef.h>\n" + definitions)
