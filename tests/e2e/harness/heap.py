"""Reads the metrics of --heap."""

from collections import Counter

from .tool import Tool

METRICS = "allocated", "allocations", "temporary", "peak", "leaked", "lost"


def by_function(sonde: Tool, metric: str) -> Counter[str]:
    """The metric's total over the stacks that pass through each function."""
    totals: Counter[str] = Counter()
    for stack, amount in sonde.folded("--metric", metric).items():
        totals.update(dict.fromkeys(stack, amount))
    return totals


def assert_amounts(sonde: Tool, metric: str, **expected: int) -> None:
    totals = by_function(sonde, metric)
    assert {name: totals[name] for name in expected} == expected, metric
