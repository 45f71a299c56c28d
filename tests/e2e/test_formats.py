"""Each oddity of the perf.data format, in a file made up to have it."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED, MISC_KERNEL
from harness.perfdata import MISC_USER, PID, USUAL_FIELDS, Event, Feature, Field, Recording, Type
from harness.stage import Stage

BASE = 0x400000
KERNEL = 0xffffffff81000000
MISC_HYPERVISOR, MISC_GUEST_KERNEL, MISC_GUEST_USER = 3, 4, 5
READ = 1 << 4


def demo(*events, **options):
    data = Recording(*events, **options)
    data.comm("demo")
    data.mmap2(BASE, 0x1000, "/no/such/demo")
    return data


def chains(sonde, *arguments):
    return [[frame.address for frame in sample.frames] for sample in sonde.samples(*arguments)]


def zstd(plain):
    return subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout


def with_misc(data, misc):
    """Changes the last record's."""
    data.records[-1] = data.records[-1][:4] + data.pack("H", misc) + data.records[-1][6:]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("size", [64, 72, 96, 128, 136, 144, 200])
def test_any_attribute_size(sonde, order, pipe, size):
    data = demo(Event("first"), Event("second", config=2), order=order, attribute_size=size)
    data.sample(BASE + 1, event=1, tid=7)
    data.sample(BASE + 2)
    data.write(pipe=pipe)
    assert [(sample.event, sample.pid, sample.tid, sample.frames[0].address)
            for sample in sonde.samples("-F+pid")] == [
        ("second", PID, 7, BASE + 1), ("first", PID, PID, BASE + 2)]


@pytest.mark.parametrize("order", "<>")
def test_the_old_magic(sonde, order):
    data = demo(order=order, attribute_size=64)
    data.sample(BASE)
    Path("perf.data").write_bytes(b"PERFFILE" + data.as_file()[8:])
    assert chains(sonde) == [[BASE]]


def test_a_32_bit_big_endian_powerpc_file(sonde, tool):
    Path("ppc.s").write_text("".join(
        f".globl {name}\n.type {name}, @function\n{name}: nop\nnop\nblr\n.size {name}, 12\n"
        for name in ("_start", "work")))
    tool("powerpc64-linux-gnu-as")("-a32", "ppc.s", "-o", "ppc.o")
    tool("powerpc64-linux-gnu-ld")("-m", "elf32ppclinux", "-Ttext=0x10001000", "ppc.o", "-o", "ppc",
                                   "--build-id=0x" + "ab" * 20, "-z", "max-page-size=4096")
    offset = Path("ppc").read_bytes().index(bytes.fromhex("6000000060000000"))
    data = Recording(Event("cycles", type=0, flags=["freq", "sample_id_all", "exclude_kernel"]),
                     order=">", attribute_size=96, arch="ppc")
    data.features[Feature.HOSTNAME] = data.string("g4")
    data.comm("ppc", tid=101)
    data.mmap(0x10001000, 0x1000, str(Path("ppc").resolve()), offset)
    data.build_id(str(Path("ppc").resolve()), b"\xab" * 20)
    data.sample(0x10001010, 0x10001008, tid=101)
    # The bitmap of features is an array of the writer's 32-bit longs.
    whole = bytearray(data.as_file())
    whole[72:104] = b"".join(whole[at + 4:at + 8] + whole[at:at + 4] for at in range(72, 104, 8))
    Path("perf.data").write_bytes(whole)

    [sample] = sonde.samples("-F+pid")
    assert (sample.comm, sample.pid, sample.tid) == ("ppc", PID, 101)
    assert sample.symbols == ["work", "_start"]
    header = sonde("report", "--header-only").stdout
    assert "hostname : g4" in header and "arch : ppc" in header
    assert "exclude_kernel: 1, freq: 1, sample_id_all: 1" in sonde("evlist", "-v").stdout


@pytest.mark.parametrize("kind", [81, 83])
def test_one_compressed_stream_with_records_that_straddle(sonde, kind):
    data = demo()
    for index in range(500):
        data.sample(BASE + index)
    stream = zstd(b"".join(data.records))
    data.records = []
    for start in range(0, len(stream), 101):
        part = stream[start:start + 101]
        if kind == 83:
            part = data.pack("Q", len(part)) + part + bytes(-len(part) % 8)
        data.raw(kind, part)
        data.finish_round()
    data.write()
    assert chains(sonde) == [[BASE + index] for index in range(500)]


