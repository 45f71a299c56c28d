"""The in-kernel unwinder on each kernel and CPU that it claims. No copy holds these stacks."""

import pytest

from . import cross, machines
from .conftest import SONDE
from .qemu import boot
from .recording import RECORD

DEPTH = 200
ON_6_1 = pytest.param("x86_64", marks=pytest.mark.xdist_group("x86_64"))
LATER = [pytest.param(name, marks=[pytest.mark.slow, pytest.mark.xdist_group(name)])
         for name in ("linux_6_12", "arm64")]
everywhere = pytest.mark.parametrize("machine", [ON_6_1, *LATER])
slowly_everywhere = pytest.mark.parametrize("machine", [
    pytest.param("x86_64", marks=[*ON_6_1.marks, pytest.mark.slow]), *LATER])


@pytest.fixture(scope="module")
def linux_6_12():
    with boot(machines.X86_64_LINUX_6_12) as guest:
        guest.install(SONDE)
        yield guest


@pytest.fixture
def guest(request, machine, program):
    guest = request.getfixturevalue(machine)
    guest.install(cross.ARM64.compile(program, "walks.c", "-fomit-frame-pointer",
                                      "-mbranch-protection=standard")
                  if machine == "arm64" else program("walks.c"))
    yield guest
    guest.reset()


@pytest.fixture
def stacks_under(guest, samples):
    def whole_stacks(leaf, options, mode="deep", depth=DEPTH):
        """How soon the rows are loaded is up to the host, so a run may be repeated."""
        for seconds in 2, 6, 20, 60:
            guest.run(f"{RECORD} --call-graph bpf {options} "
                      f"sh -c 'sleep {seconds} | walks {mode} {depth}'", seconds=300)
            stacks = [sample.user_symbols for sample in samples("--no-inline")
                      if leaf in sample.symbols and sample.symbols[-1] == "_start"]
            if stacks:
                return stacks
        pytest.fail(f"no stack under {leaf} is whole")

    return whole_stacks


def assert_calls(stacks, *leaves, depth=DEPTH):
    expected = [*leaves, *["descend"] * depth, "main", "_start"]
    for stack in stacks:
        assert [name for name in stack if name in expected] == expected


@everywhere
def test_a_handler_on_an_alternate_stack(stacks_under):
    assert_calls(stacks_under("work", "", "signal"), "work", "toil", "handler", "interrupted")


@slowly_everywhere
def test_over_two_thousand_frames(stacks_under):
    assert_calls(stacks_under("touch", "-e page-faults/period=1/u", depth=2100),
                 "touch", "toil", depth=2100)


@slowly_everywhere
def test_a_precise_event(stacks_under):
    assert_calls(stacks_under("work", "-e cpu-clock:p"), "work", "toil")


@slowly_everywhere
def test_waits(stacks_under):
    assert_calls(stacks_under("rest", "--off-cpu"), "rest", "toil")


@slowly_everywhere
def test_a_probe_in_the_program(stacks_under):
    assert_calls(stacks_under("touch", "--probe-in /opt/walks --probe touch"), "touch", "toil")


@slowly_everywhere
def test_a_probe_in_the_kernel(stacks_under):
    assert_calls(stacks_under("rest", "--probe-in kernel --probe do_sys_poll"), "rest", "toil")
