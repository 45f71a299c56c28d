"""Command lines in a recording, and the process tree of `report --tasks`."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness.perfdata import Event, Recording
from harness.process import wait_until
from harness.puppet import Puppet

MISC_FORK_EXEC = 1 << 13
ROW = re.compile(r" *(\S+)% +(\S+)% +(\S+) +(\S+) +(\d+) +(-?\d+)  ( *)(.*)")


class Row(NamedTuple):
    total: float
    self: float
    start: str
    took: str
    threads: int
    pid: int
    depth: int
    command: str


def tasks(sonde, *arguments, **options):
    lines = sonde("report", "--tasks", "-q", *arguments, **options).stdout.splitlines()
    return [Row(float(total), float(own), start, took, int(threads), int(pid), len(indent) // 2,
                command) for total, own, start, took, threads, pid, indent, command
            in (ROW.fullmatch(line).groups() for line in lines)]


def shape(sonde, *arguments):
    return [(row.depth, row.pid, row.command) for row in tasks(sonde, *arguments)]


def commands(sonde, **options):
    return [row.command for row in tasks(sonde, **options)]


def add_program(data, pid, time, words, parent=0, size=None):
    fields = data.pack("2H2IQ2I", 1, 7, pid, parent, time, 0, len(words) if size is None else size)
    data.raw(65, b"SOND" + fields + words + bytes(-len(words) % 8))


def run(data, name, pid, parent=None, words=None):
    """An exec, after a fork if there is a parent."""
    if parent:
        data.fork(parent, pid=pid)
    data.comm(name, exec=True, pid=pid)
    if words:
        add_program(data, pid, data.time, words)


class TestTree:
    @pytest.mark.parametrize("order", "<>")
    def test_every_column(self, sonde, order):
        data = Recording(order=order)
        run(data, "make", 1, words=b"make\0-j2\0")         # At 0 ms.
        data.sample(1, pid=1, period=10)
        run(data, "cc", 2, parent=1, words=b"cc\0a b.c\0\0")  # From 2 ms.
        data.fork(2, pid=2, tid=3)
        data.exit(pid=2)
        data.sample(1, pid=2, tid=3, period=20)
        run(data, "as", 4, parent=2)                       # From 7 ms.
        data.sample(1, pid=4, period=70)
        data.exit(pid=4)                                   # At 10 ms.
        data.exit(pid=2, tid=3)
        data.write()
        assert tasks(sonde) == [(100, 10, "0.000", ">0.011", 1, 1, 0, "make -j2"),
                                (90, 20, "0.002", "0.009", 2, 2, 1, "cc 'a b.c' ''"),
                                (70, 70, "0.007", "0.003", 1, 4, 2, "[as]")]
        limited = sonde("report", "--tasks", "--percent-limit", "80").stdout
        assert "Command lines: 2 of 3" in limited and "not shown: 1" in limited
        assert "[as]" not in limited

    def test_reused_pids_forks_and_several_execs(self, sonde):
        data = Recording()
        run(data, "sh", 1)
        run(data, "env", 2, parent=1, words=b"env\0first\0")
        run(data, "first", 2)
        data.exit(pid=2)
        data.fork(1, pid=2)
        run(data, "second", 3, parent=2)
        run(data, "third", 2, words=b"third\0")
        data.write()
        assert shape(sonde) == [(0, 1, "[sh]"), (1, 2, "env first"), (2, 2, "(exec) [first]"),
                                (1, 2, "(fork) [sh]"), (2, 3, "[second]"), (2, 2, "(exec) third")]

    def test_work_before_an_exec_is_not_the_new_programs(self, sonde):
        data = Recording()
        run(data, "sh", 1)
        data.fork(1, pid=2)
        for _ in range(50):
            data.sample(1, pid=2)
        run(data, "true", 2)
        data.write()
        assert [(row.self, row.command) for row in tasks(sonde)[1:]] == [
            (100, "(fork) [sh]"), (0, "(exec) [true]")]

    def test_an_exec_by_another_thread(self, sonde):
        data = Recording()
        run(data, "old", 1)
        data.fork(1, pid=1, tid=2)
        data.exit(pid=1)
        run(data, "new", 1)
        data.exit(pid=1)
        data.write()
        assert [(row.threads, row.took, row.command) for row in tasks(sonde)] == [
            (2, "0.003", "[old]"), (1, "0.001", "(exec) [new]")]

    def test_shares_are_of_the_first_event(self, sonde):
        data = Recording(Event(), Event("page-faults", config=2))
        for pid, event in (1, 1), (2, 1), (2, 0), (3, 0), (3, 1):
            data.sample(1, pid=pid, event=event)
        data.write()
        assert [row.self for row in tasks(sonde)] == [0, 50, 50]

    @pytest.mark.parametrize("marks_execs", [True, False])
    def test_a_fork_that_changes_its_name(self, sonde, marks_execs):
        data = Recording(Event(flags=[*Event.flags, *["comm_exec"] * marks_execs]))
        data.comm("server", pid=1)
        data.fork(1, pid=2)
        data.comm("worker", pid=2)
        data.write()
        assert commands(sonde) == ["[server]", "(fork) [worker]" if marks_execs else "[worker]"]

    @pytest.mark.parametrize("misc", [MISC_FORK_EXEC, 0])
    def test_perfs_running_processes_in_any_order(self, sonde, misc):
        data = Recording()
        for pid, parent in (5, 9), (9, 1):
            data.record(7, data.pack("4iQ", pid, parent, pid, parent, 0), misc, pid=pid, time=0)
            data.comm(f"p{pid}", pid=pid, time=0)
        data.write()
        assert shape(sonde) == [(0, 9, "[p9]"), (1, 5, "[p5]")]

    def test_damaged_programs_and_parents_in_a_circle(self, sonde):
        data = Recording()
        for pid, parent in (1, 2), (2, 1), (3, 3):
            data.comm("name", pid=pid, time=0)
            add_program(data, pid, 0, b"unfinished", parent)
        add_program(data, 3, 0, b"short\0", size=2**32 - 1)
        data.write()
        assert shape(sonde) == [(0, 1, "unfinished"), (1, 2, "unfinished"), (0, 3, "unfinished")]

    def test_hostile_names_stay_text(self, sonde):
        data = Recording(Event("\x1b[2Jevent"))
        run(data, b"\x1b[2J\n%s\xff", 1)
        run(data, "b", 2, parent=1, words="$(id)\0\x1b]0;x\a\n\u202e\0".encode())
        data.sample(1, pid=2)
        data.write()
        assert commands(sonde) == [r"[\x1b[2J\x0a%s\xff]",
                                   r"'$(id)' '\x1b]0;x\x07\x0a\xe2\x80\xae'"]
        assert "\x1b" not in sonde("report", "--tasks").stdout

    def test_a_deep_tree_gives_short_lines(self, sonde):
        data = Recording()
        depth = 20_000
        for pid in range(1, depth + 1):
            data.fork(pid, pid=pid + 1)
        data.sample(1, pid=depth + 1)
        data.write()
        rows = tasks(sonde.limited(stack=256 * 1024))
        assert len(rows) == depth + 1 and {row.total for row in rows} == {100}
        assert rows[-1].command.startswith(f"(depth {depth})") and rows[-1].depth < 30


@pytest.mark.usefixtures("perf_events")
class TestRecording:
    @pytest.fixture
    def execs(self, program):
        return program("execs.c")

    @pytest.fixture
    def steps(self, execs):
        """The number of the last link to execs.c."""
        for step in range(251):
            Path(f"step{step}").symlink_to(execs)
        return step

    def record_until_shown(self, sonde, text, *arguments):
        """The last program waits for its input, so that no load can make sonde miss it."""
        recorder = sonde.start("record", *arguments, stdin=subprocess.PIPE)
        wait_until(lambda: text in sonde("report", "--tasks", status=None).stdout, text)
        recorder.popen.stdin.close()
        recorder.finish()

    def test_a_tree_with_its_shares(self, sonde, puppet, each_perf):
        script = '"$0"; true'
        running = Puppet.start(sonde, "record", "sh", "-c", script, puppet)
        running.order("main", 100)
        running.order("child", 300)
        wait_until(lambda: f"  {puppet}\n" in sonde("report", "--tasks").stdout, "the command line")
        running.exit()
        running.process.finish()
        shell, main, child = tasks(sonde)
        assert shell.command == shlex.join(["sh", "-c", script, str(puppet)])
        assert (main.command, main.pid, main.threads) == (str(puppet), running.pid, 2)
        assert (child.command, child.depth) == ("(fork) [puppet]", 2)
        assert (main.self, child.self) == pytest.approx((25, 75), abs=8)
        assert 0.3 <= float(child.took) <= float(main.took) <= float(shell.took)
        assert str(child.pid) in each_perf("report", "--tasks").stdout.split()

    def test_perfs_recording_has_names(self, sonde, each_perf):
        each_perf("record", "--no-bpf-event", "-N", "-e", "cpu-clock", "sh", "-c",
                  "env sleep 0.01; exec true")
        assert [(row.depth, row.command) for row in tasks(sonde)] == [
            (0, "[sh]"), (1, "[env]"), (2, "(exec) [sleep]"), (1, "(exec) [true]")]

    def test_no_program_gets_the_arguments_of_the_next(self, sonde, steps):
        self.record_until_shown(sonde, f" {steps} {steps}\n", "./step0", "0", steps)
        shown = [command.rpartition(") ")[2] for command in commands(sonde)]
        assert len(shown) == steps + 1
        for step, command in enumerate(shown):
            assert command in (f"./step0 {step} {steps}", f"[step{step}]")

    def run_while_stopped(self, sonde, command, *options):
        """The recorder goes on only once the command says that it is ready."""
        recorder = sonde.start("record", *options, "sh", "-c", f"echo up; read go; exec {command}",
                               stdin=subprocess.PIPE)
        wait_until(lambda: recorder.stdout, "the shell")
        recorder.suspend()
        os.write(recorder.popen.stdin.fileno(), b"\n")
        wait_until(lambda: "ready" in recorder.stdout, "the last program")
        recorder.send(signal.SIGCONT)
        wait_until(lambda: "(exec)" in sonde("report", "--tasks", status=None).stdout, "the execs")
        recorder.popen.stdin.close()
        recorder.finish(status=None)

    def test_a_recorder_that_is_late_knows_only_the_last_program(self, sonde):
        last = "sh -c 'echo ready; read end'"
        self.run_while_stopped(sonde, "sh -c " + shlex.quote(f"exec {last}"))
        assert commands(sonde)[1:] == ["(exec) [sh]", f"(exec) {last}"]

    def test_execs_whose_records_were_lost_mislead_nobody(self, sonde, steps):
        one_ring = sonde.on_one_cpu()
        self.run_while_stopped(one_ring, f"./step0 0 {steps}", "-m", "16", "--call-graph", "none")
        shown = commands(sonde)
        assert len(shown) < steps and re.search(r"\[step\d+\]$", shown[-1])

    def test_a_program_that_renames_itself(self, sonde):
        last = "sh -c 'printf other >/proc/$$/comm; echo ready; read end'"
        self.run_while_stopped(sonde, last)
        assert commands(sonde)[1:] == [f"(exec) {last}"]

    def test_a_long_command_line_is_cut(self, sonde, execs):
        self.record_until_shown(sonde, "(cut)", execs, "0", "0", "x" * 100_000)
        assert commands(sonde) == [f"{execs} 0 0 {'x' * 100_000}"[:16 * 1024] + " (cut)"]

    @pytest.mark.parametrize("flag", ["--command-lines", "--no-command-lines"])
    def test_processes_that_already_run(self, sonde, tool, puppet, flag):
        running = Puppet.start(tool("sh"), "-c", '"$0"; true', puppet)
        shell = running.process.pid
        recorder = sonde.start("record", flag, "-p", f"{running.pid},{shell}")
        running.warm_up(sonde)
        running.exit()
        recorder.finish()
        parent, child = tasks(sonde)
        assert (parent.pid, child.pid, child.depth, child.threads) == (shell, running.pid, 1, 2)
        assert child.start == "-" and child.took.startswith(">")
        assert child.command == ("[puppet]" if "no" in flag else str(puppet))

    def test_arguments_can_be_left_out(self, sonde, puppet):
        running = Puppet.start(sonde, "record", "-z0", "--no-command-lines",
                               "sh", "-c", '"$0"; true', puppet, "hunter2")
        running.warm_up(sonde)
        running.exit()
        running.process.finish()
        assert b"hunter2" not in Path("perf.data").read_bytes()
        assert commands(sonde) == ["[sh]", "[puppet]"]

    def test_the_procfs_of_another_pid_namespace_is_not_believed(self, sonde, private_mounts):
        if subprocess.run(["unshare", "-pf", "true"], capture_output=True).returncode != 0:
            pytest.skip("this user may not make a pid namespace")
        # The inner pids 1 and 2 are sonde and sleep, and the outer ones are sh and unshare.
        sonde.under("unshare", "-pf", "--mount-proc", "sh", "-c", 'unshare -pf "$@"; true', "sh")(
            "record", "-N", "sleep", "0.2")
        assert commands(sonde) == ["[sleep]"]
