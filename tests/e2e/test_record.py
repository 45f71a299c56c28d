"""What `sonde record` does with no flags, and with each of them."""

import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.puppet import Puppet, about, count, ring_sizes
from harness.text import parse_script, percent

pytestmark = pytest.mark.usefixtures("perf_events")

FAMILY = "main", "thread", "new_thread", "child", "descendant"


def attribute(perf, path="perf.data"):
    """The fields of the recording's one event, as perf reads them."""
    [line] = perf("evlist", "-v", "-i", path).stdout.splitlines()
    return dict(re.findall(r"(\w+)(?: })?: (\S+?)(?:,|$| \()", line))


def test_a_known_split_comes_out_within_three_points(sonde, program):
    sonde("record", program("split.c"))
    samples = sonde.samples()
    shares = [percent(samples, name) for name in ("sixty", "thirty", "ten")]
    assert shares == pytest.approx([60, 30, 10], abs=3)
    assert percent(samples, lambda sample: sample.symbols[-1] == "_start") > 97


def test_the_default_is_999_hz_in_all_threads_and_descendants(sonde, perf, puppet):
    sonde("record", puppet, *(word for member in FAMILY for word in (member, 100)))
    samples = sonde.samples("-F", "+pid")
    assert [count(samples, f"in_{member}") for member in FAMILY] == [about(100)] * len(FAMILY)
    tasks = {(sample.pid, sample.tid) for sample in samples
             if any(f"in_{member}" in sample.symbols for member in FAMILY)}
    assert len(tasks) == 5 and len({pid for pid, _ in tasks}) == 3
    assert attribute(perf)["sample_freq"] == "999"


def test_it_says_what_it_wrote_and_what_to_type_next(sonde, puppet):
    result = sonde("record", puppet, "main", 50)
    assert result.stdout == ""
    assert "perf.data" in result.stderr and "sonde report" in result.stderr
    assert f"{len(sonde.samples())} samples" in result.stderr


def test_the_event_is_cycles_where_they_can_be_counted(sonde, tool, program, puppet, each_perf):
    has_cycles = tool(program("open_event.c"))("cycles", status=None).status == 0
    sonde("record", puppet, "main", 30)
    for reader in sonde, each_perf:
        names = {sample.event.split(":")[0] for sample in reader.samples()}
        assert names == {"cycles" if has_cycles else "cpu-clock"}


def test_the_file_is_private_and_an_earlier_one_is_kept(sonde):
    Path("perf.data.old").write_text("oldest")
    Path("perf.data").write_text("earlier")
    Path("perf.data").chmod(0o666)
    sonde("record", "true", umask=0)
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600
    assert Path("perf.data.old").read_text() == "earlier"
    assert sorted(os.listdir()) == ["perf.data", "perf.data.old"]


def test_output_names_another_file(sonde, puppet):
    sonde("record", "-o", "other.data", "true")
    result = sonde("record", "-o", "other.data", puppet, "main", 50)
    assert "sonde report -i other.data" in result.stderr
    assert sorted(os.listdir()) == ["other.data", "other.data.old"]
    assert count(sonde.samples("-i", "other.data"), "in_main") == about(50)


def test_output_to_a_device_leaves_it_in_place(sonde):
    os.symlink("/dev/null", "sink")
    sonde("record", "-o", "sink", "true")
    assert os.listdir() == ["sink"] and Path("sink").is_char_device()


def test_output_to_a_pipe_is_kept_apart_from_the_programs(sonde, each_perf, puppet):
    result = sonde("record", "-o", "-", "sh", "-c", f"echo chatter; {puppet} main 100")
    assert "chatter" in result.stderr and os.listdir() == []
    for reader in sonde, each_perf:
        samples = parse_script(reader("script", "-i", "-", input=result.stdout_bytes).stdout)
        assert count(samples, "in_main") == about(100)


def test_frequency(sonde, puppet):
    sonde("record", "-F", 3000, puppet, "main", 100)
    assert count(sonde.samples(), "in_main") == about(300)


def test_a_frequency_above_the_kernels_limit_is_lowered_aloud(sonde, perf):
    result = sonde("record", "-F", 100_000_000, "true")
    assert "perf_event_max_sample_rate" in result.stderr
    assert int(attribute(perf)["sample_freq"]) < 100_000_000


def test_period(sonde, perf, puppet):
    sonde("record", "-c", 2_000_000, puppet, "main", 50)
    assert {sample.period for sample in sonde.samples()} == {2_000_000}
    assert "freq" not in attribute(perf)


def test_quiet(sonde):
    assert sonde("record", "-q", "true").stderr == ""


@pytest.mark.parametrize("flags", [["-z"], ["-z=9"], ["--compression-level=19"], ["-z0"]])
def test_compression_keeps_every_sample(sonde, perf, puppet, flags):
    sonde("record", *flags, puppet, "main", 100)
    assert count(sonde.samples(), "in_main") == about(100)
    kinds = perf("report", "--stats", "-i", "perf.data").stdout
    assert ("COMPRESSED events" in kinds) == (flags != ["-z0"])


@pytest.mark.parametrize("name, clock", [
    ("1", time.CLOCK_MONOTONIC),
    ("mono", time.CLOCK_MONOTONIC),
    ("CLOCK_MONOTONIC_RAW", time.CLOCK_MONOTONIC_RAW),
])
def test_clock(sonde, perf, puppet, name, clock):
    before = time.clock_gettime(clock)
    sonde("record", "-k", name, puppet, "main", 30)
    after = time.clock_gettime(clock)
    assert percent(sonde.samples(), lambda sample: before < sample.time < after) == 100
    assert attribute(perf)["clockid"] == str(clock)


