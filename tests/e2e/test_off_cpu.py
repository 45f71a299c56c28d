"""--off-cpu. The program times its own waits, and those times are the right answers."""

import os
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from harness.process import wait_until

pytestmark = pytest.mark.usefixtures("perf_events")

MS = 1_000_000


@pytest.fixture(scope="session")
def waits(program):
    return program("waits.c")


@pytest.fixture(params=["privileged", "unprivileged"])
def anyone(request, sonde):
    if request.param == "unprivileged":
        return request.getfixturevalue("unprivileged")
    request.getfixturevalue("kernel_events")
    return sonde


@pytest.fixture
def without_kernel(unprivileged):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("ordinary users may sample the kernel here")
    return unprivileged


def record(sonde, *arguments):
    """Gives the nanoseconds that each function was off the CPU, by the program's own account."""
    truth = Counter()
    for line in sonde("record", "--off-cpu", *arguments).stdout.splitlines():
        function, nanoseconds = line.split()
        truth[function] += int(nanoseconds)
    return truth


def waited(sonde, function=None, where=None, metric="off-cpu"):
    stacks = sonde.folded("--metric", metric, *(["--where", where] if where else []))
    return sum(value for stack, value in stacks.items() if function is None or function in stack)


def near(nanoseconds):
    return pytest.approx(nanoseconds, rel=0.1)


def start_sleeper(sonde, waits, *orders):
    """Starts the program as sonde's user, and returns when its threads are all asleep."""
    process = subprocess.Popen([*sonde.launcher, waits, *map(str, orders)])
    sonde.cleanup.callback(process.wait)
    sonde.cleanup.callback(process.kill)

    def asleep():
        stats = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/stat")]
        return len(stats) > 1 and all("(waits) S" in stat or "(speaker) S" in stat
                                      for stat in stats)

    wait_until(asleep, "the program to sleep")
    return process.pid


def test_waits_have_their_stacks_across_threads_forks_and_execs(anyone, waits):
    truth = record(anyone, waits, "listen", 200, "fork", 200, "exec", "nap", 300)
    assert truth.keys() == {"in_listen", "in_child", "in_nap"}
    stacks = anyone.folded("--metric", "off-cpu")
    for function, nanoseconds in truth.items():
        assert sum(value for stack, value in stacks.items()
                   if stack[0] == "_start" and function in stack) == near(nanoseconds)
    naps = [sample for sample in anyone.samples()
            if "in_nap" in sample.symbols and sample.period > 250 * MS]
    assert len(naps) == 1


def test_wall_time_adds_running_and_waiting(anyone, waits):
    truth = record(anyone, waits, "nap", 200, "burn", 200)
    assert waited(anyone, metric="wall") == near(200 * MS + truth.total())


def test_annotate_starts_at_the_code_that_waited(sonde, waits):
    record(sonde, waits, "nap", 200)
    assert "in_nap" in sonde("annotate", "--stdio", "--metric", "off-cpu").stdout


def test_states(anyone, waits):
    truth = record(anyone, waits, "nap", 200, "stall", 200, "crowd", 150)
    assert waited(anyone, "in_nap", "state == asleep") == near(truth["in_nap"])
    # The parent may wait for a CPU while its child's sleep has already begun.
    assert waited(anyone, where="state == disk") >= 150 * MS
    assert waited(anyone, "in_nap", "state == disk") == 0
    # Without privilege, the stack ends in vfork, which keeps its return address in a register.
    stalls = anyone.folded("--where", "state == disk", "--hide", "libc,kernel")
    assert max(stalls, key=stalls.get)[-1] != "[truncated]"
    assert waited(anyone, where="state == runnable") >= 0.9 * truth["in_burn"]


@pytest.mark.usefixtures("kernel_events")
def test_short_waits_and_preemption_have_stacks_with_privilege(sonde, waits):
    truth = record(sonde, waits, "doze", 500, "crowd", 150, "exec", "nap", 1)
    assert waited(sonde, "in_doze") == near(truth["in_doze"])
    assert waited(sonde, "in_burn", "state == runnable") == near(truth["in_burn"])


def test_short_waits_are_counted_but_never_guessed_without_privilege(without_kernel, waits):
    truth = record(without_kernel, waits, "nap", 100, "doze", 1000, "nap", 100)
    assert waited(without_kernel, "in_nap") == near(truth["in_nap"])
    unplaced = waited(without_kernel, "[no stack]")
    assert unplaced > 150 * MS
    assert unplaced + waited(without_kernel, "in_doze") >= 0.9 * truth["in_doze"]
    assert "under [no stack]" in " ".join(without_kernel("report").stdout.split())


@pytest.mark.usefixtures("kernel_events")
def test_the_waker_is_named(sonde, waits, with_tracefs):
    truth = record(sonde.under(*with_tracefs), waits, "listen", 300, "stall", 200)
    woken = waited(sonde, "in_listen", 'waker == "speaker*" && state == asleep')
    runnable = waited(sonde, "in_listen", "state == runnable")
    assert woken > 250 * MS and runnable > 0
    assert woken + runnable == near(truth["in_listen"])
    assert waited(sonde, "in_stall", "state == disk") >= 150 * MS
    assert "speaker (" in sonde("report").stdout.split("Woken by")[1]


