"""However a recording ends, the program is unharmed and the file is readable."""

import errno
import fcntl
import os
import resource
import signal
import termios
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.puppet import Puppet, about, count, samples_so_far

pytestmark = pytest.mark.usefixtures("perf_events")


@pytest.fixture
def sonde(sonde):
    """A shell starts a background job, such as this run may be, with SIGINT ignored."""
    return sonde.under("env", "--default-signal")


def assert_finished_with(sonde, milliseconds):
    assert "perf.data" not in sonde("script").stderr
    assert count(sonde.samples(), "in_main") == about(milliseconds)


@pytest.mark.parametrize("order, number, status", [
    ("exit", 0, 0),
    ("exit", 42, 42),
    ("raise", signal.SIGKILL, 128 + signal.SIGKILL),
    ("raise", signal.SIGINT, 128 + signal.SIGINT),
    ("raise", signal.SIGSEGV, 128 + signal.SIGSEGV),
])
def test_the_status_is_the_programs_and_the_rings_are_drained(sonde, puppet, order, number, status):
    sonde.limited(core=0)("record", puppet, "main", 50, order, int(number), status=status)
    assert_finished_with(sonde, 50)


def test_the_status_is_known_to_a_sonde_started_with_sigchld_ignored(sonde, puppet):
    sonde.under("env", "--ignore-signal=CHLD")("record", puppet, "exit", 42, status=42)


@pytest.mark.parametrize("command, reason, status", [
    ("no-such-command", "not found|No such file", 127),
    ("./text", "Permission denied", 126),
])
def test_a_command_that_cannot_run_costs_no_recording(sonde, command, reason, status):
    Path("text").write_text("not a program")
    Path("perf.data").write_text("earlier")
    Path("perf.data.old").write_text("earliest")
    [line] = sonde("record", command, status=status).stderr.splitlines()
    assert command in line and any(words in line for words in reason.split("|"))
    assert Path("perf.data").read_text() == "earlier"
    assert Path("perf.data.old").read_text() == "earliest"
    assert len(os.listdir()) == 3


@pytest.mark.parametrize("launcher", [
    [],
    ["env", "--ignore-signal=INT,PIPE", "--block-signal=HUP"],
], ids=["plain", "with signals held"])
@pytest.mark.parametrize("command", [
    ["grep", "-E", "^Sig(Blk|Ign)|^Umask", "/proc/self/status"],
    ["ls", "/proc/self/fd"],
    ["cat", "/proc/self/limits", "/proc/self/environ", "-"],
    ["echo", "-F", "--", "two words", ""],
], ids=lambda command: command[0])
def test_the_program_starts_as_it_would_without_sonde(sonde, tool, launcher, command):
    alone = tool("env").under(*sonde.launcher, *launcher)(*command, input=b"typed")
    assert sonde.under(*launcher)("record", *command, input=b"typed").stdout == alone.stdout


