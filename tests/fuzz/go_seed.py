"""A made-up Go program. The smallest real one has a megabyte, in which damage seldom matters."""

import struct

CODE = 0x1000
TABLE = 0x200
MAGICS = {16: 0xfffffffa, 18: 0xfffffff0, 20: 0xfffffff1}


def _function(release: int, start: int, inlined_calls: int) -> bytes:
    """Its frame sizes, files, lines and inlined calls all come from the values at offset 1."""
    record = struct.pack("<Q", CODE + start) if release == 16 else struct.pack("<I", start)
    record += struct.pack("<8I", 0, 0, 0, 1, 1, 1, 3, 0) + bytes(4 if release == 20 else 0)
    record += struct.pack("<4B3I", 0, 0, 0, 4, 0, 0, 1)
    if release == 16:
        return record + struct.pack("<4Q", 0, 0, 0, inlined_calls)
    return record + bytes(16)


def _table(release: int, inlined_calls: int) -> bytes:
    first, second = (_function(release, start, inlined_calls) for start in (0, 128))
    if release == 16:
        index = struct.pack("<6Q", CODE, 48, CODE + 128, 48 + len(first), CODE + 256, 0)
    else:
        index = struct.pack("<6I", 0, 24, 128, 24 + len(first), 256, 0)
    parts = [b"main.main\0main.inlined\0\0", bytes(8), b"main.go\0",
             bytes([0, 2, 16, 2, 16, 3, 96, 0]), index + first + second]
    header = struct.pack("<IHBB2Q", MAGICS[release], 0, 1, 8, 2, 1)
    header += b"" if release == 16 else struct.pack("<Q", CODE)
    offsets = [len(header) + 40 + sum(map(len, parts[:number])) for number in range(5)]
    return header + struct.pack("<5Q", *offsets) + b"".join(parts)


def _elf(sections: dict[str, bytes]) -> bytes:
    """The sections lie end to end from TABLE, and every address is its offset."""
    names = "".join(f"\0{name}" for name in [*sections, ".shstrtab"]).encode() + b"\0"
    headers, body = bytes(64), b""
    for name, contents in (sections | {".shstrtab": names}).items():
        kind, place = 3 if contents is names else 1, TABLE + len(body)
        headers += struct.pack("<2I4Q2I2Q", names.index(name.encode()), kind, 2, place, place,
                               len(contents), 0, 0, 1, 0)
        body += contents
    size, count = TABLE + len(body), len(headers) // 64
    start = b"\x7fELF\2\1\1" + struct.pack("<9x2HI3QI6H", 2, 62, 1, CODE, 64, 120, 0, 64, 56, 1, 64,
                                           count, count - 1)
    segment = struct.pack("<2I6Q", 1, 5, 0, 0, 0, size, size, 1)
    return (start + segment + headers).ljust(TABLE, b"\0") + body


def go_program(release: int) -> bytes:
    """With the tables of Go 1.`release`: two functions, each with inlined calls."""
    calls_address = TABLE + len(_table(release, 0))
    table = _table(release, calls_address)
    call = bytes(4 if release == 20 else 12) + struct.pack("<2I", 10, 100)
    calls = (call + bytes(4 if release == 20 else 0)) * 2
    module = [TABLE, TABLE + 72, *[0] * 20, CODE, *[0] * 15, *[calls_address] * 3]
    return _elf({".gopclntab": table, ".rodata": calls,
                 ".noptrdata": struct.pack(f"<{len(module)}Q", *module)})
