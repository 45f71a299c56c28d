"""Takes sonde down each path that has threads, for ThreadSanitizer, whose reports fail a test."""

import os
import signal

import pytest

from harness.process import wait_until
from harness.programs import SOURCES
from harness.puppet import Puppet, count, samples_so_far
from harness.tmux import Screen

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("perf_events")]

INSTRUMENTS = ["--heap=exact", "--off-cpu", "--locks", "--io"]


@pytest.fixture
def sonde(sonde):
    if b"__tsan_init" not in sonde.path.read_bytes():
        pytest.skip("this is for ./dev test --threads")
    return sonde


@pytest.fixture
def everything(program):
    return program("everything.c", f"-I{SOURCES.parents[1] / 'include'}")


@pytest.mark.parametrize("method", ["dwarf", "auto", "bpf", "fp"])
def test_record(sonde, program, method):
    result = sonde("record", "--call-graph", method, program("load.c"), "work", 40, status=None)
    if method == "bpf" and not result.stdout:
        pytest.skip(result.stderr.strip())
    assert result.status == 0 and count(sonde.samples(), "one_round") > 0


@pytest.mark.parametrize("method", ["dwarf", "auto"])
def test_instruments(sonde, program, everything, method):
    sonde("record", "--call-graph", method, *INSTRUMENTS, everything, program("crowd.c"))
    assert "computing" in sonde("report", "--marks").stdout


def test_instruments_without_privilege(unprivileged, everything):
    unprivileged("record", *INSTRUMENTS, everything)
    assert "hold_gate" in unprivileged("report").stdout


def test_timers(unprivileged, program, everything):
    unprivileged.under(program("refuse_events.c"), 1)("record", "--heap", everything)
    assert count(unprivileged.samples(), "compute") > 0


def test_attaching_and_pausing(sonde, tool, puppet):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "--off-cpu", "--toggle-signal", "USR2", "-p", running.pid)
    running.warm_up(sonde)
    for _ in range(4):
        recorder.send(signal.SIGUSR2)
        running.order("child", 50)
    running.exit()
    recorder.finish()
    assert count(samples_so_far(sonde), "in_warm_up") > 0


def test_top(sonde, tool, program):
    load = tool(program("load.c")).start("steady", 600)
    top = sonde.start("top", "-d", "50ms", "-p", load.pid, "-o", "perf.data")
    wait_until(lambda: top.stdout.count("one_round") > 20 or not top.running(), "frames", 300)
    top.send(signal.SIGTERM)
    top.finish(None)
    assert count(sonde.samples(), "one_round") > 0


def test_top_in_a_terminal(sonde, tool, program):
    load = tool(program("load.c")).start("steady", 600)
    screen = Screen(sonde, "top", "-d", "50ms", "-p", load.pid)
    screen.expect("one_round")
    screen.press("q")
    screen.finish()


def test_reading(sonde, perf, program):
    """perf's file has no names, so kallsyms and several objects are loaded. It is large enough to
    be read ahead, and its text long enough for the output thread."""
    perf("record", "--no-bpf-event", "-N", "-e", "cpu-clock", "-F", 20000, "--call-graph",
         "dwarf,1024", program("load.c"), "work", 120)
    assert os.path.getsize("perf.data") > 4 << 20
    assert "one_round" in sonde("report", "--view", "flat").stdout
    assert len(sonde("script").stdout_bytes) > 6 << 20
    assert sonde.under("sh", "-c", '"$@" | head -c 5M', "sh")("script").stdout