@pytest.mark.parametrize("closed", ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_messages_never_land_in_a_file_that_took_a_closed_streams_place(sonde, puppet, closed):
    sonde.under("sh", "-c", f'exec "$@" {closed}', "sh")("record", "-F", 10**8, puppet, "exit", 0)
    assert b"perf_event_max_sample_rate" not in Path("perf.data").read_bytes()
    assert "perf.data" not in sonde("script").stderr


def test_it_does_not_wait_for_what_the_program_leaves_running(sonde):
    result = sonde("record", "sh", "-c", "sleep 1000 & echo $!")
    command_line = Path(f"/proc/{int(result.stdout)}/cmdline")
    wait_until(lambda: command_line.read_bytes().startswith(b"sleep"), "the leftover's exec")


@pytest.fixture
def on_terminal(sonde, puppet):
    """A puppet under the recorder on a terminal, and that terminal's keyboard."""
    keyboard, terminal = os.openpty()
    recorder = sonde.start("record", puppet, stdin=terminal,
                           preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    yield Puppet(recorder, keyboard), keyboard
    os.close(terminal)
    os.close(keyboard)


def test_ctrl_c_ends_both_as_a_shell_expects(sonde, on_terminal):
    running, keyboard = on_terminal
    running.order("main", 100)
    os.write(keyboard, b"\x03")
    assert "sonde report" in running.process.finish(-signal.SIGINT).stderr
    assert_finished_with(sonde, 100)


def test_a_program_that_catches_ctrl_c_keeps_its_status(sonde, on_terminal):
    running, keyboard = on_terminal
    running.order("catch", int(signal.SIGINT))
    running.order("main", 100)
    os.write(keyboard, b"\x03")
    running.process.finish(int(signal.SIGINT))
    assert_finished_with(sonde, 100)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_sonde_alone_reaches_the_program(sonde, puppet, number):
    running = Puppet.start(sonde, "record", puppet)
    running.order("main", 100)
    running.process.send(number)
    running.process.finish(-number)
    assert not Path(f"/proc/{running.pid}").exists()
    assert_finished_with(sonde, 100)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to sonde", "to the group"])
def test_a_program_that_carries_on_gets_each_signal_once(sonde, puppet, send):
    running = Puppet.start(sonde, "record", puppet)
    running.order("count", int(signal.SIGTERM))
    for sent in 1, 2:
        send(running.process.pid, signal.SIGTERM)
        wait_until(lambda: "runs on" in running.process.stderr, "the recording to end")
        wait_until(lambda: running.process.stdout.count("signal") >= sent, "the signal")
        running.order("sleep", 200)
    running.exit(7)
    assert running.process.finish(7).stdout.count("signal") == 2


def test_a_hang_up_reaches_the_program(sonde, puppet):
    keyboard, terminal = os.openpty()
    recorder = sonde.start("record", puppet, "sleep", 100000, stdin=terminal,
                           preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    wait_until(Path("perf.data").exists, "the recording to start")
    os.close(keyboard)
    os.close(terminal)
    recorder.finish(-signal.SIGHUP)


def test_the_program_is_not_started_if_the_file_cannot_be_named(sonde):
    Path("perf.data").write_text("earlier")
    Path("perf.data.old").mkdir()
    assert "perf.data" in sonde.error("record", "touch", "ran")
    assert sorted(os.listdir()) == ["perf.data", "perf.data.old"]
    assert Path("perf.data").read_text() == "earlier"


def test_a_signal_ends_the_wait_for_a_fifos_reader(sonde):
    os.mkfifo("fifo")
    sonde.under("timeout", "0.5")("record", "-o", "fifo", "true", status=124)


def test_after_kill_9_the_file_is_readable_and_the_program_runs_on(sonde, puppet):
    running = Puppet.start(sonde, "record", puppet)
    running.order("main", 100)
    # The program is idle now, so only the passing of time can bring these samples out.
    wait_until(lambda: count(samples_so_far(sonde), "in_main") == about(100), "a flush")
    running.process.send(signal.SIGKILL)
    running.process.finish(-signal.SIGKILL)
    running.order("child", 10)

    assert "perf.data" in sonde("script").stderr
    assert count(sonde.samples(), "in_main") == about(100)


def assert_survives_a_failed_write(sonde, running, path, number):
    def complained():
        running.order("main", 50)
        return os.strerror(number) in running.process.stderr

    wait_until(complained, "the write to fail")
    running.order("child", 10)
    Path("kept.data").write_bytes(path.read_bytes())
    running.exit()
    assert running.process.finish(None).status > 0
    assert count(sonde.samples("-i", "kept.data"), "in_warm_up") > 0


def test_a_full_disk(sonde, puppet, private_mounts):
    os.mkdir("disk")
    mounted = sonde.under(*private_mounts, "sh", "-c",
                          'mount -t tmpfs -o size=256k none disk && exec "$@"', "sh")
    running = Puppet.start(mounted, "record", "-o", "disk/perf.data", puppet)
    disk = Path(f"/proc/{running.process.pid}/cwd/disk")
    running.warm_up(sonde, path=disk / "perf.data")
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (disk / "filler").write_bytes(bytes(256 << 10))
    assert_survives_a_failed_write(sonde, running, disk / "perf.data", errno.ENOSPC)


def test_a_limit_on_file_size(sonde, puppet):
    running = Puppet.start(sonde, "record", puppet)
    running.warm_up(sonde)
    limit = os.stat("perf.data").st_size + 1000
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    assert_survives_a_failed_write(sonde, running, Path("perf.data"), errno.EFBIG)
