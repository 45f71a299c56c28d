"""What the tests of `record` in a guest share.

A guest's clock runs on while the host gives its CPU to others, so how many samples a millisecond of
work yields is unknown. The tests ask who was sampled and with what stack."""

from collections.abc import Sequence

from harness.text import Sample, percent

# A rate that an emulated CPU keeps up with, and rings that ride out a busy host. Loading the
# in-kernel unwinder would keep such a CPU busy for longer than most of these recordings last.
RECORD = "sonde record --no-buildid-cache -F 199 -m 8M --call-graph dwarf"

# Shell functions. `spin ORDER` starts a puppet that stays in in_ORDER, and returns when it has been
# loaded. `await` repeats a command until it succeeds.
SHELL = """
await() { until "$@"; do sleep 0.05; done; }
spin() { puppet "$1" 1000000 & await grep -q "^Threads:.[^1]" /proc/$!/status; }
"""


def inside(samples: Sequence[Sample], function: str) -> list[Sample]:
    """The samples with that function on the stack, of which there must be several."""
    found = [sample for sample in samples if function in sample.symbols]
    assert len(found) >= 5, f"{len(found)} of {len(samples)} samples are in {function}"
    return found


def absent(samples: Sequence[Sample], function: str) -> bool:
    return percent(samples, function) == 0


def assert_whole(samples: Sequence[Sample], *callers: str) -> None:
    """A page fault on the stack can cut the odd one short."""
    for function in *callers, "main", "_start":
        assert percent(samples, function) >= 80, function
