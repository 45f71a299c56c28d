"""Builds sonde and the test programs for another CPU, with clang and lld."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.programs import Programs

from .debian import root_tree

CHECKOUT = Path(__file__).resolve().parents[2]


def build_libraries() -> tuple[str, ...]:
    """What sonde links with. The other `build` rows of packages.txt are tools for the host."""
    rows = [line.split() for line in (CHECKOUT / "packages.txt").read_text().splitlines()]
    return tuple(row[1] for row in rows if row[:1] == ["build"] and row[1].endswith("-dev"))


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout


@dataclass(frozen=True)
class Target:
    architecture: str  # As Debian spells it.
    triplet: str  # Also the name of Debian's library folder.
    family: str  # As Meson spells it.
    flags: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # Packages for a guest, which has the sysroot as its /usr.

    @property
    def packages(self) -> tuple[str, ...]:
        return "libgcc-12-dev", *build_libraries(), *self.tools

    @property
    def sysroot(self) -> Path:
        for command in "apt-get", "clang", "ld.lld", "llvm-ar":
            if not shutil.which(command):
                pytest.skip(f"{command} is not installed")
        return root_tree(self.architecture, self.packages)

    @property
    def clang_flags(self) -> tuple[str, ...]:
        return f"--target={self.triplet}", f"--sysroot={self.sysroot}", *self.flags

    def compile(self, program: Programs, source: str, *flags: str) -> Path:
        return program(source, *self.clang_flags, "-fuse-ld=lld", *flags, compiler="clang")

    def _cross_file(self) -> str:
        root = self.sysroot
        return f"""\
[binaries]
c = {["clang", *self.clang_flags]}
c_ld = 'lld'
ar = 'llvm-ar'
strip = 'llvm-strip'
pkgconfig = 'pkgconf'

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{self.triplet}/pkgconfig', '{root}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '{self.family}'
cpu = '{self.family}'
endian = 'little'
"""

    def build(self) -> Path:
        """Brings the checkout's build-ARCHITECTURE up to date, and gives sonde's path in it."""
        folder = CHECKOUT / f"build-{self.architecture}"
        cross_file = folder / "cross.ini"
        description = self._cross_file()
        # Meson would keep the paths that it found in a former sysroot.
        if not (folder / "build.ninja").exists() or cross_file.read_text() != description:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            cross_file.write_text(description)
            _run("meson", "setup", folder, CHECKOUT, "--cross-file", cross_file,
                 "-Doptimization=1", "-Ddebug=false")
        _run("ninja", "-C", folder, "-k0", "--quiet")
        return folder / "sonde"


ARM64 = Target("arm64", "aarch64-linux-gnu", "aarch64", tools=("linux-perf",))
I386 = Target("i386", "i386-linux-gnu", "x86", flags=("-march=i686",))
PPC64EL = Target("ppc64el", "powerpc64le-linux-gnu", "ppc64")
