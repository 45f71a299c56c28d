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


# The shell writes only once cat is asleep on the pipe, however slow the guest is.
WAKE_A_READER = """sh -c 'rm -f /tmp/line; mkfifo /tmp/line
    /busybox/cat </tmp/line & exec 3>/tmp/line
    until sleep 0.3; grep -q "(cat) S" /proc/$!/stat; do :; done
    echo x >&3; sleep 0.3; exec 3>&-; wait'"""


def test_wake_ups_through_a_pipe(guest, sonde):
    guest.run(f"sonde timechart record -m 8M {WAKE_A_READER}")
    guest.fetch("perf.data", sonde.folder)
    sonde("timechart", "-w", "100000", "-n", "100")
    chart = Chart.read(sonde.folder / "output.svg")
    assert {"CPU 0", "CPU 1"} < set(chart.texts)
    assert "cat was woken by sh" in chart.tooltips
    assert any(tip.endswith("was woken by an interrupt") for tip in chart.tooltips)


@pytest.mark.slow
@pytest.mark.parametrize("recorder", ["timechart", "sched"])
def test_perfs_own_recordings(guest, sonde, recorder):
    # sched_wakeup, which perf's timechart records, names the waker only within one CPU.
    guest.run(f"perf {recorder} record -- taskset 1 {WAKE_A_READER}")
    guest.fetch("perf.data", sonde.folder)
    sonde("timechart", "-w", "100000", "-n", "100")
    chart = Chart.read(sonde.folder / "output.svg")
    assert {"CPU 0", "CPU 1"} < set(chart.texts)
    assert "cat was woken by sh" in chart.tooltips
