"""Records in time order, from a file or live from this process."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator
from ctypes import POINTER, byref

from . import _native
from ._handle import Handle
from ._native import Error, Path, checked, encode, encode_optional, library
from ._records import FrameCache, Record, Sample, convert

# A long wait is cut into turns, so that it notices stop() and close().
_TURN_SECONDS = 0.1
# Locks are not fair: without a pause between turns, another thread might never get one.
_PAUSE_SECONDS = 0.001


class Stream(Handle):
    """An iterator of records, made by open() or sample()."""

    def __init__(self, pointer: int) -> None:
        super().__init__(pointer, library.sonde_stream_free, library.sonde_stream_notice)
        self._frames = FrameCache()
        self._stopping = False
        self._ended = False

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Record:
        record = self.poll()
        if record is None:
            raise StopIteration
        return record

    def samples(self) -> Iterator[Sample]:
        """Iterates over the samples alone."""
        return (record for record in self if isinstance(record, Sample))

    def poll(self, timeout: float | None = None) -> Record | None:
        """The next record, or None at the end or after `timeout` seconds. Other threads and signal
        handlers run while it waits."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            record = self._use(lambda pointer: self._take_turn(pointer, deadline))
            if record is not None or self._ended or not time.monotonic() < deadline:
                return record
            time.sleep(_PAUSE_SECONDS)

    @property
    def ended(self) -> bool:
        """Whether the end has been read, so that no more records will come."""
        return self._ended

    def stop(self) -> None:
        """Stops sampling: the stream gives the records that are left, and then ends. Any thread or
        signal handler may call it, even after close()."""
        self._stopping = True
        # If it is closed there is nothing to stop, and if busy its next turn sees the flag.
        with contextlib.suppress(Error):
            self._use(library.sonde_stream_stop)

    def _take_turn(self, pointer: int, deadline: float) -> Record | None:
        if self._stopping:
            library.sonde_stream_stop(pointer)
        seconds = min(_TURN_SECONDS, max(0, deadline - time.monotonic()))
        raw = POINTER(_native.Record)()
        try:
            outcome = checked(library.sonde_stream_next, pointer, math.ceil(seconds * 1000),
                              byref(raw))
        except Error:
            self._ended = True
            raise
        self._ended = outcome == _native.NEXT_END
        return convert(raw[0], self._frames) if outcome == _native.NEXT_RECORD else None


def open(path: Path, *, lines: bool = False, inlines: bool = True, force: bool = False,
         symfs: Path | None = None) -> Stream:
    """Opens any recording or archive that `sonde report` reads.

    `lines` looks up files and lines, `inlines` gives inlined calls frames of their own, `force`
    reads someone else's file, and `symfs` is the folder with the recorded machine's files.
    """
    options = _native.ReadOptions(flags=_native.flags(lines=lines, inlines=inlines, force=force),
                                  symfs=encode_optional(symfs))
    return Stream(checked(library.sonde_stream_open, encode(path), options))


def sample(events: str | None = None, *, frequency: int | None = None, period: int | None = None,
           this_thread: bool = False, lines: bool = False, inlines: bool = True) -> Stream:
    """Starts to sample this process, and the threads and processes that it starts from now on.

    `events` is as for `sonde record -e`. A sample is taken `frequency` times a second, 999 by
    default, or else every `period` events. Times are those of time.monotonic_ns().
    """
    for name, value in ("frequency", frequency), ("period", period):
        if value is not None and not 0 < value < 2**63:
            raise Error(f"the {name} must be above 0 and below 2**63, not {value}")
    options = _native.SampleOptions(
        flags=_native.flags(lines=lines, inlines=inlines, this_thread=this_thread),
        events=encode_optional(events), frequency=frequency or 0, period=period or 0)
    return Stream(checked(library.sonde_stream_sample, options))
