"""The machine's counters, and time charts of the whole system."""

import pytest

from harness.timeline import Chart, counters

from .recording import RECORD

pytestmark = pytest.mark.xdist_group("x86_64")


def test_the_machines_counters(guest, sonde, puppet):
    guest.run(f"{RECORD} -a puppet warm_up 500")
    guest.fetch("perf.data", sonde.folder)
    machine = counters(sonde, "[machine]")
    assert 25 <= float(machine["All CPUs"]["peak"]) <= 100
    assert 10e6 < float(machine["Memory in use"]["peak"]) < 2e9
    assert "Resident memory" in counters(sonde, "puppet")


def test_wake_ups_through_a_pipe(guest, sonde):
    guest.run("sonde timechart record -m 8M sh -c '(sleep 1; echo x) | /busybox/cat'")
    guest.fetch("perf.data", sonde.folder)
    sonde("timechart", "-w", "100000", "-n", "100")
    chart = Chart.read(sonde.folder / "output.svg")
    assert {"CPU 0", "CPU 1"} < set(chart.texts)
    assert "cat was woken by sh" in chart.tooltips
    assert any(tip.endswith("was woken by an interrupt") for tip in chart.tooltips)


@pytest.mark.slow
@pytest.mark.parametrize("recorder", ["timechart", "sched"])
def test_perfs_own_recordings(guest, sonde, recorder):
    guest.run(f"perf {recorder} record -- sh -c '(sleep 1; echo x) | /busybox/cat'")
    guest.fetch("perf.data", sonde.folder)
    sonde("timechart", "-w", "100000", "-n", "100")
    chart = Chart.read(sonde.folder / "output.svg")
    assert {"CPU 0", "CPU 1"} < set(chart.texts)
    assert "cat was woken by sh" in chart.tooltips
