"""The in-kernel unwinder. Most stacks here are too long for any copy, so only the kernel can have
walked a whole one. How soon it takes over is up to the machine: programs run until it has."""

import ctypes
import errno
import os
import platform
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.doctor import parse_doctor
from harness.probes import parse_hits
from harness.process import wait_until
from harness.programs import SOURCES
from harness.text import parse_script

pytestmark = pytest.mark.usefixtures("perf_events")

BPF_CALL = {"x86_64": 321, "aarch64": 280}.get(platform.machine())
GET_NEXT_ID = {"prog": 11, "map": 12}
DEPTH = 200  # Over 100 KB.
ENOUGH = 5


def look_up(kind, number):
    """0 if there is a BPF program or map with that id, or else an errno. It is not opened, since
    that would hold up the very release that is to be seen."""
    libc = ctypes.CDLL(None, use_errno=True)
    after_and_next = (ctypes.c_uint32 * 2)(number - 1)
    if libc.syscall(BPF_CALL, GET_NEXT_ID[kind], after_and_next, 8) < 0:
        return ctypes.get_errno()
    return 0 if after_and_next[1] == number else errno.ENOENT


@pytest.fixture(scope="session")
def bpf():
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if not BPF_CALL or release < (6, 1) or not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("it needs Linux 6.1 with BTF, on x86-64 or arm64")
    if look_up("prog", 2**31 - 1) != errno.ENOENT:
        pytest.skip("this user may not use BPF")


@pytest.fixture
def walks(program, bpf):
    return program("walks.c")


def under(samples, leaf):
    return [sample for sample in samples if leaf in sample.symbols]


def whole(samples, leaf="work"):
    return [sample for sample in under(samples, leaf) if sample.symbols[-1] == "_start"]


def assert_stacks(samples, *leaves, depth=DEPTH, enough=ENOUGH):
    """Some are whole, and the others were cut by the copy before they could go wrong."""
    expected = [*leaves, *["descend"] * depth, "main", "_start"]
    assert len(whole(samples, leaves[0])) >= enough
    for sample in under(samples, leaves[0]):
        found = [name for name in sample.user_symbols if name in expected]
        assert found == (expected[:len(found)] if "[truncated]" in sample.symbols else expected)


def await_samples(sonde, recorder, choose=whole):
    def have_come():
        assert recorder.running(), recorder.stderr
        time.sleep(0.3)
        script = sonde("script", "-i", "perf.data", "--no-inline", status=None).stdout
        return len(choose(parse_script(script))) >= ENOUGH

    wait_until(have_come, "stacks from the kernel")


def record(sonde, *arguments, until=(whole,)):
    """Moves the program on as each of `until` finds enough samples. Gives what was printed."""
    recorder = sonde.on_one_cpu().start("record", *arguments, stdin=subprocess.PIPE)
    for choose in until:
        await_samples(sonde, recorder, choose)
        os.write(recorder.popen.stdin.fileno(), b"\n")
    return recorder.finish()


def samples_of(sonde):
    return sonde.samples("--no-inline")


def method(sonde):
    return re.search(r"^# call graph : (.*)", sonde("report", "--header-only").stdout, re.M)[1]


@pytest.mark.parametrize("option, depth", [("auto", 1000), ("bpf", 2100)])
def test_stacks_of_any_depth(sonde, walks, option, depth):
    record(sonde, "--call-graph", option, walks, "deep", str(depth))
    samples = samples_of(sonde)
    assert_stacks(samples, "work", "toil", depth=depth)
    assert [sample.time for sample in samples] == sorted(sample.time for sample in samples)
    share, count = re.fullmatch(r"bpf for (\S+)% of (\d+) stacks, else dwarf, .*",
                                method(sonde)).groups()
    cut = sum("descend" in sample.symbols and "[truncated]" in sample.symbols for sample in samples)
    least, most = ((float(share) + rounding) / 100 * int(count) for rounding in (-0.06, 0.06))
    assert len(whole(samples)) <= most and least <= len(samples) - cut


def test_perf_reads_the_walked_stacks(sonde, each_perf, walks):
    record(sonde, walks, "deep", str(DEPTH))
    theirs = each_perf.samples("--no-inline", "--max-stack", "1000")
    assert len(theirs) == len(samples_of(sonde))
    assert sum(sample.symbols.count("descend") == DEPTH and "main" in sample.symbols
               for sample in theirs) >= ENOUGH


