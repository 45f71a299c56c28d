"""Captures that Sysprof's own library wrote, from descriptions whose right answers are known."""

import base64
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import zlib
from collections import Counter

import pytest

from harness.sysprof import (HEADER_SIZE, KERNEL, USER, Capture, big_endian, build_writer, frames,
                             symbol_table, with_build_id)

BASE = 0x5500_0000_0000
VDSO = 0x7fff_0000_0000
TEXT = 0xffff_ffff_8100_0000
KALLSYMS = (f"{TEXT:x} T _text\n{TEXT + 0x100:x} T vfs_read\n{TEXT + 0x200:x} t read_zero\n"
            + "".join(f"{TEXT + 0x300 + i:x} t filler_{i}\n" for i in range(4000))).encode()


@pytest.fixture(scope="session")
def writer(program):
    return build_writer(program)


@pytest.fixture
def capture(writer, sonde, request):
    return Capture(writer, sonde.folder, getattr(request, "param", 1))


with_and_without_cpus = pytest.mark.parametrize("capture", [1, -1], indirect=True)


class App:
    """A real program, mapped whole at BASE."""

    def __init__(self, path):
        self.path = path
        self.inode = path.stat().st_ino
        rows = map(str.split, subprocess.check_output(["nm", path], text=True).splitlines())
        self._starts = {row[2]: BASE + int(row[0], 16) for row in rows if len(row) == 3}

    def stack(self, *functions):
        return [self._starts[name] + 1 for name in functions]


@pytest.fixture
def app(program, sonde):
    return App(shutil.copy(program("puppet.c", "-O0", "-pie"), sonde.folder / "app"))


def running(capture, ms, pid, command, path, inode=1):
    capture.add("process", ms, pid, command, live=False)
    capture.add("map", ms, pid, BASE, BASE + 0x10000, 0, inode, path, live=False)
    capture.add("map", ms, pid, VDSO - 0x4000, VDSO, 0, 0, "[vvar]", live=False)


def executes(capture, ms, pid, name, path, start=BASE):
    capture.add("process", ms, pid, name)
    capture.add("map", ms, pid, start, start + 0x10000, 0, 0, path)
    capture.add("map", ms, pid, VDSO, VDSO + 0x2000, 0, 0, "[vdso]")


def stacks(sonde, *arguments):
    return [sample.symbols for sample in sonde.samples(*arguments)]


def trace_events(sonde, phases):
    sonde("export", "--format", "chrome", "-o", "trace.json")
    trace = json.loads((sonde.folder / "trace.json").read_text())
    return [event for event in trace["traceEvents"] if event["ph"] in phases]


def describe_everything(capture, order="<"):
    """A program that is not on this machine, with 3 samples and one of all else."""
    running(capture, 50, 10, "/gone/app --fast", "/gone/app")
    capture.add("sample", 10, 10, 10, USER, BASE + 0x110, BASE + 0x210)
    capture.add("sample", 20, 10, 11, KERNEL, TEXT + 0x210, TEXT + 0x200, USER, BASE + 0x210)
    capture.add("sample", 30, 10, 10, "draw (ui.js:7)", BASE + 0x210)
    capture.add("fork", 31, 10, 12)
    capture.add("allocation", 32, 10, 10, 0x1000, 48, BASE + 0x110, BASE + 0x210)
    capture.add("counter", 1, -1, 7, 1, "CPU Percent", "Combined")
    capture.add("readings", 33, -1, 7, 12.5)
    capture.add("mark", 34, 10, 10**6, "GTK", "layout", "window")
    capture.add("exit", 35, 12)
    capture.embed("/proc/kallsyms.gz", gzip.compress(KALLSYMS[:200]))
    capture.embed("__symbols__", symbol_table([(10, BASE + 0x100, BASE + 0x1ff, "leaf"),
                                               (10, BASE + 0x200, BASE + 0x2ff, "main")],
                                              False, order))
    return capture.write()


EVERYTHING = {("main", "leaf"): 1, ("main", "vfs_read", "read_zero"): 1,
              ("main", "draw (ui.js:7)"): 1}


