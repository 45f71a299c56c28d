"""Answers as columns, in the library's own memory.

A table is never closed. Each buffer refers to the memory's owner, so the memory goes with the last
memoryview, array or data frame that shows it.
"""

from __future__ import annotations

import ctypes
import importlib
import operator
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._native import decode, library

_ELEMENTS: dict[int, Any] = {
    _native.COLUMN_INT64: ctypes.c_int64,
    _native.COLUMN_UINT64: ctypes.c_uint64,
    _native.COLUMN_DOUBLE: ctypes.c_double,
    _native.COLUMN_TEXT: ctypes.c_int32,
}


class _Release:
    """Frees a SondeTable when it goes."""

    _free = library.sonde_table_free

    def __init__(self, pointer: int) -> None:
        self._pointer = pointer

    def __del__(self) -> None:
        self._free(self._pointer)


class _Memory:
    """Owns a SondeTable."""

    def __init__(self, pointer: int) -> None:
        self._pointer = pointer
        self._make_release = _Release
        self.row_count: int = library.sonde_table_row_count(pointer)

    def __del__(self) -> None:
        # In a cycle of garbage, finalizers that run after this one may still read the columns. An
        # object made now lasts until they all have.
        self._release = self._make_release(self._pointer)

    def view(self, address: int, element: Any) -> memoryview:
        array = (element * self.row_count).from_address(address)
        array.owner = self
        # ctypes states a byte order in its format, which memoryview cannot index. Nor can it cast
        # a view without elements, so an empty one is cut from a spare element.
        data = memoryview(array if self.row_count else (element * 1)()).cast("B")
        return data.cast(element._type_)[:self.row_count].toreadonly()


class Column:
    """One value for each row. Indexing and iteration give numbers, texts, or None if unknown."""

    name: str
    unit: str  # "ns", "bytes", "count", "percent", or "" for none.
    values: memoryview  # For text, indices into `labels`. An unknown value is 0, NaN or index -1.
    known: memoryview | None  # A bool for each row, or None if all are known.
    labels: tuple[str, ...] | None  # The distinct texts, or None in a column of numbers.

    def __init__(self, raw: _native.Column, memory: _Memory) -> None:
        self.name = decode(raw.name)
        self.unit = decode(raw.unit)
        self.values = memory.view(raw.values, _ELEMENTS[raw.type])
        self.known = memory.view(raw.known, ctypes.c_bool) if raw.known else None
        is_text = raw.type == _native.COLUMN_TEXT
        self.labels = tuple(map(decode, raw.labels[:raw.label_count])) if is_text else None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: int) -> Any:
        value = self.values[operator.index(row)]
        if self.labels is not None:
            return self.labels[value] if value >= 0 else None
        return value if self.known is None or self.known[row] else None

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Gives NumPy a view of `values`, or for text a new array of strings."""
        numpy = importlib.import_module("numpy")
        source = self.values if self.labels is None else numpy.array(list(self), dtype=object)
        # Only NumPy 2 passes `copy`, or takes it here.
        return numpy.asarray(source, dtype=dtype, **({} if copy is None else {"copy": copy}))

    def __repr__(self) -> str:
        return f"<sonde.Column {self.name!r}, {len(self)} rows>"


class Table(Mapping[str, Column]):
    """Columns by name, in their order. It outlives the profile that made it."""

    row_count: int
    notices: tuple[str, ...]  # About the question, such as a name that matches nothing.

    def __init__(self, pointer: int) -> None:
        memory = _Memory(pointer)
        self.row_count = memory.row_count
        self.notices = _native.notices(library.sonde_table_notice, pointer)
        self._columns: dict[str, Column] = {}
        for raw in _native.items(lambda index: library.sonde_table_column(pointer, index)):
            if raw[0].type in _ELEMENTS:
                column = Column(raw[0], memory)
                self._columns.setdefault(column.name, column)

    def __getitem__(self, name: str) -> Column:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<sonde.Table of {', '.join(self)}; {self.row_count} rows>"

    def rows(self) -> Iterator[dict[str, Any]]:
        """Iterates over the rows, each a dictionary by column name."""
        return (dict(zip(self, row)) for row in zip(*self.values()))

    def to_pandas(self) -> Any:
        """A pandas.DataFrame whose numbers are not copied. Texts become categories."""
        pandas = importlib.import_module("pandas")
        arrays = {name: _pandas_array(pandas, column) for name, column in self.items()}
        return pandas.DataFrame(arrays, copy=False)


def _pandas_array(pandas: Any, column: Column) -> Any:
    numpy = importlib.import_module("numpy")
    values = numpy.asarray(column.values)
    if column.labels is not None:
        # pandas's own type for strings may refuse a name that is not UTF-8.
        return pandas.Categorical.from_codes(values, pandas.Index(column.labels, dtype=object))
    if column.known is None or values.dtype.kind == "f":
        return values
    return pandas.arrays.IntegerArray(values, ~numpy.asarray(column.known))
