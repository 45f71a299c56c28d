"""sonde diff: matching across builds, verdicts and exit statuses."""

import csv
import hashlib
import io
import json
import random
import re
from pathlib import Path

import pytest

from harness.perfdata import Event, Recording
from harness.tmux import Screen

MS = 10**6
TEXT, FUNCTION_SIZE = 0x1000, 16
WHOLE = "[whole program]"


@pytest.fixture
def make(program):
    """Writes a recording. `objects` gives each file's functions, the program's first, and `stacks`
    the samples of each stack, root first. A place is FUNCTION, or FUNCTION@FILE in a library."""
    def build(name, functions, stripped):
        source = "".join(f'.type "{each}", %function\n"{each}": .cfi_startproc\n'
                         f'.zero {FUNCTION_SIZE}\n.cfi_endproc\n.size "{each}", {FUNCTION_SIZE}\n'
                         for each in functions)
        build_id = hashlib.sha1(f"{name} {source} {stripped}".encode()).digest()
        path = Path(f"{build_id.hex()}.s").resolve()
        path.write_text(source)
        return build_id, program(
            path, "-g0", "-nostdlib", "-static", f"-Wl,-Ttext={0x400000 + TEXT:#x},-e,0",
            f"-Wl,--build-id=0x{build_id.hex()}", *(["-s"] if stripped else []), name=name)

    def make(path, stacks, objects=None, period=MS, event=None, stripped=False, pid=100):
        objects = objects or {"app": sorted({name for stack in stacks for name in stack.split()})}
        data = Recording(event or Event(period=period))
        data.comm(next(iter(objects))[:15], exec=True, pid=pid)
        addresses = {}
        for index, (name, functions) in enumerate(objects.items()):
            build_id, binary = build(name, functions, stripped)
            base = (index + 1) << 24
            data.mmap2(base, 0x100000, str(binary), build_id=build_id, pid=pid)
            for number, function in enumerate(functions):
                place = f"{function}@{name}" if index else function
                addresses[place] = base + TEXT + FUNCTION_SIZE * number + 4
        for stack, samples in stacks.items():
            for weight in samples if isinstance(samples, list) else [period] * samples:
                data.sample(*(addresses[place] for place in reversed(stack.split())),
                            period=weight, pid=pid)
        data.write(path)
        return path

    return make


def table(sonde, *arguments):
    return json.loads(sonde("diff", *arguments, "--format", "json").stdout)["rows"]


def by(key, rows):
    assert len({row[key] for row in rows}) == len(rows)
    return {row[key]: row for row in rows}


