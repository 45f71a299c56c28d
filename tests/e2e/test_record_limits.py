"""Recording without privilege, within limits, and where the kernel refuses."""

import errno
import os
import re
import signal
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.puppet import Puppet, about, count, ring_sizes
from harness.text import percent

pytestmark = pytest.mark.usefixtures("perf_events")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def test_an_ordinary_user_gets_whole_stacks(unprivileged, program):
    unprivileged.on_one_cpu()("record", program("split.c"))
    samples = unprivileged.samples()
    shares = [percent(samples, name) for name in ("sixty", "thirty", "ten")]
    assert shares == pytest.approx([60, 30, 10], abs=3)
    assert percent(samples, "_start") > 97


def test_an_ordinary_user_attaches_to_their_own_process(unprivileged, tool, puppet):
    running = Puppet.start(tool(puppet).unprivileged())
    timer = Puppet.start(unprivileged, "record", "-p", running.pid, puppet)
    running.order("thread", 100)
    timer.exit()
    timer.process.finish()
    assert count(unprivileged.samples(), "in_thread") == about(100)


@needs_root
def test_another_users_process_is_refused_with_the_cure(unprivileged, tool, puppet):
    running = Puppet.start(tool(puppet))
    line = unprivileged.error("record", "-p", running.pid)
    assert str(running.pid) in line and re.search("root|sudo", line)


def test_cpu_time_without_samples_is_stated(unprivileged, tool, program, puppet):
    if tool(program("open_event.c")).unprivileged()("kernel", status=None).status == 0:
        pytest.skip("ordinary users may sample the kernel here")
    recorded = unprivileged.on_one_cpu()("record", puppet, "kernel", 400, "main", 100)
    for text in recorded.stderr, unprivileged("report").stdout, unprivileged("script").stderr:
        stated = re.search(r"([\d.]+)% of the CPU time", text)
        assert stated and float(stated[1]) == pytest.approx(80, abs=10), text
        assert "perf_event_paranoid" in text


def test_a_program_that_stays_out_of_the_kernel_gets_no_such_warning(unprivileged, puppet):
    recorded = unprivileged.on_one_cpu()("record", puppet, "sleep", 200, "main", 400)
    assert "CPU time" not in recorded.stderr


@pytest.mark.parametrize("number, words", [
    (errno.EACCES, "perf_event_paranoid"),
    (errno.EPERM, "seccomp"),
    (errno.ENOSYS, "CONFIG_PERF_EVENTS"),
])
def test_a_refusal_names_its_cause_and_nothing_runs(unprivileged, program, number, words):
    refused = unprivileged.under(program("refuse_events.c"), number)
    assert words in refused.error("record", "-e", "cpu-clock", "touch", "ran")
    assert os.listdir() == []


@pytest.fixture
def crowd(tool, puppet):
    """A process with more threads than the limits below allow descriptors."""
    running = Puppet.start(tool(puppet))
    running.order("idle_threads", 40)
    return running


def test_it_raises_its_own_descriptor_limit_and_not_the_programs(sonde, crowd):
    limited = sonde.limited(nofile="32:")
    assert limited("record", "-p", crowd.pid, "sh", "-c", "ulimit -Sn").stdout == "32\n"


def test_a_hard_descriptor_limit_is_named(sonde, crowd):
    assert "ulimit -Hn" in sonde.limited(nofile=32).error("record", "-p", crowd.pid)


@pytest.fixture
def without_locked_memory(sonde, unprivileged):
    """All of a user's rings draw on one allowance, so this user is not the other tests'."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
        pytest.skip("the kernel does not limit rings here")
    return sonde.limited(memlock=0).unprivileged(user=65000 + os.getpid() % 500)


@needs_root
@pytest.mark.parametrize("flags", [[], ["-m", "64M"]])
def test_rings_shrink_to_fit_locked_memory(without_locked_memory, puppet, flags):
    running = Puppet.start(without_locked_memory, "record", "-F", 250, *flags, puppet)
    allowance = 1024 * int(Path("/proc/sys/kernel/perf_event_mlock_kb").read_text())
    assert 0 < sum(ring_sizes(running.process.pid)) <= allowance * os.cpu_count()
    running.order("main", 200)
    running.exit()
    running.process.finish()
    assert percent(without_locked_memory.samples(), "_start") > 90


def lost_by_perfs_count(perf):
    dump = perf("script", "-D", "-i", "perf.data").stdout
    return sum(map(int, re.findall(r"PERF_RECORD_LOST(?:_SAMPLES)?: .*lost(?: samples )?:(\d+)",
                                   dump)))


def test_records_that_wrap_around_the_ring_stay_whole(sonde, program):
    # A sample takes over a quarter of the ring, and does not divide it.
    sonde("record", "-m", "32K", "--call-graph", "dwarf,8200", program("split.c"), 300)
    samples = [sample for sample in sonde.samples("--no-inline") if "sixty" in sample.symbols]
    assert len(samples) > 10
    callers = {tuple(sample.symbols[sample.symbols.index("sixty"):]) for sample in samples}
    assert [(stack[1], stack[-1]) for stack in callers] == [("main", "_start")]


def test_nothing_is_blamed_on_rings_that_had_room(sonde):
    """Linux 7.3 counts ticks as lost among short processes, whatever the size of the rings."""
    said = sonde("record", "-e", "cpu-clock", "-c", "20000", "--call-graph", "none", "-m", "4M",
                 "sh", "-c", "for i in $(seq 100); do /bin/true; done").stderr
    samples = len(sonde.samples())
    assert samples and "were lost" not in said
    stated = re.search(r"dropped by the kernel : (\d+)", sonde("report", "--header-only").stdout)
    dropped = int(stated[1]) if stated else 0
    assert (f"the kernel dropped {dropped} samples" in said) == (dropped >= max(10, samples / 100))


@pytest.mark.parametrize("afterwards", [50, 0], ids=["midway", "at the end"])
def test_lost_samples_are_counted(sonde, perf, puppet, afterwards):
    running = Puppet.start(sonde, "record", "-m", "256K", "--call-graph", "dwarf", puppet)
    recorder = running.process
    recorder.suspend()
    running.order("main", 300)
    if not afterwards:
        running.exit()
        wait_until(lambda: ") Z " in Path(f"/proc/{running.pid}/stat").read_text(), "the exit")
    recorder.send(signal.SIGCONT)
    if afterwards:
        running.order("main", afterwards)
        running.exit()
    said = recorder.finish().stderr

    lost = lost_by_perfs_count(perf)
    assert lost > 150 and lost + len(sonde.samples()) == about(300 + afterwards)
    for text in said, sonde("report").stdout, sonde("script").stderr:
        assert any("lost" in line and str(lost) in line for line in text.splitlines()), text
