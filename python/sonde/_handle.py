"""Keeps the library's rules for a handle, whatever threads, signals and forks a program has."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Callable
from typing import TypeVar

from . import _native
from ._native import Error

_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="Handle")


class Handle:
    def __init__(self, pointer: int, free: Callable[[int], None],
                 notice: Callable[[int, int], bytes | None]) -> None:
        self._pointer = pointer
        self._free = free
        self._notice = notice
        self._process = os.getpid()
        self._closed = False
        # Other threads wait for the lock. A signal handler passes it, and finds the handle busy.
        self._lock = threading.RLock()
        self._busy = False

    @property
    def notices(self) -> tuple[str, ...]:
        """What could mislead, such as cut stacks and lost samples, with the cure."""
        return self._use(lambda pointer: _native.notices(self._notice, pointer))

    def close(self) -> None:
        """Frees it. What it has given out stays valid, and any further use raises Error."""
        self._closed = True
        if self._process == os.getpid():
            with self._lock:
                if self._pointer and not self._busy:
                    pointer, self._pointer = self._pointer, 0
                    self._free(pointer)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_busy"):
            self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")

    def _use(self, action: Callable[[int], _Result]) -> _Result:
        """Runs `action` on the pointer, which nothing else uses or frees meanwhile."""
        if self._process != os.getpid():
            raise Error(f"this {type(self).__name__} belongs to the parent process; "
                        "open another after the fork", errno.EBADF)
        with self._lock:
            if self._busy:
                raise Error(f"this {type(self).__name__} is in use by the code that was "
                            "interrupted; try again once that has returned", errno.EBUSY)
            try:
                self._busy = True
                if self._closed:
                    raise Error(f"this {type(self).__name__} is closed", errno.EBADF)
                return action(self._pointer)
            finally:
                self._busy = False
                if self._closed:
                    self.close()
