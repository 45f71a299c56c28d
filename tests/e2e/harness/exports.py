"""Reads the exported formats back, as their specifications describe them, into amounts by stack."""

import base64
import json
import re
import zlib
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

Stacks = Counter[tuple[str, ...]]
SVG = "{http://www.w3.org/2000/svg}"


def load_json(path: str) -> Any:
    return json.loads(Path(path).read_text(), parse_float=Decimal)


def read_speedscope(path: str) -> Stacks:
    file = load_json(path)
    names = [frame["name"] for frame in file["shared"]["frames"]]
    stacks = Stacks()
    for profile in file["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            stacks[tuple(names[frame] for frame in sample)] += weight
    return stacks


def read_firefox(path: str) -> Stacks:
    file = load_json(path)
    stacks = Stacks()
    for thread in file["threads"]:
        for table in (value for value in thread.values() if isinstance(value, dict)):
            assert {len(column) for column in table.values()
                    if isinstance(column, list)} == {table["length"]}
        spelled: list[tuple[str, ...]] = []
        for prefix, frame in zip(thread["stackTable"]["prefix"], thread["stackTable"]["frame"]):
            name = thread["funcTable"]["name"][thread["frameTable"]["func"][frame]]
            callers = () if prefix is None else spelled[prefix]
            spelled.append((*callers, file["shared"]["stringArray"][name]))
        samples = thread["samples"]
        scale = 10**6 if samples["weightType"] == "tracing-ms" else 1
        for stack, weight in zip(samples["stack"], samples["weight"]):
            stacks[spelled[stack]] += int(weight * scale)
    return stacks


def read_chrome(path: str) -> Stacks:
    """A slice costs what its end says, or else its length in ns."""
    stacks = Stacks()
    threads: dict[tuple[int, int], list[Any]] = {}
    clocks: dict[tuple[int, int], Decimal] = {}
    for event in (event for event in load_json(path)["traceEvents"] if event["ph"] in "BE"):
        thread = event["pid"], event["tid"]
        opened = threads.setdefault(thread, [])
        assert event["ts"] >= clocks.get(thread, 0)
        clocks[thread] = event["ts"]
        if event["ph"] == "B":
            opened.append(event)
            continue
        stack = tuple(begun["name"] for begun in opened)
        length = int((event["ts"] - opened.pop()["ts"]) * 1000)
        assert event["name"] == stack[-1]
        amount = sum(event["args"].values()) if "args" in event else length
        stacks[stack] += amount
        stacks[stack[:-1]] -= amount
    assert not any(threads.values())
    return +stacks


def read_svg(path: str) -> Stacks:
    """A box lies in the row after its caller's, and within its width."""
    stacks = Stacks()
    callers: list[tuple[str, float, float, float]] = []
    for box in ElementTree.parse(path).iter(f"{SVG}g"):
        x, y, width = (float(box[1].attrib[key]) for key in ("x", "y", "width"))
        callers = [caller for caller in callers if caller[1] < y]
        assert not callers or (callers[-1][2] <= x and x + width <= callers[-1][3] + 0.5)
        name = str(box[0].text).partition("\n")[0].removesuffix(" (inlined)")
        callers.append((name, y, x, x + width))
        stack = tuple(caller[0] for caller in callers[1:])
        if stack:
            stacks[stack] += int(box.attrib["data-amount"])
            stacks[stack[:-1]] -= int(box.attrib["data-amount"])
    return +stacks


def parse_pprof_raw(text: str) -> dict[str, Stacks]:
    """By metric, from what `go tool pprof -raw` prints."""
    samples, _, rest = text.partition("\nSamples:\n")[2].partition("Locations\n")
    locations: dict[str, list[str]] = {}
    names: list[str] = []
    for line in rest.partition("Mappings\n")[0].splitlines():
        found = re.fullmatch(r" +(?:(\d+): 0x\w+ (?:M=\d+ )?)?(.*) \S*:\d+(?::\d+)? s=0(?:\(.*\))?",
                             line)
        assert found, line
        names = locations.setdefault(found[1], []) if found[1] else names
        names.append(found[2])
    heading, *rows = samples.splitlines()
    metrics = {word.rpartition("/")[0]: Stacks() for word in heading.split()}
    for found in filter(None, (re.fullmatch(r"([ \d]+): ([ \d]+)", row) for row in rows)):
        stack = [name for location in found[2].split() for name in locations[location]]
        for stacks, amount in zip(metrics.values(), found[1].split(), strict=True):
            stacks[tuple(reversed(stack))] += int(amount)
    return {name: +stacks for name, stacks in metrics.items()}


def parse_callgrind_annotate(text: str) -> dict[str, int]:
    """The first event's cost by function, and under "" in all."""
    rows = re.findall(r"^ *([\d,]+)(?: \(.*?%\))? +(?:PROGRAM TOTALS|\S*?:(.*?)(?: \[\S*\])?)$",
                      text, re.MULTILINE)
    return {name: int(cost.replace(",", "")) for cost, name in rows if cost != "0"}


def page_blocks(path: str = "profile.html") -> dict[str, bytes]:
    return {name: zlib.decompress(base64.b64decode(text)) for name, text
            in re.findall(r'data-block="([^"]+)">([^<]*)<', Path(path).read_text())}
