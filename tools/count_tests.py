"""usage: count_tests.py STATUS JUNIT.xml... [STATUS JUNIT.xml...]...

Prints the totals of several steps, each given as its exit status and its JUnit reports. A step
that failed without a failed test (a compiler error, a leak at exit) counts as one failure.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    marks = {child.tag for child in case}
    if marks & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in marks else "passed"


def totals(arguments: list[str]) -> Counter[str]:
    steps: list[tuple[int, Counter[str]]] = []
    for argument in arguments:
        if argument.isdigit():
            steps.append((int(argument), Counter()))
        elif Path(argument).exists():
            steps[-1][1].update(map(outcome, ElementTree.parse(argument).iter("testcase")))
    total: Counter[str] = Counter()
    for status, counts in steps:
        total += counts | Counter(failed=int(status != 0))
    return total


if __name__ == "__main__":
    total = totals(sys.argv[1:])
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    sys.exit(total["failed"] > 0 or total["passed"] == 0)
