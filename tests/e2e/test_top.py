"""top: frames of a live stream, printed or in the interface, and the files that it saves."""

import json
import os
import platform
import re
import signal
import stat
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness.footprint import footprint
from harness.process import wait_until
from harness.puppet import Puppet
from harness.text import percent
from harness.tmux import Screen

pytestmark = pytest.mark.usefixtures("perf_events")

JSON = ("--format", "json")
QUICK = ("top", "-d", "50ms")
ONE_FRAME = ("top", "-d", "1h", "--half-life", "0")


def frames(text):
    """The rows of each frame that has been printed whole."""
    found, at = [], 0
    while True:
        try:
            frame, at = json.JSONDecoder().raw_decode(text, text.index("{", at))
        except ValueError:
            return found
        found.append(frame["rows"])


def column(rows, name="cpu.total", key="function"):
    return Counter({row[key]: row[name] for row in rows})


def latest(top, name="cpu.total"):
    return column((frames(top.stdout) or [[]])[-1], name)


def await_frames(top, count):
    wanted = len(frames(top.stdout)) + count
    wait_until(lambda: len(frames(top.stdout)) >= wanted, "more frames")


@pytest.fixture
def worker(tool, puppet):
    return Puppet.start(tool(puppet))


def watch(sonde, worker, *options):
    top = sonde.start(*QUICK, *JSON, "-p", worker.pid, *options)
    await_frames(top, 1)
    return top


def test_a_command_has_its_true_shares_and_whole_stacks(sonde, program):
    result = sonde(*ONE_FRAME, *JSON, program("split.c"), 400)
    [rows] = frames(result.stdout)
    shares = column(rows, "cpu.total_percent")
    for function, share in {"sixty": 60, "thirty": 30, "ten": 10, "main": 100}.items():
        assert shares[function] == pytest.approx(share, abs=5)
    assert re.search(r"\d+ samples  0 lost  \d\.\d% truncated", result.stderr)


def test_the_guides_line(sonde, program):
    text = sonde("top", "-F", "49", "-ns", "comm,dso", program("split.c"), 200).stdout
    assert re.search(r"Self samples .* Comm +Object\n.* split +split\n", text)


@pytest.mark.parametrize("question", [
    ("--view", "top-down", "--focus", "main", "--hide", "libc*"),
    ("--view", "lines", "--where", 'stack has "thirty"', "--percentage", "absolute"),
    ("--callers", "main", "--metric", "samples,cpu"),
    ("--view", "flat", "--sort", "thread,cpu,cgroup,time,address"),
], ids=lambda question: question[1])
def test_the_saved_file_answers_as_the_frame_did(sonde, program, question):
    shown = sonde("top", "-d", "1h", "--half-life", "300ms", *JSON, *question, "-o", "now.data",
                  program("split.c"), 200).stdout
    read = sonde("report", "-i", "now.data", *JSON, *question).stdout
    assert frames(shown)[0]
    assert sorted(map(str, frames(shown)[0])) == sorted(map(str, frames(read)[0]))


def test_perf_reads_the_same_figures(sonde, each_perf, program, folder):
    shown = sonde(*ONE_FRAME, *JSON, "-e", "cpu-clock,page-faults", "--metric", "cpu-clock",
                  "-o", "perf.data", program("split.c"), 200).stdout
    assert stat.S_IMODE((folder / "perf.data").stat().st_mode) == 0o600
    timed = [sample for sample in each_perf.samples() if sample.event.startswith("cpu-clock")]
    costs = Counter()
    for sample in timed:
        costs.update(dict.fromkeys(sample.symbols, sample.period))
    [rows] = frames(shown)
    totals = column(rows, next(name for name in rows[0] if name.endswith(".total")))
    for function in "sixty", "thirty", "ten", "main":
        assert costs[function] == totals[function] > 0


def test_processes_that_have_gone_keep_their_names_in_the_file(sonde, program):
    sonde.on_one_cpu()(*ONE_FRAME, "-o", "perf.data", program("churn.c"), 30, input=b"\n")
    samples = [sample for sample in sonde.samples() if "briefly" in sample.symbols]
    assert len({sample.comm for sample in samples}) > 20
    assert percent(samples, "_start") > 90


