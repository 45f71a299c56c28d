"""The machines that a guest can be."""

from dataclasses import dataclass, replace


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
