"""Looks inside a finished, little-endian recording without sonde's help."""

import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

COMPRESSED = 81


def _split(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset < len(data):
        kind, _, length = struct.unpack_from("<IHH", data, offset)
        yield kind, data[offset + 8:offset + length]
        offset += length


def _outer_records(data: bytes) -> list[tuple[int, bytes]]:
    offset, size = struct.unpack_from("<2Q", data, 40)
    return list(_split(data[offset:offset + size]))


def _unpacked(data: bytes) -> bytes:
    packed = b"".join(body for kind, body in _outer_records(data) if kind == COMPRESSED)
    return packed and subprocess.run(["zstd", "-d"], input=packed, capture_output=True,
                                     check=True).stdout


def plain_bytes(path: str | Path = "perf.data") -> bytes:
    """The file, followed by what its compressed records hold."""
    data = Path(path).read_bytes()
    return data + _unpacked(data)


def records(path: str | Path) -> list[tuple[int, bytes]]:
    """The type and body of each record, the compressed ones last."""
    data = Path(path).read_bytes()
    return [*_outer_records(data), *_split(_unpacked(data))]