@pytest.mark.parametrize("order", "<>")
def test_deferred_chains(sonde, order):
    data = demo(order=order)

    def wait(address, cookie, **where):
        chain = [CONTEXT_KERNEL, address, CONTEXT_USER_DEFERRED, cookie]
        data.sample(kernel=[address], chain=chain, **where)

    wait(KERNEL + 1, 7)
    wait(KERNEL + 2, 7, tid=101)
    wait(KERNEL + 3, 7)
    data.record(22, data.pack("4Q", 7, 2, BASE, BASE + 9))
    wait(KERNEL + 4, 8)
    data.record(22, data.pack("3Q", 9, 1, BASE + 5))
    data.write()
    assert sorted(chains(sonde)) == [
        [KERNEL + 1, BASE, BASE + 9], [KERNEL + 2], [KERNEL + 3, BASE, BASE + 9], [KERNEL + 4]]


def test_a_directorys_files_are_merged(sonde, folder):
    data = demo()
    header, data.records = data.as_file(), []
    for index in range(3000):
        data.sample(BASE + index % 0x1000)
    (folder / "perf.data").mkdir()
    (folder / "perf.data/data").write_bytes(header)
    (folder / "perf.data/data.0").write_bytes(b"".join(data.records[2990:]))
    (folder / "perf.data/data.1").write_bytes(b"")
    (folder / "perf.data/data.2").write_bytes(b"".join(data.records[0:2990:2]))
    (folder / "perf.data/data.10").write_bytes(b"".join(data.records[1:2990:2]))
    assert chains(sonde) == [[BASE + index] for index in range(3000)]
    (folder / "perf.data/data").unlink()
    assert "no recording in it" in sonde.error("script")


@pytest.mark.parametrize("form", ["file", "pipe", "directory"])
def test_records_with_a_tail(sonde, form):
    data = demo()
    data.raw(71, data.pack("3Q4I", 1000, 0, 0, 0, 0, 0, 0))
    data.records.append(b"\xff" * 1000)
    data.raw(66, data.pack("2I", 16, 0))
    data.records.append(b"\xff" * 16)
    data.sample(BASE)
    if form == "directory":
        Path("perf.data").mkdir()
        demo().write("perf.data/data")
        Path("perf.data/data.0").write_bytes(b"".join(data.records[2:]))
    else:
        data.write(pipe=form == "pipe")
    assert [(sample.comm, sample.frames[0].dso) for sample in sonde.samples()] == [
        ("demo", "/no/such/demo")]


def large(count):
    """Megabytes of samples, of sizes up to the greatest, so that many straddle two reads. Each is
    handled a round or two after it was read."""
    data = demo()
    for index in range(count):
        data.sample(BASE + index)
        room = 65528 - len(data.records[-1])
        del data.records[-1]
        data.sample(BASE + index, tail=b"\xff" * (room - index % 7 * 8000))
        if index % 30 == 0:
            data.finish_round()
    return data


def test_a_large_file_with_a_tail_of_several_reads(sonde):
    data = large(400)
    data.raw(71, data.pack("3Q4I", 2_000_000, 0, 0, 0, 0, 0, 0))
    data.records.append(b"\xff" * 2_000_000)
    data.sample(BASE + 400)
    data.write()
    assert chains(sonde) == [[BASE + index] for index in range(401)]


@pytest.mark.parametrize("trouble", ["truncated", "damaged"])
def test_a_large_file_is_read_up_to_its_trouble(sonde, trouble):
    data = large(400)
    whole = data.as_file()
    samples = [record for record in data.records if len(record) > 10_000]
    at = whole.index(samples[100])
    Path("perf.data").write_bytes(
        whole[:at + 5000] if trouble == "truncated" else whole[:at] + bytes(8) + whole[at + 8:])
    assert chains(sonde) == [[BASE + index] for index in range(100)]
    assert trouble in sonde("script", "-i", "perf.data").stderr


