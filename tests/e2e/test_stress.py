"""Under load the recorder stays bounded and counts its losses, and killing it harms nothing."""

import errno
import itertools
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.footprint import Footprint, footprint
from harness.perfdata import Event, Recording

pytestmark = pytest.mark.usefixtures("perf_events")

INSTRUMENTS = ["--heap=exact", "--off-cpu", "--locks", "--io"]
SAMPLE_NS = 10**9 / 999


@pytest.fixture
def load(program):
    return program("load.c")


@pytest.fixture
def plain_build(sonde):
    if re.search(b"__[at]san_init", sonde.path.read_bytes()):
        pytest.skip("the memory would be the sanitizer's")


def number(pattern, text):
    found = re.search(pattern, text)
    return float(found[1]) if found else 0


def peak(footprints):
    return Footprint(*map(max, zip(*footprints)))


class Run:
    """A recording of load.c, with the recorder's footprints and the program's own account."""

    def __init__(self, sonde, *arguments):
        self.sonde = sonde
        recorder = sonde.start("record", *arguments)
        self.footprints = []
        while recorder.running():
            self.footprints.append(footprint(recorder.pid))
            time.sleep(0.05)
        result = recorder.finish()
        self.tasks, self.cpu_ns = map(int, result.stdout.split()[-2:])
        self.said = result.stderr
        self.peak = peak(self.footprints)
        print(result.stdout, self.said, self.peak)

    def assert_every_task_is_recorded_or_counted(self):
        forks = number(r"FORK events:\s+(\d+)", self.sonde("report", "--stats").stdout)
        lost = number(r"(\d+) records of processes and their maps were lost", self.said)
        assert forks <= self.tasks <= forks + lost

    def assert_all_cpu_time_is_sampled_or_stated(self):
        """Timers drift in a busy virtual machine, and a small share is not remarked on."""
        samples = sum(self.sonde.folded("--metric", "samples").values())
        lost = number(r"(\d+) samples \S+ were lost", self.said)
        unseen = number(r"([\d.]+)% of the CPU time", self.said) / 100
        expected = self.cpu_ns / SAMPLE_NS
        print(f"{samples} samples, {lost} lost, {unseen:.1%} unseen, of {expected:.0f}")
        assert samples + max(lost, unseen * expected) == pytest.approx(expected, rel=0.15)

    def assert_calls_are_recorded_or_counted(self, metric, function, calls):
        stacks = self.sonde.folded("--metric", metric)
        recorded = sum(count for stack, count in stacks.items() if function in stack)
        dropped = sum(map(int, re.findall(r"(\d+) events? of .* dropped", self.said)))
        print(f"{recorded} {metric}, {dropped} dropped, of {calls}")
        assert recorded <= calls <= recorded + dropped


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("plain_build")
@pytest.mark.parametrize("options", [[], INSTRUMENTS], ids=["plain", "instruments"])
@pytest.mark.parametrize("kind, count", [("processes", 10_000), ("threads", 2000)])
def test_a_storm(sonde, load, kind, count, options):
    run = Run(sonde, *options, load, kind, count)
    assert run.tasks == count
    run.assert_every_task_is_recorded_or_counted()
    run.assert_all_cpu_time_is_sampled_or_stated()
    # Some descriptors are for each CPU, but none may be kept for each task.
    assert run.peak.descriptors < 200 + 8 * os.cpu_count()
    assert run.peak.kilobytes < 300_000


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.usefixtures("plain_build")
def test_ten_minutes_of_steady_load(sonde, load):
    run = Run(sonde, *INSTRUMENTS, load, "steady", 600)
    # The first two minutes fill the caches, and the last moments write the totals.
    fifth = len(run.footprints) // 5
    fifths = [peak(run.footprints[i * fifth:(i + 1) * fifth - 100]) for i in range(5)]
    print(fifths)
    run.assert_every_task_is_recorded_or_counted()
    run.assert_all_cpu_time_is_sampled_or_stated()
    rounds = run.tasks // 2
    run.assert_calls_are_recorded_or_counted("allocations", "allocate", 100 * rounds)
    assert fifths[-1].descriptors < fifths[0].descriptors + 20
    assert fifths[-1].kilobytes < fifths[0].kilobytes + 20_000


# A kill comes up to so many seconds after one of these, mostly sooner, so each phase has its share.
MILESTONES = {"launch": 0.05, "file": 0.005, "started": 0.7, "done": 0.03}
ROUNDS = 30


def kill_and_collect(sonde, load, path, options, milestone, delay):
    """Gives the recorder's status, and all that the program printed before its last task ended."""
    recorder = sonde.start("record", "-o", path, *options, "sh", "-c", '"$@"; echo status $?', "sh",
                           load, "work", ROUNDS, stdout=subprocess.PIPE)
    with recorder.popen.stdout as output:
        printed = b""
        while milestone == "file" and not path.exists() and recorder.running():
            time.sleep(0.001)
        while milestone in ("started", "done") and milestone.encode() not in printed:
            line = output.readline()
            assert line, recorder.stderr
            printed += line
        time.sleep(delay)
        recorder.send(signal.SIGKILL)
        status = recorder.finish(None).status
        printed += output.read()
    recorder.close()
    return status, printed.decode()


@pytest.mark.parametrize("kills", [
    4, pytest.param(100, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_kills_at_random_moments(sonde, program, load, kills):
    on_timers = sonde.under(program("refuse_events.c"), errno.EPERM)
    ways = [(sonde, []), (sonde, ["--call-graph", "dwarf", "-z0"]), (sonde, INSTRUMENTS),
            (sonde, ["--heap", "--switch-events"]), (on_timers, ["--heap=exact"])]
    dice = random.Random(kills)
    for attempt, (milestone, longest) in enumerate(itertools.cycle(MILESTONES.items())):
        (recorder, options), delay = dice.choice(ways), longest * dice.random()**2
        folder = Path(str(attempt))
        folder.mkdir()
        path = folder / "perf.data"
        status, printed = kill_and_collect(recorder, load, path, options, milestone, delay)
        print(milestone, f"{delay:.3f}", options, status, repr(printed), os.listdir(folder))

        assert status in (0, -signal.SIGKILL)
        # Killed early enough, the recorder has not started the program.
        if printed:
            assert re.fullmatch(rf"started\ndone {2 * ROUNDS} \d+\nstatus 0\n", printed)
            assert path.exists()
        for left in folder.iterdir():
            sonde("report", "-i", left)
        # A kill that came after the recorder's end does not count.
        kills -= status != 0
        if not kills:
            break


def test_a_kill_leaves_no_half_made_file(sonde, folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    recording = Recording(Event())
    recording.sample(0x1000)
    recording.write()
    # The limit brings a fatal signal in the middle of the writing.
    sonde.limited(fsize=300, core=0).under("env", "--default-signal")(
        "html", "-o", "out", status=-signal.SIGXFSZ)
    assert os.listdir() == ["perf.data"]
