"""Metrics, dimensions, filters and views, on recordings whose answers are known."""

import csv
import fnmatch
import io
import json
import operator
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.perfdata import USUAL_FIELDS, Event, Field
from harness.programs import SOURCES
from harness.stage import Stage

NAMES = ["main", "parse", "scan", "solve", "step"]
WITH_CPU = USUAL_FIELDS | Field.CPU
LIBRARY = 0x7000000


def table(sonde, *flags):
    return json.loads(sonde("report", "--format", "json", *flags).stdout)["rows"]


def column(sonde, key, value, *flags):
    return {row[key]: row[value] for row in table(sonde, *flags)}


def stacks(sonde, *flags):
    return {" ".join(stack): value for stack, value in sonde.folded(*flags).items()}


@pytest.fixture
def known(program):
    stage = Stage(program, NAMES)
    for stack, count in [("main solve step", 41), ("main parse scan", 23), ("main solve", 5),
                         ("main solve solve step+8", 17), ("main parse step", 12), ("main", 2)]:
        stage.sample(stack, count, period=1000)
    stage.data.write()
    return stage


@pytest.fixture
def counted(program):
    """parse does 3 instructions a cycle and solve half of one. scan has no cycles."""
    stage = Stage(program, NAMES, Event("cycles:u", 0, 0, 1000, flags=(*Event.flags, "freq")),
                  Event("cpu/event=0xc0,umask=0/u", 4, 0xc0), Event("instructions:u", 0, 1))
    for stack, event, count, period in [("main parse", 0, 10, 100), ("main solve", 0, 10, 300),
                                        ("main parse", 2, 3, 1000), ("main solve", 2, 1, 1500),
                                        ("main parse scan", 2, 1, 500), ("main", 1, 2, 7)]:
        stage.sample(stack, count, period=period, event=event)
    stage.data.write()