def test_a_handler_on_an_alternate_stack(sonde, walks):
    record(sonde, walks, "signal", str(DEPTH))
    assert_stacks(samples_of(sonde), "work", "toil", "handler", "interrupted")


def test_a_child_that_was_forked_at_once(sonde, walks):
    record(sonde, walks, "fork", str(DEPTH))
    assert_stacks(samples_of(sonde), "work", "toil")


def test_short_processes(sonde, walks):
    record(sonde, walks, "spawn", str(DEPTH),
           until=[lambda samples: {sample.tid for sample in whole(samples)}])
    assert_stacks(samples_of(sonde), "work")


def passing_through(path):
    return lambda samples: [sample for sample in whole(samples)
                            if any(frame.dso == str(path) for frame in sample.frames)]


def test_another_program_at_the_same_address(sonde, program, bpf):
    first, second = (program("walks.c", "-no-pie", f"-DFRAME={size}") for size in (512, 768))
    record(sonde, first, "deep", str(DEPTH), second, "deep", str(DEPTH),
           until=map(passing_through, (first, second)))
    assert_stacks(samples_of(sonde), "work", "toil")


def test_another_library_at_the_same_address(sonde, program, walks):
    libraries = [program("walks.c", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-DLIBRARY",
                         f"-DFRAME={size}") for size in (512, 768)]
    first, second = record(sonde, walks, "libraries", str(DEPTH), *libraries,
                           until=map(passing_through, libraries)).stdout.split()
    assert first == second
    assert_stacks(samples_of(sonde), "work", "toil")


def test_attaching(sonde, tool, walks):
    running = tool(walks).start("deep", str(DEPTH), stdin=subprocess.PIPE)
    recorder = sonde.start("record", "-p", str(running.popen.pid))
    await_samples(sonde, recorder)
    running.popen.stdin.close()
    recorder.finish()
    assert_stacks(samples_of(sonde), "work", "toil")


def test_top(sonde, tool, walks):
    running = tool(walks).start("deep", str(DEPTH), stdin=subprocess.PIPE)
    top = sonde.start("top", "-p", str(running.popen.pid), "-d", "0.2", "--children", "-E", "0")
    wait_until(lambda: re.search(r"% +main +walks", top.stdout), "a stack that reaches main")


def test_no_sample_is_lost_or_doubled_in_the_takeover(sonde, walks):
    rounds = record(sonde, "-e", "page-faults:u", "-c", "1", walks, "deep", str(DEPTH),
                    until=[lambda samples: whole(samples, "touch")]).stdout
    samples = samples_of(sonde)
    assert sum(sample.symbols[0] == "touch" for sample in samples) == int(rounds)
    assert not any(frame.is_kernel for sample in samples for frame in sample.frames)


def test_waits(sonde, walks):
    def waits(samples):
        return [sample for sample in samples if "off" in sample.event]

    record(sonde, "--off-cpu", walks, "deep", str(DEPTH),
           until=[lambda samples: whole(waits(samples), "rest") * ENOUGH])
    assert_stacks(waits(samples_of(sonde)), "rest", "toil", enough=1)


def test_probes(prober, walks):
    rounds = record(prober.sonde, "--probe", "touch round", walks, "deep", str(DEPTH),
                    until=[lambda samples: whole(samples, "touch")]).stdout
    hits = [hit for hit in parse_hits(prober.sonde("script", "-i", "perf.data").stdout)
            if hit.event.endswith(":touch")]
    assert [hit.number("round") for hit in hits] == list(range(int(rounds)))
    assert_stacks([hit.sample for hit in hits], "touch", "toil")


def assert_the_only_one_is_whole(sonde, walks, *options):
    """Nothing shows when the rows have been loaded, so a run may be repeated with more time."""
    for seconds in 1, 4, 16:
        sonde("record", *options, "sh", "-c", f"sleep {seconds} | {walks} once {DEPTH}")
        if whole(samples_of(sonde), "once"):
            break
    assert_stacks(samples_of(sonde), "once", enough=1)


def test_a_wait_that_comes_once(sonde, walks):
    assert_the_only_one_is_whole(sonde, walks, "--off-cpu", "-e", "major-faults")


def test_a_hit_that_comes_once_after_a_child_has_ended(prober, walks):
    assert_the_only_one_is_whole(prober.sonde, walks, "--probe-in", walks, "--probe", "once")


