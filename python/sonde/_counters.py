"""Counts of events in this process."""

from __future__ import annotations

import math
from dataclasses import dataclass

from . import _native
from ._handle import Handle
from ._native import checked, decode, encode_optional, library


@dataclass(frozen=True)
class Count:
    event: str  # With :u if the kernel allows only user mode to be counted.
    unit: str  # "ns" for a clock, and "" for most others.
    value: float | None  # Scaled up to all of `enabled_ns`; None if it could not be counted.
    enabled_ns: int
    running_ns: int  # Less than that if events took turns on the hardware.


class Counters(Handle):
    """Running counts, made by count()."""

    def __init__(self, pointer: int) -> None:
        super().__init__(pointer, library.sonde_counters_free, library.sonde_counters_notice)

    def read(self) -> list[Count]:
        """The totals so far, in the order of the events."""
        return self._use(_read)

    def pause(self) -> None:
        """Leaves out what happens until resume()."""
        self._enable(False)

    def resume(self) -> None:
        """Counts on from where pause() left off."""
        self._enable(True)

    def _enable(self, enabled: bool) -> None:
        def enable(pointer: int) -> None:
            library.sonde_counters_enable(pointer, enabled)

        self._use(enable)


def _read(pointer: int) -> list[Count]:
    counts = (item[0] for item in _native.items(library.sonde_counters_read(pointer).__getitem__))
    return [Count(decode(raw.event), decode(raw.unit), None if math.isnan(raw.value) else raw.value,
                  raw.enabled_ns, raw.running_ns) for raw in counts]


def count(events: str | None = None, *, this_thread: bool = False) -> Counters:
    """Starts to count in this process, and in the threads and processes that it starts from now on.

    `events` is as for `sonde stat -e`, and task-clock by default. One that this machine lacks has
    a notice, and no value.
    """
    options = _native.CountOptions(flags=_native.flags(this_thread=this_thread),
                                   events=encode_optional(events))
    return Counters(checked(library.sonde_counters_open, options))