class TestViews:
    def test_flat(self, sonde, known):
        assert [(row["function"], row["cpu.self"], row["cpu.total"], row["cpu.total_percent"])
                for row in table(sonde)] == [
            ("step", 70_000, 70_000, 70), ("scan", 23_000, 23_000, 23), ("solve", 5000, 63_000, 63),
            ("main", 2000, 100_000, 100), ("parse", 0, 35_000, 35)]
        assert [row["function"] for row in table(sonde, "--children", "--percent-limit", 30)] == [
            "main", "step", "solve", "parse"]

    def test_top_down(self, sonde, known):
        assert [(row["depth"], row["function"], row["samples.total"], row["samples.self"])
                for row in table(sonde, "--view", "top-down", "--metric", "samples")] == [
            (0, "main", 100, 2), (1, "solve", 63, 5), (2, "step", 41, 41), (2, "solve", 17, 0),
            (3, "step", 17, 17), (1, "parse", 35, 0), (2, "scan", 23, 23), (2, "step", 12, 12)]

    def test_bottom_up(self, sonde, known):
        rows = table(sonde, "--view", "bottom-up", "--percent-limit", 15)
        assert [(row["depth"], row["function"], row["cpu.cost_percent"]) for row in rows] == [
            (0, "step", 70), (1, "solve", 58), (2, "main", 41), (2, "solve", 17), (3, "main", 17),
            (0, "scan", 23), (1, "parse", 23), (2, "main", 23)]

    @pytest.mark.parametrize("function, expected", [
        ("step", [("caller", "solve", 58), ("caller", "parse", 12), ("total", "step", 70),
                  ("self", "step", 70)]),
        ("solve", [("caller", "main", 63), ("total", "solve", 63), ("self", "solve", 5),
                   ("callee", "step", 58)]),
        ("s???", [("caller", "solve", 58), ("caller", "parse", 35), ("total", "s???", 93),
                  ("self", "s???", 93)])])
    def test_callers(self, sonde, known, function, expected):
        assert [(row["role"], row["function"], row["cpu.attributed_percent"])
                for row in table(sonde, "--callers", function)] == expected

    def test_callers_of_nothing(self, sonde, known):
        assert "'sovle'" in sonde.error("report", "--callers", "sovle")

    def test_addresses(self, sonde, known):
        found = column(sonde, "address", "cpu.self_percent", "--view", "addresses")
        assert (found["step+0x4"], found["step+0x8"]) == (53, 17)

    @pytest.mark.usefixtures("perf_events")
    def test_lines_of_a_real_program(self, sonde, program):
        sonde("record", program("split.c"))
        hottest = table(sonde, "--view", "lines")[0]
        name, number = hottest["line"].split(":")
        assert "burn" in "".join((SOURCES / name).read_text().splitlines()[:int(number)])
        within = table(sonde, "--where", f'file == "{name}" && line == {number}', "--sort", "line",
                       "--no-children")
        assert [row["line"] for row in within] == [hottest["line"]]
        share = column(sonde, "function", "cpu.total_percent", "--percentage", "absolute",
                       "--where", 'stack has (function == sixty && file == "*/split.c")')["main"]
        assert share == pytest.approx(60, abs=5)

    def test_text(self, sonde, known):
        assert sonde("report", "--view", "top-down", "--focus", "parse").stdout.splitlines() == [
            'cpu: 35 samples, 35.0% of the whole (under function == "parse")', "",
            "  Total       %     Self      %  Function  Object",
            "35.0 us  100.0%        0   0.0%  parse     demo",
            "23.0 us   65.7%  23.0 us  65.7%   scan     demo",
            "12.0 us   34.3%  12.0 us  34.3%   step     demo"]

    def test_list(self, sonde, counted):
        offers = {(row["kind"], row["name"]) for row in table(sonde, "--list")}
        assert offers >= {("metric", "cpu"), ("metric", "instructions:u"), ("dimension", "thread"),
                          ("view", "top-down")}
        assert not offers & {("dimension", "cpu"), ("dimension", "from"), ("dimension", "cgroup")}
        for kind, name in offers - {("view", "callers")}:
            flag = {"metric": "--metric", "dimension": "--sort", "view": "--view"}[kind]
            assert table(sonde, flag, name)

    def test_the_other_tables(self, sonde, known):
        assert column(sonde, "type", "records", "--stats")["SAMPLE"] == 100
        assert column(sonde, "comm", "total_percent", "--tasks") == {"demo": 100}
        assert "--sort process" in sonde.error("report", "--tasks", "--where", "tid == 1")

    @pytest.mark.parametrize("view", ["summary", "flat", "top-down", "bottom-up", "lines"])
    def test_nothing_is_kept(self, sonde, known, view):
        assert "0 samples" in sonde("report", "--view", view, "--where", "comm == none").stdout


