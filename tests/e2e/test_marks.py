"""sonde/mark.h, and report --marks."""

import json
import os
import signal
import struct
import subprocess

import pytest

from harness.perfdata import Recording
from harness.process import wait_until
from harness.timeline import INCLUDE, marks

STRICT = (f"-I{INCLUDE}", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror")
records = pytest.mark.usefixtures("perf_events")


@pytest.fixture
def marked(program):
    return program("marked.c", *STRICT)


def counts(sonde):
    return {name: int(row["count"]) for name, row in marks(sonde).items()}


@records
@pytest.mark.parametrize("compiler, flags", [("gcc", ["-static"]), ("g++", []), ("clang", [])])
def test_spans_nest_and_last_as_long_as_their_work(sonde, program, compiler, flags):
    sonde("record", program("marked.c", *STRICT, *flags, compiler=compiler))
    found = marks(sonde)
    assert counts(sonde) == {"outer": 1, "inner": 3, "instant": 1}
    assert int(found["outer"]["total_ns"]) > int(found["inner"]["total_ns"]) >= 30e6
    assert found["instant"]["total_ns"] == "0"


@records
def test_marks_are_on_the_samples_clock(sonde, marked):
    sonde("record", "-k", "realtime", marked)
    times = [float(sample.time) for sample in sonde.samples() if "main" in sample.symbols]
    events = json.loads(sonde("export", "--format", "chrome").stdout)["traceEvents"]
    begin, end = (event for event in events if event["name"] == "outer")
    assert begin["args"]["detail"] == "the detail"
    assert begin["ts"] / 1e6 < times[len(times) // 2] < end["ts"] / 1e6


@records
def test_threads_and_forks_without_descriptors_or_environment(sonde, marked):
    sonde("record", "env", "-i", "sh", "-c", f"{marked} spread; true")
    assert counts(sonde) == {"thread": 4000, "child": 500}


@records
@pytest.mark.parametrize("options, flags", [(["--no-marks"], []), (["-D", "60000"], []),
                                            ([], ["-DSONDE_NO_MARKS"])])
def test_none_are_recorded_when_off_or_paused(sonde, program, options, flags):
    sonde("record", *options, program("marked.c", *STRICT, *flags))
    assert counts(sonde) == {}
    assert "has no marks" in sonde("report", "--marks").stderr


def test_without_a_recorder(tool, marked):
    assert tool(marked)("flood").stdout == "ready\nunharmed\n"


def flood_while(sonde, marked, number):
    """The recorder has had this signal by the time that the program makes 100,000 marks."""
    recorder = sonde.start("record", marked, "flood", stdin=subprocess.PIPE)
    wait_until(lambda: "ready" in recorder.stdout, "the program")
    recorder.send(number)
    os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    recorder.popen.stdin.close()
    wait_until(lambda: recorder.stdout.count("\n") == 2, "the marks")
    assert recorder.stdout == "ready\nunharmed\n"
    return recorder


@records
def test_the_program_outlives_the_recorder(sonde, marked):
    flood_while(sonde, marked, signal.SIGKILL)


@records
def test_a_stopped_recorder_costs_marks_and_counts_them(sonde, marked):
    recorder = flood_while(sonde, marked, signal.SIGSTOP)
    recorder.send(signal.SIGCONT)
    said = recorder.finish().stderr
    notice = f"{100000 - counts(sonde)['flood']} of the program's marks were dropped"
    assert notice in said and notice in sonde("report", "--marks").stderr


@records
def test_names_stay_text_and_are_cut_between_characters(sonde, marked):
    sonde("record", marked, "\x1b[2J\n", "é" * 60)
    assert "é" * 49 in marks(sonde)
    shown = sonde("report", "--marks").stdout
    assert "\\x1b[2J\\x0a" in shown and "\x1b" not in shown


@records
def test_perf_passes_over_them(sonde, each_perf, marked):
    sonde("record", marked)
    script = each_perf("script", "-F", "tid", "-G")
    assert len(script.stdout.split()) == len(sonde.samples()) and not script.stderr


@pytest.mark.parametrize("order", "<>")
def test_the_documented_layout(sonde, order):
    data = Recording(order=order)
    for duration, name in [*((n, b"step") for n in range(1, 201)), (2**64 - 1, b"damaged")]:
        body = struct.pack(order + "4s2H2I2Q", b"SOND", 1, 18, 7, 7, 1000, duration)
        data.raw(65, (body + name + b"\0gtk\0\0").ljust(72, b"\0"))
    data.write()
    assert marks(sonde) == {"step": {"count": "200", "total_ns": "20100", "median_ns": "100",
                                     "p99_ns": "198", "longest_ns": "200", "group": "gtk",
                                     "mark": "step"}}
    assert "damaged" in sonde("report", "--marks").stderr