def test_old_samples_fade_and_go(sonde, worker):
    top = watch(sonde, worker, "--half-life", "200ms")
    worker.order("main", 200)
    wait_until(lambda: any(column(rows)["in_main"] for rows in frames(top.stdout)), "its samples")
    wait_until(lambda: not latest(top)["in_main"], "its samples to go")
    costs = [column(rows)["in_main"] for rows in frames(top.stdout)]
    fading = costs[costs.index(max(costs)):]
    assert any(0 < cost < max(costs) / 2 for cost in fading)


def test_without_decay_all_stays_and_with_zero_nothing_is_counted_twice(sonde, worker):
    keeping, zeroing = watch(sonde, worker, "--half-life", "0"), watch(sonde, worker, "-z")
    worker.order("main", 100)
    wait_until(lambda: any(column(rows)["in_main"] for rows in frames(zeroing.stdout)), "a frame")
    worker.order("main", 100)
    worker.exit()
    keeping.finish()
    zeroing.finish()
    assert latest(keeping)["in_main"] == pytest.approx(200e6, rel=0.25)
    costs = [column(rows)["in_main"] for rows in frames(zeroing.stdout)]
    assert sum(costs) == pytest.approx(200e6, rel=0.25) and max(costs) < sum(costs)


def test_frames_and_entries(sonde, worker):
    assert len(frames(sonde(*QUICK, *JSON, "--frames", 3, "-p", worker.pid).stdout)) == 3
    top = watch(sonde, worker, "-E", 2)
    worker.order("main", 100)
    top.send(signal.SIGINT)
    assert len(frames(top.finish().stdout)[-1]) == 2
    worker.order("main", 1)


def test_losses_and_truncation_are_stated(sonde, worker):
    top = sonde.start(*QUICK, "-p", worker.pid, "-m", "4", "--call-graph", "dwarf,8")
    wait_until(lambda: "0 lost" in top.stdout, "the first frame")
    top.suspend()
    worker.order("main", 200)
    top.send(signal.SIGCONT)
    worker.exit()
    last = top.finish().stdout.rpartition(" samples  ")[2]
    assert re.match(r"[1-9]\d+ lost  (9\d|100)\.\d% truncated", last)
    assert "raise -m" in last and "--call-graph dwarf,65528" in last


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64 code")
@pytest.mark.parametrize("form", ["map", "dump"])
def test_generated_code_is_named_at_once(sonde, program, form):
    result = sonde(*ONE_FRAME, *JSON, "-o", "perf.data", program("jit.c"), form, "load:0:first",
                   "run:0:100", "load:1:second", "run:1:300")
    Path(f"/tmp/perf-{int(result.stderr.split()[0])}.map").unlink(missing_ok=True)
    shown = column(frames(result.stdout)[0])
    read = column(frames(sonde("report", *JSON).stdout)[0])
    for function in "first", "second":
        assert shown[function] == read[function] > 0


def test_the_command_runs_on_with_its_output_and_status(sonde):
    top = sonde.start(*QUICK, "--frames", 1, "sh", "-c", "read line; echo $line; exit 7",
                      stdin=subprocess.PIPE)
    wait_until(lambda: "which runs on" in top.stderr, "top to end")
    os.write(top.popen.stdin.fileno(), b"unharmed\n")
    assert "unharmed" in top.finish(7).stderr


def test_a_closed_pipe_ends_it_quietly(sonde, worker):
    top = sonde.start(*QUICK, "-p", worker.pid, stdout=subprocess.PIPE)
    top.popen.stdout.close()
    assert top.finish().stderr == ""


@pytest.mark.parametrize("options, complaint", [
    (("-o", "precious"), "precious exists"),
    (("-o", "nowhere/now.data"), "cannot create nowhere/now.data"),
    (("-d", "1ms"), "at least 10ms"),
    (("--sort", "from"), "no branches"),
    (("--view", "summary"), "no summary"),
])
def test_mistakes_are_refused_before_the_command_runs(sonde, folder, options, complaint):
    (folder / "precious").write_text("kept")
    assert complaint in sonde.error("top", *options, "rm", "precious")
    assert (folder / "precious").read_text() == "kept"


