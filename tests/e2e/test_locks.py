"""record --locks, against the waits that the program timed itself."""

import re
import signal
from time import monotonic_ns

import pytest

from harness.heap import by_function

pytestmark = pytest.mark.usefixtures("perf_events")

LOCKS = {"mutex": "mutex account", "reader": "rwlock table", "writer": "rwlock table",
         "condition": "condition news", "semaphore": "semaphore tokens", "barrier": "barrier gate",
         "join": "thread"}


def timed(result):
    return {name: int(time) for name, time in map(str.split, result.stdout.splitlines())}


def is_the_wait(nanoseconds, measured):
    """The program's measure may include time that it lost just before or after the call."""
    return 0.9 * 80e6 < nanoseconds < 1.1 * measured


def waits(sonde, metric, where):
    return sonde.folded("--metric", metric, "--where", where)


@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64", "32"])
def test_every_form_of_wait(sonde, program, flags):
    expected = timed(sonde("record", "--locks", program("locks.c", *flags), "forms"))
    assert len(expected) == 19
    for lock in set(LOCKS.values()):
        found = waits(sonde, "lock-wait", f'lock == "{lock}"')
        for name, time in expected.items():
            if LOCKS[name.split("_")[0]] == lock:
                total = sum(amount for stack, amount in found.items() if name in stack)
                assert is_the_wait(total, time), name


def test_the_holder_is_charged_with_the_wait(sonde, program, each_perf):
    wait = timed(sonde("record", "--locks", program("locks.c"), "mutex"))["mutex_plain"]
    assert 0.9 * 80e6 < by_function(sonde, "lock-held")["hold_mutex"] <= wait
    report = sonde("report").stdout
    assert re.search(r"mutex_plain +mutex account", report)
    assert re.search(r"hold_mutex +mutex account", report)
    script = each_perf("script", "-F", "event,period,ip,sym").stdout
    periods = re.findall(r"(\d+) +lock-wait: *\n\s+\w+ mutex_plain", script)
    assert is_the_wait(sum(map(int, periods)), wait)


@pytest.mark.parametrize("threshold, counts", [("500us", True), ("30s", False)])
def test_threshold(sonde, program, threshold, counts):
    sonde("record", f"--locks={threshold}", program("locks.c"), "mutex")
    script = sonde("script").stdout
    assert ("lock-wait" in script, "lock-held" in script) == (counts, counts)


@pytest.mark.parametrize("value", ["5", "soon", "-1ms", ""])
def test_bad_threshold(sonde, value):
    assert "50us" in sonde.error("record", f"--locks={value}", "true")


def test_a_deadlock_shows_with_its_holders(sonde, program):
    locks = program("locks.c")
    start = monotonic_ns()
    result = sonde("record", "--locks", locks, "deadlock", status=128 + signal.SIGKILL)
    elapsed = monotonic_ns() - start
    for metric in "lock-wait", "lock-held":
        for lock in "account", "ledger":
            found = waits(sonde, metric, f'lock == "mutex {lock}"')
            total = sum(amount for stack, amount in found.items() if "cross" in stack)
            assert 0.9 * timed(result)["cross"] / 2 < total < elapsed, (metric, lock)
    assert all("cross" in stack for stack in waits(sonde, "lock-held", 'operation == "lock"'))


def test_a_holder_that_never_lets_go_has_no_stack(sonde, program):
    sonde("record", "--locks", program("locks.c"), "abandoned")
    wait = sum(waits(sonde, "lock-wait", 'lock == "mutex ledger"').values())
    assert by_function(sonde, "lock-held")["[no stack]"] == pytest.approx(wait, rel=0.1)
    assert wait > 0 and "unmapped" not in sonde("report").stdout


def test_free_locks_are_no_waits_and_errors_stay(sonde, program):
    sonde("record", "--locks", program("locks.c"), "answers")
    assert not waits(sonde, "lock-wait", 'lock == "mutex account"')


def test_cancellation_and_exceptions_pass_through(sonde, program):
    result = sonde("record", "--locks", "--io", program("unwound_waits.cc"))
    assert result.stdout == "5 destroyed, mutex free\n"
    assert waits(sonde, "lock-wait", 'lock == "condition shop::orders"')
    assert by_function(sonde, "io-wait")["await_byte"] > 100e6
