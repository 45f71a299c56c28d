"""Drives the terminal interface through a pseudo-terminal, and times its frames."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from .measure import Failure, Profiler

LINES, COLUMNS = 50, 200
PATIENCE_SECONDS = 120
REDRAW = "\x0c"
CONTROL = re.compile(r"\033(\[[\d;?]*[A-Za-z]|[()].|[=>])|[\x0e\x0f]")
# A frame is drawn from the top, so it is all there when its last line is.
LAST_LINE = re.compile(r"\? +keys +q +(quit|back)")


class Terminal:
    def __init__(self, master: int) -> None:
        self._master = master
        self._since = time.perf_counter()

    def frame(self, expected: str) -> float:
        """Waits for a whole frame, which must match. Gives the seconds since it was asked for."""
        received, text = b"", ""
        while not LAST_LINE.search(text):
            if not select.select([self._master], [], [], PATIENCE_SECONDS)[0]:
                raise Failure(f"the interface drew no frame with '{expected}'")
            try:
                received += os.read(self._master, 1 << 16)
            except OSError:
                raise Failure(f"the interface ended: {text.strip()}") from None
            text = CONTROL.sub(" ", received.decode(errors="replace"))
        seconds = time.perf_counter() - self._since
        if not re.search(expected, re.sub(" +", " ", text)):
            raise Failure(f"the interface's frame has no '{expected}'")
        return seconds

    def press(self, keys: str, expected: str) -> float:
        """The time includes a redraw of the whole screen, so that all of it can be checked."""
        while select.select([self._master], [], [], 0.05)[0] and os.read(self._master, 1 << 16):
            pass
        self._since = time.perf_counter()
        os.write(self._master, (keys + REDRAW).encode())
        return self.frame(expected)


@contextlib.contextmanager
def on_terminal(profiler: Profiler, *arguments: str | Path) -> Iterator[Terminal]:
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
    environment = {"HOME": str(profiler.folder), "LANG": "C.UTF-8", "TERM": "tmux-256color"}
    terminal = Terminal(master)
    with subprocess.Popen([profiler.path, *arguments], cwd=profiler.folder, env=environment,
                          stdin=slave, stdout=slave, stderr=slave) as process:
        os.close(slave)
        try:
            yield terminal
        finally:
            process.kill()
            os.close(master)
