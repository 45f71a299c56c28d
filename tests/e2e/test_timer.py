"""record without perf events. The times come from the text of tests/programs/timed.c."""

import errno
import os
import shutil

import pytest


@pytest.fixture
def forbidden(sonde, program):
    return sonde.under(program("refuse_events.c"), errno.EPERM)


@pytest.fixture
def timed(program):
    return program("timed.c")


def spent(samples, function=None):
    return sum(sample.period for sample in samples
               if function is None or function in sample.symbols) / 1e6


def about(milliseconds):
    """A tick, of up to 10 ms, may fall on either side of a function's end."""
    return pytest.approx(milliseconds, rel=0.1, abs=25)


def assert_family(samples):
    for function, milliseconds in dict(in_main=300, in_thread=200, in_child=100,
                                       in_program=200).items():
        assert spent(samples, function) == about(milliseconds), function
    assert {sample.comm for sample in samples if "in_thread" in sample.symbols} == {"worker"}
    assert len({sample.tid for sample in samples if "in_program" in sample.symbols}) == 2
    assert all({"main", "_start"} <= set(sample.symbols)
               for sample in samples if "in_main" in sample.symbols)


def test_it_falls_back_and_says_so(forbidden, sonde, timed):
    recorded = forbidden("record", timed, "family")
    assert recorded.stdout == "ok\n"
    for text in recorded.stderr, " ".join(sonde("report").stdout.split()):
        assert "CPU timers" in text and "--cap-add PERFMON" in text
        assert "not covered" not in text and "truncated:" not in text
    samples = sonde.samples()
    assert_family(samples)
    assert {sample.event for sample in samples} == {"cpu-clock"}
    assert not any("collector" in str(sample.frames) for sample in samples)


def test_perf_reads_it(sonde, each_perf, timed):
    assert "CPU timers" not in sonde("record", "-e", "timer", timed, "family").stderr
    assert_family(each_perf.samples())


def test_a_32_bit_program(forbidden, sonde, program):
    forbidden("record", program("timed.c", "-m32"), "family")
    assert_family(sonde.samples())


def test_threads_shorter_than_a_tick_keep_their_time(forbidden, sonde, timed):
    used = int(forbidden("record", timed, "brief").stdout.split()[0]) / 1e6
    # The program reads its clock before it exits, which takes time too.
    assert 0.99 * used < spent(sonde.samples()) < 1.2 * used


def test_a_lower_rate_keeps_the_total(forbidden, sonde, timed):
    forbidden("record", "-F", 20, timed, "spin")
    samples = sonde.samples()
    assert len(samples) <= 11 and spent(samples) == about(300)


@pytest.mark.parametrize("scene", ["signals", "small_stack", "coroutine", "cancel"])
def test_the_program_is_unharmed_and_still_sampled(forbidden, sonde, timed, scene):
    assert forbidden("record", timed, scene).stdout == "ok\n"
    samples = [sample for sample in sonde.samples() if "in_main" in sample.symbols]
    assert spent(samples) >= 270 and len(samples) >= 20


@pytest.mark.parametrize("scene", [["calls"], ["execs", 5]])
def test_no_call_is_interrupted_and_no_signal_outlives_an_exec(forbidden, timed, scene):
    assert forbidden("record", timed, *scene).stdout == "ok\n"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_in_the_place_of_another_has_its_own_names(forbidden, sonde, program, timed,
                                                             build_id):
    for name in "one", "two":
        shutil.copy(program("timed.c", "-shared", "-fPIC", f"-DPLUGIN=in_{name}",
                            f"-Wl,--build-id={build_id}"), name)
    forbidden("record", timed, "plugins", "./one", "./two", "./one")
    samples = sonde.samples()
    assert (spent(samples, "in_one"), spent(samples, "in_two")) == (about(300), about(150))


def test_the_heap_is_recorded_too(forbidden, sonde, timed):
    assert "ended before" not in forbidden("record", "--heap=exact", timed, "leak").stderr
    lines = sonde("export", "--format", "folded", "--metric", "leaked").stdout.splitlines()
    assert any(";main;leak" in line and line.endswith(" 12345") for line in lines), lines


def test_waits_and_the_last_write_are_recorded_too(forbidden, sonde, timed):
    forbidden("record", "--locks", "--io", "--heap", timed, "signals")
    waits = sonde.folded("--metric", "lock-wait")
    assert sum(ns for stack, ns in waits.items() if "signals" in stack) >= 100e6
    assert sum(sonde.folded("--metric", "io-bytes").values()) == len("ok\n")


def test_a_delay_leaves_out_what_came_before(forbidden, sonde, timed):
    forbidden("record", "-D", 60000, timed, "spin")
    assert sonde.samples() == []


def test_children_can_be_left_out(forbidden, sonde, timed):
    forbidden("record", "--no-inherit", timed, "family")
    samples = sonde.samples()
    assert spent(samples) == about(300) and spent(samples, "in_main") == about(300)


def test_a_static_program_is_refused_or_reported(forbidden, program):
    static = program("timed.c", "-static")
    message = forbidden.error("record", static, "spin")
    assert "linked statically" in message and "--cap-add PERFMON" in message
    assert "is static" in forbidden("record", "sh", "-c", f"{static} spin; true").stderr


@pytest.mark.parametrize("arguments, words", [
    (["record", "--off-cpu"], "--off-cpu needs perf events, but a seccomp filter"),
    (["record", "-e", "cpu-clock"], "seccomp"),
    (["record", "--sample-cpu"], "seccomp"),
    (["record", "-e", "timer", "--off-cpu"], "--off-cpu needs perf events"),
    (["record", "-e", "timer,page-faults"], "beside other events"),
    (["record", "-e", "timer:u"], "modifier"),
    (["stat", "-e", "timer"], "only be recorded"),
])
def test_what_needs_perf_events_is_refused(forbidden, arguments, words):
    assert words in forbidden.error(*arguments, "touch", "ran")
    assert os.listdir() == []


def test_list_and_doctor_mention_it(forbidden):
    assert "without perf events" in forbidden("list", "timer").stdout
    assert "-e timer" in forbidden("doctor").stdout
