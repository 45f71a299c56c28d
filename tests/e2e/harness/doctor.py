"""Reads what `sonde doctor` prints."""

import re
from typing import NamedTuple

FINDING = re.compile(r"^(\S.*?)  +(yes|limited|no)\b *(.*)\n(?: +\$ (.*)\n)?", re.M)


class Finding(NamedTuple):
    verdict: str
    detail: str
    cure: str


def parse_doctor(text: str) -> dict[str, Finding]:
    return {subject: Finding(*rest) for subject, *rest in FINDING.findall(text)}
