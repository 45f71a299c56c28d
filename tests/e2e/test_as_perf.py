"""The command lines that other tools and the common guides give to perf, run through a link of that
name. Those for the whole system or the kernel are in tests/guest/test_as_perf.py."""

import os
import re
import select
import shlex
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from harness.puppet import Puppet, count
from harness.text import parse_script

pytestmark = pytest.mark.usefixtures("perf_events")


@pytest.fixture
def link(sonde, folder):
    """It is found on PATH, as $PERF would be, and lies far from sonde's other files."""
    place = folder.parent / "bin"
    place.mkdir()
    (place / "perf").symlink_to(sonde.path)
    return replace(sonde, path=Path("perf"),
                   environment=sonde.environment | {"PATH": f"{place}:/usr/bin:/bin"})


@pytest.fixture
def run(link, puppet):
    """Runs a line, in which CMD is a program that spends 50 ms in in_main."""
    return lambda line, **options: link(
        *shlex.split(line.replace("CMD", f"{puppet} main 50")), **options)


def has_whole_stack(samples, function="in_main"):
    return any({function, "main", "_start"} <= set(sample.symbols) for sample in samples)


def test_the_collector_is_found(link, program):
    link("record", "--heap=exact", program("heap.c"), "entries")
    assert any("main" in stack for stack in link.folded("--metric", "allocated"))


@pytest.mark.parametrize("compression", ["", "-z=3"])
def test_cargo_flamegraph_runs_a_command(run, compression):
    run(f"record -F 997 --call-graph dwarf,64000 -g {compression} -o perf.data CMD")
    for line in "script --force -i perf.data", "script --force --no-inline -i perf.data":
        assert has_whole_stack(parse_script(run(line).stdout))


def test_cargo_flamegraph_attaches(link, tool, puppet):
    first, second = Puppet.start(tool(puppet)), Puppet.start(tool(puppet))
    recorder = link.start(*"record -F 997 --call-graph dwarf,64000 -g -o perf.data -p".split(),
                          f"{first.pid},{second.pid}")
    first.warm_up(link)
    second.order("main", 50)
    recorder.send(signal.SIGINT)
    recorder.finish()
    assert has_whole_stack(link.samples()) and has_whole_stack(link.samples(), "in_warm_up")


def test_hotspot_asks_what_it_may_use(run):
    features = run("version --build-options").stdout
    assert "zstd: [ on  ]" in features and "libtraceevent: [ on  ]" in features
    usage = run("record --help").stdout
    assert "--switch-events" in usage and "--sample-cpu" in usage


@pytest.mark.parametrize("extras", ["", "--event task-clock --aio -z --sample-cpu --mmap-pages 8M"])
def test_hotspot_runs_a_command(run, link, extras):
    run(f"record -o F --call-graph dwarf,8192 {extras} CMD")
    samples = link.samples("-i", "F")
    assert has_whole_stack(samples)
    if extras:
        assert all(sample.event.startswith("task-clock") and sample.cpu is not None
                   for sample in samples)


def test_hotspot_attaches(link, tool, puppet):
    running = Puppet.start(tool(puppet))
    for name in "CTL", "ACK":
        os.mkfifo(name)
    with open("CTL", "r+b", 0) as orders, open("ACK", "r+b", 0) as answers:
        def tell(order):
            orders.write(order)
            assert select.select([answers], [], [], 60)[0] and answers.read(100) == b"ack\n\0"

        recorder = link.start(*f"record -o F --call-graph dwarf,8192 --pid {running.pid} -D -1 "
                               "--control fifo:CTL,ACK".split())
        tell(b"ping\n")
        running.order("warm_up", 20)
        tell(b"enable\n")
        running.order("main", 50)
        tell(b"stop\n")
        recorder.finish()
    samples = link.samples("-i", "F")
    assert has_whole_stack(samples) and count(samples, "in_warm_up") == 0


