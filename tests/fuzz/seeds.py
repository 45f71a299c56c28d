"""The small, well-formed inputs from which each target starts. They are the same every time."""

import gzip
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from harness.perfdata import PID, USUAL_FIELDS, Event, Feature, Field, Recording, Type
from harness.programs import Programs
from harness.sysprof import KERNEL, USER, Capture, big_endian, build_writer, symbol_table
from harness.tracepoints import FORMATS, Traced

from .go_seed import go_program

CODE = 0x400000
KERNEL_CODE = 0xffffffff81000000
KALLSYMS = (f"{KERNEL_CODE:x} T _text\n{KERNEL_CODE + 0x100:x} t vfs_read\n"
            f"{KERNEL_CODE + 0x100:x} W alias\n{KERNEL_CODE + 0x900:x} T _etext\n"
            "ffffffff82000000 D _edata\r\nffffffffc0001000 t probe\t[ext4]\n").encode()


def _recording(order: str) -> Recording:
    copies = Event("page-faults", config=2, user_registers=0xff0fff,
                   fields=USUAL_FIELDS | Field.CPU | Field.REGS_USER | Field.STACK_USER)
    branches = Event("branches", type=0, config=4,
                     fields=USUAL_FIELDS | Field.ADDR | Field.BRANCH_STACK)
    data = Recording(Event(), copies, branches, order=order)
    data.features |= {Feature.HOSTNAME: data.string("host"),
                      Feature.CPU_COUNT: data.pack("2I", 2, 2),
                      Feature.COMMAND_LINE: data.strings(["perf", "record", "demo"])}
    data.mmap(KERNEL_CODE, 0x1000, "[kernel.kallsyms]_text", KERNEL_CODE, misc=1, pid=-1)
    data.comm("demo", exec=True)
    data.mmap2(CODE, 0x1000, "/bin/demo", build_id=b"\1" * 20)
    data.mmap2(CODE + 0x800, 0x1000, "//anon")
    data.fork(tid=PID + 1)
    data.fork(pid=PID + 2)
    data.sample(CODE + 16, CODE + 0x900, kernel=[KERNEL_CODE + 0x110])
    data.finish_round()
    data.sample(CODE + 16, event=1, tail=data.pack("21Q", 2, *[CODE + 32] * 20)
                + data.pack("6Q", 32, CODE + 48, CODE + 64, 0, 0, 32))
    data.sample(CODE + 16, event=2, tail=data.pack("4Q", 1, CODE, CODE + 8, 2))
    data.lost(3)
    data.lost_samples(2)
    data.exit(pid=PID + 2)
    data.build_id("/bin/demo", b"\1" * 20)
    return data


def _traced(order: str) -> Recording:
    probe = [("unsigned long __probe_ip", 8), ("__data_loc char[] path", 4), ("u16 ports[2]", 4),
             ("u32 colour", 4)]
    data = Traced(FORMATS | {"probe_demo:open": probe}, order)
    # The type of a probe's field: an enum with one name.
    data.raw(65, (b"SOND" + data.pack("2H3I", 1, 11, 4, 4, 0) + b"colour\0red\0"
                  + data.pack("Q", 1)).ljust(72, b"\0"))
    data.hit(0, 0, "16s2i16si", b"swapper", 0, 0, b"demo", PID)
    data.hit(1, PID, "16si", b"other", PID + 1)
    data.hit(2, PID, "2I", 2400000, 0)
    data.hit(3, PID, "QI2HI5s", CODE, 5 << 16 | 28, 80, 443, 1, b"/etc")
    data.hit(0, PID, "16s2i16si", b"demo", PID, 2, b"other", PID + 1)
    return data


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        kind, _, size = struct.unpack_from("<I2H", data, at)
        yield kind, data[at:at + size]
        at += size


def _thinned(recording: bytes) -> bytes:
    """One of sonde's own, unpacked and left unfinished, with a few records of each kind."""
    start, size = struct.unpack_from("<2Q", recording, 40)
    records = list(_records(recording[start:start + size]))
    packed = b"".join(body[8:] for kind, body in records if kind == Type.COMPRESSED)
    records += _records(subprocess.check_output(["zstd", "-d"], input=packed))
    seen: Counter[tuple[int, bytes]] = Counter()
    kept = recording[:48] + bytes(8) + recording[56:start]
    for kind, body in records:
        # A sample starts with its event's id, and a record of sonde's own with its kind.
        key = kind, body[8:16] if kind == Type.SAMPLE or kind >= Type.ATTR else b""
        seen[key] += 1
        if kind != Type.COMPRESSED and seen[key] <= 4 and len(body) < 2048:
            kept += body
    return kept


def _perfdata(program: Programs) -> Iterator[bytes]:
    for order in "<>":
        yield _recording(order).as_file()
        yield _recording(order).as_pipe()
    yield _traced("<").as_file()
    yield _traced(">").as_pipe()
    data = _recording("<")
    plain, data.records = b"".join(data.records), []
    data.raw(Type.COMPRESSED, subprocess.check_output(["zstd", "--no-check"], input=plain))
    yield data.as_file()
    for path in sorted(Path(__file__).parents[1].glob("old_files/*.data")):
        yield _thinned(path.read_bytes())


