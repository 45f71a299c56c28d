"""Reads what sonde says of counters, marks and time charts."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from .process import Word
from .tool import Tool

INCLUDE = Path(__file__).resolve().parents[3] / "include"
SVG = "{http://www.w3.org/2000/svg}"

Row = dict[str, str]


def _rows(sonde: Tool, *arguments: Word) -> list[Row]:
    return list(csv.DictReader(io.StringIO(sonde("report", "--format", "csv", *arguments).stdout)))


def marks(sonde: Tool, *arguments: Word) -> dict[str, Row]:
    """By name."""
    return {row["mark"]: row for row in _rows(sonde, "--marks", *arguments)}


def counters(sonde: Tool, process: str, *arguments: Word) -> dict[str, Row]:
    """Those of the process with this name, by their own."""
    return {row["counter"]: row for row in _rows(sonde, "--counters", *arguments)
            if row["process"] == process}


@dataclass
class Chart:
    tags: set[str]
    texts: list[str]
    tooltips: list[str]

    @classmethod
    def read(cls, path: str | Path = "output.svg") -> "Chart":
        root = ElementTree.parse(path).getroot()
        return cls({element.tag.removeprefix(SVG) for element in root.iter()},
                   *([element.text or "" for element in root.iter(SVG + tag)]
                     for tag in ("text", "title")))

    def figure(self, label: str) -> str:
        """What stands beside a row's label."""
        return self.texts[self.texts.index(label) + 1]
