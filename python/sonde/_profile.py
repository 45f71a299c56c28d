"""A whole recording in memory."""

from __future__ import annotations

from . import _native
from ._handle import Handle
from ._native import Path, checked, encode, encode_optional, library
from ._table import Table


class Profile(Handle):
    """Answers questions with tables. It is made by load()."""

    def __init__(self, pointer: int) -> None:
        super().__init__(pointer, library.sonde_profile_free, library.sonde_profile_notice)

    def query(self, view: str | None = None, *, metric: str | None = None, sort: str | None = None,
              where: str | None = None, callers: str | None = None) -> Table:
        """The table that `sonde report --format csv` gives for the options of the same names.
        The default view is "flat"."""
        query = _native.Query(view=encode_optional(view), metric=encode_optional(metric),
                              sort=encode_optional(sort), where=encode_optional(where),
                              callers=encode_optional(callers))
        return self._use(
            lambda pointer: Table(checked(library.sonde_profile_query, pointer, query)))

    def samples(self) -> Table:
        """A row for each sample, in time order: time, period, pid, tid, cpu, event, comm, function,
        object, and the number of its stack."""
        return Table(self._use(library.sonde_profile_samples))

    def stacks(self) -> Table:
        """A row for each frame of each distinct stack: stack, depth (0 at the leaf), function,
        object, file, line, offset, and flags (1 kernel, 2 inlined, 4 truncated)."""
        return Table(self._use(library.sonde_profile_stacks))


def load(path: Path, *, lines: bool = False, inlines: bool = True, force: bool = False,
         symfs: Path | None = None) -> Profile:
    """Reads the whole of a recording. The options are those of open()."""
    options = _native.ReadOptions(flags=_native.flags(lines=lines, inlines=inlines, force=force),
                                  symfs=encode_optional(symfs))
    return Profile(checked(library.sonde_profile_load, encode(path), options))
