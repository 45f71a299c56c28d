"""sonde stat. The right counts come from how the programs are written, or from perf."""

import errno
import json
import math
import os
import re
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.puppet import Puppet

pytestmark = pytest.mark.usefixtures("perf_events")

# Starting a program takes some page faults of its own.
STARTUP_FAULTS = 300


def rows(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def value(row):
    shown = row["counter-value"]
    return shown if shown.startswith("<") else float(shown)


def counts(text):
    return {row["event"].removesuffix(":u"): value(row) for row in rows(text)}


def count(tool, *arguments):
    return counts(tool("stat", "-j", *arguments).stderr)


def faults(pages):
    return pytest.approx(pages + STARTUP_FAULTS / 2, abs=STARTUP_FAULTS / 2)


class Controlled:
    """A stat that takes orders. An answer shows that its counters are open."""

    def __init__(self, sonde, *arguments):
        os.mkfifo("orders")
        os.mkfifo("answers")
        self.process = sonde.start("stat", "--control", "fifo:orders,answers", *arguments)
        self.tell("ping")

    def tell(self, order):
        with open("orders", "w") as orders, open("answers") as answers:
            print(order, file=orders, flush=True)
            assert os.read(answers.fileno(), 100) == b"ack\n\0"

    def stop(self):
        self.process.send(signal.SIGINT)
        return self.process.finish().stderr


def test_page_faults_agree_with_perf(sonde, each_perf, puppet):
    arguments = "-e", "page-faults", puppet, "faults", "5000"
    ours = count(sonde, *arguments)["page-faults"]
    assert ours == faults(5000)
    assert ours == pytest.approx(count(each_perf, *arguments)["page-faults"], abs=10)


@pytest.mark.usefixtures("kernel_events")
def test_system_calls_agree_with_perf(sonde, perf, program, with_tracefs):
    events = "raw_syscalls:sys_enter,syscalls:sys_enter_getp?id"
    arguments = "-e", events, program("counted.c", "-static"), "calls", "4321"
    ours = count(sonde.under(*with_tracefs), *arguments)
    assert ours["syscalls:sys_enter_getppid"] == 4321
    assert ours == count(perf.under(*with_tracefs), *arguments)


@pytest.mark.usefixtures("kernel_events")
def test_a_filter_limits_a_tracepoint(sonde, with_tracefs):
    event = "syscalls:sys_enter_write"
    found = count(sonde.under(*with_tracefs), "-r2", "-e", event, "--filter", "count == 3",
                  "sh", "-c", "echo ab; echo abc; echo cd")
    assert found == {event: 2}


def test_times_are_events_too(sonde, puppet):
    found = count(sonde, "-r2", "-e", "{duration_time,faults},user_time,system_time",
                  "sh", "-c", f"{puppet} main 100; sleep 0.1")
    assert found["user_time"] + found["system_time"] == pytest.approx(130e6, abs=35e6)
    assert found["duration_time"] >= 200e6 and found["faults"] > 0


def test_an_interval_has_a_duration_and_no_user_time(sonde):
    text = sonde("stat", "-j", "-I", "50", "--interval-count", "2", "-e", "duration_time,user_time",
                 "sleep", "60").stderr
    assert "user_time is known only for the whole run" in text
    found = rows(text)
    assert [value(row) for row in found[1::2]] == ["<not counted>"] * 2
    assert value(found[0]) + value(found[2]) == pytest.approx(found[2]["interval"] * 1e9, rel=0.5)
    assert "sonde stat" in sonde.error("record", "-e", "duration_time", "true")


def test_endless_blank_orders_do_no_harm(sonde):
    endless = sonde.under("sh", "-c", 'exec "$@" </dev/zero', "-")
    assert count(endless, "--control", "fd:0", "-e", "faults", "sleep", "0.3")["faults"] > 0


def test_threads_and_children_count_unless_told_otherwise(sonde, puppet):
    work = puppet, "main", "50", "new_thread", "100", "descendant", "100"
    assert count(sonde, *work)["task-clock"] >= 245
    assert 45 <= count(sonde, "-i", *work)["task-clock"] < 150


def test_the_table_has_perfs_rows_and_figures(sonde, puppet):
    result = sonde("stat", "-d", puppet, "main", "100", "sleep", "100", "faults", "3000")
    assert result.stdout == ""
    text = result.stderr
    assert f"Performance counter stats for '{puppet} main 100 sleep 100 faults 3000':" in text
    for event in "cycles", "instructions", "branch-misses", "LLC-load-misses":
        assert re.search(rf"^ +(\d+|<not \w+>) +{event}\b", text, re.M)
    clock, used = map(float, re.search(r"([\d.]+) msec task-clock\S* +# +([\d.]+) CPUs utilized",
                                       text).groups())
    elapsed = float(re.search(r"([\d.]+) seconds time elapsed", text)[1])
    assert elapsed > 0.2
    assert used == pytest.approx(clock / 1000 / elapsed, abs=0.002)
    number, rate = map(float, re.search(r"(\d+) +page-faults\S* +# +([\d.]+) K/sec", text).groups())
    assert rate == pytest.approx(number / clock, rel=0.01)
    user, system = map(float, re.findall(r"([\d.]+) seconds (?:user|sys)", text))
    assert user + system >= 0.099


@pytest.mark.parametrize("options", [(), ("-r", "2"), ("-I", "10000")], ids=str)
def test_machine_read_output_has_perfs_shape(sonde, perf, options):
    def shapes(tool):
        # With -I, perf prints nothing if the command has gone before it first looks.
        outlast = 'until sleep 0.05; grep -q "^State:.S" /proc/$PPID/status; do :; done'
        arguments = *options, "-e", "task-clock,page-faults,branches", "sh", "-c", outlast
        separated = tool("stat", "-x;", *arguments).stderr.replace(" ", "")
        separated = re.sub(r"[KMG]/sec", "/sec", re.sub(r"(?<![.\d])\d+", "N", separated))
        objects = rows(tool("stat", "-j", *arguments).stderr)
        return re.sub(r"\d", "0", separated), [[(key, type(row[key])) for key in row]
                                               for row in objects]

    assert shapes(sonde) == shapes(perf)


def test_repeats_give_the_mean_and_its_deviation(sonde, puppet):
    pages = [4000, 8000, 18000]
    Path("pages").write_text("".join(f"{number}\n" for number in pages))
    with open("pages") as stdin:
        result = sonde("stat", "-j", "-r3", "-e", "faults", "sh", "-c",
                       f"read n; exec {puppet} faults $n", stdin=stdin)
    (row,) = rows(result.stderr)
    assert value(row) == faults(10000)
    error = statistics.stdev(pages) / math.sqrt(len(pages))
    assert row["variance"] == pytest.approx(100 * error / value(row), abs=0.2)


def test_every_run_finds_the_same_signals_and_limits(sonde, tool):
    command = "grep", "-hE", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"
    launcher = "prlimit", "--nofile=100:200", "env", "--ignore-signal=INT", "--block-signal=USR2"
    alone = tool("env").under(*launcher)(*command).stdout
    assert sonde.under(*launcher)("stat", "-r3", *command).stdout == alone * 3


def test_endless_repeats_end_with_a_summary(sonde):
    process = sonde.start("stat", "-r0", "echo")
    wait_until(lambda: process.stdout.count("\n") > 3, "some runs")
    process.send(signal.SIGTERM)
    assert re.search(r"'echo' \(\d+ runs\)", process.finish(status=None).stderr)


def test_a_failed_run_is_not_hidden_by_later_ones(sonde):
    result = sonde("stat", "-r3", "sh", "-c", "test -e ran || { touch ran; exit 5; }", status=5)
    assert "a run ended with status 5" in result.stderr


def test_intervals_add_up(sonde, puppet):
    found = rows(sonde("stat", "-j", "-I", "20", "-e", "faults", puppet, "faults", "1000",
                       "sleep", "100", "faults", "2000").stderr)
    times = [row["interval"] for row in found]
    assert len(times) > 1 and times == sorted(times) and times[0] >= 0.02
    assert sum(map(value, found)) == faults(3000)


@pytest.mark.parametrize("options, lines", [(("--timeout", "50"), 1),
                                            (("-I", "10", "--interval-count", "3"), 3)])
def test_a_limit_ends_the_command(sonde, options, lines):
    assert len(rows(sonde("stat", "-j", "-e", "faults", *options, "sleep", "1000").stderr)) == lines


def test_the_status_is_the_programs(sonde):
    assert "task-clock" in sonde("stat", "sh", "-c", "exit 7", status=7).stderr
    assert "task-clock" in sonde("stat", "sh", "-c", "kill -USR1 $$", status=138).stderr
    Path("earlier").write_text("kept")
    missing = sonde("stat", "-o", "earlier", "no-such-program", status=127)
    assert "command not found" in missing.stderr
    assert Path("earlier").read_text() == "kept"


def test_where_the_counts_go(sonde):
    Path("counts").write_text("stale\n" * 1000)
    for options in (), ("--append",):
        assert sonde("stat", "-x,", "-e", "faults", "-o", "counts", *options, "true").stderr == ""
    assert re.fullmatch(r"(# started on .*\n\n\d+,,faults.*\n){2}", Path("counts").read_text())
    for options in ("-o", "-"), ("--log-fd", "1"):
        assert "faults" in sonde("stat", "-e", "faults", *options, "true").stdout
    assert "No space left" in sonde.error("stat", "-e", "faults", "-o", "/dev/full", "true")


def test_null_only_times(sonde):
    text = sonde("stat", "-n", "true").stderr
    assert "seconds time elapsed" in text and "task-clock" not in text


def test_a_group_survives_a_member_that_cannot_be_counted(sonde, puppet):
    group = "{software/config=999/,faults,minor-faults}"
    found = count(sonde, "-e", group, puppet, "faults", "900")
    assert list(found.values()) == ["<not supported>", faults(900), faults(900)]


def test_a_counter_that_never_started_is_not_zero(sonde):
    assert count(sonde, "-D", "60000", "-e", "faults", "true") == {"faults": "<not counted>"}


def test_an_ordinary_user_is_shown_no_false_zero(unprivileged, puppet):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("ordinary users may count in the kernel here")
    naps = puppet, *("sleep", "2") * 35  # A nap may be over before its switch.
    result = unprivileged("stat", "-j", *naps)
    assert counts(result.stderr)["context-switches"] >= 30
    assert counts(result.stderr)["cpu-migrations"] == "<not counted>"
    assert "page-faults:u" in result.stderr
    assert re.search("cannot count cpu-migrations.*perf_event_paranoid=1", result.stderr)
    assert count(unprivileged, "-I", "1000", *naps)["context-switches"] == "<not counted>"


def test_a_group_stays_paused_without_its_forbidden_leader(unprivileged, puppet):
    found = count(unprivileged, "-D", "300", "-e", "{cs,faults}", puppet, "faults", "2000",
                  "sleep", "600", "faults", "500")
    assert found["faults"] < 2000


def test_without_perf_events_the_accounts_stand_in(sonde, program, puppet):
    refused = sonde.under(program("refuse_events.c"), str(errno.EPERM))
    found = count(refused, puppet, "faults", "5000", "main", "50")
    assert found["page-faults"] == faults(5000)
    assert found["task-clock"] >= 50
    assert found["cycles"] == "<not counted>"
    assert "(from rusage)" in refused("stat", "true").stderr
    assert "cannot count cycles" in refused.error("stat", "-e", "cycles", "true")


def test_control_chooses_what_is_counted(sonde, tool, puppet):
    target = Puppet.start(tool(puppet))
    stat = Controlled(sonde, "-j", "-D", "-1", "-e", "faults,minor-faults", "-p", str(target.pid))
    steps = ("ping", 500), ("enable", 1000), ("disable faults", 2000), ("disable", 4000)
    for order, pages in steps:
        stat.tell(order)
        target.order("faults", pages)
    stat.tell("stop")
    assert counts(stat.process.finish().stderr) == {"faults": faults(1000),
                                                    "minor-faults": faults(3000)}


def test_a_signal_pauses_and_resumes(sonde, tool, puppet):
    target = Puppet.start(tool(puppet))
    stat = Controlled(sonde, "-j", "--toggle-signal", "USR1", "-e", "faults", "-p", str(target.pid))
    for pages in 1000, 2000, 4000:
        target.order("faults", pages)
        stat.process.send(signal.SIGUSR1)
        wait_until(lambda: "ShdPnd:\t0000000000000000" in
                   Path(f"/proc/{stat.process.popen.pid}/status").read_text(), "the signal")
        stat.tell("ping")
    assert counts(stat.stop()) == {"faults": faults(5000)}


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_each_thread_has_its_row(sonde, tool, puppet, option):
    target = Puppet.start(tool(puppet))
    stat = Controlled(sonde, "-j", "--per-thread", "-e", "task-clock", option, str(target.thread)
                      if option == "-t" else str(target.pid))
    target.order("main", 20)
    target.order("thread", 200)
    found = {int(row["thread"].rpartition("-")[2]): value(row) for row in rows(stat.stop())}
    assert list(found) == ([target.thread, target.pid] if option == "-p" else [target.thread])
    assert found[target.thread] >= 195 > found.get(target.pid, 20) >= 19


def test_threads_that_start_meanwhile_count_once(sonde, tool, program):
    threads, pages = 150, 200
    target = tool(program("counted.c")).start("threads", str(threads), str(pages),
                                              stdin=subprocess.PIPE)
    wait_until(lambda: target.stdout, "the first thread")
    stat = Controlled(sonde, "-j", "-e", "{faults,minor-faults},task-clock",
                      "-p", str(target.popen.pid))
    wait_until(lambda: "started" in target.stdout, "the last thread")
    target.popen.stdin.close()
    found = counts(stat.process.finish().stderr)
    # Starting a thread takes two or three faults.
    assert threads * pages <= found["faults"] < threads * (pages + 5)
    assert found["minor-faults"] == pytest.approx(found["faults"], abs=20)


def test_work_that_passes_from_thread_to_thread_counts_once(sonde, tool, program):
    def cpu_milliseconds():
        fields = Path(f"/proc/{target.popen.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) * 1000 / os.sysconf("SC_CLK_TCK")

    target = tool(program("relay.c")).start(stdin=subprocess.PIPE)
    wait_until(lambda: target.stdout, "the relay")
    before = cpu_milliseconds()
    stat = Controlled(sonde, "-j", "-p", str(target.popen.pid))
    start = cpu_milliseconds()
    wait_until(lambda: cpu_milliseconds() > start + 500, "some work")
    text = stat.stop()
    assert 0.7 * 500 <= counts(text)["task-clock"] <= 1.3 * (cpu_milliseconds() - before)
    assert "may be missing" not in text


def test_a_threads_name_stays_text(sonde, tool, program):
    target = tool(program("counted.c")).start("name", '=a,"b\\\x1b\n', stdin=subprocess.PIPE)
    wait_until(lambda: target.stdout, "the name")
    arguments = "--per-thread", "-e", "faults", "-p", str(target.popen.pid), "true"
    label = f'=a,"b\\\\x1b\\x0a-{target.popen.pid}'
    assert label in sonde("stat", *arguments).stderr
    assert rows(sonde("stat", "-j", *arguments).stderr)[0]["thread"] == label
    field = sonde("stat", "-x,", *arguments).stderr.split(",")[0]
    assert field == "'" + label.replace(",", "_")


@pytest.mark.parametrize("arguments, words", [
    ("", "nothing to count"),
    ("-e retired_foo true", "retired_foo"),
    ("-A true", "-A splits whole CPUs"),
    ("--per-thread true", "use it with -p"),
    ("-j -x, true", "give only one"),
    ("-r2 -I10 true", "leave out -I"),
    ("-I0 true", "whole number from 1"),
    ("-D -1 true", "add --control"),
    ("--interval-count 2 true", "needs -I"),
    ("--topdown true", "--topdown: sonde does not have"),
    ("-o missing/file true", "cannot write missing/file"),
    ("--log-fd 77 true", "not an open descriptor"),
])
def test_bad_options(sonde, arguments, words):
    assert words in sonde.error("stat", *arguments.split())
