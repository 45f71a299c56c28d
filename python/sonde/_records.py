"""A class for each type of record. They are plain values, which outlive their stream."""

from __future__ import annotations

from dataclasses import dataclass

from . import _native
from ._native import decode, decode_optional


@dataclass(frozen=True)
class Frame:
    function: str  # Demangled; "[unknown]" if no symbol covers the place.
    object: str | None  # The path of the program or library.
    offset: int  # In the object's file; without an object, the address.
    file: str | None  # This and the line are looked up only with lines=True.
    line: int | None
    is_kernel: bool
    is_inlined: bool  # Into the frame that follows it.
    is_truncated: bool  # It stands for callers that could not be found.


@dataclass(frozen=True)
class Record:
    """What all records have. The time is in ns, or 0; the others are -1 if unknown."""

    time: int
    pid: int
    tid: int
    cpu: int


@dataclass(frozen=True)
class Sample(Record):
    """`period` is how much of the event it stands for, in ns for a clock. Frames go leaf first."""

    event: str
    comm: str
    period: int
    frames: tuple[Frame, ...]


@dataclass(frozen=True)
class Map(Record):
    """A file was mapped into memory, from `offset` on."""

    path: str
    start: int
    length: int
    offset: int


@dataclass(frozen=True)
class Comm(Record):
    """A thread was named, by a new program if `is_exec`."""

    name: str
    is_exec: bool


@dataclass(frozen=True)
class Fork(Record):
    """A process or a thread began."""

    parent_pid: int
    parent_tid: int


@dataclass(frozen=True)
class Exit(Record):
    """A thread ended."""

    parent_pid: int
    parent_tid: int


@dataclass(frozen=True)
class Lost(Record):
    """There was no room for `count` records."""

    count: int


@dataclass(frozen=True)
class Other(Record):
    """A record with no class of its own yet. `perf_type` is its PERF_RECORD_ value."""

    perf_type: int


class FrameCache(dict[int, Frame]):
    """The frames of one stream by their addresses, so that each is converted once."""

    def __missing__(self, address: int) -> Frame:
        raw = _native.Frame.from_address(address)
        frame = self[address] = Frame(
            decode(raw.function), decode_optional(raw.object), raw.offset,
            decode_optional(raw.file), raw.line or None, bool(raw.flags & _native.FRAME_KERNEL),
            bool(raw.flags & _native.FRAME_INLINED), bool(raw.flags & _native.FRAME_TRUNCATED))
        return frame


def convert(raw: _native.Record, frames: FrameCache) -> Record:
    common: tuple[int, int, int, int] = raw.time, raw.pid, raw.tid, raw.cpu
    if raw.type == _native.RECORD_SAMPLE:
        sample = raw.sample[0]
        return Sample(*common, decode(sample.event), decode(sample.comm), sample.period,
                      tuple(map(frames.__getitem__, sample.frames[:sample.frame_count])))
    if raw.type == _native.RECORD_MAP:
        mapped = raw.map[0]
        return Map(*common, decode(mapped.path), mapped.start, mapped.length, mapped.offset)
    if raw.type == _native.RECORD_COMM:
        return Comm(*common, decode(raw.comm[0].name), raw.comm[0].is_exec)
    if raw.type == _native.RECORD_FORK:
        return Fork(*common, raw.task[0].parent_pid, raw.task[0].parent_tid)
    if raw.type == _native.RECORD_EXIT:
        return Exit(*common, raw.task[0].parent_pid, raw.task[0].parent_tid)
    if raw.type == _native.RECORD_LOST:
        return Lost(*common, raw.lost[0].count)
    return Other(*common, raw.perf_type)
