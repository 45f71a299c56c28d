"""Recording processes and threads that are already running."""

import os
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from harness.process import wait_until
from harness.puppet import Puppet, about, count
from harness.text import percent

pytestmark = pytest.mark.usefixtures("perf_events")


def test_a_process_is_described_and_followed_to_its_end(sonde, tool, puppet, perf):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-p", running.pid)
    running.warm_up(sonde)
    members = "main", "thread", "new_thread", "child"
    for member in members:
        running.order(member, 100)
    running.exit(3)
    recorder.finish()

    for reader in sonde, perf:
        samples = reader.samples("--no-inline")
        assert [count(samples, f"in_{member}") for member in members] == [about(100)] * 4
        assert {sample.comm for sample in samples} == {"puppet"}
        on_main = [sample for sample in samples if "in_main" in sample.symbols]
        assert percent(on_main, "_start") > 97


def test_several_processes_are_recorded_until_the_last_ends(sonde, tool, puppet):
    first, second = Puppet.start(tool(puppet)), Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-p", f"{first.pid},{second.pid},{first.pid}")
    second.warm_up(sonde)
    first.order("main", 100)
    first.exit()
    first.process.finish()
    second.order("thread", 100)
    second.exit()
    recorder.finish()
    samples = sonde.samples()
    assert (count(samples, "in_main"), count(samples, "in_thread")) == (about(100), about(100))


def test_threads_that_start_meanwhile_are_sampled_once(sonde, tool, program):
    relay = tool(program("relay.c")).start(stdin=subprocess.PIPE)
    wait_until(lambda: relay.stdout, "the relay to start")
    for _ in range(3):
        sonde("record", "-p", relay.pid, "--duration", "0.4")
        by_thread = Counter(sample.tid for sample in sonde.samples() if "runner" in sample.symbols)
        assert len(by_thread) > 5
        assert sum(by_thread.values()) / len(by_thread) < 4.2


def test_children_that_already_run_are_named(sonde, tool, puppet):
    running = Puppet.start(tool("sh"), "-c", '"$0"; true', puppet)
    result = sonde("record", "-p", running.process.pid, "--duration", "0.1")
    assert f"add -p {running.pid}" in result.stderr


def test_one_thread(sonde, tool, puppet):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-t", running.thread)
    running.warm_up(sonde, "thread")
    running.order("main", 50)
    running.exit()
    recorder.finish()
    samples = sonde.samples("-F", "+pid")
    assert {(sample.pid, sample.tid, sample.comm) for sample in samples} == {
        (running.pid, running.thread, "puppet")}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_recording_and_the_process_runs_on(sonde, tool, puppet, number):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-p", running.pid)
    running.warm_up(sonde)
    running.order("main", 100)
    recorder.send(number)
    assert "sonde report" in recorder.finish().stderr
    running.order("thread", 1)
    assert count(sonde.samples(), "in_main") == about(100)


def test_a_command_beside_a_pid_only_sets_how_long(sonde, tool, puppet):
    running = Puppet.start(tool(puppet))
    timer = Puppet.start(sonde, "record", "-p", running.pid, puppet)
    running.order("main", 100)
    timer.order("thread", 50)
    timer.exit()
    timer.process.finish()
    samples = sonde.samples()
    assert (count(samples, "in_main"), count(samples, "in_thread")) == (about(100), 0)


def test_duration_ends_it(sonde, tool, puppet):
    running = Puppet.start(tool(puppet))
    assert "perf.data" in sonde("record", "-p", running.pid, "--duration", "0.1").stderr
    running.order("main", 1)


def test_a_program_whose_file_is_gone_keeps_its_names(sonde, tool, puppet, folder):
    running = Puppet.start(tool(shutil.copy(puppet, folder / "with a space")))
    os.unlink("with a space")
    timer = Puppet.start(sonde, "record", "-p", running.pid, puppet)
    running.order("main", 100)
    timer.exit()
    timer.process.finish()
    samples = sonde.samples()
    assert count(samples, "in_main") == about(100)
    assert percent(samples, "_start") > 95


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_a_pid_that_has_gone(sonde, flag):
    never_used = 2**22 + 1  # Above any pid_max, so that it cannot be someone else's.
    assert str(never_used) in sonde.error("record", flag, never_used)
    assert os.listdir() == []


def test_a_pid_that_has_ended_but_is_not_yet_reaped(sonde, tool):
    zombie = tool("/bin/true").start()
    zombie.finish()
    assert str(zombie.pid) in sonde.error("record", "-p", zombie.pid)
