"""Real programs give their usual output under all instruments at once."""

from pathlib import Path

import pytest

from harness import exports
from harness.programs import SOURCES

pytestmark = pytest.mark.usefixtures("perf_events")

EVERYTHING = ["--heap=exact", "--off-cpu", "--locks", "--io"]
GIT = ("git init -q $$ && cd $$ && seq 1000 >file && git add file && git write-tree && "
       "git grep -c 7 && git diff --cached --stat")
PYTHON = ("import ctypes, json, subprocess, threading\n"
          "t = threading.Thread(target=lambda: print(json.dumps({'a': [1] * 3})))\n"
          "t.start(); t.join(); print(subprocess.check_output(['echo', 'b']))")


@pytest.mark.parametrize("command", [
    ["python3", "-c", PYTHON], ["sh", "-c", GIT], ["crowd.c"],
    ["g++", "-O2", "-S", "-o-", SOURCES / "heap_operators.cc"],
], ids=["python3", "git", "crowd", "g++"])
def test_usual_output_under_every_instrument(sonde, tool, program, command):
    first = program(command[0]) if command[0].endswith(".c") else command[0]
    usual = tool(first)(*command[1:]).stdout
    result = sonde("record", *EVERYTHING, first, *command[1:])
    assert usual and result.stdout == usual
    assert "dropped" not in result.stderr and "no results" not in result.stderr
    assert sum(sonde.folded("--metric", "allocations").values()) > 100
    assert sum(sonde.folded("--metric", "io-bytes").values()) >= len(usual)


def test_perf_opens_the_file(sonde, program, each_perf):
    sonde("record", *EVERYTHING, program("crowd.c"))
    report = each_perf("report", "--stdio", "-g", "none").stdout
    for event in "off-cpu", "lock-wait", "io-wait", "io-bytes", "io-calls", "allocated":
        assert f"of event '{event}'" in report


def test_exports_keep_every_total(sonde, program):
    sonde("record", *EVERYTHING, program("crowd.c"))
    readers = {"firefox": exports.read_firefox, "speedscope": exports.read_speedscope,
               "chrome": exports.read_chrome}
    for metric in "allocated", "lock-wait", "io-bytes":
        total = sum(sonde.folded("--metric", metric).values())
        assert total > 0
        for format, read in readers.items():
            sonde("export", "--format", format, "--metric", metric, "-o", "out")
            assert sum(read("out").values()) == total, (metric, format)


@pytest.mark.parametrize("options", [[], ["--locks"]], ids=["alone", "with the collector"])
def test_a_probe_on_a_function_that_only_makes_a_long_tail_call(prober, program, options):
    Path("slow.c").write_text("""#include <unistd.h>
        __attribute__((noipa)) int inner(int n) { usleep(200000); return n; }
        __attribute__((noipa)) int outer(int n) { return inner(n + 1); }
        int main(void) { return outer(6) != 7; }""")
    prober.sonde("record", *options, "--probe", "outer%return", program(Path("slow.c").resolve()))
    script = prober.sonde("script").stdout
    assert script.count("outer__return") == 1 and " main" in script
