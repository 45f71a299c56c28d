"""What a recording holds, what it must not hold, and who can read it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.dissect import plain_bytes
from harness.perfdata import CONTEXT_USER_DEFERRED
from harness.puppet import about, count
from harness.text import percent

pytestmark = pytest.mark.usefixtures("perf_events")


@pytest.mark.parametrize("flags", [[], ["--call-graph", "dwarf,64000"]])
def test_no_stack_memory_reaches_the_file(sonde, perf, puppet, flags):
    secret = {"SECRET": "correct-horse-battery-staple"}
    perf("record", "--no-bpf-event", "--call-graph", "dwarf", "-F", 999, "-o", "copies.data",
         puppet, "secret", 20, env=secret)
    assert b"correct-horse" in plain_bytes("copies.data"), "the secret is not where it should be"

    sonde("record", *flags, puppet, "secret", 100, env=secret)
    contents = plain_bytes()
    assert b"in_secret" in contents
    assert b"correct-" not in contents and b"SECRET" not in contents


def test_names_survive_the_binaries(sonde, puppet, folder):
    library = shutil.copy(subprocess.check_output(["gcc", "-print-file-name=libc.so.6"],
                                                  text=True).strip(), folder)
    sonde("record", shutil.copy(puppet, folder), "main", 100, env={"LD_LIBRARY_PATH": str(folder)})
    os.unlink(library)
    os.unlink("puppet")
    samples = [sample for sample in sonde.samples() if "in_main" in sample.symbols]
    assert len(samples) == about(100)
    assert percent(samples, lambda sample: sample.frames[-2].dso == library
                   and sample.symbols[-2].startswith("__libc_start_main")) == 100
    assert "in_main" in sonde("report").stdout
    assert b"in_descendant" not in plain_bytes(), "only the functions that were hit belong there"


def test_names_survive_a_rebuild(sonde, program, puppet, folder):
    sonde("record", shutil.copy(puppet, folder), "main", 100)
    shutil.copy(program("split.c"), "puppet")
    assert count(sonde.samples(), "in_main") == about(100)


def test_the_vdsos_names_are_in_the_file(sonde, puppet):
    sonde("record", puppet, "vdso", 100)
    names = {frame.symbol for sample in sonde.samples() for frame in sample.frames
             if frame.dso == "[vdso]" and "clock_getres" in frame.symbol}
    assert names and all(name.encode() in plain_bytes() for name in names)


@pytest.mark.usefixtures("kernel_events")
def test_kernel_frames_sit_on_top_of_the_programs(sonde, puppet):
    sonde("record", puppet, "kernel", 200, "main", 100)
    samples = sonde.samples("--no-inline")
    reading = [sample for sample in samples if "in_kernel" in sample.symbols]
    assert len(reading) == about(200)
    assert percent(reading, lambda sample: "vfs_read" in sample.symbols
                   and sample.symbols[-1] == "_start") > 90
    for sample in samples:
        sides = [frame.is_kernel for frame in sample.frames]
        assert sides == sorted(sides, reverse=True)

    known = {line.split()[2] for line in Path("/proc/kallsyms").read_text().splitlines()}
    assert percent(reading, lambda sample: all(frame.symbol in known for frame in sample.frames
                                               if frame.is_kernel)) > 95
    # Now and then a sample does fall in the work that follows another interrupt.
    interrupt = re.compile("hrtimer|sysvec|nmi|perf_event_overflow")
    assert percent(samples, lambda sample: any(map(interrupt.search, sample.symbols))) < 10


@pytest.mark.usefixtures("kernel_events")
def test_kernel_names_are_in_the_file(sonde, puppet, private_mounts):
    sonde("record", puppet, "kernel", 100)
    elsewhere = sonde.under(*private_mounts, "sh", "-c",
                            'mount --bind /dev/null /proc/kallsyms && exec "$@"', "sh")
    assert percent(elsewhere.samples(), "vfs_read") > 80


def chains_in_dump(dump):
    """Each sample's addresses in the text of `perf script -D`, without the context marks."""
    chains = [[int(word, 16) for word in re.findall(r"^\.{5} +\d+: ([0-9a-f]{16})$", text, re.M)]
              for text in dump.split("PERF_RECORD_SAMPLE")[1:]]
    return [[address for address in chain if address < CONTEXT_USER_DEFERRED] for chain in chains]


@pytest.mark.parametrize("flags", [[], ["--call-graph", "fp"], ["-c", 500_000, "-z=9"]])
def test_perf_reads_the_same_samples_and_chains(sonde, each_perf, program, flags):
    # Without frame pointers the kernel's walk strays into data, which readers name differently.
    puppet = program("puppet.c", "-fno-omit-frame-pointer")
    sonde("record", *flags, puppet, "main", 50, "thread", 50, "descendant", 50, "kernel", 50)

    def outline(reader):
        return sorted((sample.time, sample.tid, sample.comm, sample.period, sample.event,
                       [frame.symbol for frame in sample.frames if frame.dso == str(puppet)
                        and frame.symbol.startswith(("in_", "main", "serve"))])
                      for sample in reader.samples("--no-inline"))

    assert len(outline(sonde)) > 100
    assert outline(each_perf) == outline(sonde)
    ours = [[frame.address for frame in sample.frames if frame.symbol != "[truncated]"]
            for sample in sonde.samples("--no-inline")]
    dump = each_perf("script", "-D", "-i", "perf.data").stdout
    assert sorted(chains_in_dump(dump)) == sorted(ours)
    assert each_perf("report", "--stdio", "-i", "perf.data").stdout.count("in_main") > 0