class TestMetrics:
    def test_several_and_a_ratio(self, sonde, counted):
        rows = table(sonde, "--metric", "ipc,instructions", "--metric", "cpu")
        ratio = "instructions:u/cycles:u"
        assert [(row["function"], row[f"{ratio}.self"], row["instructions:u.total"],
                 row["cpu.self"]) for row in rows] == [
            ("solve", 0.5, 1500, 15_000_000), ("parse", 3, 3500, 5_000_000),
            ("main", None, 5000, 0), ("scan", None, 500, 0)]

    def test_in_trees_and_callers(self, sonde, counted):
        both = "--metric", "cycles,instructions/cycles"
        tree = column(sonde, "function", "instructions:u/cycles:u.total", "--view=top-down", *both)
        assert tree == {"main": 1.25, "solve": 0.5, "parse": 3.5, "scan": None}
        callees = column(sonde, "function", "instructions:u/cycles:u.attributed", "--callers",
                         "main", *both)
        assert (callees["solve"], callees["parse"]) == (0.5, 3.5)

    def test_a_name_with_commas_and_slashes(self, sonde, counted):
        name = "cpu/event=0xc0,umask=0/u"
        assert stacks(sonde, "--metric", name) == {"main": 14}
        assert column(sonde, "function", f"{name}/samples.total", "--metric",
                      f"{name}/samples,cpu")["main"] == pytest.approx(14 / 27)

    def test_every_view_takes_it(self, sonde, counted):
        assert "5 samples of instructions:u" in sonde("report", "--metric", "instructions").stdout
        text = sonde("report", "--stdio", "--metric", "instructions").stdout
        assert re.findall(r"of event '(.*)'", text) == ["instructions:u"]
        assert stacks(sonde, "--metric", "cpu") == {"main parse": 5e6, "main solve": 15e6}

    def test_by_event(self, sonde, counted):
        assert column(sonde, "event", "samples.self", "--sort", "event") == {
            "cycles:u": 20, "instructions:u": 5, "cpu/event=0xc0,umask=0/u": 2}
        assert stacks(sonde, "--where", "event == instructions")["main parse"] == 3

    @pytest.mark.parametrize("command, metric, words", [
        ("report", "cycle", ["'cycle'", "cycles:u"]), ("report", "cycles/", ["no metric"]),
        ("report", "cpu/cpu/cpu", ["two"]), ("export", "cpu,samples", ["one metric"])])
    def test_mistakes(self, sonde, counted, command, metric, words):
        message = sonde.error(command, "--metric", metric)
        assert all(word in message for word in words), message


class TestReshaping:
    @pytest.fixture(autouse=True)
    def with_library(self, program):
        library = Stage(program, ["qsort", "merge", "swap"])
        stage = Stage(program, ["main", "compare"])
        Path("libsort.so.1").write_bytes(library.binary.read_bytes())
        stage.data.mmap2(LIBRARY, 0x100000, str(Path("libsort.so.1").resolve()),
                         build_id=library.build_id)
        for stack, count in [("main qsort merge merge swap", 5), ("main qsort merge compare", 3),
                             ("qsort merge", 1)]:
            addresses = [stage.address(name) if name in ("main", "compare")
                         else library.address(name) - 0x400000 + LIBRARY for name in stack.split()]
            for _ in range(count):
                stage.data.sample(*reversed(addresses))
        stage.data.write()

    @pytest.mark.parametrize("flags, expected", [
        ("--hide libsort", {"main": 5, "main compare": 3, "qsort": 1}),
        ("--api libsort.so.1", {"main qsort": 5, "main qsort compare": 3, "qsort": 1}),
        ("--focus merge", {"merge merge swap": 5, "merge compare": 3, "merge": 1}),
        ("--focus q* --api lib*", {"qsort": 6, "qsort compare": 3}),
        ("--hide libsort --where function==swap", {"main": 5})])
    def test_in_every_command(self, sonde, flags, expected):
        assert stacks(sonde, *flags.split()) == expected
        assert Counter(" ".join(reversed(sample.symbols))
                       for sample in sonde.samples(*flags.split())) == expected
        leaves = Counter()
        for stack, count in expected.items():
            leaves[stack.split()[-1]] += count
        assert column(sonde, "function", "cpu.self", "--no-children", *flags.split()) == leaves

    @pytest.mark.parametrize("flag", ["--hide", "--api", "--focus"])
    def test_a_name_that_matches_nothing(self, sonde, flag):
        assert f"{flag} matches nothing" in sonde("export", flag, "libsrot").stderr


THREADS = [(10, 10, "boss"), (10, 11, "worker 1"), (10, 12, "worker*"), (20, 20, "wörker")]
START = 5 * 10**9