def _sysprof(program: Programs) -> Iterator[bytes]:
    for order in "<>":
        with tempfile.TemporaryDirectory() as folder:
            capture = Capture(build_writer(program), Path(folder), 1)
            capture.add("process", 1, 10, "/bin/demo --fast", live=False)
            capture.add("map", 1, 10, CODE, CODE + 0x1000, 0, 1, "/gone/demo", live=False)
            capture.add("sample", 10, 10, 11, KERNEL, KERNEL_CODE + 0x110, USER, CODE + 0x110)
            capture.add("sample", 20, 10, 10, "draw (ui.js:7)", CODE + 0x110)
            capture.add("fork", 21, 10, 12)
            capture.add("process", 22, 12, "child")
            capture.add("allocation", 23, 10, 10, 0x1000, 48, CODE + 0x110)
            capture.add("allocation", 24, 10, 10, 0x1000, 0)
            capture.add("counter", 1, -1, 7, 1, "CPU Percent", "Combined")
            capture.add("readings", 25, -1, 7, 12.5)
            capture.add("mark", 26, 10, 10**6, "GTK", "layout", "window")
            capture.add("exit", 27, 12)
            capture.embed("/proc/kallsyms.gz", gzip.compress(KALLSYMS, mtime=0))
            capture.embed("__symbols__", symbol_table([(10, CODE, CODE + 0x1ff, "main")],
                                                      order == ">", order))
            written = capture.write().read_bytes()
        # The library notes the date, and its clock's readings at the start and at the end.
        timeless = (written[:8] + b"2024-01-01T00:00:00Z".ljust(64, b"\0")
                    + struct.pack("<2Q", 1, 10**8) + written[88:])
        yield timeless if order == "<" else big_endian(timeless)


def _section(binary: Path, name: str) -> bytes:
    with tempfile.NamedTemporaryFile() as section:
        subprocess.run(["objcopy", f"--dump-section={name}={section.name}", binary, "/dev/null"],
                       check=True)
        return Path(section.name).read_bytes()


def _cfi(program: Programs) -> Iterator[bytes]:
    """See fuzz_cfi for the first byte."""
    for cpu in range(4):
        yield bytes([cpu]) + _section(program("split.c"), ".eh_frame")
    yield b"\0" + _section(program("split.c"), ".eh_frame_hdr")
    yield b"\x08" + _section(program("split.c", "-fno-asynchronous-unwind-tables"), ".debug_frame")


def _lines(program: Programs) -> Iterator[bytes]:
    yield _section(program("split.c"), ".debug_line")
    yield _section(program("split.c", "-gdwarf-4"), ".debug_line")


def _jit_record(order: str, kind: int, layout: str, *fields: int, tail: bytes = b"") -> bytes:
    body = struct.pack(order + layout, *fields) + tail
    return struct.pack(order + "2IQ", kind, 16 + len(body), 100 + kind) + body


def _jitdump(program: Programs) -> Iterator[bytes]:
    frames = _section(program("split.c"), ".eh_frame")
    for order in "<>":
        line = struct.pack(order + "Q2I", CODE + 2, 7, 0) + b"app.js\0"
        yield (struct.pack(order + "6I2Q", 0x4a695444, 1, 40, 62, 0, PID, 1, 0)
               + _jit_record(order, 2, "2Q", CODE, 2, tail=line * 2)
               + _jit_record(order, 4, "3Q", len(frames), 0, 0, tail=frames)
               + _jit_record(order, 0, "2I4Q", PID, PID, CODE, CODE, 8, 1, tail=b"f\0" + bytes(8))
               + _jit_record(order, 1, "2I5Q", PID, PID, CODE, CODE, CODE + 64, 8, 1))


def _texts(*texts: str) -> Callable[[Programs], list[bytes]]:
    return lambda program: [text.encode() for text in texts]


SEEDS: dict[str, Callable[[Programs], Iterable[bytes]]] = {
    "perfdata": _perfdata,
    "sysprof": _sysprof,
    "cfi": _cfi,
    "gopclntab": lambda program: map(go_program, (16, 18, 20)),
    "lines": _lines,
    "jitdump": _jitdump,
    "jitmap": _texts("\ufeff400000 7 first\r\n\n0x400004 0x1000 a second\nffffffffffffff00 ff top"),
    "kallsyms": _texts(KALLSYMS.decode()),
    "events": _texts("cycles:upp,r01c2:k,sched:sched_*,mem:0x1000:rw",
                     "name{cpu/event=0x3c,period=1000,name='a,b'/u,faults/max-stack=2/}:SW",
                     "cpu-clock/freq=99,call-graph=dwarf,stack-size=4096,no-inherit/P"),
    "filters": _texts('comm == "a*" && !(tid in {1, 5..9} || stack has (sym != main))',
                      "time >= 1.5s && time < 90% && period > 4096 && stack has {f, 'g?'}",
                      "tcp_* & !(*_init | [!a-z]\\*)"),
    "probes": _texts("mine:hit=f%return id=a->b.c[-2]:x16 $retval $params +8(-0x10(%sp)):string",
                     "ns::f<int>(char *)@a.cc:3 $vars %di @symbol", "main.c:12 x:u8", "f+0x10",
                     "0x401000", "%sdt_libc:setjmp", "'operator()'%latency"),
}


def write_seeds(target: str, folder: Path, program: Programs) -> list[Path]:
    paths = []
    for number, seed in enumerate(SEEDS[target](program)):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths
