"""The counters that record reads, and report --counters."""

import os
import struct
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import Recording
from harness.process import wait_until
from harness.timeline import counters

records = pytest.mark.usefixtures("perf_events")


def await_counter(name):
    """A counter is named in an uncompressed file once it has been other than zero."""
    output = Path("perf.data")
    wait_until(lambda: output.exists() and name in output.read_bytes(), "a reading")


def finish_once_all_is_read(recorder, reader):
    await_counter(b"Written")
    reader.popen.stdin.close()
    recorder.finish()


def assert_consumed(found):
    """What tests/programs/consume.c does."""
    assert 40e6 <= float(found["Resident memory"]["peak"]) < 45e6
    assert float(found["Page faults"]["total"]) == pytest.approx(
        40e6 / os.sysconf("SC_PAGE_SIZE"), abs=500)
    assert float(found["Read"]["total"]) == pytest.approx(10e6, rel=0.01)
    assert float(found["Written"]["total"]) == pytest.approx(20e6, rel=0.01)
    assert 0.14 < float(found["CPU"]["total"]) < 1 and float(found["CPU"]["peak"]) <= 100


@records
def test_a_descendant_is_measured_and_its_parent_is_not_charged(sonde, perf, program):
    recorder = sonde.start("record", "-z0", "sh", "-c", f"{program('consume.c')}; sleep 0.2; true",
                           stdin=subprocess.PIPE)
    finish_once_all_is_read(recorder, recorder)
    assert_consumed(counters(sonde, "consume"))
    shell = counters(sonde, "sh")
    assert "Resident memory" in shell and "Written" not in shell
    script = perf("script", "-F", "tid", "-G")
    assert len(script.stdout.split()) == len(sonde.samples()) and not script.stderr


@records
def test_a_running_process(sonde, tool, program):
    target = tool(program("consume.c")).start("wait", stdin=subprocess.PIPE)
    recorder = sonde.start("record", "-z0", "-p", target.pid)
    await_counter(b"Resident memory")
    os.write(target.popen.stdin.fileno(), b"g")
    finish_once_all_is_read(recorder, target)
    assert_consumed(counters(sonde, "consume"))


@records
def test_the_heap_is_the_only_counter_when_they_are_off(sonde, program):
    sonde("record", "--no-counters", "--heap=exact", program("consume.c"))
    found = counters(sonde, "consume")
    assert list(found) == ["Heap"] and float(found["Heap"]["peak"]) == 40e6


@records
def test_none_are_read_during_a_pause(sonde):
    sonde("record", "-D", "60000", "sleep", "0.2")
    assert "has no counters" in sonde("report", "--counters").stderr


@pytest.mark.parametrize("order", "<>")
def test_the_documented_layout(sonde, order):
    data = Recording(order=order)
    data.comm("demo", pid=7)
    data.raw(65, struct.pack(order + "4s2H2I56s", b"SOND", 1, 16, 99, 3, b"Uploads"))
    readings = [(3, 99, 0), (1, 99, 500), (2, 99, 250), (2, 98, 1), (2, 99, float("nan"))]
    data.raw(65, struct.pack(order + "4s2HQ", b"SOND", 1, 17, 2**60) + b"".join(
        struct.pack(order + "Q2Id", second * 10**9, 7, *rest) for second, *rest in readings))
    data.write()
    [row] = counters(sonde, "demo").values()
    assert (row["counter"], row["unit"]) == ("Uploads", "bytes/s")
    assert (float(row["peak"]), float(row["total"])) == (500, 750)
    assert "damaged" in sonde("report", "--counters").stderr