@pytest.fixture
def crowd(program):
    """200 samples, a hundredth of a second apart, as the dictionaries that tests are about."""
    stage = Stage(program, NAMES, Event(fields=WITH_CPU))
    for pid, tid, comm in THREADS:
        stage.start(comm, pid=pid, tid=tid, time=1) if pid == tid else stage.data.comm(
            comm, pid=pid, tid=tid, time=1)
    chance = random.Random(1)
    samples = []
    for index in range(200):
        pid, tid, comm = chance.choice(THREADS)
        stack = chance.choices(NAMES, k=chance.randint(1, 4))
        cpu = chance.randrange(4)
        stage.sample(stack, pid=pid, tid=tid, cpu=cpu, time=START + index * 10**7)
        samples.append({"pid": pid, "tid": tid, "comm": comm, "cpu": cpu, "time": index * 10,
                        "function": stack[-1], "stack": stack})
    stage.data.write()
    return samples


def kept(sonde, *flags):
    """The times of the samples that stay, in ms."""
    rows = table(sonde, "--sort", "time", "--time-quantum", "1ms", *flags)
    return [round(row["time"] * 1000) for row in rows]


SIGNS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
         ">": operator.gt, ">=": operator.ge}
GLOBS = st.sampled_from([*NAMES, "s*", "*a*", "????", "*", "worker*", "w?rker", "boss", "", "*s*e"])


@st.composite
def comparisons(draw):
    """A test's text, its precedence, and what it means."""
    kind = draw(st.sampled_from(["pid", "tid", "cpu", "time", "comm", "function", "stack"]))
    if kind in ("comm", "function", "stack"):
        globs = draw(st.lists(GLOBS, min_size=1, max_size=3))
        quoted = ", ".join(f'"{glob}"' for glob in globs)
        value = f"{{{quoted}}}" if len(globs) > 1 else quoted
        verb = "has" if kind == "stack" else "in" if len(globs) > 1 else "=="
        return f"{kind} {verb} {value}", 3, lambda sample: any(
            fnmatch.fnmatchcase(name, glob) for glob in globs
            for name in (sample[kind] if kind == "stack" else [sample[kind]]))
    numbers = {"cpu": st.integers(0, 4), "time": st.integers(0, 200).map(lambda n: n * 10)}.get(
        kind, st.integers(9, 21))
    low, high, sign = draw(numbers), draw(numbers), draw(st.sampled_from([*SIGNS, "in"]))
    spell = draw(st.sampled_from([lambda n: f"{n}ms", lambda n: f"{n / 1000}s"])) if (
        kind == "time") else str
    if sign == "in":
        return f"{kind} in {{{spell(low)}..{spell(high)}}}", 3, lambda s: low <= s[kind] <= high
    gap = draw(st.sampled_from(["", " "]))
    return f"{kind}{gap}{sign}{gap}{spell(low)}", 3, lambda s: SIGNS[sign](s[kind], low)


def enclosed(test, precedence):
    return test[0] if test[1] >= precedence else f"({test[0]})"


def combinations(tests):
    return st.one_of(
        tests.map(lambda a: ("!" + enclosed(a, 3), 3, lambda s: not a[2](s))),
        st.builds(lambda a, b: (f"{enclosed(a, 2)} && {enclosed(b, 2)}", 2,
                                lambda s: a[2](s) and b[2](s)), tests, tests),
        st.builds(lambda a, b: (f"{a[0]} || {b[0]}", 1,
                                lambda s: a[2](s) or b[2](s)), tests, tests))


TESTS = st.recursive(comparisons(), combinations, max_leaves=6)
repeatable = settings(max_examples=80, deadline=None, derandomize=True, database=None,
                      suppress_health_check=list(HealthCheck))