@pytest.mark.slow
def test_the_limit_on_frames_has_no_false_cure(sonde, walks):
    said = record(sonde, walks, "deep", "5000", until=[lambda samples: [
        sample for sample in samples if len(sample.frames) > 4000][3 * len(samples) // 4:]]).stderr
    assert "limit of 4,096 frames" in " ".join(said.split())


def pairs_of_both_paths(sonde, command):
    """The kernel's stack has the period 1, and lies next to the copy of the same sample."""
    sonde.on_one_cpu()("record", "-e", "cpu-clock", "--call-graph", "bpf+dwarf", *command)
    samples = sorted(samples_of(sonde), key=lambda sample: sample.tid)
    # After a late tick, the next may follow so soon that the pairs cannot be told apart.
    samples = [sample for before, sample, after in zip(samples, samples[1:], samples[2:])
               if abs(after.time - before.time) > 0.0005]
    return [(walked, copied)
            for walked, copied in [*zip(samples, samples[1:]), *zip(samples[1:], samples)]
            if walked.period == 1 != copied.period and walked.tid == copied.tid
            and abs(copied.time - walked.time) < 0.0001 and walked.frames[0] == copied.frames[0]]


def assert_both_paths_agree(sonde, command, enough):
    pairs = []
    wait_until(lambda: pairs.extend(pairs_of_both_paths(sonde, command)) or len(pairs) >= enough,
               "samples that took both paths")
    cut = 0
    for walked, copied in pairs:
        is_cut = copied.symbols[-1] == "[truncated]"
        frames = copied.frames[:-1] if is_cut else copied.frames
        assert (walked.frames[:len(frames)] if is_cut else walked.frames) == frames
        cut += is_cut
    assert cut < len(pairs) / 2


@pytest.mark.parametrize("command", [
    ("/usr/bin/python3", "-c", "import json, re\n"
     "for i in range(15000): re.sub('[0-9]+', '', json.dumps(json.loads(str([i] * 60))))"),
    ("g++", "-fsyntax-only", SOURCES / "regex.cc"),
], ids=["python", "compiler"])
def test_both_paths_find_the_same_frames(sonde, bpf, command):
    assert_both_paths_agree(sonde, command, 100)


@pytest.mark.parametrize("kind", ["signal", "vdso", "syscalls", "thread"])
def test_both_paths_agree_on_odd_frames(sonde, program, bpf, kind):
    assert_both_paths_agree(sonde, (program("stacks.c"), kind), 30)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_stays_loaded(sonde, tool, walks, ending):
    running = tool(walks).start("deep", str(DEPTH), stdin=subprocess.PIPE)
    recorder = sonde.start("record", "-p", str(running.popen.pid))
    await_samples(sonde, recorder)
    notes = subprocess.run(["grep", "-rhsE", "^(prog|map)_id:",
                            f"/proc/{recorder.popen.pid}/fdinfo"], text=True, capture_output=True)
    loaded = {(kind, int(number))
              for kind, number in re.findall(r"(\w+)_id:\s+(\d+)", notes.stdout)}
    assert {kind for kind, number in loaded if look_up(kind, number) == 0} == {"prog", "map"}
    recorder.popen.send_signal(ending)
    recorder.finish(None)
    wait_until(lambda: all(look_up(*each) == errno.ENOENT for each in loaded), "the unloading")
    assert running.running()


def test_dwarf_only_copies_and_names_the_cure(sonde, program):
    said = sonde("record", "--call-graph", "dwarf", program("stacks.c"), "deep", "100").stderr
    assert "--call-graph bpf" in said and method(sonde).startswith("dwarf, ")


def test_without_privilege_auto_copies_in_silence(unprivileged, program):
    said = unprivileged("record", program("stacks.c"), "plain").stderr
    assert "bpf" not in said.lower() and method(unprivileged).startswith("dwarf, ")
    assert parse_doctor(unprivileged("doctor").stdout)["Stacks of any depth"].verdict == "no"


@pytest.mark.parametrize("command", ["record", "top"])
def test_without_privilege_bpf_says_why_not(unprivileged, command):
    message = unprivileged.error(command, "--call-graph", "bpf", "touch", "ran")
    assert "--call-graph bpf cannot be used" in message and not Path("ran").exists()


@pytest.mark.parametrize("options, cause", [(("-k", "realtime"), "monotonic clock"),
                                            (("--data",), "addresses"),
                                            (("-e", "timer"), "perf events")])
def test_bpf_says_what_it_cannot_serve(sonde, bpf, options, cause):
    assert cause in sonde.error("record", "--call-graph", "bpf", *options, "true")


def test_doctor_tries_it(sonde, bpf):
    assert parse_doctor(sonde("doctor").stdout)["Stacks of any depth"].verdict == "yes"