@with_and_without_cpus
def test_samples_are_in_time_order_and_named_from_files(sonde, capture, app):
    times = random.Random(1).sample(range(1, 9001), 9000)
    for ms in times:
        leaf = "in_thread" if ms % 3 else "in_main"
        capture.add("sample", ms, 10, 10 + ms % 2, USER, *app.stack(leaf, "main"))
    running(capture, 500, 10, f"{app.path} --fast", app.path, app.inode)
    capture.write()
    samples = sonde.samples()
    assert [round(sample.time * 1000) for sample in samples] == sorted(times)
    assert Counter((sample.comm, sample.tid) for sample in samples) == {("app", 10): 4500,
                                                                        ("app", 11): 4500}
    assert "app --fast" in sonde("report", "--tasks").stdout
    assert sonde.folded() == {("main", "in_thread"): 6000, ("main", "in_main"): 3000}
    assert sonde("script").stderr == ""


@with_and_without_cpus
def test_forks_inherit_and_execs_replace_and_threads_rename_nothing(sonde, capture, app):
    running(capture, 1, 10, "shell", app.path, app.inode)
    capture.add("fork", 10, 10, 20)
    capture.add("sample", 11, 20, 20, USER, *app.stack("in_child"))
    executes(capture, 12, 20, "tool", app.path, 2 * BASE)
    capture.add("sample", 13, 20, 20, USER, BASE + app.stack("in_main")[0], *app.stack("main"))
    capture.add("fork", 14, 20, 20)
    capture.add("process", 15, 20, "worker")
    capture.add("map", 16, 20, 3 * BASE, 3 * BASE + 0x1000, 0, 0, "/gone/plugin.so")
    capture.add("exit", 17, 20)
    capture.add("sample", 18, 20, 22, USER, BASE + app.stack("in_thread")[0])
    capture.add("exit", 19, 20)
    capture.write()
    assert [(sample.comm, sample.symbols) for sample in sonde.samples()] == [
        ("shell", ["in_child"]), ("tool", ["in_main", "[unknown]"]), ("tool", ["in_thread"])]


def test_later_releases_fork_by_thread(sonde, capture, app):
    capture.add("metadata", 1, -1, "org.gnome.sysprof.version", "48.0")
    running(capture, 1, 10, "server", app.path, app.inode)
    capture.add("fork", 10, 10, 11)
    capture.add("fork", 11, 11, 20)
    capture.add("sample", 12, 20, 20, USER, *app.stack("in_child"))
    capture.add("process", 13, 10, "renamed")
    capture.add("process", 13, 10, "")
    capture.add("sample", 14, 10, 10, USER, *app.stack("in_main"))
    capture.write()
    assert [(sample.comm, sample.symbols) for sample in sonde.samples()] == [
        ("server", ["in_child"]), ("renamed", ["in_main"])]
    assert "Sysprof 48.0" in sonde("report", "--header-only").stdout


@pytest.mark.parametrize("command", [
    "report", "report --stats", "report --header-only", "report --tasks", "script", "script -D",
    "evlist -v", "buildid-list", "diff perf.data perf.data", "archive", "export -o out.svg",
    "export --format pprof -o out", "export --format firefox -o out"])
def test_commands_open_it(sonde, capture, command):
    describe_everything(capture)
    result = sonde(*command.split())
    assert "damaged" not in result.stdout + result.stderr
    assert "truncated" not in result.stdout + result.stderr


def test_the_page_speaks_of_samples(sonde, capture):
    describe_everything(capture)
    index = re.search(r'data-block="index">([^<]*)', sonde("html", "-o", "-").stdout)[1]
    assert b"33.3% of the samples." in zlib.decompress(base64.b64decode(index))


def test_it_reads_the_same_from_a_pipe_an_archive_and_an_export(sonde, capture):
    content = describe_everything(capture).read_bytes()
    assert sonde.folded() == EVERYTHING
    assert sonde("script", "-i", "-", input=content).stdout == sonde("script").stdout
    sonde("archive", "-o", "packed.tar.zst")
    assert sonde.folded("-i", "packed.tar.zst") == EVERYTHING
    sonde("export", "--format", "perf", "-o", "exported.data")
    assert sonde.folded("-i", "exported.data") == EVERYTHING


@pytest.mark.parametrize("swaps_magic", [False, True])
def test_the_other_byte_order(sonde, writer, capture, swaps_magic):
    describe_everything(capture)
    expected = sonde("script").stdout, trace_events(sonde, "Cbe")
    path = describe_everything(Capture(writer, sonde.folder, 1), ">")
    content = big_endian(path.read_bytes())
    path.write_bytes(content[3::-1] + content[4:] if swaps_magic else content)
    assert sonde.folded() == EVERYTHING
    assert (sonde("script").stdout, trace_events(sonde, "Cbe")) == expected


