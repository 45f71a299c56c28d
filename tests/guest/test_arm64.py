"""Recording and counting on arm64, the one guest that has a PMU."""

import re
from collections import Counter

import pytest

from harness.text import parse_script, percent

from . import cross

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("arm64")]

MILLION = 1_000_000
# The emulated CPU has six counters, and one more for cycles.
TOO_MANY = ",".join(["instructions:u"] * 10)


@pytest.fixture
def guest(arm64):
    yield arm64
    arm64.reset()


@pytest.fixture
def stacks(guest, program):
    def install(*flags):
        return guest.install(cross.ARM64.compile(program, "stacks.c", *flags))

    return install


@pytest.fixture
def steps(guest, program):
    return guest.install(cross.ARM64.compile(program, "steps_arm64.c"))


def record(guest, arguments, user="root"):
    guest.run(f"sonde record {arguments}", user=user)
    return parse_script(guest.run("sonde script --no-inline", user=user).stdout)


def stacks_under(samples, function):
    """The user stacks that hold `function`, from there to the root."""
    stacks = [sample.user_symbols for sample in samples if function in sample.user_symbols]
    assert len(stacks) >= 20
    return {tuple(stack[stack.index(function):]) for stack in stacks}


def counts(guest, command):
    """Each event's count, and the percentage of the time that it was on a counter."""
    lines = guest.run(command.replace(" stat ", " stat -x, ")).stderr.splitlines()
    rows = [line.split(",") for line in lines]
    return [(float(row[0]), float(row[4])) for row in rows]


@pytest.mark.parametrize("flags", [(), ("-static",), ("-mbranch-protection=standard",)])
def test_stacks_are_whole_without_frame_pointers(guest, stacks, flags):
    binary = stacks("-fomit-frame-pointer", *flags)
    (stack,) = stacks_under(record(guest, f"{binary} plain"), "leaf")
    assert stack[:4] == ("leaf", "middle", "plain", "main") and stack[-1] == "_start"


def test_frame_pointers_alone_would_not_have_done(guest, stacks):
    samples = record(guest, f"--call-graph fp {stacks('-fomit-frame-pointer')} plain")
    assert all("plain" not in stack for stack in stacks_under(samples, "leaf"))


@pytest.mark.parametrize("kind, under, callers", [
    ("signal", "leaf", ["handler", "__kernel_rt_sigreturn", "interrupted", "main", "_start"]),
    ("thread", "leaf", ["middle", "thread_main"]),
    ("vdso", "__kernel_clock_gettime", ["clock_gettime", "in_vdso", "main", "_start"]),
    ("syscalls", "getppid", ["in_syscalls", "main", "_start"]),
])
def test_stacks_cross(guest, stacks, kind, under, callers):
    samples = record(guest, f"{stacks('-fomit-frame-pointer')} {kind}")
    inside = [sample.symbols for sample in samples if under in sample.symbols]
    assert len(inside) >= 20
    for stack in inside:
        assert [name for name in stack if name in callers] == callers
    assert not any("[truncated]" in sample.symbols for sample in samples)


@pytest.mark.parametrize("user, event", [("root", "cycles"), ("user", "cycles:u")])
def test_cycles_are_sampled_by_default(guest, steps, user, event):
    guest.run("sysctl kernel.perf_event_paranoid=2")
    samples = record(guest, f"{steps} 400", user)
    assert {sample.event for sample in samples} == {event}
    # The first samples are taken inside exec.
    assert {sample.comm for sample in samples} == {"steps_arm64"}
    cycles = Counter()
    for sample in samples:
        cycles[sample.symbols[0]] += sample.period
    assert cycles["three_quarters"] == pytest.approx(300 * MILLION, rel=0.03)
    assert cycles["one_quarter"] == pytest.approx(100 * MILLION, rel=0.05)


def test_late_interrupts_do_not_put_user_cycles_in_the_kernel(guest, stacks):
    guest.run("sysctl kernel.perf_event_paranoid=2")
    assert "kernel addresses" not in guest.run(f"sonde record {stacks()} syscalls", "user").stderr
    samples = parse_script(guest.run("sonde script", "user").stdout)
    assert percent(samples, lambda sample: sample.frames[0].is_kernel) == 0
    # perf goes by the address of the interrupt.
    assert "[k]" in guest.run("perf report --stdio --no-children -g none", "user").stdout


