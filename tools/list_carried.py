#!/usr/bin/env python3
"""usage: list_carried.py OUTPUT.c COLLECTORS SOURCE...

Writes the tables of src/standalone/carried.h: the files in the folder COLLECTORS, and the functions
that each SOURCE lists for library_load."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from embed import literal


def function_table(sources: list[Path]) -> Iterator[str]:
    names = [name for source in sources for name in re.findall(r"\bX\((\w+)\)", source.read_text())]
    yield from (f"void {name}(void);" for name in names)
    yield "const CarriedFunction carried_functions[] = {"
    yield from (f'{{"{name}", {name}}},' for name in names)
    yield "{0}};"


def collector_table(folder: Path) -> Iterator[str]:
    files = {path.relative_to(folder): path.read_bytes() for path in sorted(folder.glob("*/*"))}
    # Several CPUs share a collector.
    distinct = list(dict.fromkeys(files.values()))
    for number, data in enumerate(distinct):
        yield f"static const char collector_{number}[] =\n{literal(data)};"
    yield "const CollectorFile carried_collectors[] = {"
    for path, data in files.items():
        yield f'{{"{path}", collector_{distinct.index(data)}, {len(data)}}},'
    yield "{0}};"


if __name__ == "__main__":
    output, collectors, *listings = map(Path, sys.argv[1:])
    output.write_text("\n".join(['#include "standalone/carried.h"', *function_table(listings),
                                 *collector_table(collectors), ""]))
