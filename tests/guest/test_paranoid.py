"""What an ordinary user gets at each level of kernel.perf_event_paranoid, and is told beyond it."""

from pathlib import Path

import pytest

from .conftest import SONDE
from .recording import RECORD, SHELL, absent, assert_whole, inside

pytestmark = [pytest.mark.xdist_group("x86_64"), pytest.mark.usefixtures("puppet")]

ROOT = Path(__file__).parents[2]
DPKG_STATUS = Path("/var/lib/dpkg/status")

# Such a user may not lock the memory for larger rings.
RECORD_MODESTLY = RECORD.replace(" -m 8M", "")


def set_level(guest, level):
    guest.run(f"sysctl kernel.perf_event_paranoid={level}")


def assert_refused(guest, arguments, level, cure):
    result = guest.run(f"sonde record {arguments} true", user="user", status=None)
    assert result.status != 0
    [line] = result.stderr.splitlines()
    assert f"kernel.perf_event_paranoid is {level}," in line
    assert line.endswith(f"sudo sysctl kernel.perf_event_paranoid={cure}")


def assert_demo(result):
    assert "CPU timers" in result.stderr and "kernel.perf_event_paranoid=2" in result.stderr
    assert "multiply_strided" in result.stdout and "multiply_in_order" in result.stdout


def test_3_leaves_only_timers(guest, samples):
    set_level(guest, 3)
    guest.install_collector(SONDE)
    guest.run("sonde record -N puppet main 300", user="user")
    assert_whole(inside(samples(), "in_main"))
    assert_refused(guest, "-e cpu-clock", 3, cure=2)
    assert_refused(guest, "-a", 3, cure=0)


def test_3_allows_what_the_demo_runs(guest, program):
    set_level(guest, 3)
    guest.install_collector(SONDE)
    guest.install(program("../../examples/matvec.c", "-pthread"))
    assert_demo(guest.run("sonde record -N matvec 2; sonde report", user="user"))


@pytest.mark.slow
def test_3_allows_the_demo(guest):
    """An emulated CPU would take far too long to build sonde, so ninja finds it built."""
    set_level(guest, 3)
    guest.install_collector(SONDE)
    for path in ROOT / "dev", ROOT / "packages.txt", ROOT / "examples/matvec.c", DPKG_STATUS:
        guest.install(path)
    guest.run("mkdir -p /var/lib/dpkg; cp /opt/status /var/lib/dpkg; ln -sfn /proc/self/fd /dev/fd")
    assert_demo(guest.run("""
        mkdir build examples
        cp /opt/dev /opt/packages.txt .
        cp /opt/matvec.c examples
        cp -R /opt/sonde /opt/sonde-collector build
        echo 'build sonde libsonde python-package: phony' >build/build.ninja
        ./dev demo""", user="user", seconds=500))


def test_2_allows_user_code(guest, samples):
    set_level(guest, 2)
    guest.run(f"{RECORD_MODESTLY} puppet main 300 kernel 200", user="user")
    everything = samples()
    assert_whole(inside(everything, "in_main"))
    assert not any(frame.is_kernel for sample in everything for frame in sample.frames)
    assert_refused(guest, "-e cpu-clock:k", 2, cure=1)
    assert_refused(guest, "-a", 2, cure=0)


def test_1_allows_the_kernel(guest, samples):
    set_level(guest, 1)
    guest.run(f"{RECORD_MODESTLY} puppet kernel 400", user="user")
    assert_whole(inside(samples(), "read_zero"), "in_kernel")
    assert_refused(guest, "-a", 1, cure=0)


def test_0_allows_the_whole_system(guest, samples):
    """Root's maps are closed to this user, so its code has no names."""
    set_level(guest, 0)
    roots = int(guest.run(SHELL + "spin warm_up; echo $!").stdout)
    result = guest.run(f"{RECORD_MODESTLY} -a puppet main 400", user="user")
    everything = samples()
    assert_whole(inside(everything, "in_main"))
    assert any(sample.tid == roots for sample in everything) and absent(everything, "in_warm_up")
    assert "other users' processes" in result.stderr


def test_minus_1_allows_the_payloads_of_tracepoints(guest, samples):
    """tracefs is closed too, until root does as sonde says."""
    arguments = "-a -e sched:sched_process_exec"
    refusal = guest.run(f"sonde record {arguments} true", user="user", status=None).stderr
    guest.run("/bin/" + refusal.rpartition("sudo ")[2])
    set_level(guest, 1)
    assert_refused(guest, arguments, 1, cure=-1)
    set_level(guest, -1)
    guest.run(f"{RECORD_MODESTLY} {arguments} puppet main 1", user="user")
    assert [sample.comm for sample in samples()] == ["puppet"]
