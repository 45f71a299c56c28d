"""Debian's packages for any architecture, unpacked into a cache. It needs no privilege, and leaves
the host's own package state alone."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde-guests"


def output_of(*command: str | Path, cwd: Path | None = None, input: bytes = b"") -> bytes:
    result = subprocess.run(command, cwd=cwd, input=input, capture_output=True,
                            env=os.environ | {"LC_ALL": "C"})
    assert result.returncode == 0, f"{command[0]} failed:\n{result.stderr.decode()}"
    return result.stdout


def host_architecture() -> str:
    return output_of("dpkg", "--print-architecture").decode().strip()


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder of that name. If it is new, one process fills it while the others wait, and an
    attempt that was cut short leaves nothing under the name."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = CACHE / f"{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


class _Apt:
    """The host's sources, with fresh lists and nothing installed."""

    def __init__(self, architecture: str, state: Path) -> None:
        self._archives = state / "archives"
        for name in "lists", "archives":
            (state / name / "partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {"APT::Architecture": architecture, "APT::Architectures": architecture,
                    "Dir::State": state, "Dir::State::status": state / "status",
                    "Dir::Cache": state, "Dir::Cache::pkgcache": "pkgcache.bin",
                    "Acquire::Languages": "none", "Acquire::Retries": 3}
        # The host's hooks would act on the host's state.
        hooks = state / "apt.conf"
        hooks.write_text("#clear APT::Update;\n")
        self._options = [f"-c={hooks}", *(f"-o{key}={value}" for key, value in settings.items())]
        self._run("apt-get", "update")

    def _run(self, *command: str) -> str:
        return output_of(*command, *self._options, cwd=self._archives).decode()

    def first_dependency(self, package: str) -> str:
        words = self._run("apt-cache", "depends", package).split()
        return words[words.index("Depends:") + 1]

    def download(self, *packages: str) -> None:
        self._run("apt-get", "download", *packages)

    def download_with_dependencies(self, *packages: str) -> None:
        self._run("apt-get", "install", "-y", "--download-only", "--no-install-recommends",
                  *packages)

    def extract(self, root: Path, member: str) -> None:
        """From the one package. tar stops after that file, which breaks the pipe."""
        (archive,) = self._archives.glob("*.deb")
        output_of("bash", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -x --occurrence=1 "$1"',
                  archive, member, cwd=root)

    def unpack(self, root: Path) -> None:
        """Into a tree whose /bin, /lib and the like lead into /usr."""
        for name in "bin", "sbin", "lib", "lib64":
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        for archive in self._archives.glob("*.deb"):
            output_of("bash", "-o", "pipefail", "-c",
                      'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink',
                      archive, cwd=root)
        # A linker on the host would follow these out of the tree.
        for link in (root / "usr").rglob("*.so*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))


def kernel_tree(architecture: str, package: str) -> Path:
    """A tree with the kernel that `package` stands for, its modules and a static busybox."""
    def fill(root: Path) -> None:
        with tempfile.TemporaryDirectory() as state:
            apt = _Apt(architecture, Path(state))
            apt.download(apt.first_dependency(package), "busybox-static")
            apt.unpack(root)
        (modules,) = (root / "lib/modules").iterdir()
        output_of("/sbin/depmod", "-b", root, modules.name)

    return cached(f"{package}-for-{architecture}", fill)


def _tree(kind: str, architecture: str, packages: Sequence[str],
          download: Callable[..., None]) -> Path:
    def fill(root: Path) -> None:
        with tempfile.TemporaryDirectory() as state:
            apt = _Apt(architecture, Path(state))
            download(apt, *packages)
            apt.unpack(root)

    digest = hashlib.sha256(" ".join(sorted(packages)).encode()).hexdigest()
    return cached(f"{kind}-{digest[:12]}-for-{architecture}", fill)


def root_tree(architecture: str, packages: Sequence[str]) -> Path:
    """A tree with the packages and all that they need. It also serves a compiler as a sysroot."""
    return _tree("root", architecture, packages, _Apt.download_with_dependencies)


def package_tree(packages: Sequence[str]) -> Path:
    """A tree with the packages for the host's architecture, and nothing that they depend on."""
    return _tree("packages", host_architecture(), packages, _Apt.download)


def debug_vmlinux(architecture: str, package: str) -> Path:
    """The vmlinux, with its DWARF, of the kernel in `kernel_tree`. Its package is nearly a
    gigabyte, so nothing else of it is kept."""
    (modules,) = (kernel_tree(architecture, package) / "lib/modules").iterdir()
    member = f"./usr/lib/debug/boot/vmlinux-{modules.name}"

    def fill(root: Path) -> None:
        with tempfile.TemporaryDirectory() as state:
            apt = _Apt(architecture, Path(state))
            apt.download(f"linux-image-{modules.name}-dbg")
            apt.extract(root, member)

    return cached(f"vmlinux-{modules.name}", fill) / member