def test_a_fixed_period(guest, steps):
    samples = record(guest, f"-e cycles:u -c {MILLION} {steps} 400")
    assert len(samples) == pytest.approx(400, rel=0.02)
    assert percent(samples, "three_quarters") == pytest.approx(75, abs=1)


def test_throttling_is_stated(guest, steps):
    result = guest.run(f"sonde record --call-graph none -e cycles -c 5000 {steps} 20")
    assert "the kernel throttled the sampling" in result.stderr


@pytest.mark.parametrize("event", ["instructions", "inst_retired:u", "r08:u"])
def test_instructions_are_counted_as_perf_does(guest, steps, event):
    ((ours, running),) = counts(guest, f"sonde stat -e {event} {steps} 200")
    ((perfs, _),) = counts(guest, f"perf stat -e {event} {steps} 200")
    assert ours == pytest.approx(perfs, rel=0.01) and running == 100
    assert 200 * MILLION < ours < 210 * MILLION


def test_a_group_counts_together(guest, steps):
    rows = counts(guest, f"sonde stat -e '{{cycles,instructions}}:u,{TOO_MANY}' {steps} 400")
    (cycles, cycles_running), (instructions, instructions_running) = rows[:2]
    assert cycles_running == instructions_running < 100
    assert cycles == pytest.approx(instructions, rel=0.001)


def test_a_group_that_cannot_fit(guest, steps):
    result = guest.run(f"sonde record -e '{{{TOO_MANY}}}' {steps} 1", status=None)
    assert result.status != 0 and "split the group" in result.stderr
    weak = counts(guest, f"sonde stat -e '{{{TOO_MANY}}}:W' {steps} 400")
    assert [count for count, _ in weak] == pytest.approx([400 * MILLION] * 10, rel=0.03)


def test_a_leader_samples_for_its_group(guest, steps):
    samples = record(guest, f"-e '{{cycles,instructions}}:S' {steps} 400")
    times = {event: [sample.time for sample in samples if sample.event == event]
             for event in ("cycles", "instructions")}
    assert times["cycles"] == times["instructions"]
    heavy = sum(sample.period for sample in samples
                if sample.event == "instructions" and "three_quarters" in sample.symbols)
    assert heavy == pytest.approx(300 * MILLION, rel=0.03)


@pytest.mark.parametrize("target", ["", "-a"])
def test_a_recording_says_when_its_events_took_turns(guest, steps, target):
    record = f"sonde record {target} --call-graph none -c {MILLION}"
    assert "took turns" not in guest.run(f"{record} -e cycles,instructions {steps} 100").stderr
    assert "took turns" in guest.run(f"{record} -e {TOO_MANY} {steps} 400").stderr
    share = re.search(r"Warning: events took turns.* had none for (\d+)% of the time",
                      guest.run("sonde report --stdio").stdout)
    assert int(share[1]) == pytest.approx(40, abs=8)


def test_multiplexed_counts_are_scaled_and_marked(guest, steps):
    rows = counts(guest, f"sonde stat -e {TOO_MANY} {steps} 400")
    assert [count for count, _ in rows] == pytest.approx([400 * MILLION] * 10, rel=0.03)
    assert [running for _, running in rows] == pytest.approx([60] * 10, abs=5)
    text = guest.run(f"sonde stat -e {TOO_MANY} {steps} 400").stderr
    assert len(re.findall(r"instructions:u .*\(\d\d\.\d\d%\)", text)) == 10


def test_the_encodings_of_arm_cpus(guest):
    """Only arm64's libpfm4 has their tables, so the host's run of this unit test skips them."""
    unit_test = guest.install(cross.ARM64.build().parent / "tests/unit/test_events")
    assert "[       OK ] arm_events_come_from_libpfm4" in guest.run(unit_test, seconds=300).stdout


@pytest.mark.parametrize("flags", [[], ["-fomit-frame-pointer", "-mbranch-protection=pac-ret"]])
def test_heap_has_whole_stacks(guest, program, flags):
    guest.install_collector(cross.ARM64.build())
    heap = guest.install(cross.ARM64.compile(program, "heap.c", *flags))
    guest.run(f"sonde record --heap=exact {heap} other_stacks")
    folded = guest.run("sonde export --format folded --metric leaked").stdout
    assert re.search(r"_start;.*;main;other_stacks;(recurse;){1501}briefly 10$", folded, re.M)
    assert re.search(r"_start;.*;main;other_stacks;.*;handle;in_handler 200$", folded, re.M)
