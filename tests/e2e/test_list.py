"""sonde list."""

import json
import os

import pytest


def listed(sonde, *arguments, **options):
    entries = json.loads(sonde("list", "--json", *arguments, **options).stdout)
    return {entry["EventName"]: entry for entry in entries}


@pytest.fixture
def made_up(folder):
    """The environment of a machine with one PMU, which the running kernel does not have."""
    files = {"type": "54321", "format/event": "config:0-7", "events/joules": "event=0x02",
             "events/joules.scale": "0.5", "events/joules.unit": "J", 'events/a"\x1b': "event=1"}
    for name, text in files.items():
        path = folder / "bus/event_source/devices/meter" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    return {"SYSFS_PATH": str(folder), "LIBPFM_FORCE_PMU": "unknown_cpu"}


def test_it_shows_aliases_and_descriptions(sonde):
    text = sonde("list").stdout
    for expected in "cycles OR cpu-cycles", "page-faults OR faults", "node-prefetch-misses":
        assert f"\n  {expected}" in text
    assert "Page faults that waited for I/O" in text
    assert "Page faults" not in sonde("list", "--no-desc").stdout


@pytest.mark.parametrize("words, count", [
    (["hw"], 10), (["sw"], 16), (["cache"], 32), (["hw", "software"], 26), (["sw", "faults"], 16),
])
def test_kinds_select(sonde, made_up, words, count):
    assert len(listed(sonde, *words, env=made_up)) == count


def test_globs_and_words_select(sonde):
    assert set(listed(sonde, "m??or-faults")) == {"minor-faults", "major-faults"}
    assert set(listed(sonde, "ITLB-LOAD")) == {"iTLB-loads", "iTLB-load-misses"}
    assert set(listed(sonde, "idle-cycles-front")) == {"stalled-cycles-frontend"}


def test_no_match_is_no_failure(sonde):
    result = sonde("list", "no_such_event", "--json")
    assert json.loads(result.stdout) == []
    assert "no event matches" in result.stderr


@pytest.mark.usefixtures("kernel_events")
def test_the_marks_agree_with_perf(sonde, perf):
    entries = listed(sonde, "hw", "sw", "cache")
    assert entries["page-faults"]["Countable"]
    del entries["timer"]  # It is sonde's own.
    rows = perf("stat", "-x,", "-e", ",".join(entries), "true").stderr.splitlines()
    assert [entry["Countable"] for entry in entries.values()] == [
        not row.startswith("<not supported>") for row in rows if row.count(",") > 4]


def test_an_ordinary_user_is_told_what_needs_the_kernel(unprivileged):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) < 2:
            pytest.skip("ordinary users may count the kernel's events here")
    entries = listed(unprivileged, "sw")
    assert entries["page-faults"]["Countable"]
    del entries["timer"]  # It is sonde's own.
    assert entries["context-switches"]["Reason"] == "not permitted"
    assert "sysctl kernel.perf_event_paranoid=1" in unprivileged("list", "sw").stderr


@pytest.mark.usefixtures("kernel_events")
def test_a_pmus_events_come_from_sysfs(sonde, made_up):
    entries = listed(sonde, "pmu", env=made_up)
    assert set(entries) == {"joules", 'a"\\x1b'}
    assert entries["joules"] == {
        "Unit": "meter", "EventName": "joules", "EventAlias": "meter/joules/", "ScaleUnit": "0.5J",
        "EventType": "Kernel PMU event", "Encoding": "meter/event=0x02/",
        "Reason": "not supported", "Countable": False}
    result = sonde("list", "--details", "--unit", "meter", env=made_up)
    assert "joules OR meter/joules/ [not supported] meter/event=0x02/" in " ".join(
        result.stdout.split())
    assert "\x1b" not in result.stdout and "cycles" not in result.stdout
    assert "libpfm4 has no names for this CPU" in result.stderr


@pytest.mark.usefixtures("perf_events")
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="libpfm4 has only this machine's tables")
def test_every_name_of_zen_3_is_described_and_accepted(sonde, folder):
    zen_3 = {"LIBPFM_FORCE_PMU": "amd64_fam19h_zen3", "SYSFS_PATH": str(folder)}
    entries = listed(sonde, "pmu", env=zen_3)
    assert "retired" in entries["retired_instructions"]["BriefDescription"].lower()
    assert "op_cache_hit_miss.oc_hit" in entries
    sonde("stat", "-e", ",".join([*entries, "faults"]), "true", env=zen_3)


def test_tracepoints_are_perfs(sonde, perf, with_tracefs):
    names = perf.under(*with_tracefs)("list", "--raw-dump", "tracepoint").stdout.split()
    expected = {name for name in names if name.startswith("sched:")}
    assert "sched:sched_switch" in expected
    found = sonde.under(*with_tracefs)("list", "--raw-dump", "sched:*").stdout.split()
    assert set(found) == expected