def test_a_process_for_as_long_as_a_command_runs(link, tool, puppet):
    """cat stands for `sleep 10`, so that the test decides when it ends."""
    running = Puppet.start(tool(puppet))
    recorder = link.start(*f"record -F99 -k1 -p {running.pid} --call-graph dwarf cat".split(),
                          stdin=subprocess.PIPE)
    running.warm_up(link)
    recorder.popen.stdin.close()
    recorder.finish()
    assert has_whole_stack(link.samples(), "in_warm_up")


def test_every_hundredth_page_fault(run, link, puppet):
    run(f"record -e page-faults -c 100 -g {puppet} faults 1000")
    assert {sample.period for sample in link.samples()} == {100}
    assert has_whole_stack(link.samples(), "in_faults")


def test_the_flag_that_perf_probe_suggests(run, link):
    run("record -R CMD")
    assert has_whole_stack(link.samples())


def test_precise_cycles(run, link):
    said = run("record -e cycles:up CMD").stderr
    samples = link.samples()
    assert count(samples, "in_main") > 0
    assert samples[0].event == "cycles:up" or "cpu-clock is used instead" in said


def test_a_recording_on_standard_output(run, link):
    Path("perf.data").write_bytes(run("record -g -o - CMD").stdout_bytes)
    assert has_whole_stack(link.samples())


@pytest.mark.usefixtures("kernel_events")
def test_a_depth_for_each_event(run, link):
    run("record -e cpu-clock/max-stack=2/ -e cs/max-stack=5/ -g CMD sleep 1 sleep 1")
    depths = {}
    for sample in link.samples("--no-inline"):
        event = sample.event.split("/")[0]
        depths[event] = max(depths.get(event, 0), len(sample.frames))
    assert depths == {"cpu-clock": 2, "cs": 5}


@pytest.mark.parametrize("line", ["record -b CMD", "record --call-graph lbr CMD"])
def test_branches_or_the_hardware_that_they_need(run, link, line):
    result = run(line, status=None)
    if result.status == 0:
        assert "BRANCH_STACK" in link("evlist", "-v").stdout
    else:
        assert "this machine keeps no record of branches" in result.stderr


def test_the_guides_read_a_recording(run):
    run("record -g --sample-cpu CMD")
    samples = parse_script(run("script -F +pid").stdout)
    assert has_whole_stack(samples) and all(sample.pid for sample in samples)
    text = run("script --header -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace").stdout
    assert text.startswith("# ========\n")
    assert re.search(r"^puppet +\d+/\d+ +\[\d+\] +[\d.]+: +\S+: *\n\t +[0-9a-f]+ .+ \(.+\)$",
                     text, re.M)
    assert re.search(r"^ +puppet\.c:\d+", run("script -F+srcline").stdout, re.M)
    assert run("script -D").stdout.count("PERF_RECORD_SAMPLE") == len(samples)
    assert re.search(r"% _start;.*;main;.*in_main", run("report --stdio -n -g folded").stdout)
    assert re.search(r"% +puppet +puppet +\[\.\] \w+",
                     run("report --stdio --no-children -g none --sort comm,dso,sym").stdout)
    assert re.search(rf"SAMPLE events: +{len(samples)}\b", run("report --stats").stdout)
    assert re.search("^# cmdline : .*record -g", run("report --header-only").stdout, re.M)


def test_the_guides_fields_need_nothing_but_a_plain_recording(run):
    run("record -g CMD")
    assert " in_main " in run("script -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace").stdout


def test_detailed_counts(run):
    counts = run("stat -d CMD").stderr
    assert re.search(r"[\d.]+ msec task-clock", counts) and "L1-dcache-loads" in counts


def test_with_nothing_to_count_the_cause_is_named(run):
    cause = "this machine has no counter for any of these events"
    assert cause in run("stat -e software/config=999/ true").stderr
    assert cause not in run("stat -e software/config=999/,faults true").stderr
