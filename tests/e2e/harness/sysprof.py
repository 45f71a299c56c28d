"""Describes Sysprof captures, for tests/programs/write_capture.c to write with Sysprof's library.
What Debian's release of that library cannot write is made here, from the format's layouts."""

import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from guest.debian import package_tree

from .programs import Programs

KERNEL = 2**64 - 128
USER = 2**64 - 512
HEADER_SIZE = 256
MAP = 3


def build_writer(program: Programs) -> Path:
    """Installed in the usual way, the library would bring all of GTK's headers with it."""
    root = package_tree(["libsysprof-4-dev"])
    (library,) = root.glob("usr/lib/*/libsysprof-capture-4.a")
    return program("write_capture.c", f"-I{root}/usr/include/sysprof-4", library)


class Capture:
    def __init__(self, writer: Path, folder: Path, cpu: int) -> None:
        """`cpu` is that of live frames. Some releases give -1 for all of them."""
        self._writer = writer
        self._folder = folder
        self._cpu = cpu
        self._orders: list[str] = []

    def add(self, order: str, ms: int, pid: int, *fields: object, live: bool = True) -> None:
        words = order, ms * 10**6, self._cpu if live else -1, pid, *fields
        self._orders.append("\t".join(map(str, words)) + "\n")

    def embed(self, name: str, content: bytes) -> None:
        path = self._folder / f"embedded-{len(self._orders)}"
        path.write_bytes(content)
        self.add("file", 1, -1, name, path, live=False)

    def write(self) -> Path:
        """Under the name that commands open by default, since only its magic should matter."""
        path = self._folder / "perf.data"
        subprocess.run([self._writer, path], input="".join(self._orders), text=True, check=True)
        return path


def symbol_table(symbols: Sequence[tuple[int, int, int, str]], old: bool,
                 order: str = "<") -> bytes:
    """Each is a process, its first address and its last, and a name."""
    start = 32 * (len(symbols) + 1)
    entries, strings = b"", b"" if old else b"\0"
    for pid, first, last, name in sorted(symbols):
        entries += struct.pack(f"{order}QQIIII", first, last if old else last + 1, pid,
                               start + len(strings), 0 if old else start, 0)
        strings += name.encode() + b"\0"
    return entries + bytes(32) + strings


def frames(capture: bytes) -> Iterator[bytes]:
    at = HEADER_SIZE
    while at < len(capture):
        size = int.from_bytes(capture[at:at + 2], "little")
        yield capture[at:at + size]
        at += size


def with_build_id(capture: bytes, path: Path, build_id: str) -> bytes:
    """As later releases write the maps of that file."""
    def rewrite(frame: bytes) -> bytes:
        if frame[16] != MAP or frame[56:].rstrip(b"\0") != bytes(path):
            return frame
        frame = frame[:56] + bytes(path) + f"\0@{build_id}\0".encode()
        frame += bytes(-len(frame) % 8)
        return struct.pack("<H", len(frame)) + frame[2:]

    return capture[:HEADER_SIZE] + b"".join(map(rewrite, frames(capture)))


def _layout(kind: int, body: bytes) -> str:
    """The body's fields, as far as byte order matters."""
    count = int.from_bytes(body[:2], "little")
    if kind == 7:
        layout = "I"
        for _ in range(count):
            name = struct.calcsize(f"<{layout}Q")
            layout += f"Q{body.index(0, name) + 1 - name}s"
        return layout
    words = len(body) // 8
    return {2: f"HHi{words - 1}Q", 3: "4Q", 5: "i", 8: "HHI" + "116s3ssQ" * min(count, words),
            9: "HHI" + "8I8Q" * min(count, words), 10: "q", 13: "BBH",
            14: f"QqiHH{words - 3}Q"}.get(kind, "")


def big_endian(capture: bytes) -> bytes:
    """As such a CPU would have written it. Embedded files stay as they are."""
    def swap(frame: bytes) -> bytes:
        kind = frame[16]
        layout = "Hhiq8s" + _layout(kind, frame[24:])
        fields = list(struct.unpack_from(f"<{layout}", frame))
        if kind == 8:
            fields[9::4] = [number[::-1] for number in fields[9::4]]
        if kind == 13:
            fields[5] <<= 7
        swapped = struct.pack(f">{layout}", *fields)
        return swapped + frame[len(swapped):]

    times = struct.pack(">qq", *struct.unpack_from("<qq", capture, 72))
    header = capture[:5] + b"\0" + capture[6:72] + times + capture[88:HEADER_SIZE]
    return header + b"".join(map(swap, frames(capture)))
