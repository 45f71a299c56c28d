"""A tool on a real terminal: an interactive shell in a tmux server of the test's own.

    screen = Screen(sonde, "report", size=(80, 24))
    screen.press("2", "Down")
    screen.expect("main")
    screen.quit()
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from .process import SANITIZER_REPORT, Word, wait_until
from .tool import Tool

PATIENCE_SECONDS = 30
REVERSE_OR_BLUE = re.compile(r"\033\[(\d+;)*(7|44|48;5;25)(;\d+)*m")
STYLE = re.compile(r"\033\[[\d;]*m")


class Screen:
    def __init__(self, tool: Tool, *arguments: Word, size: tuple[int, int] = (80, 24),
                 env: dict[str, str] | None = None) -> None:
        """The shell is dash, which leaves the terminal's modes as a program left them."""
        folder = Path(tempfile.mkdtemp(dir=tool.folder.parent))
        self._socket = folder / "socket"
        self._environment = tool.environment
        variables = {"TERM": "tmux-256color"} | (env or {})
        command = ["env", *(f"{name}={value}" for name, value in variables.items()),
                   *tool.launcher, tool.path, *arguments]
        (folder / "run").write_text(f"exec {shlex.join(map(str, command))}\n")
        server = replace(tool, path=Path("tmux"), launcher=()).start(
            "-u", "-D", "-f", "/dev/null", "-S", self._socket)
        wait_until(lambda: self._answers() or not server.running(), "tmux")
        self._tmux("set", "-g", "status", "off", ";", "new-session", "-d", "-c", tool.folder,
                   "-x", size[0], "-y", size[1], "env", "PS1=$ ", "dash", "-i")
        self._shell = int(self.ask("pane_pid"))
        tool.cleanup.callback(self._kill)
        self.expect(r"^\$")
        self._found = self.state()
        self.type(f"sh {folder / 'run'}\n")

    def _tmux(self, *arguments: Word) -> str:
        return subprocess.run(["tmux", "-u", "-N", "-S", str(self._socket), *map(str, arguments)],
                              env=self._environment, check=True, capture_output=True,
                              encoding="utf-8").stdout

    def _answers(self) -> bool:
        """The socket is there a moment before the server listens on it."""
        try:
            self._tmux("show", "-s", "exit-empty")
        except subprocess.CalledProcessError:
            return False
        return True

    def _jobs(self) -> list[int]:
        children = Path(f"/proc/{self._shell}/task/{self._shell}/children")
        return [int(pid) for pid in children.read_text().split()]

    def _kill(self) -> None:
        with contextlib.suppress(OSError):
            for pid in self._jobs():
                os.killpg(pid, signal.SIGKILL)

    @property
    def pid(self) -> int:
        """The tool's, once it has drawn something."""
        return self._jobs()[0]

    def ask(self, variable: str) -> str:
        return self._tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def state(self) -> list[str]:
        """What a full-screen program changes, and must put back."""
        modes = subprocess.run(["stty", "-g", "-F", self.ask("pane_tty")], check=True,
                               capture_output=True, text=True).stdout
        return [modes, self.ask("alternate_on} #{cursor_flag} #{mouse_any_flag} "
                                "#{mouse_sgr_flag} #{keypad_cursor_flag")]

    def is_restored(self) -> bool:
        return self.state() == self._found

    def press(self, *keys: str) -> None:
        """Keys by tmux's names: "q", "Enter", "Down", "NPage", "BTab", "C-z"."""
        for key in keys:
            self._tmux("send-keys", "--", key)
            if key == "Escape":  # A key straight after it would be read as part of a sequence.
                time.sleep(0.1)

    def type(self, text: str) -> None:
        self._tmux("send-keys", "-H", *(f"{byte:x}" for byte in text.encode()))

    def click(self, x: int, y: int, button: int = 0) -> None:
        """Columns and lines count from 0. Buttons 64 and 65 are the wheel, up and down."""
        assert self.ask("mouse_any_flag") == "1", "the program has not asked for the mouse"
        if self.ask("mouse_sgr_flag") == "1":
            press = f"\033[<{button};{x + 1};{y + 1}"
            self.type(f"{press}M" + (f"{press}m" if button < 64 else ""))
        else:
            for code in [button, 3] if button < 64 else [button]:
                self.type(f"\033[M{chr(32 + code)}{chr(33 + x)}{chr(33 + y)}")

    def resize(self, columns: int, lines: int) -> None:
        self._tmux("resize-window", "-x", columns, "-y", lines)

    def hang_up(self) -> None:
        self._tmux("kill-server")

    def text(self, styled: bool = False) -> str:
        return self._tmux("capture-pane", "-p", *(["-e"] if styled else []))

    def selected(self) -> str:
        """The highlighted line below the tabs, or nothing."""
        lines = filter(REVERSE_OR_BLUE.search, self.text(styled=True).splitlines()[1:])
        return STYLE.sub("", next(lines, ""))

    def expect(self, pattern: str, present: bool = True, selected: bool = False) -> str:
        """Waits until the screen, or its selected line, matches the pattern, and gives that text.
        ^ and $ match at each line."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            text = self.selected() if selected else self.text()
            if bool(re.search(pattern, text, re.MULTILINE)) == present:
                return text
            assert time.monotonic() < deadline and not SANITIZER_REPORT.search(text), (
                f"waited for {'' if present else 'the end of '}{pattern!r}"
                f"{f' in {text!r}' if selected else ''} on this screen:\n{self.text()}")
            time.sleep(0.01)

    def finish(self, status: int = 0) -> str:
        """Waits for the tool to end with the shell's `status` and the terminal as it was."""
        wait_until(lambda: not self._jobs(), "the program to end", PATIENCE_SECONDS)
        self.type("echo status $?.\n")
        text = self.expect(r"status \d+\.")
        assert f"status {status}." in text, text
        assert self.state() == self._found
        return text

    def quit(self) -> str:
        """From the first window."""
        self.press("q")
        return self.finish()
