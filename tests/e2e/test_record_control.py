"""Choosing what a recording holds: several events, further fields, pauses, descendants, notes."""

import os
import re
import select
import shutil
import signal
from collections import Counter

import pytest

from harness.process import wait_until
from harness.puppet import Puppet, about, count

pytestmark = pytest.mark.usefixtures("perf_events")

FAULTS_START = 0x20000000
PAGE = os.sysconf("SC_PAGESIZE")


def by_event(samples, function):
    return Counter(re.split("[:/]", sample.event)[0] for sample in samples
                   if function in sample.symbols)


def test_several_events_each_have_their_stacks(sonde, each_perf, puppet):
    sonde("record", "-e", "cpu-clock", "-e", "page-faults/period=10/", puppet,
          "main", 100, "faults", 1000)
    for reader in sonde, each_perf:
        samples = reader.samples("--no-inline")
        assert by_event(samples, "in_main")["cpu-clock"] == about(100)
        assert by_event(samples, "in_faults")["page-faults"] == pytest.approx(100, abs=3)
        assert all("main" in sample.symbols for sample in samples if "in_faults" in sample.symbols)


def test_a_period_thins_out_a_software_event(unprivileged, puppet):
    unprivileged("record", "-e", "page-faults", "-c", 100, "-g", puppet, "faults", 5000)
    samples = [sample for sample in unprivileged.samples() if "in_faults" in sample.symbols]
    assert len(samples) == pytest.approx(50, abs=2)
    assert {sample.period for sample in samples} == {100}


def test_the_leader_samples_for_its_group(sonde, perf, puppet):
    sonde("record", "-e", "{page-faults/period=100/,minor-faults}:S", "--no-inherit", puppet,
          "faults", 5000)
    for reader in sonde, perf:
        periods = Counter()
        for sample in reader.samples("--no-inline"):
            periods[re.split("[:/]", sample.event)[0]] += sample.period
        assert periods == pytest.approx({"page-faults": 5050, "minor-faults": 5050}, abs=250)


def test_each_event_has_its_own_depth(sonde, puppet):
    sonde("record", "-e", "cpu-clock/max-stack=2/u", "-e", "page-faults/max-stack=3,period=10/u",
          "-g", puppet, "main", 50, "faults", 500)
    depths = {}
    for sample in sonde.samples("--no-inline"):
        frames = [name for name in sample.symbols if name != "[truncated]"]
        event = sample.event.split("/")[0]
        depths[event] = max(depths.get(event, 0), len(frames))
    assert depths == {"cpu-clock": 2, "page-faults": 3}


def test_data_addresses(sonde, each_perf, puppet):
    sonde("record", "-e", "page-faults", "-c", 1, "-d", "--call-graph", "none", puppet,
          "faults", 100)
    for reader in sonde, each_perf:
        lines = reader("script", "-i", "perf.data", "-F", "addr").stdout.splitlines()
        addresses = {int(line.split()[0], 16) for line in lines}
        assert addresses >= set(range(FAULTS_START, FAULTS_START + 100 * PAGE, PAGE))


def test_switch_events_and_cpus(unprivileged, sonde, each_perf, puppet):
    cpu = max(os.sched_getaffinity(0))
    unprivileged("record", "--switch-events", "--sample-cpu", "taskset", "-c", cpu, puppet,
                 "main", 20, *["sleep", 1] * 25)  # A nap may be over before its switch.
    samples = sonde.samples("-f")
    assert {sample.cpu for sample in samples if "in_main" in sample.symbols} == {cpu}
    text = each_perf("script", "-f", "-i", "perf.data", "--show-switch-events").stdout
    assert len(re.findall(r"PERF_RECORD_SWITCH OUT *$", text, re.M)) >= 20


@pytest.mark.parametrize("flags", [["-b"], ["--call-graph", "lbr"], ["-j", "any_call,u"]])
def test_branches_need_hardware(sonde, puppet, flags):
    assert "branches" in sonde.error("record", "-e", "cpu-clock", *flags, puppet, "main", 1)


def test_a_precise_hardware_event_gives_samples_on_any_machine(sonde, puppet):
    result = sonde("record", "-e", "cycles:up", puppet, "main", 100)
    samples = sonde.samples()
    assert count(samples, "in_main") == about(100)
    assert samples[0].event == "cycles:up" or "cpu-clock is used instead" in result.stderr


@pytest.mark.parametrize("events", ["faults,cycles", "{cycles,faults}"])
def test_cycles_fall_back_among_other_events_and_the_file_says_so(sonde, puppet, events):
    notice = "cycles could not be sampled"
    fell_back = notice in sonde("record", "-e", events, puppet, "main", 100).stderr
    names = {sample.event.split(":")[0] for sample in sonde.samples()}
    assert names == {"faults", "cpu-clock" if fell_back else "cycles"}
    assert (notice in sonde("report", "--stdio").stdout) == fell_back


