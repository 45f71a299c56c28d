"""stat on whole CPUs, cgroups and users, and doctor's cures, on a kernel that is ours to change."""

import json

import pytest

from harness.doctor import parse_doctor

from .recording import SHELL

pytestmark = pytest.mark.xdist_group("x86_64")

GETPPID = "syscalls:sys_enter_getppid"


@pytest.fixture
def calls(guest, program):
    """A command that makes as many getppid calls as its argument says."""
    return guest.install(program("counted.c", "-static")) + " calls"


def rows(result):
    return [json.loads(line) for line in result.stderr.splitlines() if line.startswith("{")]


def by(key, result):
    return {row[key]: float(row["counter-value"]) for row in rows(result)}


def about(number):
    """A shell makes one such call as it starts."""
    return pytest.approx(number, abs=3)


def test_cpus_together_apart_and_chosen(guest, calls):
    work = f"sh -c 'taskset 1 {calls} 1000; taskset 2 {calls} 3000'"
    stat = f"sonde stat -j -e {GETPPID}"
    assert by("event", guest.run(f"{stat} -a {work}")) == {GETPPID: about(4000)}
    assert by("cpu", guest.run(f"{stat} -aA {work}")) == {"0": about(1000), "1": about(3000)}
    assert by("event", guest.run(f"{stat} -C 1 {work}")) == {GETPPID: about(3000)}


def test_the_clock_covers_each_cpu_that_is_online(guest):
    def cpus_used():
        """An emulated CPU may take a tenth of a second to start and stop the counters."""
        return rows(guest.run("sonde stat -j -a sleep 1.5"))[0]["metric-value"]

    assert cpus_used() == pytest.approx(2, rel=0.15)
    guest.run("echo 0 >/sys/devices/system/cpu/cpu1/online")
    assert cpus_used() == pytest.approx(1, rel=0.15)


def test_a_cpu_may_go_offline_meanwhile(guest, calls):
    result = guest.run(f"""sonde stat -j -aA -e {GETPPID} sh -c '
        taskset 2 {calls} 3000
        echo 0 >/sys/devices/system/cpu/cpu1/online
        {calls} 1000'""")
    assert by("cpu", result) == {"0": about(1000), "1": about(3000)}


def test_a_cpu_that_comes_online_is_said_to_be_missing(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    result = guest.run(f"echo 0 >{online}; sonde stat -a -e faults sh -c 'echo 1 >{online}'")
    assert "CPU 1 came online meanwhile" in result.stderr


def test_each_cgroup_has_its_count(guest, calls):
    result = guest.run(f"""
        cd /sys/fs/cgroup
        mkdir -p counted_a counted_b
        sonde stat -j -e {GETPPID},{GETPPID} -G counted_a,counted_b sh -c '
            {calls} 500
            echo $$ >counted_a/cgroup.procs; {calls} 1000
            echo $$ >counted_b/cgroup.procs; {calls} 3000'
        rmdir counted_a counted_b""")
    assert by("cgroup", result) == {"counted_a": about(1000), "counted_b": about(3000)}


def test_a_user_and_all_threads(guest, calls):
    guest.run(f"""
        mkfifo orders answers
        while read number <orders; do {calls} $number; echo >answers; done &""", user="user")
    stat = f"sonde stat -j -e {GETPPID}"
    work = f"sh -c '{calls} 500; echo 2000 >orders; read line <answers'"
    assert by("event", guest.run(f"{stat} -u user {work}")) == {GETPPID: about(2000)}

    guest.run(f"{SHELL}{calls} 1000000000 & await grep -q counted /proc/$!/comm")
    threads = by("thread", guest.run(f"{stat} -a --per-thread sleep 0.2"))
    assert list(threads)[0].startswith("counted-") and all(threads.values())


def test_intervals_of_the_whole_system(guest):
    result = guest.run("sonde stat -e raw_syscalls:sys_enter -I 100 -a --interval-count 2")
    lines = [line.split() for line in result.stderr.splitlines()]
    assert lines[0] == ["#", "time", "counts", "unit", "events"]
    assert [line[2] for line in lines[1:]] == ["raw_syscalls:sys_enter"] * 2
    assert int(lines[1][1]) > 0


def test_an_ordinary_user_is_told_why_not(guest):
    guest.run("sysctl -qw kernel.perf_event_paranoid=1")
    assert "perf_event_paranoid=0" in guest.run("sonde stat -a true", "user", status=1).stderr


@pytest.mark.slow
def test_each_of_doctors_cures_works(guest):
    def examine():
        return parse_doctor(guest.run("sonde doctor", user="user").stdout)

    def works(command):
        return guest.run(command, user="user", status=None).status == 0

    trials = {
        "Your own programs": "sonde stat -e faults:u true",
        "Time in the kernel": "sonde stat -e faults:k true",
        "Kernel function names": "head -100 /proc/kallsyms | grep -qv '^0* '",
        "The whole system": "sonde stat -a true",
        "Counting tracepoints": "sonde stat -e sched:sched_switch true",
        "Recording tracepoints": "sonde record -N -e sched:sched_switch true",
    }
    guest.run("sysctl -qw kernel.kptr_restrict=1")
    try:
        for subject, trial in trials.items():
            finding = examine()[subject]
            verdict = "limited" if subject == "Your own programs" else "no"
            assert finding.verdict == verdict and not works(trial), subject
            guest.run(finding.cure.removeprefix("sudo "))
            assert works(trial), subject
        found = examine()
        assert {found[subject].verdict for subject in trials} == {"yes"}
    finally:
        guest.run("""
            sysctl -qw kernel.kptr_restrict=0
            mount -o remount,mode=700,gid=0 /sys/kernel/tracing""")


def test_doctors_cure_for_small_buffers_works(guest):
    def examine():
        result = guest.run("ulimit -l 0; sonde doctor", user="user")
        return parse_doctor(result.stdout)["Sample buffers"]

    before = guest.run("sysctl -qw kernel.perf_event_paranoid=2; "
                       "sysctl -n kernel.perf_event_mlock_kb").stdout
    finding = examine()
    assert finding.verdict == "limited"
    try:
        guest.run(finding.cure.removeprefix("sudo "))
        assert examine().verdict == "yes"
    finally:
        guest.run(f"sysctl -qw kernel.perf_event_mlock_kb={before}")
