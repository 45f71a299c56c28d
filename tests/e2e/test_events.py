"""Events of every kind, recorded on a program that does things a known number of times."""

import os
from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("perf_events")

FSYNC = "syscalls:sys_enter_fsync"
FDATASYNC = "syscalls:sys_enter_fdatasync"


@pytest.fixture
def occurrences(program):
    return program("occurrences.c", "-no-pie")


@pytest.fixture
def addresses(tool, occurrences, sonde):
    """Of the watched variable and of the visited function."""
    found = tool(occurrences)().stdout.split()
    if "<not supported>" in sonde("stat", "-e", f"mem:{found[0]}:w:u", "true").stderr:
        pytest.skip("this machine has no hardware breakpoints")
    return found


def events(reader):
    return Counter(line.strip() for line in reader("script", "-i", "perf.data", "-F", "event")
                   .stdout.splitlines())


def test_a_glob_gives_each_tracepoint(sonde, with_tracefs, occurrences):
    sonde.under(*with_tracefs)("record", "-e", "syscalls:sys_enter_f*sync", occurrences, "run")
    assert events(sonde) == {f"{FSYNC}:": 15, f"{FDATASYNC}:": 3}


@pytest.mark.parametrize("filters, count", [
    (["fd == 1001"], 5),
    (["fd == 1000 || fd == 1001", "fd != 1001"], 10),
])
def test_filters_belong_to_the_event_before_them(sonde, with_tracefs, occurrences, filters, count):
    sonde.under(*with_tracefs)("record", "-e", FDATASYNC, "-e", FSYNC,
                               *(f"--filter={text}" for text in filters), occurrences, "run")
    assert events(sonde) == {f"{FSYNC}:": count, f"{FDATASYNC}:": 3}


def test_a_bad_filter_is_named(sonde, with_tracefs):
    traced = sonde.under(*with_tracefs)
    assert "'nonsense == 1'" in traced.error("record", "-e", FSYNC, "--filter", "nonsense == 1",
                                             "true")
    assert "cs is not one" in traced.error("record", "-e", f"{FSYNC},cs", "--filter", "fd", "true")


@pytest.mark.parametrize("piped", [False, True])
def test_perf_reads_the_payloads(sonde, each_perf, with_tracefs, occurrences, piped):
    made = sonde.under(*with_tracefs)(
        "record", "-o", "-" if piped else "perf.data", "-e",
        f"{FSYNC},sched:sched_process_exit,{FDATASYNC}", occurrences, "run")
    for reader in sonde, each_perf:
        text = reader("script", "-i", "-" if piped else "perf.data", "-F", "event,trace",
                      input=made.stdout_bytes).stdout
        assert text.count(f"{FSYNC}: fd: 0x000003e8") == 10
        assert text.count(f"{FDATASYNC}: fd: 0x000003ea") == 3
        assert text.count("sched:sched_process_exit: comm=occurrences") == 1


@pytest.mark.parametrize("output", ["-o perf.data", "-o - >perf.data"])
def test_a_renamed_tracepoint_keeps_its_format(sonde, each_perf, with_tracefs, occurrences, output):
    script = f'"$1" record -e {FSYNC}/name=renamed/ {output} {occurrences} run'
    sonde.under(*with_tracefs, "sh", "-c", script, "-")()
    for reader in sonde, each_perf:
        text = reader("script", "-i", "perf.data", "-F", "event,trace").stdout
        assert text.count("renamed: fd: 0x000003e9") == 5


@pytest.mark.parametrize("typed", ["sched:sched_swich", "sched_switch", "shced:sched_switch:k"])
def test_an_unknown_tracepoint_has_a_nearest_match(sonde, with_tracefs, typed):
    message = sonde.under(*with_tracefs).error("record", "-e", typed, "true")
    assert f"unknown event '{typed}'; the nearest is 'sched:sched_switch'" in message


def test_tracefs_is_mounted_where_nobody_sees_it(sonde, without_tracefs):
    look = "cat /proc/mounts; ls /proc/self/fd/*/"
    script = f'mount -t debugfs nodev /sys/kernel/debug; "$@" && {{ {look}; true; }}'
    for command in ("record", "stat"):
        result = sonde.under(*without_tracefs, "sh", "-c", script, "-")(
            command, "-e", FSYNC, "sh", "-c", look + "; true")
        assert FSYNC in result.stderr and result.stdout.count(" debugfs ") == 2
        assert "tracefs" not in result.stdout and "trace_pipe" not in result.stdout
    assert FSYNC in sonde.under(*without_tracefs)("list", "tracepoint").stdout


