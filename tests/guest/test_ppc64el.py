"""Recording on a CPU that the unwinder does not know."""

import pytest

from harness.text import parse_script

from . import cross, machines
from .qemu import boot

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ppc64el")]

NOTICE = "cannot unwind this CPU's code, so stacks come from frame pointers"


@pytest.fixture(scope="module")
def built():
    return cross.PPC64EL.build()


@pytest.fixture(scope="module")
def guest(built):
    with boot(machines.PPC64EL) as guest:
        guest.install(built)
        yield guest


def test_it_compiles(built):
    assert built.read_bytes()[18] == 21  # EM_PPC64


@pytest.mark.parametrize("option, notices", [("", 1), ("--call-graph dwarf", 1),
                                             ("--call-graph fp", 0)])
def test_stacks_come_from_frame_pointers(guest, program, option, notices):
    binary = guest.install(cross.PPC64EL.compile(program, "stacks.c"))
    recording = guest.run(f"sonde record -e cpu-clock {option} {binary} plain")
    assert recording.stderr.count(NOTICE) == notices
    samples = parse_script(guest.run("sonde script --no-inline").stdout)
    stacks = [sample.user_symbols for sample in samples if sample.symbols[0] == "leaf"]
    assert stacks
    for stack in stacks:
        # The kernel adds the link register, which after a call points into the function itself.
        assert list(dict.fromkeys(stack))[:4] == ["leaf", "middle", "plain", "main"]


def test_heap_has_totals_without_stacks(guest, built, program):
    guest.install_collector(built)
    heap = guest.install(cross.PPC64EL.compile(program, "heap.c"))
    recording = guest.run(f"sonde record --heap=exact {heap} later")
    assert "cannot unwind on this CPU" in recording.stderr
    assert guest.run("sonde export --format folded --metric leaked").stdout.endswith(" 2000\n")