def test_delay_leaves_out_the_start_but_not_its_maps(sonde, puppet):
    before = time.monotonic()
    running = Puppet.start(sonde, "record", "-k", "mono", "-D", 500, puppet)
    running.order("main", 20)
    running.warm_up(sonde)
    running.order("thread", 100)
    running.exit()
    running.process.finish()
    samples = sonde.samples()
    assert min(sample.time for sample in samples) >= before + 0.5
    assert count(samples, "in_thread") == about(100)


def test_no_inherit_leaves_out_new_tasks(sonde, puppet):
    sonde("record", "--no-inherit", puppet, "child", 50, "new_thread", 50, "main", 100)
    samples = sonde.samples()
    assert count(samples, "in_main") == about(100)
    assert len({sample.tid for sample in samples}) == 1


def test_a_childs_time_before_the_delay_is_not_said_to_be_missing(sonde, puppet):
    result = sonde("record", "-D", 400, "sh", "-c", '"$0" main 600; true', puppet)
    assert "not covered" not in result.stderr


def test_a_running_childs_time_in_the_kernel_is_said_to_be_missing(unprivileged, puppet):
    running = Puppet.start(unprivileged, "record", "sh", "-c", 'trap : TERM; "$0"; true', puppet)
    running.order("kernel", 300)
    running.process.send(15)
    wait_until(lambda: "sonde report" in running.process.stderr, "the recording to end")
    assert "spent in the kernel" in running.process.stderr


def test_asking_for_user_mode_is_not_taken_for_a_lack_of_privilege(sonde):
    notices = sonde("record", "-e", "cpu-clock:u", "dd", "if=/dev/urandom", "of=/dev/null",
                    "bs=1M", "count=200").stderr
    assert ":u leaves out" in notices and "as root" not in notices


def test_duration_ends_the_recording_and_not_the_program(sonde, puppet):
    running = Puppet.start(sonde, "record", "--duration", "0.5", "sh", "-c",
                           '"$0" main 20; exec "$0"', puppet)
    wait_until(lambda: "sonde report" in running.process.stderr, "the recording to end")
    assert sonde("script").stderr == ""
    running.order("thread", 20)
    running.exit(7)
    running.process.finish(7)
    samples = sonde.samples()
    assert samples and count(samples, "in_thread") == 0


@pytest.mark.parametrize("value, size", [("64", 64 * os.sysconf("SC_PAGESIZE")), ("128K", 1 << 17)])
def test_mmap_pages(sonde, puppet, value, size):
    running = Puppet.start(sonde, "record", "-m", value, puppet)
    assert max(ring_sizes(running.process.pid)) == size
    running.exit()
    running.process.finish()


@pytest.mark.parametrize("flags, frame_pointers, has_callers", [
    (["-g"], False, True),
    (["--call-graph", "auto"], False, True),
    (["--call-graph", "dwarf"], False, True),
    (["--call-graph=dwarf,4096"], False, True),
    (["--call-graph", "fp"], True, True),
    (["--call-graph", "fp"], False, False),
    (["--call-graph", "fp", "-g"], False, False),
    (["--call-graph", "none"], True, False),
])
def test_call_graph_modes(sonde, program, flags, frame_pointers, has_callers):
    build = "-fno-omit-frame-pointer" if frame_pointers else "-fomit-frame-pointer"
    sonde("record", *flags, program("split.c", build), 100)
    samples = [sample for sample in sonde.samples("--no-inline") if "sixty" in sample.symbols]
    assert len(samples) == about(60)
    assert percent(samples, "main") == pytest.approx(100 if has_callers else 0, abs=5)


@pytest.mark.parametrize("flags, named", [
    (["-F", "often"], "often"),
    (["-F", "0"], "-F|--freq"),
    (["-c", "-5"], "-5"),
    (["-F", "99", "-c", "1000"], "-F and -c"),
    (["-m", "lots"], "lots"),
    (["-k", "sundial"], "sundial"),
    (["-z=99"], "99"),
    (["--duration", "soon"], "soon"),
    (["--call-graph", "guess"], "guess"),
    (["--call-graph", "dwarf,99999999"], "99999999"),
    (["-p", "me"], "me"),
    (["--no-such-flag"], "no-such-flag"),
    (["-o", "missing/perf.data"], "missing/perf.data"),
])
def test_a_bad_flag_is_named_and_nothing_runs(sonde, flags, named):
    assert re.search(named, sonde.error("record", *flags, "touch", "ran"))
    assert os.listdir() == []


def test_there_must_be_something_to_record(sonde):
    assert "command" in sonde.error("record")


@pytest.mark.parametrize("compression", [[], ["-z=3"]])
def test_cargo_flamegraph_runs_a_command(sonde, puppet, compression):
    sonde("record", "-F", 997, "--call-graph", "dwarf,64000", "-g", *compression,
          "-o", "perf.data", puppet, "main", 100)
    for flags in [], ["--no-inline"]:
        samples = parse_script(sonde("script", "--force", *flags, "-i", "perf.data").stdout)
        assert percent(samples, lambda sample: {"in_main", "_start"} <= set(sample.symbols)) > 85


def test_cargo_flamegraph_attaches(sonde, tool, puppet):
    running = Puppet.start(tool(puppet))
    recorder = sonde.start("record", "-F", 997, "--call-graph", "dwarf,64000", "-g",
                           "-o", "perf.data", "-p", running.pid)
    running.warm_up(sonde)
    running.order("warm_up", 50)
    recorder.send(signal.SIGINT)
    recorder.finish()
    samples = parse_script(sonde("script", "--force", "-i", "perf.data").stdout)
    assert percent(samples, lambda sample: {"in_warm_up", "_start"} <= set(sample.symbols)) > 50