def test_a_user_who_cannot_mount_tracefs_is_told(sonde, without_tracefs):
    message = sonde.under(*without_tracefs).unprivileged().error("stat", "-e", FSYNC, "true")
    assert "privilege" in message and "sudo mount -t tracefs nodev /sys/kernel/tracing" in message


def test_tracefs_is_found_wherever_it_is_mounted(sonde, without_tracefs, occurrences):
    script = 'mkdir "trace fs" && mount -t tracefs nodev "trace fs" && exec "$@"'
    traced = sonde.under(*without_tracefs, "sh", "-c", script, "-")
    traced("record", "-e", FSYNC, occurrences, "run")
    assert events(sonde) == {f"{FSYNC}:": 15}


def test_an_unreadable_tracefs_has_a_cure(sonde, with_tracefs, tool):
    if tool("/usr/bin/stat").under(*with_tracefs)("-c%a", "/sys/kernel/tracing").stdout != "700\n":
        pytest.skip("this machine lets other users into tracefs")
    message = sonde.under(*with_tracefs).unprivileged().error("stat", "-e", FSYNC, "true")
    assert FSYNC in message and "sudo mount -o remount" in message


@pytest.mark.parametrize("access, expected", [
    ("/8:w:u", {"store": 30}),
    (":u", {"store": 30, "load": 20}),
    (":w/period=10/u", {"store": 3}),
])
def test_a_breakpoint_watches_a_variable(sonde, occurrences, addresses, access, expected):
    sonde("record", "-e", f"mem:{addresses[0]}{access}", occurrences, "run")
    assert Counter(sample.symbols[0] for sample in sonde.samples()) == expected


def test_perf_reads_a_breakpoint_on_code(sonde, each_perf, occurrences, addresses):
    sonde("record", "-e", f"mem:{addresses[1]}:x", occurrences, "run")
    for reader in sonde, each_perf:
        text = reader("script", "-i", "perf.data", "-G", "-F", "ip,sym").stdout
        assert text.split() == [addresses[1].removeprefix("0x"), "visit"] * 15


def test_a_leader_samples_for_its_group(sonde, each_perf, with_tracefs, occurrences):
    """On one CPU, since each has its own counts."""
    pinned = sonde.under("taskset", "-c", str(min(os.sched_getaffinity(0))), *with_tracefs)
    pinned("record", "-e", f"{{{FDATASYNC},{FSYNC}}}:S", occurrences, "run")
    for reader in sonde, each_perf:
        totals = Counter()
        for line in reader("script", "-i", "perf.data", "-F", "period,event").stdout.splitlines():
            period, event = line.split()
            totals[event] += int(period)
        assert totals == {f"{FDATASYNC}:": 3, f"{FSYNC}:": 15}


def test_a_bad_event_stops_before_the_program_runs(sonde, folder):
    for command in "record", "stat":
        message = sonde.error(command, "-e", "cs,retired_foo", "touch", "ran")
        assert "unknown event 'retired_foo'; the nearest is '" in message
    assert not list(folder.iterdir())


def test_counters_that_the_machine_lacks_are_accepted(sonde, folder):
    names = ["r003c", "cpu/event=0x0e,umask=0x01,inv,cmask=0x01/", "cycles:up", "node-prefetches"]
    result = sonde("stat", "-x;", "-e", ",".join([*names, "faults:u"]), "true",
                   env={"SYSFS_PATH": str(folder)})
    rows = [line.split(";") for line in result.stderr.splitlines() if line.count(";") > 4]
    assert [row[2].removesuffix(":u").removesuffix("u") for row in rows] == [*names, "faults"]
    assert rows[1][0] == "<not supported>"
    assert int(rows[-1][0]) > 0


def test_libpfm4_is_loaded_only_for_its_events_and_leaves_no_trace(sonde):
    script = "grep -c libpfm /proc/$PPID/maps; env | grep -c LIBPFM_DISABLED"
    assert sonde("stat", "-e", "cycles,cs", "sh", "-c", script, status=1).stdout == "0\n0\n"
    if os.uname().machine == "x86_64":
        result = sonde("stat", "-e", "inst_retired.any_p,cs", "sh", "-c", script, status=1,
                       env={"LIBPFM_FORCE_PMU": "skl"})
        assert [int(count) > 0 for count in result.stdout.split()] == [True, False]
