"""usage: dataframe.py RECORDING

Hands the samples to pandas, and prints when each function was first and last seen, in ms."""

import sys

import sonde

with sonde.load(sys.argv[1]) as profile:
    samples = profile.samples().to_pandas()
    for notice in profile.notices:
        print(notice, file=sys.stderr)

samples["ms"] = (samples["time"] - samples["time"].min()) / 1e6
print(samples.groupby("function", observed=True)["ms"].agg(["count", "min", "max"]))
