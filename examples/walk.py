"""usage: walk.py RECORDING

Walks the records of a recording, and prints its programs and its five commonest stacks."""

import sys
from collections import Counter

import sonde

stacks: Counter[str] = Counter()
with sonde.open(sys.argv[1]) as stream:
    for record in stream:
        if isinstance(record, sonde.Sample):
            stacks[" < ".join(frame.function for frame in record.frames)] += 1
        elif isinstance(record, sonde.Comm) and record.is_exec:
            print(f"process {record.pid} runs {record.name!r}")
    for notice in stream.notices:
        print(notice, file=sys.stderr)

for stack, samples in stacks.most_common(5):
    print(f"{samples:6} {stack!r}")
