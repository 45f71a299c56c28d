"""The machines that a guest can be."""

from dataclasses import dataclass, replace

from . import cross


@dataclass(frozen=True)
class Machine:
    architecture: str  # As Debian spells it.
    qemu: tuple[str, ...]  # The emulator, with its board and CPUs.
    kernel: str  # A package that depends on the current kernel image.
    command_line: str  # The kernel's. It names the serial console.
    root: tuple[str, ...] = ()  # The packages that make up /usr. With none, it is the host's.


X86_64 = Machine(
    architecture="amd64",
    # With these features the guest would copy memory a byte at a time, and walk five page tables.
    qemu=("qemu-system-x86_64", "-M", "q35", "-cpu", "max,-erms,-fsrm,-la57", "-smp", "2"),
    kernel="linux-image-amd64",
    command_line="console=ttyS0 vsyscall=emulate",
)

X86_64_LINUX_6_12 = replace(X86_64, kernel="linux-image-6.12-amd64")

ARM64 = Machine(
    architecture="arm64",
    # -icount gives the emulated PMU its instructions, each of which takes one cycle of 1 ns.
    qemu=("qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1", "-icount", "shift=0"),
    kernel="linux-image-arm64",
    command_line="console=ttyAMA0",
    root=cross.ARM64.packages,
)

PPC64EL = Machine(
    architecture="ppc64el",
    qemu=("qemu-system-ppc64", "-M", "pseries", "-cpu", "power9"),
    kernel="linux-image-powerpc64le",
    command_line="console=hvc0",
    root=cross.PPC64EL.packages,
)