def test_unknown_features_and_records_are_passed_over_and_counted(sonde):
    data = demo()
    data.features[40] = b"\xff" * 24
    data.features[41] = b""
    data.raw(57, bytes(8))
    data.sample(BASE)
    for pipe in False, True:
        data.write(pipe=pipe)
        result = sonde("report", "--stats")
        assert re.search(r"UNKNOWN events: +1\b", result.stdout, re.IGNORECASE)
        assert "damaged" not in result.stderr


def patch_attribute(contents, event, offset, value):
    """Sets a 64-bit field of an attribute in a little-endian file."""
    start = int.from_bytes(contents[24:32], "little") + event * (128 + 16) + offset
    return contents[:start] + value.to_bytes(8, "little") + contents[start + 8:]


def test_read_values_with_lost_counts(sonde):
    fields = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | READ
    data = demo(Event("leader", fields=fields), Event("member", config=2, fields=fields))
    for leader, member in (100, 5), (250, 5), (300, 9):
        data.sample(BASE, tail=data.pack("8Q", 2, 777, leader, 1, 0, member, 2, 0))
    enabled_id_group_lost = 1 | 4 | 8 | 16
    Path("perf.data").write_bytes(patch_attribute(data.as_file(), 0, 32, enabled_id_group_lost))
    assert [(sample.event, sample.period) for sample in sonde.samples()] == [
        ("leader", 100), ("member", 5), ("leader", 150), ("leader", 50), ("member", 4)]


def test_branch_counters_and_the_later_sample_fields(sonde):
    weight_to_page_sizes = 1 << 15 | 1 << 17 | 1 << 19 | 1 << 21 | 1 << 22 | 1 << 23 | 1 << 24
    data = demo(Event(fields=USUAL_FIELDS | Field.BRANCH_STACK | weight_to_page_sizes))
    data.sample(BASE, tail=data.pack("10Q", 2, 99, 1, 2, 0, 3, 4, 0, 5, 6) + bytes(7 * 8))
    index_and_counters = 1 << 17 | 1 << 19
    Path("perf.data").write_bytes(patch_attribute(data.as_file(), 0, 72, index_and_counters))
    assert chains(sonde) == [[BASE]]
    assert "0000000000000003 -> 0000000000000004" in sonde("script", "-D").stdout


def test_a_call_stack_from_the_last_branches(sonde):
    data = demo(Event(fields=USUAL_FIELDS | Field.BRANCH_STACK))
    data.sample(BASE + 1, tail=data.pack("7Q", 2, BASE + 20, BASE, 0, BASE + 40, BASE + 16, 0))
    Path("perf.data").write_bytes(patch_attribute(data.as_file(), 0, 72, 1 << 11))
    assert chains(sonde) == [[BASE + 1, BASE + 20, BASE + 40]]


def test_events_without_descriptions_are_named_from_their_attributes(sonde):
    data = Recording(Event(type=0, config=8 << 32 | 1), Event(type=3, config=0x10006),
                     Event(type=4, config=0x3c, flags=["exclude_kernel", "precise_2"]))
    del data.features[Feature.EVENT_DESCRIPTIONS]
    data.write()
    assert sonde("evlist").stdout.split() == ["instructions", "node-load-misses", "r3c:upp"]


def test_a_hybrid_cpus_core_types_print_as_one_event(sonde):
    data = demo(Event("cpu_atom/cycles/P", type=0, config=8 << 32),
                Event("cpu_core/cycles/P", type=0, config=4 << 32), Event("msr/tsc/", type=9))
    for event in 0, 1, 2:
        data.sample(BASE, event=event)
    data.write()
    assert [sample.event for sample in sonde.samples()] == ["cycles:P", "cycles:P", "msr/tsc/"]
    assert sum(sonde.folded().values()) == 2


def test_totals_of_time_off_the_cpu_do_not_stretch_the_recording(sonde):
    data = demo(Event(), Event("offcpu-time", config=10))
    data.sample(BASE, time=5 * 10**9)
    data.sample(BASE + 1, time=2**64 - 2**32 + 1, event=1, period=10**9)
    data.finish_round()
    data.finish_round()
    data.sample(BASE + 2, time=7 * 10**9)
    data.sample(BASE + 3, time=6 * 10**9)
    data.write()
    assert chains(sonde) == [[BASE], [BASE + 3], [BASE + 2], [BASE + 1]]
    assert "18446" not in sonde("report").stdout