@pytest.mark.parametrize("packed", [False, True])
def test_kallsyms_in_many_chunks(sonde, capture, packed):
    capture.add("sample", 10, 0, 0, KERNEL, TEXT + 0x300 + 3998, TEXT + 0x200, USER)
    capture.embed("/proc/kallsyms" + ".gz" * packed,
                  gzip.compress(KALLSYMS) if packed else KALLSYMS)
    capture.write()
    assert stacks(sonde) == [["filler_3998", "vfs_read"]]


def test_the_older_table_has_only_the_addresses_that_were_seen(sonde, capture):
    executes(capture, 1, 10, "app", "/gone/app")
    executes(capture, 1, 20, "app", "/gone/app", 2 * BASE)
    capture.add("sample", 10, 10, 10, KERNEL, TEXT + 9, USER, BASE + 0x110, BASE + 0x210)
    capture.add("sample", 11, 20, 20, USER, 2 * BASE + 0x120, 2 * BASE + 0x220)
    capture.add("sample", 12, 20, 20, USER, 2 * BASE + 0x300)
    capture.embed("__symbols__", symbol_table([
        (pid, address, address, name) for pid, address, name in [
            (10, BASE + 0x110, "leaf"), (10, BASE + 0x210, "main"), (10, TEXT + 9, "vfs_read"),
            (20, 2 * BASE + 0x120, "leaf"), (20, 2 * BASE + 0x220, "main"),
            (20, 2 * BASE + 0x300, "In file /gone/app")]], old=True))
    capture.write()
    assert stacks(sonde) == [["vfs_read", "leaf", "main"], ["leaf", "main"], ["[unknown]"]]
    assert sonde("report", "--view", "flat").stdout.count(" leaf") == 1


def test_a_name_is_not_believed_where_two_files_were_mapped_in_turn(sonde, capture):
    executes(capture, 1, 10, "first", "/gone/first")
    capture.add("sample", 2, 10, 10, USER, BASE + 0x110)
    executes(capture, 3, 10, "second", "/gone/second")
    capture.add("sample", 4, 10, 10, USER, BASE + 0x110)
    capture.embed("__symbols__", symbol_table([(10, BASE + 0x100, BASE + 0x1ff, "either")], False))
    capture.write()
    assert stacks(sonde) == [["[unknown]"], ["[unknown]"]]


@pytest.mark.parametrize("doubt", ["inode", "saved", "dated", "host", "inodes", "overlay",
                                   "flatpak"])
def test_a_file_that_may_differ_gives_no_names(sonde, capture, app, writer, doubt):
    if doubt == "inode":
        running(capture, 1, 30, "other", writer, writer.stat().st_ino)
        running(capture, 1, 10, "app", app.path, app.inode + 1)
    else:
        executes(capture, 1, 10, "app", app.path)
    if doubt == "host":
        capture.add("metadata", 1, -1, "hostname", "elsewhere.invalid")
    if doubt == "inodes":
        running(capture, 1, 30, "other", writer, writer.stat().st_ino + 1)
    if doubt == "overlay":
        capture.add("overlay", 1, 10, "/layer")
    if doubt == "flatpak":
        capture.embed("/proc/10/root/.flatpak-info", b"[Application]\n")
    capture.add("sample", 10, 10, 10, USER, *app.stack("in_main"))
    path = capture.write()
    if doubt == "dated":
        path.write_bytes(path.read_bytes()[:8] + b"2001" + path.read_bytes()[12:])
    if doubt == "saved":
        os.utime(path, (app.path.stat().st_ctime - 1,) * 2)
    assert stacks(sonde) == [["[unknown]"]]
    cause = "has changed" if doubt in ("inode", "saved", "dated") else "or in a container"
    assert cause in sonde("script").stderr
    assert stacks(sonde, "--symfs", "/") == [["in_main"]]


def test_a_file_known_only_by_its_path_is_said_to_be(sonde, capture, app):
    executes(capture, 1, 10, "app", app.path)
    capture.add("sample", 10, 10, 10, USER, *app.stack("in_main"))
    capture.write()
    assert stacks(sonde) == [["in_main"]]
    assert "known only by path and age" in sonde("script").stderr


def test_a_build_id_decides(sonde, capture, app):
    capture.add("metadata", 1, -1, "hostname", "elsewhere.invalid")
    running(capture, 1, 10, "app", app.path, app.inode + 1)
    capture.add("sample", 10, 10, 10, USER, *app.stack("in_main"))
    path = capture.write()
    content = path.read_bytes()
    notes = subprocess.check_output(["readelf", "-n", app.path], text=True)
    path.write_bytes(with_build_id(content, app.path, notes.split("Build ID: ")[1].split()[0]))
    assert stacks(sonde) == [["in_main"]]
    path.write_bytes(with_build_id(content, app.path, "ab" * 20))
    assert stacks(sonde) == [["[unknown]"]]


