"""Read and query sonde's and perf's recordings, and count or sample events in this process.

    open(path)    a Stream of a recording's records, in time order
    sample()      a Stream of this process's samples, as they are taken
    load(path)    a Profile: a whole recording in memory, which answers with Tables
    count()       Counters of events in this process

Names are decoded as file names are, so os.fsencode() gives back their very bytes.
"""

from . import _native
from ._counters import Count, Counters, count
from ._native import Error
from ._profile import Profile, load
from ._records import Comm, Exit, Fork, Frame, Lost, Map, Other, Record, Sample
from ._stream import Stream, open, sample
from ._table import Column, Table

__version__: str = _native.decode(_native.library.sonde_version())

__all__ = [
    "Column", "Comm", "Count", "Counters", "Error", "Exit", "Fork", "Frame", "Lost", "Map", "Other",
    "Profile", "Record", "Sample", "Stream", "Table", "count", "load", "open", "sample",
]
