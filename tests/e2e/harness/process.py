"""Runs a command so that a crash, a sanitizer report or a wrong status fails the test."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

Word = str | int | Path

CRASHES = {-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT, -signal.SIGILL, -signal.SIGFPE,
           -signal.SIGTRAP}
SANITIZER_STATUS = 86
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
STRICT_ENVIRONMENT = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:halt_on_error=1:print_stacktrace=1",
    "G_DEBUG": "fatal-criticals",
    "G_SLICE": "always-malloc",
}


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


@dataclass
class Result:
    status: int  # -N after death by signal N.
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="backslashreplace")


def _contents(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Process:
    """A command running in a session of its own. Its output can be read at any time."""

    def __init__(self, command: Sequence[Word], **options: Any) -> None:
        self.command = [str(word) for word in command]
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        options = {"stdin": subprocess.DEVNULL, "stdout": self._stdout, "stderr": self._stderr,
                   **options}
        self.popen = subprocess.Popen(self.command, start_new_session=True, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self) -> str:
        return _contents(self._stdout).decode(errors="backslashreplace")

    @property
    def stderr(self) -> str:
        return _contents(self._stderr).decode(errors="backslashreplace")

    def running(self) -> bool:
        """Does not reap the process, so that its id stays ours until close()."""
        return self.popen.returncode is None and not os.waitid(
            os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)

    def send(self, number: int) -> None:
        os.kill(self.pid, number)

    def suspend(self) -> None:
        """Returns once every thread has stopped. SIGCONT lets them go on."""
        self.send(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def finish(self, status: int | None = 0) -> Result:
        """Waits for the end, which must be with `status`. None allows any but a crash."""
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        assert end is not None
        actual = end.si_status if end.si_code == os.CLD_EXITED else -end.si_status
        result = Result(actual, _contents(self._stdout), self.stderr)
        story = f"`{shlex.join(self.command)}` ended with status {actual}\n{result.stderr}"
        assert actual not in CRASHES, f"crash: {story}"
        assert actual != SANITIZER_STATUS, f"sanitizer: {story}"
        assert not SANITIZER_REPORT.search(result.stderr), f"sanitizer: {story}"
        assert status is None or actual == status, f"expected status {status}: {story}"
        return result

    def close(self) -> None:
        """Kills the process and whatever is left of its group."""
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        self._stdout.close()
        self._stderr.close()
