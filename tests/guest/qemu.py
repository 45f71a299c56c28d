"""A running guest: Debian's kernel, a root in memory, a read-only /usr, and no network."""

import contextlib
import lzma
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.process import Process, Result, wait_until

from .debian import host_architecture, kernel_tree, output_of, root_tree
from .machines import Machine

ANSWER = re.compile(r"<status (\d+)>")
KERNEL_TROUBLE = re.compile(r"Kernel panic|Oops|BUG: (?!soft lockup)")
# Checks and defences that cost an emulated CPU dear.
HASTE = "mitigations=off init_on_alloc=0 cryptomgr.notests"
SHARING_MODULES = "virtio_pci", "9pnet_virtio", "9p"


class Guest:
    """Commands start in /work, which root and the ordinary user `user` can both write. They find
    what install() brought, then busybox's commands, then those in /usr."""

    def __init__(self, qemu: Process, share: Path) -> None:
        self._qemu = qemu
        self._share = share
        self._answers = 0
        self._installed: dict[str, Path] = {}
        self._await_answer("the guest to boot", 180)

    def run(self, script: str, user: str = "root", status: int | None = 0,
            seconds: float = 90) -> Result:
        """Runs a script under `sh -e`. It must end with `status`, unless that is None. What it
        leaves in the background lives until reset()."""
        script = textwrap.dedent(script)
        (self._share / "script").write_text(script)
        result = Result(self._order(f"run {user}", script, seconds),
                        (self._share / "stdout").read_bytes(),
                        (self._share / "stderr").read_text(errors="backslashreplace"))
        assert status in (None, result.status), \
            f"`{script}` ended with status {result.status}, not {status}\n{result.stderr}"
        return result

    def install(self, path: Path) -> str:
        """Copies a file into /opt, in the guest's memory, and gives its path there."""
        if self._installed.get(path.name) != path:
            shutil.copy(path, self._share / "parcel")
            place = shlex.quote(f"/opt/{path.name}")
            self.run(f"rm -f {place}; cp /share/parcel {place}; chmod 755 {place}")
            self._installed[path.name] = path
        return f"/opt/{path.name}"

    def lend(self, path: Path) -> str:
        """Like install(), for a file too large for the guest's memory: it stays on the host."""
        if not (self._share / path.name).exists():
            shutil.copy(path, self._share)
        return f"/share/{path.name}"

    def install_collector(self, sonde: Path) -> None:
        """Copies the folder that was built beside `sonde` into /opt."""
        shutil.make_archive(str(self._share / "collector"), "tar", sonde.parent, "sonde-collector")
        self.run("tar -xf /share/collector.tar -C /opt")

    def fetch(self, path: str, folder: Path) -> Path:
        """Copies a file of the guest's into a folder of the host's."""
        copy = folder / Path(path).name
        copy.write_bytes(self.run(f"cat {shlex.quote(path)}").stdout_bytes)
        return copy

    def reset(self) -> None:
        """Ends every process, empties /work, /tmp and the homes, brings every CPU online and puts
        perf_event_paranoid back."""
        assert self._order("reset", "a reset", 60) == 0, self._qemu.stdout

    def _order(self, order: str, what: str, seconds: float) -> int:
        assert self._qemu.popen.stdin and self._qemu.running(), "an earlier failure ended the guest"
        os.write(self._qemu.popen.stdin.fileno(), f"{order}\n".encode())
        return self._await_answer(what, seconds)

    def _await_answer(self, what: str, seconds: float) -> int:
        def answers() -> list[str]:
            return ANSWER.findall(self._qemu.stdout)[self._answers:]

        try:
            wait_until(lambda: answers() or not self._qemu.running(), what, seconds)
            assert answers(), f"QEMU ended: {self._qemu.stderr}"
            assert not KERNEL_TROUBLE.search(self._qemu.stdout), "the guest's kernel failed"
        except BaseException:
            # A late answer would be taken for that of the next order.
            print(self._qemu.stdout[-5000:])
            self._qemu.popen.kill()
            raise
        status = int(answers()[0])
        self._answers += 1
        return status


def _write_initramfs(root: Path, kernel: Path, release: str, folder: Path) -> Path:
    tree = folder / "initramfs"
    for name in "busybox", "boot", "dev", "etc":
        (tree / name).mkdir(parents=True)
    shutil.copy(kernel / "bin/busybox", tree / "busybox")
    (tree / "busybox/sh").symlink_to("busybox")
    shutil.copy(Path(__file__).with_name("init"), tree)
    # Without it, the loader's search over 9p can fill a short profile.
    if (root / "etc/ld.so.cache").exists():
        shutil.copy(root / "etc/ld.so.cache", tree / "etc")
    plan = output_of("/sbin/modprobe", "-C", "/dev/null", "-d", kernel, "-S", release,
                     "--show-depends", "-a", *SHARING_MODULES).decode()
    for number, path in enumerate(dict.fromkeys(re.findall(r"^insmod (.*?) *$", plan, re.M))):
        module = Path(path).read_bytes()
        (tree / f"boot/{number:02}.ko").write_bytes(
            lzma.decompress(module) if path.endswith(".xz") else module)
    paths = sorted(tree.rglob("*"))
    for entry in paths:
        entry.chmod(0o755)
    names = "\n".join(str(entry.relative_to(tree)) for entry in paths)
    archive = folder / "initramfs.cpio"
    archive.write_bytes(output_of("cpio", "-o", "-Hnewc", "-R0:0", cwd=tree, input=names.encode()))
    return archive


def _sharing(tag: str, path: Path, writable: bool = False) -> list[str]:
    escaped = str(path).replace(",", ",,")
    return ["-fsdev", f"local,id={tag},path={escaped},security_model=none,multidevs=remap,"
            f"readonly={'off' if writable else 'on'}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def _root_of(machine: Machine) -> Path:
    """The tree that holds the guest's /usr."""
    if machine.root:
        return root_tree(machine.architecture, machine.root)
    if host_architecture() != machine.architecture:
        pytest.skip(f"this guest runs the host's programs, which are not {machine.architecture}")
    return Path("/")


@contextlib.contextmanager
def boot(machine: Machine) -> Iterator[Guest]:
    for command in machine.qemu[0], "apt-get", "cpio", "/sbin/depmod":
        if not shutil.which(command):
            pytest.skip(f"{command} is not installed")
    root = _root_of(machine)
    kernel = kernel_tree(machine.architecture, machine.kernel)
    (modules,) = (kernel / "lib/modules").iterdir()
    (image,) = (kernel / "boot").glob("vmlinu[xz]-*")
    with tempfile.TemporaryDirectory(prefix="sonde-guest-") as name:
        share = Path(name) / "share"
        share.mkdir()
        qemu = Process([
            "setpriv", "--pdeathsig=KILL", *machine.qemu, "-accel", "tcg", "-m", "1024",
            "-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", image,
            "-initrd", _write_initramfs(root, kernel, modules.name, Path(name)),
            "-append", f"{machine.command_line} {HASTE} quiet panic=-1",
            *_sharing("usr", root / "usr"), *_sharing("modules", modules.parent),
            *_sharing("share", share, writable=True)], stdin=subprocess.PIPE)
        with contextlib.closing(qemu):
            guest = Guest(qemu, share)
            guest.reset()
            yield guest
