"""The machine's counters, and time charts of the whole system."""

import pytest

from harness.timeline import Chart, counters

from .recording import RECORD

pytestmark = pytest.mark.xdist_group("x86_64")


def test_the_machines_counters(guest, sonde, puppet):
    guest.run(f"{RECORD} -a puppet warm_up 500")
    guest.fetch("perf.data", sonde.folder)
    machine = counters(sonde, "[machine]")
    assert 40 <= float(machine["All CPUs"]["peak"]) <= 100
    assert 10e6 < float(machine["Memory in use"]["peak"]) < 2e9
    assert float(counters(sonde, "puppet")["CPU"]["total"]) > 0.1


@pytest.mark.parametrize("recorder", ["sonde timechart record -m 8M", "perf timechart record"])
def test_wake_ups_through_a_pipe(guest, sonde, recorder):
    guest.run(f"""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
        {recorder} -- sh -c '(sleep 1; /usr/bin/printf x) | /usr/bin/cat'""")
    guest.fetch("perf.data", sonde.folder)
    sonde("timechart", "-w", "100000", "-n", "100")
    chart = Chart.read(sonde.folder / "output.svg")
    assert {"CPU 0", "CPU 1"} < set(chart.texts)
    assert {"cat was woken by printf", "sleep was woken by an interrupt"} < set(chart.tooltips)
