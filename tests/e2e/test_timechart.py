"""sonde timechart. Recording the whole system is tested in a guest."""

from pathlib import Path

import pytest

from harness.perfdata import USUAL_FIELDS, Event, Field, Recording
from harness.timeline import INCLUDE, Chart
from harness.tracepoints import Traced

SWITCH, SWITCH_OUT, PREEMPTED = 14, 1 << 13, 1 << 14
MS = 10**6
START = 10**9


@pytest.fixture
def relay():
    """On CPU 0, `first` runs for 10 ms, wakes `second` at 4 ms, and then waits for a disk.
    `second` runs from 10 to 40 ms. An interrupt wakes `first` at 60 ms; it runs from 80 to 100."""
    data = Traced()
    names = {0: b"swapper", 11: b"first", 12: b"second"}

    def hit(event, ms, pid, layout, *values, flags=0):
        data.hit(event, pid, layout, *values, flags=flags, time=START + ms * MS)

    def switch(ms, old, state, new):
        hit(0, ms, old, "16s2i16si", names[old], old, state, names[new], new)

    switch(0, 0, 0, 11)
    hit(2, 1, 11, "2I", 2400000, 0)
    hit(1, 4, 11, "16si", names[12], 12)
    switch(10, 11, 2, 12)
    switch(40, 12, 1, 0)
    hit(1, 60, 0, "16si", names[11], 11, flags=8)
    switch(80, 0, 0, 11)
    switch(100, 11, 1, 0)
    data.write()


def switching():
    return Recording(Event(fields=USUAL_FIELDS | Field.CPU,
                           flags=("comm", "task", "sample_id_all", "context_switch")))


def test_states_and_wake_ups_from_tracepoints(sonde, relay):
    sonde("timechart")
    chart = Chart.read()
    assert [chart.figure(label) for label in ("CPU 0", "CPU 0 MHz", "first 11", "second 12")] == [
        "60%", "2,400", "30.0 ms", "30.0 ms"]
    assert sorted(chart.tooltips) == sorted([
        "first: 10.0 ms", "second: 30.0 ms", "first: 20.0 ms",
        "running: 10.0 ms", "blocked, as on a disk: 50.0 ms", "waiting for a CPU: 20.0 ms",
        "running: 20.0 ms", "waiting for a CPU: 6.00 ms", "running: 30.0 ms", "asleep: 60.0 ms",
        "second was woken by first", "first was woken by an interrupt"])


@pytest.mark.parametrize("options, rows", [
    (["-p", "second"], {"CPU 0 MHz", "second 12"}), (["-T", "-p", "11"], {"first 11"}),
    (["-P"], {"CPU 0 MHz"}), (["-n", "0"], {"CPU 0 MHz"})])
def test_choosing_rows(sonde, relay, options, rows):
    sonde("timechart", *options)
    assert set(Chart.read().texts) & {"CPU 0 MHz", "first 11", "second 12"} == rows


@pytest.mark.parametrize("what", ["second", 25 * MS])
def test_highlight(sonde, relay, what):
    sonde("timechart", "--highlight", what)
    assert [tip for tip in Chart.read().tooltips if "highlight" in tip] == ["highlighted: 30.0 ms"]


def test_switch_records_and_hostile_names(sonde):
    data = switching()
    data.comm(b"<g/>&\x01\xff\xef\xbf\xbf]]>", exec=True, time=START)
    for ms, misc in (10, SWITCH_OUT | PREEMPTED), (15, 0), (35, SWITCH_OUT), (75, 0):
        data.record(SWITCH, b"", misc, time=START + ms * MS)
    data.exit(time=START + 100 * MS)
    data.write()
    sonde("timechart")
    chart = Chart.read()
    assert "g" not in chart.tags
    assert "<g/>&\\x01\\xff\\xef\\xbf\\xbf]]>: 25.0 ms" in chart.tooltips
    assert {"running: 10.0 ms", "waiting for a CPU: 5.00 ms", "running: 20.0 ms",
            "asleep: 40.0 ms", "running: 25.0 ms"} < set(chart.tooltips)


def test_the_width_bounds_the_size(sonde):
    data = switching()
    data.comm("busy", time=START)
    for step in range(40000):
        data.record(SWITCH, b"", SWITCH_OUT * (step % 2), time=START + step * 1000)
    data.write()
    sonde("timechart")
    assert Chart.read().figure("busy 100") == "20.0 ms"
    assert Path("output.svg").read_text().count("<rect") < 4 * 1200


def test_refusals(sonde, relay):
    before = Path("perf.data").read_bytes()
    assert "the recording itself" in sonde.error("timechart", "-o", "perf.data")
    assert "no thread matches" in sonde.error("timechart", "-p", "third")
    assert Path("perf.data").read_bytes() == before
    Recording().write()
    assert "sonde timechart record" in sonde.error("timechart")
    assert not Path("output.svg").exists()


def test_an_ordinary_user_charts_a_command_with_its_marks(unprivileged, program):
    marked = program("marked.c", f"-I{INCLUDE}")
    said = unprivileged("timechart", "record", "--command-only", marked, "<b>", "two").stderr
    assert "next: sonde timechart" in said
    unprivileged("timechart", "-w", "20000")
    kinds = [tip.partition(":")[0] for tip in Chart.read().tooltips]
    assert kinds.count("<b>") == kinds.count("two") == 1 and kinds.count("asleep") >= 2
