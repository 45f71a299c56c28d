"""usage: query.py RECORDING [FILTER]

Prints each function's share of the samples that pass a filter, such as 'stack has "main"'."""

import sys

import sonde

try:
    with sonde.load(sys.argv[1]) as profile:
        table = profile.query(metric="samples", where=sys.argv[2] if sys.argv[2:] else None)
        for notice in profile.notices + table.notices:
            print(notice, file=sys.stderr)
except sonde.Error as error:
    sys.exit(str(error))

for row in table.rows():
    print(f"{row['samples.self_percent']:5.1f}% {row['function']!r}")
