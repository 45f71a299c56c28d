"""The fixtures of the end-to-end tests. Each test runs in an empty folder with a home of its own.

    @pytest.mark.usefixtures("perf_events")
    def test_split(sonde, program):
        sonde("record", program("split.c", "-static"))
        assert percent(sonde.samples(), "sixty") == pytest.approx(60, abs=3)
"""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness.probes import Prober
from harness.process import STRICT_ENVIRONMENT
from harness.programs import Programs
from harness.tool import Tool, private_home

CHECKOUT = Path(__file__).resolve().parents[2]
# Resolved now, since tests change the working folder.
SONDE = Path(os.environ.get("SONDE") or CHECKOUT / "build/sonde").resolve()
CORPUS = Path(os.environ.get("SONDE_CORPUS") or CHECKOUT.parent / "shared/corpus").resolve()
NEWEST_PERF = Path(os.environ.get("SONDE_NEWEST_PERF", "")).resolve()

MakeTool = Callable[[Path | str], Tool]


@contextlib.contextmanager
def public_folder() -> Iterator[Path]:
    """Unlike pytest's own temporary folders, one that an ordinary user can reach."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session", autouse=True)
def usual_signals() -> None:
    """A shell's background job ignores these, and the programs under test would inherit that."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(autouse=True)
def folder(monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """The working folder of the test and of every tool that it runs."""
    with public_folder() as root:
        (root / "work").mkdir()
        monkeypatch.chdir(root / "work")
        yield root / "work"


@pytest.fixture
def tool(folder: Path) -> Iterator[MakeTool]:
    """Makes a Tool of any executable."""
    environment = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8", "TERM": "xterm"}
    environment |= STRICT_ENVIRONMENT | private_home(folder.parent / "home")
    environment["SONDE_SYSCONFDIR"] = str(folder.parent / "etc")
    with contextlib.ExitStack() as cleanup:
        yield lambda path: Tool(Path(path), folder, environment, cleanup)


@pytest.fixture
def sonde(tool: MakeTool) -> Tool:
    assert SONDE.is_file(), f"{SONDE} is missing: run ./dev build"
    return tool(SONDE)


@pytest.fixture(scope="session")
def program() -> Iterator[Programs]:
    with public_folder() as root:
        yield Programs(root)


@pytest.fixture(scope="session")
def puppet(program: Programs) -> Path:
    """A program that spends its time where it is told to. See harness/puppet.py."""
    return program("puppet.c")


@pytest.fixture(scope="session")
def perf_events(program: Programs) -> None:
    """Skips the test where this user may not sample a program."""
    probe = subprocess.run([program("open_event.c")], text=True, capture_output=True)
    if probe.returncode != 0:
        pytest.skip(f"perf events are forbidden here ({probe.stderr.strip()})")


@pytest.fixture(scope="session")
def kernel_events(program: Programs, perf_events: None) -> None:
    """Skips the test where this user may not sample the kernel and name its functions."""
    if subprocess.run([program("open_event.c"), "kernel"], capture_output=True).returncode != 0:
        pytest.skip("this user may not sample the kernel")
    with open("/proc/kallsyms") as symbols:
        if not any(int(line.split()[0], 16) for line in symbols):
            pytest.skip("the kernel hides its addresses from this user")


@pytest.fixture
def unprivileged(sonde: Tool, tool: MakeTool, program: Programs) -> Tool:
    """sonde as an ordinary user. Skips the test where such a user may not sample a program."""
    probe = tool(program("open_event.c")).unprivileged()(status=None)
    if probe.status != 0:
        pytest.skip(f"perf events are forbidden to ordinary users ({probe.stderr.strip()})")
    return sonde.unprivileged()


@pytest.fixture(scope="session")
def private_mounts() -> tuple[str, ...]:
    """A launcher that keeps what root mounts from the rest of the machine."""
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    return "unshare", "-m"


@pytest.fixture(scope="session")
def without_tracefs(private_mounts: tuple[str, ...]) -> tuple[str, ...]:
    """A launcher under which tracefs is not mounted, though it could be."""
    if "tracefs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no tracefs")
    return *private_mounts, "sh", "-c", 'umount -a -l -t tracefs,debugfs; exec "$@"', "-"


@pytest.fixture(scope="session")
def with_tracefs(without_tracefs: tuple[str, ...]) -> tuple[str, ...]:
    """A launcher under which tracefs is mounted."""
    mount = "mount -t tracefs nodev /sys/kernel/tracing"
    return *without_tracefs, "sh", "-c", f'{mount} && exec "$@"', "-"


@pytest.fixture
def prober(sonde: Tool, tool: MakeTool, perf_events: None, without_tracefs: tuple[str, ...],
           with_tracefs: tuple[str, ...]) -> Prober:
    """`record --probe`. Skips the test where programs cannot be probed."""
    ls = tool("/bin/ls").under(*with_tracefs)
    if ls("/sys/kernel/tracing/uprobe_events", status=None).status != 0:
        pytest.skip("this kernel has no uprobes")
    return Prober(sonde.under(*without_tracefs), ls)


def confined(perf: Tool, request: pytest.FixtureRequest) -> Tool:
    """perf mounts tracefs unasked when it is root."""
    return perf.under(*request.getfixturevalue("private_mounts")) if os.geteuid() == 0 else perf


@pytest.fixture
def perf(tool: MakeTool, request: pytest.FixtureRequest) -> Tool:
    """The distribution's perf."""
    return confined(tool(shutil.which("perf") or pytest.skip("perf is not installed")), request)


@pytest.fixture
def newest_perf(tool: MakeTool, request: pytest.FixtureRequest) -> Tool:
    if not NEWEST_PERF.is_file():
        pytest.skip("SONDE_NEWEST_PERF does not name a recent perf")
    return confined(tool(NEWEST_PERF), request)


@pytest.fixture(params=["perf", "newest_perf"])
def each_perf(request: pytest.FixtureRequest) -> Tool:
    """Runs the test once with each perf."""
    chosen: Tool = request.getfixturevalue(request.param)
    return chosen


@pytest.fixture(scope="session")
def corpus() -> Path:
    """Recordings from other machines. They may belong to another user, so read them with -f."""
    if not CORPUS.is_dir():
        assert not os.environ.get("CI"), f"CI needs the corpus at {CORPUS}"
        pytest.skip(f"there is no corpus at {CORPUS}")
    return CORPUS