@pytest.mark.usefixtures("kernel_events")
def test_without_tracefs_it_says_how_to_get_wakers(sonde, waits, without_tracefs):
    unable_to_mount = sonde.under(*without_tracefs, "setpriv", "--bounding-set=-sys_admin")
    result = unable_to_mount("record", "--off-cpu", waits, "listen", 20)
    assert "who woke them" in result.stderr and "mount -t tracefs" in result.stderr
    assert "Woken by" not in sonde("report").stdout


def test_threads_that_sleep_from_before_the_start_to_after_the_end(anyone, waits):
    pid = start_sleeper(anyone, waits, "linger", 3, "nap", 100_000)
    start = time.monotonic_ns()
    anyone("record", "--off-cpu", "-p", pid, "--duration", "500ms")
    each = waited(anyone, "in_nap")
    assert 450 * MS <= each <= time.monotonic_ns() - start
    assert waited(anyone, "in_linger") == near(3 * each)
    assert waited(anyone) == near(4 * each)


def test_one_thread_of_a_process(sonde, waits):
    pid = start_sleeper(sonde, waits, "linger", 3, "nap", 100_000)
    sonde("record", "--off-cpu", "-t", pid, "--duration", "200ms")
    assert waited(sonde, "in_nap") == waited(sonde) >= 180 * MS


def test_a_delay_cuts_a_wait_and_keeps_its_stack(anyone, waits):
    start = time.monotonic_ns()
    record(anyone, "-D", 500, waits, "nap", 1000)
    after_the_delay = time.monotonic_ns() - start - 500 * MS
    assert 250 * MS < waited(anyone, "in_nap") < after_the_delay


def test_a_pause_splits_a_wait(sonde, waits):
    pid = start_sleeper(sonde, waits, "linger", 1, "nap", 100_000)
    os.mkfifo("orders")
    os.mkfifo("answers")
    recorder = sonde.start("record", "--off-cpu", "-p", pid, "--control", "fifo:orders,answers")
    with open("orders", "w", buffering=1) as orders, open("answers") as answers:
        for order in "enable", "disable", "enable":
            orders.write(order + "\n")
            answers.readline()
            subprocess.run([waits, "nap", "200"], capture_output=True)
        recorder.popen.send_signal(signal.SIGINT)
        recorder.finish()
    first, second = (sample for sample in sonde.samples() if "in_nap" in sample.symbols)
    assert min(first.period, second.period) >= 200 * MS
    assert second.time - second.period / 1e9 - first.time >= 0.2


def test_unfollowed_processes_are_left_out(sonde, waits):
    record(sonde, "--follow", "^waits$", "sh", "-c", f"sleep 0.1; {waits} nap 100; :")
    assert waited(sonde, "in_nap") >= 90 * MS
    assert waited(sonde, where="comm == sleep") < 10 * MS


def test_a_flood_of_switches_is_summed(anyone, waits):
    truth = record(anyone, waits, "rally", 20_000)
    # These waits last microseconds, and part of each switch is on the thread's CPU clock as well:
    # over 10 us where each switch sets a virtual machine's timer.
    switching = 2 * 20_000 * 15_000
    assert 0.9 * truth.total() <= waited(anyone) <= 1.1 * truth.total() + switching
    # Each interval has a few sums for each thread, however many switches it holds.
    intervals = truth["in_serve"] / (50 * MS) + 2
    assert sum(sample.event == "off-cpu" for sample in anyone.samples()) < 100 * intervals


def test_the_summary_of_a_sleepy_program_leads_with_its_wait(anyone, waits):
    result = anyone("record", "--off-cpu", waits, "burn", 20, "nap", 400)
    assert "ms off the CPU to perf.data" in result.stderr
    summary = anyone("report").stdout
    assert summary.index("Waiting") < summary.index("Top functions")
    assert summary.split("Waiting")[1].splitlines()[2].split()[-2:] == ["asleep", "in_nap"]
    assert "in_nap" in summary.split("waits longest")[1].split("\n\n")[0]


def test_perf_reads_the_waits_and_no_helper_events(sonde, each_perf, waits):
    truth = record(sonde, waits, "nap", 200, "doze", 20, "burn", 20)
    assert len(each_perf("evlist").stdout.splitlines()) == 2
    rows = [line.split() for line in each_perf("script", "-G", "-F", "period,event").stdout
            .splitlines()]
    assert sum(int(row[0]) for row in rows if row[1] == "off-cpu:") >= 0.9 * truth.total()
    assert "in_nap" in each_perf("report", "--stdio").stdout
    assert "SWITCH" not in sonde("report", "--stats").stdout


def test_switch_records_are_stored_once_when_asked_for(sonde, waits):
    record(sonde, "--switch-events", waits, "doze", 200)
    stats = sonde("report", "--stats", "--format", "csv").stdout
    switches = next(row.split(",") for row in stats.splitlines() if "SWITCH" in row)
    # Two for each nap, but for the odd one that is over before its switch.
    assert 350 <= max(int(cell) for cell in switches if cell.isdigit()) < 750


def test_a_question_about_states_is_about_waits(sonde, waits):
    record(sonde, waits, "burn", 20, "nap", 50)
    assert any("in_nap" in stack for stack in sonde.folded("--where", "state == asleep"))


def test_a_command_that_cannot_start(sonde):
    Path("broken").write_text("#!/no/such/shell\n")
    Path("broken").chmod(0o755)
    assert "broken" in sonde("record", "--off-cpu", "./broken", status=127).stderr


def test_some_cpus_alone_are_refused(sonde):
    assert "leave out -C" in sonde.error("record", "--off-cpu", "-C", 0, "-p", os.getpid())