def test_a_sample_of_time_off_the_cpu_inside_a_payload(sonde):
    fields = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.PERIOD | Field.RAW
    data = demo(Event("offcpu-time", config=10, fields=fields))
    inner = data.pack("2i6Q4x", PID, 101, 5000, 3, CONTEXT_USER, BASE, BASE + 9, 0)
    data.sample(kernel=[KERNEL], pid=0, tail=data.pack("I", len(inner)) + inner)
    data.write()
    [sample] = sonde.samples()
    assert (sample.tid, sample.period) == (101, 5000)
    assert [frame.dso for frame in sample.frames] == ["/no/such/demo"] * 2


def test_guest_and_hypervisor_samples_never_take_the_hosts_names(sonde, program):
    stage = Stage(program, ["main"])
    for misc in MISC_USER, MISC_HYPERVISOR, MISC_GUEST_KERNEL, MISC_GUEST_USER:
        stage.data.sample(stage.address("main"), chain=[])
        with_misc(stage.data, misc)
    stage.data.write()
    assert [(sample.symbols, Path(sample.frames[0].dso).name) for sample in sonde.samples()] == [
        (["main"], "demo"), (["[unknown]"], "[hypervisor]"),
        (["[unknown]"], "[guest.kernel.kallsyms]"), (["[unknown]"], "[guest.user]")]
    table = sonde("report", "--no-children", "-g", "none", "-s", "sym").stdout
    assert sorted(re.findall(r"% +\[(.)\]", table)) == [".", "H", "g", "u"]


@pytest.mark.parametrize("misc, is_used", [(MISC_USER, False), (MISC_GUEST_USER, True)])
def test_an_old_build_id_with_pid_0_goes_by_its_misc(sonde, program, misc, is_used):
    """The id is not the file's, so the file is used only if the entry is the guest's."""
    stage = Stage(program, ["main"])
    path = re.search(rb"/[^\0]+/demo", stage.data.records[-1])[0]
    stage.data.records.pop()
    stage.data.mmap(BASE, 0x100000, path)
    body = stage.data.pack("i24s", 0, b"\x77" * 20) + path + bytes(8 - len(path) % 8)
    stage.data.build_ids.append(stage.data.pack("IHH", 0, misc, 8 + len(body)) + body)
    stage.sample("main")
    stage.data.write()
    assert sonde.samples()[0].symbols == ["main" if is_used else "[unknown]"]


def test_build_id_entries_of_every_age(sonde):
    data = demo()
    data.build_id("/short", b"\x11" * 8)
    data.write()
    assert sonde("buildid-list").stdout.split() == ["11" * 8, "/short"]
    without_pid = data.pack("IHH24s24s", 0, MISC_KERNEL, 56, b"\x22" * 20, b"[kernel.kallsyms]")
    data.build_ids = [without_pid]
    data.write()
    assert sonde("buildid-list").stdout.split() == ["22" * 20, "[kernel.kallsyms]"]


@pytest.mark.usefixtures("kernel_events")
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_tracepoints_that_perf_recorded_here(sonde, each_perf, output):
    event = "sched:sched_process_exec"
    result = each_perf("record", "-e", event, "-o", output, "true", status=None)
    if result.status:
        pytest.skip(f"perf cannot record a tracepoint here: {result.stderr.strip()[:80]}")
    if output == "-":
        Path("perf.data").write_bytes(result.stdout_bytes)
    assert re.search(r"sched:sched_process_exec: filename=/\S*true pid=\d+", sonde("script").stdout)


def test_a_tracepoint_without_its_format(sonde):
    data = demo(Event("sched:lost", type=2, config=9, fields=Field.TID | Field.TIME | Field.RAW))
    data.sample(BASE, tail=data.pack("I4x", 4))
    data.raw(Type.SAMPLE, b"")
    data.write()
    assert "sched:lost: [no format" in sonde("script").stdout


def test_a_thread_that_goes_back_to_a_name_is_known_by_it(sonde):
    data = demo()
    for name in "idle", "busy", "idle":
        data.comm(name)
        data.sample(BASE)
    data.write()
    table = sonde("report", "-q", "-g", "none", "--sort", "thread,process").stdout
    assert table.split()[-2:] == [f"{PID}:idle"] * 2
