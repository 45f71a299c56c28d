"""sonde doctor. Its cures change the machine, so they are tried in tests/guest."""

import errno
import os
from pathlib import Path

import pytest

from harness.doctor import parse_doctor


def verdict(allowed):
    return "yes" if allowed else "no"


@pytest.mark.parametrize("ordinary", [False, True])
def test_it_agrees_with_what_another_program_may_do(sonde, tool, program, ordinary):
    tools = sonde, tool(program("open_event.c")), tool("/usr/bin/head")
    sonde, probe, head = (each.unprivileged() if ordinary else each for each in tools)
    found = parse_doctor(sonde("doctor").stdout)
    has_events = probe(status=None).status == 0
    assert found["Your own programs"].verdict == ("yes" if has_events else "limited")
    assert found["Time in the kernel"].verdict == verdict(probe("kernel", status=None).status == 0)
    symbols = head("-1000", "/proc/kallsyms").stdout.splitlines()
    assert found["Kernel function names"].verdict == verdict(
        any(int(line.split()[0], 16) for line in symbols))


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOSYS])
def test_it_names_a_seccomp_filter(sonde, program, number):
    found = parse_doctor(sonde.under(program("refuse_events.c"), str(number))("doctor").stdout)
    assert "seccomp" in found["Your own programs"].detail
    assert "--cap-add PERFMON" in found["Your own programs"].cure
    assert (found["The whole system"].verdict, found["The whole system"].cure) == ("no", "")


def test_it_finds_low_limits(unprivileged):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 0:
        pytest.skip("the kernel does not limit locked memory for rings here")
    found = parse_doctor(unprivileged.limited(memlock=0, nofile=1024)("doctor").stdout)
    assert found["Sample buffers"].verdict != "yes"
    assert "kernel.perf_event_mlock_kb=" in found["Sample buffers"].cure
    assert found["Open files"].verdict == "limited"
    assert f"about {1024 // 2 // os.sysconf('SC_NPROCESSORS_ONLN')} " in found["Open files"].detail


def test_it_takes_no_arguments(sonde):
    assert "unexpected argument" in sonde.error("doctor", "please")