def test_allocations(sonde, capture, app):
    running(capture, 1, 10, "app", app.path, app.inode)
    capture.add("map", 2, 10, 2 * BASE, 3 * BASE, 0, 0, "/usr/lib/libsysprof-memory-4.so")
    calls = [(0x10, 100, "in_main"), (0x20, 1000, "in_thread"), (0x30, 10, "in_child"),
             (0x30, 0), (0x20, 0), (0x99, 0), (0x20, 7, "in_warm_up")]
    for ms, (address, size, *caller) in reversed(list(enumerate(calls, 10))):
        capture.add("allocation", ms, 10, 10, address, size, 2 * BASE + 9, *app.stack(*caller))
    executes(capture, 20, 10, "app", app.path)
    capture.add("allocation", 21, 10, 10, 0x10, 0)
    capture.write()

    def metric(name):
        return {stack[-1]: amount for stack, amount in sonde.folded("--metric", name).items()}

    assert metric("allocated") == {"in_main": 100, "in_thread": 1000, "in_child": 10,
                                   "in_warm_up": 7}
    assert metric("allocations") == dict.fromkeys(metric("allocated"), 1)
    assert metric("peak") == {"in_main": 100, "in_thread": 1000, "in_child": 10}
    assert metric("leaked") == {"in_main": 100, "in_warm_up": 7}
    assert metric("temporary") == {"in_child": 1}
    assert "in_thread" in sonde("report").stdout
    sizes = [size for event in trace_events(sonde, "C") for size in event["args"].values()]
    assert sizes == [100, 1100, 1110, 1100, 100, 100, 107, 0]


def test_counters_and_marks(sonde, capture):
    capture.add("readings", 20, -1, *(word for id in range(1, 11) for word in (id, -id)), 11, 0.25)
    for id in range(1, 11):
        capture.add("counter", 30, -1, id, 0, "Disk", f"sd{id}")
    capture.add("counter", 30, -1, 11, 1, "CPU Percent", "Combined")
    capture.add("mark", 10, 10, 5 * 10**6, "GTK", "layout", "of the window")
    capture.write()
    assert {event["name"]: list(event["args"].values()) for event in trace_events(sonde, "C")} == {
        **{f"Disk: sd{id}": [-id] for id in range(1, 11)}, "CPU Percent: Combined": [0.25]}
    begin, end = trace_events(sonde, "be")
    assert (begin["name"], begin["cat"], begin["pid"]) == ("layout", "GTK", 10)
    assert "of the window" in begin["args"].values()
    assert end["ts"] - begin["ts"] == 5000


def test_a_cut_or_damaged_capture_is_read_as_far_as_it_goes(sonde, capture):
    for ms in 1, 2, 3:
        capture.add("sample", ms, 10, 10, USER, BASE)
    path = capture.write()
    content = path.read_bytes()
    last = len(content) - len(list(frames(content))[-1])
    for broken, notice in [
            (content[:-8], "is truncated"), (content[:last + 1], "is truncated"),
            (content[:last] + bytes(2) + content[last + 2:], f"damaged near byte {last}"),
            (content[:last + 24] + b"\xff\xff" + content[last + 26:], "1 damaged frames")]:
        path.write_bytes(broken)
        assert len(sonde.samples()) == 2
        assert notice in sonde("script").stderr
    path.write_bytes(content[:100])
    assert "truncated within its header" in sonde.error("report")
    path.write_bytes(content[:4] + b"\2" + content[5:])
    assert "version 2" in sonde.error("report")


def test_a_damaged_embedded_file_costs_only_its_names(sonde, capture):
    capture.add("sample", 10, 0, 0, KERNEL, TEXT + 0x210)
    capture.embed("/proc/kallsyms.gz", gzip.compress(KALLSYMS)[:-20])
    capture.write()
    assert stacks(sonde) == [["[unknown]"]]
    assert "the copy of /proc/kallsyms in perf.data is incomplete" in sonde("script").stderr


def test_any_bytes_after_the_header_are_survived(sonde, capture):
    path = describe_everything(capture)
    content = path.read_bytes()
    chance = random.Random(2)
    for _ in range(40):
        broken = bytearray(content)
        for _ in range(12):
            broken[chance.randrange(HEADER_SIZE, len(broken))] = chance.choice([0, 1, 0x80, 0xff])
        path.write_bytes(broken)
        sonde("script")
