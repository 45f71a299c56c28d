"""Counts the page faults of one piece of work, and samples another while it runs."""

import mmap
import sys
import threading
import time
import zlib
from collections import Counter

import sonde


def touch(pages: int) -> None:
    for _ in range(pages):
        with mmap.mmap(-1, mmap.PAGESIZE) as page:
            page[0] = 1


def compress(stream: sonde.Stream) -> None:
    data = bytes(1 << 20)
    while time.thread_time() < 0.2:
        zlib.compress(data)
    stream.stop()


with sonde.count("page-faults,task-clock") as counters:
    touch(pages=1000)
    for count in counters.read():
        print(count.event, count.value, count.unit)

with sonde.sample("cpu-clock") as stream:
    worker = threading.Thread(target=compress, args=[stream])
    worker.start()
    # Samples arrive while the worker runs, and end once it has stopped the stream.
    functions = Counter(name for sample in stream.samples() if sample.tid == worker.native_id
                        for name in {frame.function for frame in sample.frames})
    worker.join()
    for notice in stream.notices:
        print(notice, file=sys.stderr)
print(functions["deflate"], "samples in deflate")
