"""The harness is checked against perf, since every other test trusts it."""

import pytest

from harness.perfdata import Event, Feature, Recording
from harness.text import percent


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("order", "<>", ids=["little", "big"])
def test_perf_reads_a_made_up_recording(each_perf, order, pipe):
    data = Recording(Event(), Event("page-faults", config=2), order=order)
    data.comm("two words", exec=True)
    data.mmap(0x1000, 0x1000, "/missing/old")
    data.mmap2(0x4000, 0x1000, "/missing/new")
    data.fork(pid=200)
    data.sample(0x1010, 0x4020, period=7)
    data.lost(3)
    data.sample(0x4030, pid=200, event=1, time=2 * 10**9)
    data.exit(pid=200)
    data.write(pipe=pipe)

    first, second = each_perf.samples()
    assert (first.comm, first.tid, first.period) == ("two words", 100, 7)
    assert [frame.dso for frame in first.frames] == ["/missing/old", "/missing/new"]
    assert (second.comm, second.tid, second.time) == ("two words", 200, 2.0)
    assert [frame.dso for frame in second.frames] == ["/missing/new"]
    assert first.event.startswith("cpu-clock") and second.event.startswith("page-faults")


def test_perf_reads_made_up_features(perf):
    data = Recording(attribute_size=96)
    data.features[Feature.HOSTNAME] = data.string("elsewhere")
    data.build_id("/missing/demo", bytes(range(20)))
    data.sample(0x10)
    data.write()
    assert "hostname : elsewhere" in perf("report", "-i", "perf.data", "--header-only").stdout
    assert f"{bytes(range(20)).hex()} /missing/demo" in perf("buildid-list", "-i",
                                                             "perf.data").stdout


@pytest.mark.usefixtures("perf_events")
def test_perf_finds_the_known_split(perf, program):
    perf("record", "--no-bpf-event", "-e", "cpu-clock", "-o", "perf.data", program("split.c"))
    samples = perf.samples()
    shares = [percent(samples, name) for name in ("sixty", "thirty", "ten")]
    assert shares == pytest.approx([60, 30, 10], abs=3)


@pytest.mark.parametrize("script, complaint", [
    ("kill -SEGV $$", "crash"),
    ("echo '==1==ERROR: LeakSanitizer: detected memory leaks' >&2; exit 1", "sanitizer"),
    ("echo 'a.c:1:1: runtime error: shift exponent' >&2; exit 1", "sanitizer"),
])
def test_an_expected_failure_hides_no_crash(tool, script, complaint):
    with pytest.raises(AssertionError, match=f"^{complaint}"):
        tool("/bin/sh").error("-c", script)


def test_an_unprivileged_tool_has_a_folder_a_home_and_its_limits(tool):
    shell = tool("/bin/sh").unprivileged().limited(nofile=20)
    user, limit = shell("-ec", "touch file ~/file; id -u; ulimit -n").stdout.split()
    assert user != "0" and limit == "20"