def costs(rows, key="function"):
    return {name: (row["old"] // MS, row["new"] // MS, row["verdict"])
            for name, row in by(key, rows).items()}


def test_untouched_code_is_unchanged_when_its_neighbour_gets_faster(sonde, make):
    make("perf.data.old", {"main hot": 1000, "main same": 1000})
    make("perf.data", {"main hot": 500, "main same": 1000})
    rows = table(sonde)
    assert costs(rows) == {WHOLE: (2000, 1500, "faster"), "hot": (1000, 500, "faster"),
                           "same": (1000, 1000, "cannot tell")}
    assert rows[1]["low_percent"] < rows[1]["change_percent"] == -50 < rows[1]["high_percent"] < 0
    text = sonde("diff").stdout
    assert text.startswith("The whole program is faster: it costs 25.0% less")
    assert "hot is faster: it costs 50.0% less" in text and "sampling error only" in text
    lines = csv.DictReader(io.StringIO(sonde("diff", "--format=csv").stdout))
    assert [line["function"] for line in lines] == [WHOLE, "hot", "same"]


def test_clones_and_a_renamed_binary_match(sonde, make):
    old = {"main f": 100, "main _ZN3app1g17h0123456789abcdefE": 200, "main h.llvm.12": 300}
    new = {"main f.constprop.0 f.part.0": 60, "main f.cold": 40, "main h.isra.0": 300,
           "main _ZN3app1g17hfedcba9876543210E.llvm.7": 200}
    for path, name, stacks in ("a", "before", old), ("b", "a-long-name-after-it", new):
        make(path, stacks, {name: sorted({each for stack in stacks for each in stack.split()})},
             pid=len(name))
    same = {name: (cost, cost, "cannot tell")
            for name, cost in {WHOLE: 600, "f": 100, "app::g": 200, "h": 300}.items()}
    assert costs(table(sonde, "a", "b")) == same
    assert costs(table(sonde, "a", "b", "--total")) == same | {"main": same[WHOLE]}
    assert costs(table(sonde, "a", "b", "--focus", "f"))["f"] == same["f"]
    for key in "object", "comm", "thread":
        assert costs(table(sonde, "a", "b", "--sort", key), key) == {
            WHOLE: same[WHOLE], "before -> a-long-name-after-it": same[WHOLE]}


def test_the_same_name_in_two_libraries_is_two_rows(sonde, make):
    for path, version, in_x, in_y in ("a", 1, 200, 600), ("b", 2, 600, 200):
        x, y = f"libx.so.{version}", f"liby.so.{version}"
        make(path, {f"main work@{x}": in_x, f"main work@{y}": in_y},
             {"app": ["main"], x: ["work"], y: ["work"]})
    assert costs(table(sonde, "a", "b")[1:], "object") == {
        "libx.so.1 -> libx.so.2": (200, 600, "slower"),
        "liby.so.1 -> liby.so.2": (600, 200, "faster")}
    assert len(table(sonde, "a", "b", "--sort", "function")) == 3
    assert costs(table(sonde, "a", "b", "--hide", "libx,liby"))["main"] == (800, 800, "cannot tell")


def test_stripped_functions_match_only_within_one_build(sonde, make):
    stacks = {"f": 900, "g": 100}
    make("one", stacks, {"app": ["f", "g"]}, stripped=True)
    make("swapped", stacks, {"app": ["g", "f"]}, stripped=True)
    make("named", stacks, {"app": ["f", "g"]})
    make("renamed", stacks, {"other": ["g", "f"]}, stripped=True)
    for other in "swapped", "named", "renamed":
        rows = table(sonde, "one", other, "--fail-above", "0")
        assert {row["verdict"] for row in rows} == {"cannot tell"}
        assert [row["matched"] for row in rows] == [True] + [False] * 4
    assert table(sonde, "one", "renamed", "-s", "object")[1]["object"] == "app -> other"
    make("slow", {"f": 900, "g": 400}, {"app": ["f", "g"]}, stripped=True)
    assert costs(table(sonde, "one", "slow"))["<static>@0x401010"] == (100, 400, "slower")


def test_rates_do_not_matter_but_metrics_do(sonde, make):
    make("coarse", {"f": 100}, period=10 * MS)
    make("fine", {"f": 1000, "rare": 12})
    assert costs(table(sonde, "coarse", "fine")[1:]) == {
        "f": (1000, 1000, "cannot tell"), "rare": (0, 12, "cannot tell")}
    make("faults", {"f": 100}, event=Event("page-faults", config=2))
    for arguments in ("coarse", "fine", "--metric", "samples"), ("coarse", "faults"):
        assert "cannot be compared" in sonde("diff", *arguments, status=2).stderr


def test_several_metrics_share_the_false_alarms(sonde, make):
    make("a", {"f": 100})
    make("b", {"f": 300})
    rows = table(sonde, "a", "b", "--metric", "cpu,samples")
    assert [(row["metric"], row["unit"], row["new"]) for row in rows if row["function"] == "f"] == [
        ("cpu", "ns", 300 * MS), ("samples", "count", 300)]
    assert 0 < rows[0]["low_percent"] < table(sonde, "a", "b")[0]["low_percent"]
    assert "ratio" in sonde("diff", "a", "b", "--metric", "cpu/samples", status=2).stderr


def test_a_few_heavy_samples_prove_nothing(sonde, make):
    make("a", {"f": 1000})
    make("b", {"f": [MS] * 1000 + [500 * MS] * 2})
    assert costs(table(sonde, "a", "b"))["f"] == (1000, 2000, "cannot tell")


def test_repeats_use_the_variance_between_runs(sonde, make):
    old = [make(f"old{n}", {"steady": 500 + n, "jumpy": jumpy})
           for n, jumpy in enumerate([300, 900, 500, 1300])]
    new = [make(f"new{n}", {"steady": 2000 + n, "jumpy": jumpy})
           for n, jumpy in enumerate([1200, 500, 1500, 800])]
    assert by("function", table(sonde, old[0], new[0]))["jumpy"]["verdict"] == "slower"
    rows = table(sonde, *old, "--vs", *new)
    assert costs(rows)["jumpy"] == (750, 1000, "cannot tell")
    assert costs(rows)["steady"] == (501, 2001, "slower")
    assert "run-to-run variance, from 4 old and 4 new" in sonde("diff", *old, "--vs", *new).stdout


def test_only_a_sure_regression_beyond_the_limit_fails(sonde, make):
    make("a", {"f": 1000, "g": 20})
    make("b", {"f": 1500, "g": 30})
    make("renamed", {"other": 1000, "g": 20})
    make("added", {"f": 1000, "g": 20, "extra": 500})
    assert "f is slower" in sonde("diff", "a", "b", "--fail-above", "10%", status=1).stderr
    assert "extra is a new cost" in sonde("diff", "--fail-above=90", "a", "added", status=1).stderr
    sonde("diff", "a", "b")
    sonde("diff", "a", "b", "--fail-above", "45%")
    sonde("diff", "b", "a", "--fail-above", "0%")
    sonde("diff", "a", "renamed", "--fail-above", "10%")
    sonde("diff", "a", "b", "--fail-above", "10%", "--where", 'function == "g"')


def test_rows_fit_a_terminal_of_80_columns(sonde, make):
    name = "a_function_with_a_long_name"
    for path, count in ("a", 100), ("b", 101):
        make(path, {name: count}, {"a-long-program": [name]})
    text = Screen(sonde, "diff", "a", "b", size=(80, 24)).finish()
    assert re.search(r"^100 ms .* cannot tell +a_func\S+name *$", text, re.M)


def test_every_error_exits_with_2(sonde, make):
    make("a", {"f": 20})
    make("empty", {"f": 0})
    Path("junk").write_text("not a recording")
    for line, words in [("", "perf.data.old"), ("a missing", "missing"), ("a junk", "junk"),
                        ("a empty", "no samples"), ("a a a", "--vs"), ("a --vs", "after --vs"),
                        ("--vs a", "between"), ("a a --nonsense", "unknown option"),
                        ("a a --fail-above much", "percentage"), ("a a --where (", "^"),
                        ("a a --percentage absolute", "not shares"),
                        ("a a --focus misspelt", "check the filters"),
                        ("a a --metric cycles", "no metric"), ("a -- --total", "--total")]:
        result = sonde("diff", *line.split(), status=2)
        assert words in result.stderr and not result.stdout
    full = sonde.under("sh", "-c", 'exec "$@" >/dev/full', "sh")
    for arguments in ("a", "a"), ("--help",):
        assert "standard output" in full("diff", *arguments, status=2).stderr
    Path("config").write_text("[broken\n")
    assert "config" in sonde("diff", "a", "a", status=2, env={"SONDE_CONFIG": "config"}).stderr


def test_seeded_simulation(sonde, make):
    """A small one. tests/unit/test_verdict.c has the rounds that measure the rates."""
    chance = random.Random(1)

    def run(path, slowdown):
        means = {"target": 1000 * slowdown} | {f"f{n}": 400 / n for n in range(1, 9)}
        return make(path, {name: round(chance.gauss(mean, mean**0.5))
                           for name, mean in means.items()})

    alarms = found = 0
    for _ in range(20):
        old = run("old", 1)
        alarms += any(row["verdict"] != "cannot tell" for row in table(sonde, old, run("same", 1)))
        found += costs(table(sonde, old, run("slow", 1.3)))["target"][2] == "slower"
    assert alarms <= 1 and found >= 19


@pytest.mark.usefixtures("perf_events")
def test_two_real_builds(sonde, program):
    Path("pair.c").write_text("""#include "burn.h"
        static inline __attribute__((always_inline)) void inner(void) { burn(TUNED); }
        static NOINLINE void tuned(void) { inner(); }
        static NOINLINE void same(void) { burn(200); }
        int main(void) { tuned(); same(); return 0; }""")
    for name, cost, rate in ("before", 400, "1000"), ("after", 100, "2000"):
        binary = program(Path("pair.c").resolve(), f"-DTUNED={cost}", name=name)
        sonde("record", "-F", rate, "-o", f"{name}.data", binary)
    rows = {row["function"]: row for row in table(sonde, "before.data", "after.data", "--total")}
    assert rows["tuned"]["verdict"] == "faster" and "inner" not in rows
    assert rows["tuned"]["change_percent"] == pytest.approx(-75, abs=10)
    assert rows["same"]["verdict"] == "cannot tell"
