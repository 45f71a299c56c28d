"""Makes up perf.data files, byte for byte. It shares nothing with sonde's own writer.

    data = Recording(order=">")
    data.comm("demo")
    data.mmap2(0x400000, 0x1000, "/bin/demo")
    data.sample(0x400010, 0x400200)
    data.write("perf.data")

A record takes `pid`, `tid`, `time`, `cpu` and `event` by keyword. Unless told, it belongs to
process PID and the first event, and comes a millisecond after the record before it.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path
from typing import Any

PID = 100
MISC_KERNEL, MISC_USER = 1, 2
MISC_COMM_EXEC, MISC_MMAP_BUILD_ID, MISC_BUILD_ID_SIZE = 1 << 13, 1 << 14, 1 << 15
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = (2**64 - n for n in (128, 512, 640))

# The one-bit fields of perf_event_attr, in their order.
ATTRIBUTE_FLAGS = """disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv
    exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_1 precise_2
    mmap_data sample_id_all exclude_host exclude_guest exclude_callchain_kernel
    exclude_callchain_user mmap2 comm_exec use_clockid context_switch""".split()


class Field(IntFlag):
    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    ADDR = 1 << 3
    CALLCHAIN = 1 << 5
    ID = 1 << 6
    CPU = 1 << 7
    PERIOD = 1 << 8
    STREAM_ID = 1 << 9
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    IDENTIFIER = 1 << 16


class Type(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    ATTR = 64
    BUILD_ID = 67
    FINISHED_ROUND = 68
    FEATURE = 80
    COMPRESSED = 81


class Feature(IntEnum):
    TRACING_DATA = 1
    BUILD_ID = 2
    HOSTNAME = 3
    OS_RELEASE = 4
    VERSION = 5
    ARCH = 6
    CPU_COUNT = 7
    CPU_DESCRIPTION = 8
    COMMAND_LINE = 11
    EVENT_DESCRIPTIONS = 12


USUAL_FIELDS = Field.IDENTIFIER | Field.IP | Field.TID | Field.TIME | Field.PERIOD | Field.CALLCHAIN


@dataclass
class Event:
    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    period: int = 1  # A frequency, with the flag "freq".
    fields: int = USUAL_FIELDS
    flags: Sequence[str] = ("mmap", "mmap2", "comm", "task", "sample_id_all")
    user_registers: int = 0
    config1: int = 0


def _terminated(text: str | bytes) -> bytes:
    raw = text.encode() if isinstance(text, str) else text
    return raw + bytes(8 - len(raw) % 8)


class Recording:
    def __init__(self, *events: Event, order: str = "<", attribute_size: int = 128,
                 arch: str = "x86_64") -> None:
        """`order` is "<" or ">". Event number N has the id N + 1."""
        self.events = events or (Event(),)
        self.order = order
        self.attribute_size = attribute_size
        self.time = 10**9
        self.records: list[bytes] = []
        self.build_ids: list[bytes] = []
        self.features: dict[int, bytes] = {
            Feature.ARCH: self.string(arch),
            Feature.EVENT_DESCRIPTIONS: self._event_descriptions(),
        }

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        return struct.pack(self.order + layout, *values)

    def string(self, text: str | bytes) -> bytes:
        """A string as header features hold it."""
        return self.pack("I", len(_terminated(text))) + _terminated(text)

    def strings(self, texts: Sequence[str]) -> bytes:
        return self.pack("I", len(texts)) + b"".join(map(self.string, texts))

    def raw(self, kind: int, body: bytes = b"", misc: int = 0) -> None:
        """Adds a record with exactly this body."""
        self.records.append(self._framed(kind, body, misc))

    def record(self, kind: int, body: bytes, misc: int = 0, event: int = 0, **where: Any) -> None:
        """Adds a kernel record: the body, then the fields that say where it comes from."""
        values = self._where(event, **where)
        if "sample_id_all" in self.events[event].flags:
            body += self._chosen(event, values, [Field.TID, Field.TIME, Field.ID, Field.STREAM_ID,
                                                 Field.CPU, Field.IDENTIFIER])
        self.raw(kind, body, misc)

    def sample(self, *user: int, kernel: Sequence[int] = (), chain: Sequence[int] | None = None,
               period: int = 1, address: int = 0, tail: bytes = b"", event: int = 0,
               **where: Any) -> None:
        """Addresses go leaf first. `chain` replaces the call chain made of them, context marks
        and all. `tail` holds the fields that follow the chain."""
        if chain is None:
            chain = [*([CONTEXT_KERNEL, *kernel] if kernel else []),
                     *([CONTEXT_USER, *user] if user else [])]
        values = self._where(event, **where) | {
            Field.IP: self.pack("Q", [*kernel, *user, 0][0]),
            Field.ADDR: self.pack("Q", address),
            Field.PERIOD: self.pack("Q", period),
            Field.CALLCHAIN: self.pack(f"Q{len(chain)}Q", len(chain), *chain),
        }
        body = self._chosen(event, values, [
            Field.IDENTIFIER, Field.IP, Field.TID, Field.TIME, Field.ADDR, Field.ID,
            Field.STREAM_ID, Field.CPU, Field.PERIOD, Field.CALLCHAIN])
        self.raw(Type.SAMPLE, body + tail, MISC_KERNEL if kernel else MISC_USER)

    def comm(self, name: str | bytes, exec: bool = False, **where: Any) -> None:
        self.record(Type.COMM, self._task(**where) + _terminated(name),
                    MISC_COMM_EXEC if exec else 0, **where)

    def mmap(self, start: int, size: int, path: str | bytes, offset: int = 0,
             misc: int = MISC_USER, **where: Any) -> None:
        body = self._task(**where) + self.pack("3Q", start, size, offset) + _terminated(path)
        self.record(Type.MMAP, body, misc, **where)

    def mmap2(self, start: int, size: int, path: str | bytes, offset: int = 0,
              build_id: bytes = b"", inode: int = 0, protection: int = 5, misc: int = MISC_USER,
              **where: Any) -> None:
        identity = self.pack("2I2Q", 0, 0, inode, 0)
        if build_id:
            identity = self.pack("B3x20s", len(build_id), build_id)
            misc |= MISC_MMAP_BUILD_ID
        body = self._task(**where) + self.pack("3Q", start, size, offset) + identity
        self.record(Type.MMAP2, body + self.pack("2I", protection, 2) + _terminated(path), misc,
                    **where)

    def fork(self, parent: int = PID, **where: Any) -> None:
        """A new process if `pid` is given, else the new thread `tid`."""
        self._life_event(Type.FORK, parent, **where)

    def exit(self, parent: int = 1, **where: Any) -> None:
        self._life_event(Type.EXIT, parent, **where)

    def lost(self, count: int, event: int = 0, **where: Any) -> None:
        self.record(Type.LOST, self.pack("2Q", event + 1, count), event=event, **where)

    def lost_samples(self, count: int, **where: Any) -> None:
        self.record(Type.LOST_SAMPLES, self.pack("Q", count), **where)

    def finish_round(self) -> None:
        self.raw(Type.FINISHED_ROUND)

    def build_id(self, path: str | bytes, build_id: bytes, misc: int = MISC_USER) -> None:
        """Adds an entry to the header's table of build ids."""
        body = self.pack("i20sB3x", -1, build_id, len(build_id)) + _terminated(path)
        self.build_ids.append(self._framed(Type.BUILD_ID, body, misc | MISC_BUILD_ID_SIZE))

    def as_file(self, finished: bool = True) -> bytes:
        """An unfinished file has a data size of 0 and no features, as a killed perf leaves it."""
        ids = b"".join(self.pack("Q", index + 1) for index in range(len(self.events)))
        attributes = b"".join(self._attribute(event) + self.pack("2Q", 104 + 8 * index, 8)
                              for index, event in enumerate(self.events))
        data = b"".join(self.records)
        data_offset = 104 + len(ids) + len(attributes)
        features = dict(self.features)
        if self.build_ids:
            features[Feature.BUILD_ID] = b"".join(self.build_ids)
        bits = sum(1 << number for number in features)
        header = self._magic() + self.pack(
            "8Q", 104, self.attribute_size + 16, 104 + len(ids), len(attributes), data_offset,
            len(data) if finished else 0, 0, 0)
        header += self.pack("4Q", *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        sections = [features[number] for number in sorted(features)] if finished else []
        return header + ids + attributes + data + self._indexed(sections, data_offset + len(data))

    def as_pipe(self) -> bytes:
        attributes = [self._framed(Type.ATTR, self._attribute(event) + self.pack("Q", index + 1))
                      for index, event in enumerate(self.events)]
        features = [self._framed(Type.FEATURE, self.pack("Q", number) + body)
                    for number, body in sorted(self.features.items())]
        return b"".join([self._magic(), self.pack("Q", 16), *attributes, *features,
                         *self.build_ids, *self.records])

    def write(self, path: str | Path = "perf.data", pipe: bool = False) -> Path:
        Path(path).write_bytes(self.as_pipe() if pipe else self.as_file())
        return Path(path)

    def _magic(self) -> bytes:
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def _framed(self, kind: int, body: bytes, misc: int = 0) -> bytes:
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def _indexed(self, sections: Sequence[bytes], offset: int) -> bytes:
        index = b""
        offset += 16 * len(sections)
        for section in sections:
            index += self.pack("2Q", offset, len(section))
            offset += len(section)
        return index + b"".join(sections)

    def _attribute(self, event: Event) -> bytes:
        # A big-endian compiler fills a bit-field from the top.
        positions = [ATTRIBUTE_FLAGS.index(flag) for flag in event.flags]
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in positions)
        known = self.pack("2I5Q8xQ16xQ", event.type, self.attribute_size, event.config,
                          event.period, event.fields, 0, flags, event.config1, event.user_registers)
        return known[:self.attribute_size].ljust(self.attribute_size, b"\0")

    def _event_descriptions(self) -> bytes:
        return self.pack("2I", len(self.events), self.attribute_size) + b"".join(
            self._attribute(event) + self.pack("I", 1) + self.string(event.name)
            + self.pack("Q", index + 1) for index, event in enumerate(self.events))

    def _task(self, pid: int = PID, tid: int | None = None, **_: Any) -> bytes:
        return self.pack("2i", pid, pid if tid is None else tid)

    def _advance(self, time: int | None) -> int:
        self.time = self.time + 10**6 if time is None else time
        return self.time

    def _where(self, event: int, pid: int = PID, tid: int | None = None, time: int | None = None,
               cpu: int = 0) -> dict[Field, bytes]:
        event_id = self.pack("Q", event + 1)
        return {Field.TID: self._task(pid, tid), Field.TIME: self.pack("Q", self._advance(time)),
                Field.CPU: self.pack("2I", cpu, 0), Field.ID: event_id, Field.STREAM_ID: event_id,
                Field.IDENTIFIER: event_id}

    def _chosen(self, event: int, values: dict[Field, bytes], order: Iterable[Field]) -> bytes:
        return b"".join(values[field] for field in order if self.events[event].fields & field)

    def _life_event(self, kind: int, parent: int, pid: int = PID, tid: int | None = None,
                    time: int | None = None, **where: Any) -> None:
        time = self._advance(time)
        body = self.pack("4iQ", pid, parent, pid if tid is None else tid, parent, time)
        self.record(kind, body, pid=pid, tid=tid, time=time, **where)