def test_what_hotspot_asks_first(sonde):
    features = sonde("version", "--build-options").stdout
    assert "zstd: [ on  ]" in features and "libtraceevent: [ on  ]" in features
    usage = sonde("record", "--help").stdout
    assert "--switch-events" in usage and "--sample-cpu" in usage


class Remote:
    """The far end of --control."""

    def __init__(self):
        for name in "ctl", "ack":
            os.mkfifo(name)
        self.commands, self.acks = (os.open(name, os.O_RDWR) for name in ("ctl", "ack"))

    def tell(self, command):
        os.write(self.commands, command.encode())
        assert select.select([self.acks], [], [], 60)[0]
        assert os.read(self.acks, 100) == b"ack\n\0"


@pytest.fixture
def remote():
    remote = Remote()
    yield remote
    os.close(remote.commands)
    os.close(remote.acks)


def test_control_as_hotspot_uses_it(sonde, tool, puppet, remote):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-o", "perf.data", "--call-graph", "dwarf,8192", "--aio", "-z",
                           "--sample-cpu", "--mmap-pages", "8M", "--pid", running.pid, "-D", -1,
                           "--control", "fifo:ctl,ack")
    remote.tell("ping\n")
    running.order("thread", 50)
    remote.tell("enable\n")
    running.order("main", 100)
    remote.tell("disable\n")
    running.order("thread", 50)
    remote.tell("enable\n")
    running.order("main", 100)
    remote.tell("stop\n")
    recorder.finish()
    samples = sonde.samples()
    assert (count(samples, "in_main"), count(samples, "in_thread")) == (about(200), 0)
    assert "not covered" not in sonde("report").stdout


def test_control_of_one_event(sonde, puppet, remote):
    running = Puppet.start(sonde, "record", "-e", "cpu-clock,page-faults/period=1/",
                           "--control", "fifo:ctl,ack", puppet)
    remote.tell("disable page-faults/period=1/\r\n")
    running.order("faults", 100)
    running.order("main", 100)
    running.exit()
    running.process.finish()
    samples = sonde.samples()
    assert by_event(samples, "in_faults")["page-faults"] == 0
    assert by_event(samples, "in_main")["cpu-clock"] == about(100)


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize("order, words", [("enable cs", "no event 'cs'"),
                                          ("enabel", "no command 'enabel'")])
def test_an_order_that_does_nothing_is_named(sonde, puppet, remote, command, order, words):
    running = Puppet.start(sonde, command, "-e", "faults", "--control", "fifo:ctl,ack", puppet)
    remote.tell("ping\n")
    remote.tell(order)
    running.exit()
    said = running.process.finish().stderr
    assert words in said and "'ping'" not in said


@pytest.mark.parametrize("address, cure", [("fifo:missing", "mkfifo"), ("fd:99", "descriptor"),
                                           ("socket:x", "fifo:")])
def test_a_bad_control(sonde, address, cure):
    assert cure in sonde.error("record", "--control", address, "true")
    assert os.listdir() == []


def test_a_signal_pauses_and_resumes(sonde, puppet, remote):
    running = Puppet.start(sonde, "record", "--toggle-signal", "USR2", "--control", "fifo:ctl,ack",
                           puppet)

    def toggle():
        running.process.send(signal.SIGUSR2)
        # The second answer comes only after the recorder has looked for signals again.
        remote.tell("ping\n")
        wait_until(lambda: not pending(running.process.pid), "the signal to be taken")
        remote.tell("ping\n")

    running.order("main", 100)
    toggle()
    running.order("thread", 100)
    toggle()
    running.order("main", 100)
    running.exit()
    running.process.finish()
    samples = sonde.samples()
    assert (count(samples, "in_main"), count(samples, "in_thread")) == (about(200), 0)


def pending(pid):
    with open(f"/proc/{pid}/status") as status:
        return any(int(line.split()[1], 16) for line in status if line.startswith("ShdPnd"))


def test_waiting_to_be_told_needs_a_way_to_tell(sonde):
    assert "--control" in sonde.error("record", "-D", -1, "true")


def test_follow_keeps_matching_descendants(sonde, puppet):
    for name in "a-long-name-that-ends-in-wanted", "other":
        shutil.copy(puppet, name)
    sonde("record", "--follow", "wanted$", "sh", "-c",
          "./other main 50; ./a-long-name-that-ends-in-wanted thread 100 child 100; true")
    samples = sonde.samples()
    assert [count(samples, name) for name in ("in_main", "in_thread", "in_child")] == [
        0, about(100), about(100)]
    assert "not covered" not in sonde("report").stdout
    assert "--follow" in sonde.error("record", "--follow", "(", "true")


def test_labels_show_in_the_header(sonde, each_perf, puppet):
    sonde("record", "--label", "after the fix", "--label", "red\x1b[31m", puppet, "main", 20)
    for view in ["report", "--header-only"], ["script", "--header"], ["report"]:
        text = sonde(*view).stdout
        assert "after the fix" in text and "\x1b" not in text
    assert count(each_perf.samples(), "in_main") > 0
