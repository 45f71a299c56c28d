"""`script` prints what perf prints, and `export` folds the same stacks."""

import os
import re
from pathlib import Path

import pytest

from harness.perfdata import CONTEXT_KERNEL, CONTEXT_USER, MISC_KERNEL, USUAL_FIELDS
from harness.perfdata import Event, Field, Recording, Type
from harness.text import parse_folded, percent

BASE = 0x400000
KERNEL = 0xffffffff81000000


def demo(*events, **options):
    data = Recording(*events, **options)
    data.comm("my demo")
    data.mmap2(BASE, 0x1000, "/no/such/demo")
    return data


def lines(sonde, *arguments):
    return sonde("script", *arguments).stdout.split("\n")[:-1]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
def test_layout(sonde, order, pipe):
    data = demo(Event(fields=USUAL_FIELDS | Field.CPU), order=order)
    data.sample(BASE + 0x10, 0x999, time=12_345_678_901, period=250, tid=101, cpu=3)
    data.comm("late", time=13 * 10**9)
    data.sample(BASE + 0x20, time=14 * 10**9)
    data.write(pipe=pipe)
    assert lines(sonde) == [
        ":101     101 [003]    12.345678:        250 cpu-clock: ",
        "\t          400010 [unknown] (/no/such/demo)",
        "\t             999 [unknown] ([unknown])",
        "",
        "late     100 [000]    14.000000:          1 cpu-clock: ",
        "\t          400020 [unknown] (/no/such/demo)",
        "",
    ]


@pytest.mark.parametrize("fields", [
    [], ["-F", "+pid"], ["-F", "-period,-dso"], ["-F", "comm,pid,tid,time,event,ip,sym,dso"],
    ["-F", "tid,period"], ["-Fip"], ["-G"], ["--ns"], ["-F", "sw:pid,ip,dso"], ["--max-stack", "1"],
    ["-F", "+pid", "-F", "-time"],
], ids=" ".join)
def test_text_equals_perfs(sonde, newest_perf, fields):
    data = demo(Event(), Event("page-faults", config=2))
    data.sample(BASE + 0x10, BASE + 0x200, period=1000)
    data.sample(BASE + 0x30, BASE + 0x200, event=1)
    data.write()
    assert lines(sonde, *fields) == lines(newest_perf, "-i", "perf.data", *fields)


@pytest.mark.parametrize("fields, complaint", [
    ("comm,colour", "no field 'colour'"), ("comm,+pid", "every field"), ("gpu:comm", "'gpu'"),
])
def test_bad_fields(sonde, fields, complaint):
    demo().write()
    assert complaint in sonde.error("script", "-F", fields)


def test_a_field_that_was_not_recorded_is_left_out_with_a_notice(sonde):
    data = demo()
    data.sample(BASE)
    data.write()
    result = sonde("script", "--header", "-F", "comm,pid,tid,cpu,time,event,ip,sym,dso,trace")
    assert result.stdout.startswith("# ========\n")
    assert "my demo     100/100 " in result.stdout
    assert "--sample-cpu" in result.stderr


def test_records_are_put_in_time_order(sonde):
    data = demo()
    data.sample(0x500000, time=5 * 10**9)
    data.sample(BASE, time=2 * 10**9)
    data.finish_round()
    data.mmap2(0x500000, 0x1000, "/late", time=4 * 10**9)
    data.sample(0x500000, time=3 * 10**9)
    data.finish_round()
    data.write()
    assert [(sample.time, sample.frames[0].dso) for sample in sonde.samples()] == [
        (2, "/no/such/demo"), (3, "[unknown]"), (5, "/late")]


def test_a_new_map_replaces_only_what_it_overlaps(sonde):
    data = demo()
    data.mmap2(BASE + 0x400, 0x400, "/middle")
    for offset in 0x3ff, 0x400, 0x7ff, 0x800:
        data.sample(BASE + offset)
    data.write()
    assert [line.split()[-1] for line in lines(sonde, "-G", "-F", "ip,dsoff")] == [
        "(/no/such/demo+0x3ff)", "(/middle+0x0)", "(/middle+0x3ff)", "(/no/such/demo+0x800)"]


def test_a_fork_copies_maps_and_an_exec_drops_them(sonde):
    data = demo()
    data.fork(pid=200)
    data.sample(BASE, pid=200)
    data.comm("other", exec=True, pid=200)
    data.sample(BASE, pid=200)
    data.sample(BASE)
    data.write()
    assert [(sample.comm, sample.frames[0].dso) for sample in sonde.samples()] == [
        ("my demo", "/no/such/demo"), ("other", "[unknown]"), ("my demo", "/no/such/demo")]


def test_a_map_after_a_fork_changes_only_its_own_process(sonde):
    data = demo()
    data.fork(pid=200)
    data.fork(pid=300)
    data.mmap2(BASE, 0x1000, "/parent")
    data.mmap2(BASE, 0x1000, "/child", pid=200)
    for pid in 100, 200, 300:
        data.sample(BASE, pid=pid)
    data.write()
    assert [sample.frames[0].dso for sample in sonde.samples()] == [
        "/parent", "/child", "/no/such/demo"]


def test_the_sampling_interrupts_own_frames_are_dropped(sonde):
    data = demo()
    data.mmap(KERNEL, 0x10000, "[kernel.kallsyms]_text", KERNEL, misc=MISC_KERNEL, pid=-1)
    handler = [CONTEXT_KERNEL, KERNEL + 1, KERNEL + 2]
    data.sample(BASE, chain=[*handler, CONTEXT_USER, BASE, BASE + 9])
    data.sample(kernel=[KERNEL + 7], chain=[*handler, KERNEL + 7, KERNEL + 8, CONTEXT_USER, BASE])
    data.write()
    assert [[frame.address for frame in sample.frames] for sample in sonde.samples()] == [
        [BASE, BASE + 9], [KERNEL + 7, KERNEL + 8, BASE]]


