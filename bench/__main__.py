"""Measures sonde beside perf. The status is 1 if a target is missed or a row cannot be measured."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .figure import Bench
from .measure import Failure, Profiler
from .rows import ROWS

LINE = "{:<44} {:>10} {:>10} {:>8} {:>7}  {}"


def executable(name: str) -> Path:
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"there is no program {name}")
    return Path(path).absolute()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:<13}{row.__doc__}" for name, row in ROWS.items()))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="what to measure (default: all)")
    parser.add_argument("--sonde", type=executable, default="build/sonde", metavar="PATH",
                        help="the sonde to measure (default: build/sonde)")
    parser.add_argument("--perf", type=executable, metavar="PATH",
                        default=os.environ.get("SONDE_NEWEST_PERF") or "perf",
                        help="the peer (default: $SONDE_NEWEST_PERF, else perf)")
    parser.add_argument("--samply", type=executable, default=shutil.which("samply"), metavar="PATH",
                        help="the peer of the row firefox (default: samply, if it is on PATH)")
    parser.add_argument("--inputs", type=Path, default="build/bench", metavar="FOLDER",
                        help="where the large recordings are kept (default: build/bench)")
    parser.add_argument("--repeats", type=int, default=3, metavar="N",
                        help="a time is the median of this many runs (default: 3)")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    return options


def run_row(name: str, bench: Bench) -> bool:
    try:
        figures = list(ROWS[name](bench))
    except Failure as failure:
        print(f"{name}: FAILED: {failure}", flush=True)
        return False
    for figure in figures:
        ratio = "-" if figure.ratio is None else f"{figure.ratio:.2f}x"
        verdict = "" if not figure.target else "pass" if figure.met else "MISS"
        print(LINE.format(figure.work, figure.perf, figure.sonde, ratio, figure.target,
                          verdict).rstrip(), flush=True)
    return all(figure.met for figure in figures)


def main() -> int:
    options = parse_options()
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        bench = Bench(Profiler(options.sonde, Path(ours)), Profiler(options.perf, Path(theirs)),
                      options.inputs.absolute(), options.repeats, options.samply)
        print(f"{bench.perf.text('--version').strip()}; Linux {os.uname().release}; "
              f"{os.cpu_count()} CPUs; load {os.getloadavg()[0]:.1f}\n")
        print(LINE.format("work", "perf", "sonde", "ratio", "target", "").rstrip(), flush=True)
        met = [run_row(name, bench) for name in options.rows or ROWS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