class TestFilters:
    @repeatable
    @given(test=TESTS)
    def test_any_test_keeps_what_it_means(self, sonde, crowd, test):
        text, _, holds = test
        expected = [sample["time"] for sample in crowd if holds(sample)]
        assert kept(sonde, "--where", text) == expected
        assert [round(sample.time * 1000) - 5000
                for sample in sonde.samples("--where", text)] == expected

    @repeatable
    @given(test=TESTS, data=st.data())
    def test_any_damage_is_parsed_or_pointed_at(self, sonde, crowd, test, data):
        at = data.draw(st.integers(0, len(test[0])))
        damage = data.draw(st.text('()!&|{},."\'\\=<*%1a \n\x1bé', max_size=3))
        text = test[0][:at] + damage + test[0][at + data.draw(st.integers(0, 4)):]
        result = sonde("report", "--format", "csv", "--where", text, status=None)
        if result.status:
            _, shown, caret = result.stderr.splitlines()
            assert result.status == 2
            assert "\x1b" not in result.stderr
            assert caret.strip() == "^" and len(caret) <= len(shown) + 1

    @pytest.mark.parametrize("marked, words", [
        ('comm == "a" && ^t-m > 1', "expected a test"), ("comm ^= a", "=="),
        ('comm == ^"open', "never closed"), ("(cpu == 1^", ")"), ("time > ^soon", "1.5s"),
        ("comm ^< a", "no order"), ("cpu == 1 ^& cpu == 2", "&&"), ("cpu in {1 ^2}", "comma"),
        ("stack ^== a", "has"), ("stack has (^cpu == 1)", "do not differ"), ("^", "expected"),
        ('comm == "wörker" ||^', "expected a test"), ("!" * 100 + "^cpu == 1", "100 deep")])
    def test_the_caret(self, sonde, marked, words):
        text = marked.replace("^", "")
        message, shown, caret = sonde("report", "--where", text, status=2).stderr.splitlines()
        assert words in message
        assert (shown, caret) == ("  " + text, " " * (2 + marked.index("^")) + "^")

    @pytest.mark.parametrize("flags, holds", [
        (["--comms", "boss,worker*"], lambda s: s["comm"] in ("boss", "worker*")),
        (["--where", r'comm == "worker\*"'], lambda s: s["comm"] == "worker*"),
        (["--where", "process == boss && thread != boss"], lambda s: s["tid"] in (11, 12)),
        (["-S", "step", "-d", "demo"], lambda s: s["function"] == "step"),
        (["--pid", "10", "-C", "0,2-3"], lambda s: s["pid"] == 10 and s["cpu"] != 1),
        (["--tid", "11,20"], lambda s: s["tid"] in (11, 20)),
        (["--time", "5.5,5.75 6.9,"], lambda s: 500 <= s["time"] <= 750 or s["time"] >= 1900),
        (["--time", "10%/2,90%-100%"], lambda s: 199 <= s["time"] < 398 or s["time"] >= 1791),
        (["--where", "cpu == 1 || cpu == 2", "--where", "tid == 10"],
         lambda s: s["cpu"] in (1, 2) and s["tid"] == 10)])
    def test_flags(self, sonde, crowd, flags, holds):
        assert kept(sonde, *flags) == [sample["time"] for sample in crowd if holds(sample)]

    @pytest.mark.parametrize("content", [b"step\nscan\n", b"\xef\xbb\xbfstep\r\n\r\nscan "])
    def test_names_from_a_file(self, sonde, crowd, content):
        Path("names").write_bytes(content)
        assert set(column(sonde, "function", "cpu.self", "--no-children", "--symbols",
                          "file://names")) == {"step", "scan"}

    @pytest.mark.parametrize("flags", ["--comms boss", "--symbols step,scan", "--tid 11", "--cpu 1",
                                       "--time 5.5,6", "--pid 20 --percentage relative"])
    def test_the_table_agrees_with_perf(self, sonde, newest_perf, crowd, flags):
        def rows(tool):
            text = tool("report", "--stdio", "-i", "perf.data", "--no-children", "-g", "none", "-n",
                        "--sort", "comm,sym", *flags.split()).stdout
            return sorted(line.split() for line in text.splitlines() if line[:1] not in ("", "#"))

        assert rows(sonde) == rows(newest_perf) != []

    @pytest.mark.parametrize("dimension", ["cpu", "line", "size", "fd"])
    def test_an_unknown_number_is_below_no_other(self, sonde, known, dimension):
        assert stacks(sonde, "--where", f"{dimension} < 10 || {dimension} <= 10") == {}
        assert sum(stacks(sonde, "--where", f"{dimension} != 10").values()) == 100

    def test_a_missing_field_is_explained(self, sonde, known):
        assert "--sample-cpu" in sonde("export", "--where", "cpu == 0").stderr
        assert "record with -b" in sonde.error("report", "--sort", "from,to")


