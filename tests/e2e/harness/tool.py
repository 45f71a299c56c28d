"""A profiler's command line, sonde's or perf's, as a test uses it."""

import contextlib
import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .process import Process, Result, Word
from .text import Sample, parse_folded, parse_script

NOBODY = 65534


def private_home(home: Path) -> dict[str, str]:
    """Makes the folder `home`, and gives the variables that keep a program's files in it."""
    home.mkdir(exist_ok=True)
    folders = {"CACHE": ".cache", "CONFIG": ".config", "DATA": ".local/share",
               "STATE": ".local/state"}
    return {"HOME": str(home)} | {f"XDG_{kind}_HOME": str(home / name)
                                  for kind, name in folders.items()}


@dataclass(frozen=True)
class Tool:
    path: Path
    folder: Path
    environment: dict[str, str]
    cleanup: contextlib.ExitStack
    launcher: tuple[Word, ...] = ()

    def start(self, *arguments: Word, env: dict[str, str] | None = None,
              **options: Any) -> Process:
        """Starts the tool, to be killed when the test ends. `env` adds to the environment, and
        the other options are subprocess.Popen's."""
        process = Process([*self.launcher, self.path, *arguments],
                          env=self.environment | (env or {}), **({"cwd": self.folder} | options))
        self.cleanup.callback(process.close)
        return process

    def __call__(self, *arguments: Word, status: int | None = 0, input: bytes | None = None,
                 **options: Any) -> Result:
        """Runs the tool to its end, with `input` piped to it. See Process.finish for `status`."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*arguments, **options)
        if input is not None and process.popen.stdin:
            with contextlib.suppress(BrokenPipeError), process.popen.stdin as pipe:
                pipe.write(input)
        return process.finish(status)

    def error(self, *arguments: Word, **options: Any) -> str:
        """Runs a command that must fail with one line on standard error, and gives that line."""
        result = self(*arguments, status=None, **options)
        assert result.status > 0, f"expected a failure, not status {result.status}"
        assert len(result.stderr.splitlines()) == 1, f"expected one line:\n{result.stderr}"
        return result.stderr.rstrip("\n")

    def samples(self, *arguments: Word) -> list[Sample]:
        """The samples that `script` prints. They are perf.data's unless -i names another file."""
        default = [] if "-i" in arguments else ["-i", "perf.data"]
        return parse_script(self("script", *default, *arguments).stdout)

    def folded(self, *arguments: Word) -> dict[tuple[str, ...], int]:
        return parse_folded(self("export", "--format", "folded", *arguments).stdout)

    def under(self, *launcher: Word) -> "Tool":
        """The same tool, started by a command such as `taskset -c 0`."""
        return replace(self, launcher=(*self.launcher, *launcher))

    def limited(self, **limits: int | str) -> "Tool":
        """The same tool with limits as prlimit(1) spells them: memlock=0, nofile="16:4096"."""
        return self.under("prlimit", *(f"--{name}={value}" for name, value in limits.items()))

    def on_one_cpu(self) -> "Tool":
        """The same tool, sharing a CPU with what it starts. Whatever holds up the one then holds
        up the other, so a recorder keeps pace with a busy program under any load."""
        cpus = sorted(os.sched_getaffinity(0))
        worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
        return self.under("taskset", "-c", cpus[worker % len(cpus)])

    def unprivileged(self, user: int = NOBODY) -> "Tool":
        """The same tool as an ordinary user, who is given the test's folder."""
        if os.geteuid() != 0:
            return self
        # The checkout may lie where only root can go.
        copy = self.folder.parent / self.path.name
        if not copy.exists():
            shutil.copy(self.path, copy)
            copy.chmod(0o755)
            if (collector := self.path.with_name("sonde-collector")).is_dir():
                shutil.copytree(collector, copy.with_name(collector.name), dirs_exist_ok=True)
        home = self.folder.parent / "nobody"
        environment = self.environment | private_home(home)
        for path in self.folder, home:
            os.chown(path, user, user)
        return replace(self, path=copy, environment=environment).under(
            "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")