def test_losses_go_to_standard_error_and_totals_do_not_count_twice(sonde):
    data = demo()
    data.sample(BASE)
    data.lost(3)
    data.lost_samples(3, time=0)
    data.write()
    for command in "script", "export":
        result = sonde(command)
        assert "3 samples (75.0%) were lost" in result.stderr
        assert "lost" not in result.stdout


def test_an_unknown_record_is_passed_over(sonde):
    data = demo()
    data.raw(200, b"\xff" * 24)
    data.raw(Type.ATTR + 1, b"not sonde's own record".ljust(72))
    data.sample(BASE)
    data.write()
    assert len(sonde.samples()) == 1


@pytest.mark.usefixtures("perf_events")
def test_ip_is_the_run_time_address(sonde, program):
    start = int(sonde("record", program("places.cc", "-fPIE", "-pie")).stdout, 16)
    leaves = [sample.frames[0] for sample in sonde.samples("--no-inline")]
    leaves = [frame for frame in leaves if frame.symbol == "work::spin"]
    assert len(leaves) > 100
    assert {frame.address - frame.offset for frame in leaves} == {start}
    assert f"{leaves[0].address:x}" in sonde("script", "-G", "-F", "ip").stdout.split()


@pytest.mark.usefixtures("perf_events")
def test_inline_frames_and_their_absence(sonde, program):
    sonde("record", program("places.cc"))
    stack, _ = max(sonde.folded().items(), key=lambda item: item[1])
    assert stack[-4:] == ("main", "work::spin", "work::inlined_step", "burn")
    stack, _ = max(sonde.folded("--no-inline").items(), key=lambda item: item[1])
    assert stack[-2:] == ("main", "work::spin")
    assert percent(sonde.samples(), lambda sample: sample.frames[0].dso == "inlined") > 90
    assert "(inlined)" not in sonde("script", "--no-inline").stdout
    assert re.search(r"inlined_step\+0x\w+\n  places.cc:11 \(inlined\)\n",
                     sonde("script", "-F+srcline").stdout)


@pytest.mark.usefixtures("perf_events")
def test_folded_stacks_have_the_known_split(sonde, program):
    sonde("record", program("split.c"))
    assert sonde("export", "--format", "folded", "--no-inline", "-o", "out folded").stdout == ""
    text = Path("out folded").read_text()
    stacks = parse_folded(text)
    total = sum(stacks.values())
    assert total == len(sonde.samples())
    for name, share in ("sixty", 60), ("thirty", 30), ("ten", 10):
        own = {stack: value for stack, value in stacks.items() if name in stack}
        assert 100 * sum(own.values()) / total == pytest.approx(share, abs=3)
        assert {(stack[0], stack[stack.index(name) - 1]) for stack in own} == {("_start", "main")}
    assert max(map(len, sonde.folded("--no-inline", "--max-stack", "2"))) == 2


def test_folded_values_count_events_that_are_not_time(sonde):
    data = demo(Event("page-faults", config=2), Event())
    data.mmap2(0x500000, 0x1000, "/semi;colon")
    data.sample(0x500000, BASE + 1, period=40)
    data.sample(0x500008, BASE + 2, period=2)
    data.sample(BASE, event=1)
    data.write()
    result = sonde("export", "--format", "folded")
    assert result.stdout == "[unknown] (demo);[unknown] (semi:colon) 42\n"
    assert "only page-faults" in result.stderr


def test_export_never_overwrites_its_input(sonde):
    before = demo().write().read_bytes()
    assert "recording itself" in sonde.error("export", "-o", "./perf.data")
    assert Path("perf.data").read_bytes() == before


@pytest.mark.parametrize("command", ["script", "export"])
def test_a_full_output_is_an_error_and_a_closed_one_is_quiet(sonde, command):
    data = demo()
    data.sample(BASE)
    data.write()
    with open("/dev/full", "wb") as full:
        assert "No space left" in sonde.error(command, stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    assert sonde(command, stdout=writer, status=None).stderr == ""
    os.close(writer)


def test_a_frame_is_shown_at_each_processs_own_address(sonde):
    data = demo()
    data.mmap2(0x7f0000400000, 0x1000, "/no/such/demo", pid=200)
    for base, pid in (BASE, 100), (0x7f0000400000, 200), (BASE, 100):
        data.sample(base + 0x10, base + 0x11, pid=pid)
    data.write()
    assert [line.strip() for line in lines(sonde, "-Fip") if line] == [
        "400010", "400011", "7f0000400010", "7f0000400011", "400010", "400011"]


def test_a_long_text_is_whole_and_its_failure_is_reported(sonde):
    """After some megabytes, another thread does the writing."""
    path = "/no/such/" + "x" * 990
    data = Recording()
    data.mmap2(BASE, 0x10000, path)
    addresses = range(BASE, BASE + 8000)
    for start in range(0, len(addresses), 100):
        data.sample(*addresses[start:start + 100])
    data.write()
    assert [line.split() for line in lines(sonde, "-Fip,dso") if line] == [
        [f"{address:x}", f"({path})"] for address in addresses]
    cramped = sonde.under("env", "--ignore-signal=XFSZ").limited(fsize=6 << 20)
    with open("text", "wb") as text:
        assert "File too large" in cramped.error("script", stdout=text)


def test_an_unknown_cpu_has_its_sign_first(sonde):
    data = demo(Event(fields=USUAL_FIELDS | Field.CPU))
    data.sample(BASE, cpu=2**32 - 1)
    data.write()
    assert lines(sonde, "-F", "cpu") == ["[-01] "]