def test_a_test_at_the_limit_of_nesting_can_be_joined(sonde, crowd):
    assert kept(sonde, "--where", "(" * 99 + "cpu == 1" + ")" * 99 + " || cpu == 2") == [
        sample["time"] for sample in crowd if sample["cpu"] in (1, 2)]


def test_a_tree_has_the_paths_of_every_metric(sonde, counted):
    assert [(row["depth"], row["function"], row["cycles:u.self"], row["instructions:u.self"])
            for row in table(sonde, "--view", "top-down", "--metric", "cycles,instructions")] == [
        (0, "main", 0, 0), (1, "solve", 3000, 1500), (1, "parse", 1000, 3000), (2, "scan", 0, 500)]


def test_script_refuses_a_share_of_an_unknown_length(sonde, crowd):
    assert "give seconds" in sonde.error("script", "--time", "10%-20%")
    assert len(sonde.samples("--where", "time < 0.1s")) == 10


@pytest.mark.usefixtures("perf_events")
def test_script_keeps_a_share_of_a_stated_length(sonde, program):
    sonde("record", program("split.c"), 100)
    times = [int(text.replace(".", "")) for text in sonde("script", "--ns", "-F", "time")
             .stdout.replace(":", "").split()]
    early = sonde("script", "-F", "time", "--time", "0%-50%").stdout.split()
    assert len(early) == pytest.approx(sum(2 * t < times[0] + times[-1] for t in times), abs=1)


class TestNamesOfCxx:
    @pytest.fixture(autouse=True)
    def recording(self, program):
        stage = Stage(program, ["main", "_ZN3app5solveIilEEvv"])
        stage.sample("main _ZN3app5solveIilEEvv", 3)
        stage.sample("main", 2)
        stage.data.write()

    def test_a_comma_within_a_name_does_not_end_it(self, sonde):
        assert column(sonde, "function", "cpu.self", "--symbols", "app::solve<int, long>,main") == {
            "app::solve<int, long>": 3, "main": 2}

    @pytest.mark.parametrize("status, arguments", [
        (1, ("report", "--callers", "solve")), (1, ("annotate", "app::solve")),
        (0, ("report", "--focus", "app::solve<...>", "--view", "flat")),
        (0, ("report", "--where", "stack has solve", "--view", "flat"))])
    def test_a_part_of_a_name_gets_the_whole_offered(self, sonde, status, arguments):
        assert "such as 'app::solve<int, long>'" in sonde(*arguments, status=status).stderr

    def test_a_name_that_matches_gets_nothing_offered(self, sonde):
        assert not sonde("report", "--where", "stack has {main, *solve*}", "--view=flat").stderr


@pytest.mark.parametrize("span", ["20%-10%", "6,5.5"])
def test_a_range_of_time_that_runs_backwards_is_refused(sonde, span):
    assert "rising" in sonde("report", "--time", span, status=2).stderr


def test_the_arguments_of_an_operator_are_shortened_like_any_others(sonde, program):
    name = f"_ZmiI100{'A' * 100}EvT_"
    stage = Stage(program, [name])
    stage.sample(name)
    stage.data.write()
    assert " operator-<...> " in sonde("report").stdout


def test_a_tree_says_that_it_is_not_grouped_by_sort(sonde, known):
    assert "whatever --sort" in sonde("report", "--view", "top-down", "--sort", "thread").stderr
    assert not sonde("report", "--view", "top-down").stderr


