"""sonde.h as ctypes sees it, under the same names. Every call releases the GIL."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from ctypes import (CDLL, POINTER, Structure, byref, c_bool, c_char_p, c_double, c_int, c_int32,
                    c_size_t, c_uint32, c_uint64, c_void_p, sizeof)
from errno import EINVAL
from typing import Any, Union

Path = Union[str, bytes, "os.PathLike[str]", "os.PathLike[bytes]"]

FRAME_KERNEL, FRAME_INLINED, FRAME_TRUNCATED = 1, 2, 4
RECORD_SAMPLE, RECORD_MAP, RECORD_COMM, RECORD_FORK, RECORD_EXIT, RECORD_LOST = range(1, 7)
LINES, NO_INLINES, FORCE, THIS_THREAD = 1, 2, 4, 8
NEXT_END, NEXT_RECORD = 0, 1
COLUMN_INT64, COLUMN_UINT64, COLUMN_DOUBLE, COLUMN_TEXT = range(1, 5)


class Error(Exception):
    """A failure. Its text names the cause and the cure, and `errno` is the kind."""

    errno: int

    def __init__(self, message: str, errno: int = EINVAL) -> None:
        super().__init__(message)
        self.errno = errno


class _Sized(Structure):
    _fields_: Sequence[Any] = [("size", c_size_t)]

    def __init__(self, **fields: object) -> None:
        super().__init__(size=sizeof(self), **fields)


class Frame(_Sized):
    _fields_ = [("function", c_char_p), ("object", c_char_p), ("file", c_char_p),
                ("offset", c_uint64), ("line", c_uint32), ("flags", c_uint32)]


class Sample(_Sized):
    _fields_ = [("event", c_char_p), ("comm", c_char_p), ("period", c_uint64),
                ("frames", POINTER(c_void_p)), ("frame_count", c_size_t)]


class Map(_Sized):
    _fields_ = [("path", c_char_p), ("start", c_uint64), ("length", c_uint64), ("offset", c_uint64)]


class Comm(_Sized):
    _fields_ = [("name", c_char_p), ("is_exec", c_bool)]


class Task(_Sized):
    _fields_ = [("parent_pid", c_int32), ("parent_tid", c_int32)]


class Lost(_Sized):
    _fields_ = [("count", c_uint64)]


class Record(_Sized):
    _fields_ = [("type", c_uint32), ("perf_type", c_uint32), ("time", c_uint64), ("pid", c_int32),
                ("tid", c_int32), ("cpu", c_int32), ("sample", POINTER(Sample)),
                ("map", POINTER(Map)), ("comm", POINTER(Comm)), ("task", POINTER(Task)),
                ("lost", POINTER(Lost))]


class ReadOptions(_Sized):
    _fields_ = [("flags", c_uint64), ("symfs", c_char_p)]


class SampleOptions(_Sized):
    _fields_ = [("flags", c_uint64), ("events", c_char_p), ("frequency", c_uint64),
                ("period", c_uint64)]


class CountOptions(_Sized):
    _fields_ = [("flags", c_uint64), ("events", c_char_p)]


class Query(_Sized):
    _fields_ = [("view", c_char_p), ("metric", c_char_p), ("sort", c_char_p), ("where", c_char_p),
                ("callers", c_char_p)]


class Column(_Sized):
    _fields_ = [("name", c_char_p), ("unit", c_char_p), ("type", c_uint32), ("values", c_void_p),
                ("known", c_void_p), ("labels", POINTER(c_char_p)), ("label_count", c_size_t)]


class Count(_Sized):
    _fields_ = [("event", c_char_p), ("unit", c_char_p), ("value", c_double),
                ("enabled_ns", c_uint64), ("running_ns", c_uint64)]


_ERROR = POINTER(c_void_p)

# The result, and then the parameters.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "sonde_version": (c_char_p,),
    "sonde_error_message": (c_char_p, c_void_p),
    "sonde_error_code": (c_int, c_void_p),
    "sonde_error_free": (None, c_void_p),
    "sonde_stream_open": (c_void_p, c_char_p, POINTER(ReadOptions), _ERROR),
    "sonde_stream_sample": (c_void_p, POINTER(SampleOptions), _ERROR),
    "sonde_stream_next": (c_int, c_void_p, c_int, POINTER(POINTER(Record)), _ERROR),
    "sonde_stream_stop": (None, c_void_p),
    "sonde_stream_notice": (c_char_p, c_void_p, c_size_t),
    "sonde_stream_free": (None, c_void_p),
    "sonde_table_row_count": (c_size_t, c_void_p),
    "sonde_table_column": (POINTER(Column), c_void_p, c_size_t),
    "sonde_table_notice": (c_char_p, c_void_p, c_size_t),
    "sonde_table_free": (None, c_void_p),
    "sonde_profile_load": (c_void_p, c_char_p, POINTER(ReadOptions), _ERROR),
    "sonde_profile_notice": (c_char_p, c_void_p, c_size_t),
    "sonde_profile_query": (c_void_p, c_void_p, POINTER(Query), _ERROR),
    "sonde_profile_samples": (c_void_p, c_void_p),
    "sonde_profile_stacks": (c_void_p, c_void_p),
    "sonde_profile_free": (None, c_void_p),
    "sonde_counters_open": (c_void_p, POINTER(CountOptions), _ERROR),
    "sonde_counters_enable": (None, c_void_p, c_bool),
    "sonde_counters_read": (POINTER(POINTER(Count)), c_void_p),
    "sonde_counters_notice": (c_char_p, c_void_p, c_size_t),
    "sonde_counters_free": (None, c_void_p),
}


def _load() -> CDLL:
    # The build puts a relative link beside this file, so the tree can be moved.
    link = os.path.join(os.path.dirname(__file__), "libsonde.so.0")
    try:
        loaded = CDLL(os.path.realpath(link))
    except OSError as error:
        raise ImportError(f"cannot load libsonde ({error}); import the package from an installed "
                          "tree, or from build/python after `ninja -C build`") from None
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(loaded, name)
        function.restype = result
        function.argtypes = parameters
    return loaded


library = _load()
decode = os.fsdecode


def decode_optional(text: bytes | None) -> str | None:
    return None if text is None else decode(text)


def encode(text: Path) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise Error(f"{text!r} has a null character in it")
    return encoded


def encode_optional(text: Path | None) -> bytes | None:
    return None if text is None else encode(text)


def flags(*, lines: bool = False, inlines: bool = True, force: bool = False,
          this_thread: bool = False) -> int:
    chosen = {LINES: lines, NO_INLINES: not inlines, FORCE: force, THIS_THREAD: this_thread}
    return sum(flag for flag, is_set in chosen.items() if is_set)


def checked(function: Callable[..., int], *arguments: object) -> int:
    """Calls a function whose last parameter is an error, and raises that."""
    error = c_void_p()
    try:
        result = function(*arguments, byref(error))
        if error:
            raise Error(decode(library.sonde_error_message(error)), library.sonde_error_code(error))
        return result
    finally:
        if error:
            library.sonde_error_free(error)


def items(item_at: Callable[[int], Any]) -> list[Any]:
    """The items of a list that ends with NULL."""
    return list(itertools.takewhile(bool, map(item_at, itertools.count())))


def notices(function: Callable[[int, int], bytes | None], pointer: int) -> tuple[str, ...]:
    return tuple(map(decode, items(lambda index: function(pointer, index))))