def test_an_unknown_metric_is_named(sonde, program):
    assert "no metric 'joules'" in sonde.error(*ONE_FRAME, "--metric", "joules",
                                               program("split.c"), 50)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_the_interface_follows_pauses_and_saves(sonde, worker, folder, size):
    (folder / "perf.data").write_text("kept")
    screen = Screen(sonde, *QUICK, "--half-life", "0", "-p", worker.pid, size=size)
    screen.expect(r"Live .* 0 lost")
    worker.order("main", 100)
    screen.expect("in_main")
    screen.press("p")
    held = int(re.search(r"(\d+) samples  0 lost", screen.expect("Paused"))[1])
    worker.order("thread", 100)
    screen.press("S")
    screen.expect(r"Save as.* perf\.data\.1")
    screen.press("BSpace", "BSpace", "Enter")
    screen.expect("File exists")
    screen.type(".new\n")
    assert "in_thread" not in screen.expect(f"Saved {held} samples in perf.data.new")
    assert len(sonde.samples("-i", "perf.data.new")) == held
    assert (folder / "perf.data").read_text() == "kept"
    screen.press("p")
    screen.expect("in_thread")
    screen.press("z")
    screen.expect("in_main", present=False)
    screen.quit()


def test_annotation_of_a_live_function(sonde, worker):
    screen = Screen(sonde, *QUICK, "--half-life", "0", "-p", worker.pid)
    screen.expect("Live")
    worker.order("main", 100)
    screen.expect("in_main")
    screen.type("/in_main\n")
    screen.expect("in_main", selected=True)
    screen.press("a")
    screen.expect(r"\d% .* [0-9a-f]+: ", selected=True)
    worker.order("thread", 100)
    screen.press("q")
    screen.expect("in_thread")
    screen.quit()


def test_the_commands_output_waits_for_the_interface(sonde, program, folder):
    screen = Screen(sonde, *QUICK, "sh", "-c",
                    f"echo to-out; echo to-err >&2; cat; {program('split.c')} 100; exit 3",
                    env={"TMPDIR": str(folder)})
    screen.expect("Ended")
    assert "to-" not in screen.expect("sixty")
    screen.press("q")
    assert "to-out\nto-err\n" in screen.finish(3)
    assert not list(folder.glob("sonde-*"))


def test_a_signal_ends_the_interface_and_still_saves(sonde, worker):
    screen = Screen(sonde, *QUICK, "-p", worker.pid, "-o", "perf.data")
    screen.expect("Live")
    worker.order("main", 100)
    screen.expect("in_main")
    screen.press("C-c")
    screen.finish()
    assert percent(sonde.samples(), "in_main") > 50


@pytest.mark.slow
def test_memory_is_flat_while_processes_come_and_go(sonde, tool, program):
    churn = tool(program("churn.c")).start(1200, stdin=subprocess.PIPE)
    wait_until(lambda: churn.stdout, "it to start")
    top = sonde.start("top", "-d", "200ms", "--half-life", "100ms", "-E", "3", "-p", churn.pid,
                      env={"ASAN_OPTIONS": sonde.environment["ASAN_OPTIONS"]
                           + ":quarantine_size_mb=1"})
    wait_until(lambda: top.stdout, "the first frame")
    sizes, descriptors = [], []
    for batch in range(1, 5):
        os.write(churn.popen.stdin.fileno(), b"\n")
        wait_until(lambda: churn.stdout.count("done") == batch, "a batch")
        size, count = footprint(top.pid)
        sizes.append(size)
        descriptors.append(count)
    assert top.stdout.count("briefly") > 10
    # Were they kept, a batch's objects would take over 50 MB, and its code 2,400 descriptors.
    assert sizes[-1] < max(sizes[:2]) + 30_000, sizes
    assert descriptors[-1] < max(descriptors[:2]) + 2000, descriptors