def test_groups(sonde, crowd):
    for key, name in ("process", "pid"), ("thread", "tid"), ("cpu", "cpu"), ("comm", "comm"):
        assert column(sonde, name, "cpu.self", "--sort", key) == Counter(s[name] for s in crowd)
    assert column(sonde, "time", "cpu.self", "--sort", "time", "--time-quantum", "0.75s") == {
        0: 75, 0.75: 75, 1.5: 50}


def test_branches(sonde, program):
    stage = Stage(program, NAMES, Event(fields=USUAL_FIELDS | Field.BRANCH_STACK))
    calls = [("main", "parse")] * 3 + [("parse", "scan")]
    words = [word for ends in calls for word in (*map(stage.address, ends), 0)]
    stage.sample("main", 2, period=1000, tail=stage.data.pack("13Q", len(calls), *words))
    stage.data.write()
    assert [(row["from"], row["to"], row["samples.self"])
            for row in table(sonde, "--sort", "from,to", "--metric", "samples")] == [
        ("main", "parse", 6), ("parse", "scan", 2)]
    assert re.search(r"25.00% +demo +demo +\[.\] parse +\[.\] scan", sonde("report", "-b").stdout)
    assert "not branches" in sonde.error("export", "-o", "out.data", "--where", "from == main")


def test_recordings_add_up(sonde, known, program):
    rebuilt = Stage(program, ["tidy", "step", "main"])
    rebuilt.sample("main step", 30, period=1000)
    rebuilt.sample("main tidy", 70, period=1000)
    rebuilt.data.lost(50)
    rebuilt.data.write("second.data")
    both = "-i", "perf.data", "-i", "second.data"
    found = [(row["function"], row["cpu.self_percent"]) for row in table(sonde, *both)]
    assert found[:2] == [("step", 50), ("tidy", 35)] and len(found) == 6
    summary = sonde("report", *both).stdout
    assert "200 samples" in summary and "50 samples lost" in summary and "second.data" in summary
    assert "--view lines -i perf.data -i second.data" in summary
    assert len(sonde.samples(*both)) == 200
    assert "only one -i" in sonde.error("evlist", *both)


def test_hostile_names_stay_text(sonde, program):
    names = ["=1+1", "+cmd", "-2", "@sum", " =x", 'a,"b";c', "tab\there", b"\xff\x1b[2J"]
    stage = Stage(program, ["main"])
    for pid, name in enumerate(names, 1):
        stage.start(name, pid=pid)
        stage.sample("main", 20 - pid, pid=pid)
    stage.data.write()
    text = sonde("report", "--sort", "comm", "--format", "csv").stdout
    plain = ['a,"b";c', r"tab\x09here", r"\xff\x1b[2J"]
    assert [row["comm"] for row in csv.DictReader(io.StringIO(text))] == [
        "'" + name for name in names[:5]] + plain
    assert [row["comm"] for row in table(sonde, "--sort", "comm")] == names[:5] + plain
    assert "\x1b" not in sonde("report", "--view", "flat", "--sort", "comm").stdout


def test_annotate_reads_a_glob_as_a_filter_does(sonde, program, tool):
    stage = Stage(program, ["cut", "star*", "stars"])
    tool("objcopy")(os.fsdecode(b"--redefine-sym=cut=cut_end\xf0"), stage.binary, "odd")
    assert "no function" in sonde.error("annotate", "./odd", "*u*_end")
    rows = json.loads(sonde("annotate", "--format", "json", "./odd", r"star\*").stdout)["rows"]
    assert {row["function"] for row in rows} == {"star*"}


def test_annotate_takes_a_backslash_as_part_of_a_name(sonde, program, tool):
    stage = Stage(program, ["parse", "scan"])
    tool("objcopy")(r"--redefine-sym=parse=App\parse", stage.binary, "odd")
    for glob in r"App\parse", r"App\p*", r"App\*":
        rows = json.loads(sonde("annotate", "--format", "json", "./odd", glob).stdout)["rows"]
        assert {row["function"] for row in rows} == {r"App\parse"}
