"""sonde report: perf's layouts, and real programs in those and in the summary."""

import random
import re
import textwrap
from pathlib import Path

import pytest

from harness.perfdata import USUAL_FIELDS, Event, Field
from harness.programs import SOURCES
from harness.stage import Stage, branching
from harness.text import section

FLAT = ("--no-children", "-g", "none")


@pytest.fixture
def known(program):
    return branching(program)


def body(text):
    """The lines that are neither comments nor empty."""
    return [line.rstrip() for line in text.splitlines() if line and not line.startswith("#")]


def report(tool, *flags):
    return body(tool("report", "--stdio", "-i", "perf.data", *flags).stdout)


def rows(tool, *flags):
    return [[cell.strip() for cell in line.split("|")]
            for line in report(tool, "-g", "none", "-t", "|", *flags)]


def shares(tool, *flags):
    """Maps each function to its total and self cost, in percent."""
    found = {}
    for total, own, name in reversed(rows(tool, "--children", "-s", "sym", *flags)):
        found[name[4:]] = float(total[:-1]), float(own[:-1])
    return found


def graph_of(name, tool, *flags):
    """The lines under one function's row."""
    lines = report(tool, *flags)
    heads = [index for index, line in enumerate(lines) if "[.]" in line] + [len(lines)]
    start = next(index for index in heads if lines[index].endswith(f"[.] {name}"))
    return textwrap.dedent("\n".join(lines[start + 1:heads[heads.index(start) + 1]]))


def drawn(text):
    return textwrap.dedent(text).strip("\n")


class TestTable:
    def test_whole_layout(self, sonde, known):
        result = sonde("report", "--stdio", "-g", "none", "-n", "--show-total-period")
        assert [line.rstrip() for line in result.stdout.splitlines()][:17] == drawn("""
            # To display the perf.data header info, please use --header/--header-only options.
            #
            #
            # Total Lost Samples: 0
            #
            # Samples: 100  of event 'cpu-clock'
            # Event count (approx.): 100000
            #
            # Children      Self       Samples        Period  Command  Shared Object  Symbol
            # ........  ........  ............  ............  .......  .............  .........
            #
               100.00%     2.00%             2          2000  demo     demo           [.] main
                69.00%    69.00%            69         69000  demo     demo           [.] step
                63.00%     5.00%             5          5000  demo     demo           [.] solve
                34.00%     0.00%             0             0  demo     demo           [.] parse
                23.00%    23.00%            23         23000  demo     demo           [.] scan
                 1.00%     1.00%             1          1000  demo     demo           [.] tidy
            """).splitlines()
        assert result.stderr == ""

    @pytest.mark.parametrize("flags", [
        "--stdio", "-n", "--show-total-period", "-s sym", "--children", "--no-children", "-g", "-G",
        "--percent-limit 0", "-t ,", "-U", "--header", "--no-call-graph"])
    def test_any_of_perfs_flags_gives_the_table(self, sonde, known, flags):
        assert "# Samples: 100  of event" in sonde("report", *flags.split()).stdout

    def test_the_last_of_children_and_no_children_wins(self, sonde, known):
        assert "# Overhead" in sonde("report", "--children", "--no-children").stdout
        assert "# Children" in sonde("report", "--no-children", "--children").stdout

    def test_percent_limit_hides_rows_and_branches(self, sonde, known):
        assert list(shares(sonde, "--percent-limit", "34")) == ["parse", "solve", "step", "main"]
        assert graph_of("step", sonde, "-g", "folded", "--percent-limit", "20") == (
            "41.00% main;solve;step")

    def test_max_stack_keeps_the_innermost_frames(self, sonde, known):
        assert shares(sonde, "--max-stack", "2")["main"] == (8, 2)

    def test_shares_go_by_period(self, sonde, program):
        stage = Stage(program, ["often", "heavy"])
        stage.sample("often", 9, period=1)
        stage.sample("heavy", 1, period=27)
        stage.data.write()
        assert rows(sonde, "--no-children", "-n", "-s", "sym") == [
            ["75.00%", "1", "[.] heavy"], ["25.00%", "9", "[.] often"]]

    def test_equal_rows_go_by_name(self, sonde, program):
        stage = Stage(program, list("dbca"))
        for name in "cadb":
            stage.sample(name)
        stage.data.write()
        assert [name[-1] for _, name in rows(sonde, "--no-children", "-s", "sym")] == list("abcd")

    @pytest.mark.parametrize("keys, expected", [
        ("comm", "60.00% demo; 30.00% renamed; 10.00% other"),
        ("pid", "50.00% 100:demo; 40.00% 101:renamed; 10.00% 200:other"),
        ("tid", "50.00% 100:demo; 40.00% 101:renamed; 10.00% 200:other"),
        ("tgid", "90.00% 100:demo; 10.00% 200:other"),
        ("cpu", "80.00% 001; 20.00% 012"),
        ("dso", "100.00% demo"),
        ("symbol", "60.00% [.] f; 40.00% [.] g"),
        ("symoff", "50.00% [.] f+0x4; 40.00% [.] g+0x4; 10.00% [.] f+0x9"),
        ("sym,comm", "60.00% [.] f demo; 30.00% [.] g renamed; 10.00% [.] g other"),
        ("+cpu", "50.00% demo demo [.] f 001; 30.00% renamed demo [.] g 001; "
                 "10.00% demo demo [.] f 012; 10.00% other demo [.] g 012")])
    def test_sort_keys(self, sonde, program, keys, expected):
        stage = Stage(program, ["f", "g"], Event(fields=USUAL_FIELDS | Field.CPU))
        stage.data.fork(tid=101)
        stage.start("other", pid=200)
        stage.sample("f", 5, cpu=1)
        stage.sample("g", 1, pid=200, cpu=12)
        stage.sample("f+9", 1, tid=101, cpu=12)
        stage.data.comm("renamed", tid=101)
        stage.sample("g", 3, tid=101, cpu=1)
        stage.data.write()
        assert "; ".join(map(" ".join, rows(sonde, "--no-children", "-s", keys))) == expected

    def test_a_section_for_each_event_with_samples(self, sonde, program):
        stage = Stage(program, ["f", "g"], Event(), Event("cs", config=3),
                      Event("faults", config=2))
        stage.sample("f", 2500)
        stage.sample("g", 3, event=2, period=7)
        stage.data.write()
        text = sonde("report", *FLAT, "-s", "sym").stdout
        assert re.findall(r"Samples: (.*) of event '(.*)'\n.*: (\d+)", text) == [
            ("2K", "cpu-clock", "2500"), ("3 ", "faults", "21")]
        assert body(text) == ["   100.00%  [.] f", "   100.00%  [.] g"]
        assert re.search(r"Also +faults", sonde("report").stdout)

    def test_the_separator_is_in_no_name(self, sonde, program):
        stage = Stage(program, ["pair<a,b>"])
        stage.sample("pair<a,b>")
        stage.data.write()
        assert report(sonde, *FLAT, "-t", ",", "-s", "sym") == [" 100.00%,[.] pair<a.b>"]

    def test_hide_unresolved(self, sonde, program):
        stage = Stage(program, ["main", "f"])
        stage.sample("main ? f")
        stage.sample("main ?", 3)
        stage.data.write()
        assert shares(sonde)["[unknown]"] == (100, 75)
        assert shares(sonde, "-U") == {"main": (100, 0), "f": (100, 100)}

    def test_a_recording_without_stacks(self, sonde, program):
        stage = Stage(program, ["f"], Event(fields=USUAL_FIELDS & ~Field.CALLCHAIN))
        stage.sample("f")
        stage.data.write()
        text = sonde("report", "--children", "-g", "-s", "sym").stdout
        assert body(text) == ["   100.00%  [.] f"]
        assert "no stacks" in text.splitlines()[0]
        assert section(sonde("report").stdout, "by self cost") == [["100.0%", "f", "demo"]]

    @pytest.mark.parametrize("flags", [(), ("--stdio",), ("-q",)])
    def test_no_samples(self, sonde, program, flags):
        Stage(program, ["f"]).data.write()
        result = sonde("report", *flags)
        assert (result.stdout + result.stderr).count("no samples") == 1

    def test_notices_are_comments_unless_a_program_reads_the_table(self, sonde, known):
        known.data.lost(50)
        known.data.write()
        result = sonde("report", "--stdio")
        assert re.match(r"# Warning: .*lost", result.stdout) and result.stderr == ""
        assert "# Total Lost Samples: 50\n" in result.stdout
        for flags in ["-q"], ["-t", ","], ["--stats"]:
            result = sonde("report", *flags)
            assert "lost" in result.stderr and "Warning" not in result.stdout
        assert "#" not in sonde("report", "-q").stdout

    def test_stats(self, sonde, known):
        assert sonde("report", "--stats").stdout == "\n" + drawn("""
            Aggregated stats:
                           TOTAL events:        102
                            COMM events:          1  ( 1.0%)
                          SAMPLE events:        100  (98.0%)
                           MMAP2 events:          1  ( 1.0%)
            cpu-clock stats:
                          SAMPLE events:        100
            """) + "\n"

    def test_header(self, sonde, known):
        header = sonde("report", "--header-only").stdout
        assert "# arch : x86_64\n" in header and body(header) == []
        whole = sonde("report", "--header").stdout
        assert whole.startswith(header) and "[.] step" in whole

    @pytest.mark.parametrize("flags, words", [
        ("--sort comm,colour", ["colour", "line", "object"]), ("--sort ,", ["sort key"]),
        ("-g graph,sideways", ["sideways", "fractal"]), ("-g graph,101", ["101"]),
        ("-g 1,2.5", ["2.5"]), ("-g branch", ["branch"]), ("--percent-limit many", ["many"]),
        ("-t .", ["separator"]), ("--hierarchy", ["--hierarchy"]), ("--mem-mode", ["--mem-mode"]),
        ("--no-demangle", ["demangle"]), ("-i absent", ["absent"])])
    def test_mistakes_are_named(self, sonde, known, flags, words):
        line = sonde.error("report", *flags.split())
        assert all(word in line for word in words), line

    def test_flags_for_perfs_insides_change_nothing(self, sonde, known):
        assert report(sonde, "--addr2line=none", "--stdio-color", "never") == report(sonde)

    def test_a_full_disk_is_an_error(self, sonde, known):
        line = sonde.under("sh", "-c", '"$@" >/dev/full', "sh").error("report")
        assert "No space left" in line


class TestCallGraph:
    def test_callers_first_with_children(self, sonde, known):
        assert graph_of("solve", sonde) == drawn("""
            |
            |--58.00%--solve
            |          |
            |          |--41.00%--step
            |          |
            |           --17.00%--solve
            |                     step
            |
             --5.00%--main
                       solve
            """)

    def test_callees_first_without_children(self, sonde, known):
        assert graph_of("step", sonde, "--no-children", "-g", "count") == drawn("""
            |
            ---step
               |
               |--58--solve
               |          |
               |          |--41--main
               |          |
               |           --17--solve
               |                     main
               |
                --11--parse
                          main
            """)

    def test_fractal_is_relative_and_adds_up(self, sonde, known):
        assert graph_of("step", sonde, "--no-children", "-g", "fractal,20") == drawn("""
            |
            ---step
               |
               |--84.06%--solve
               |          |
               |          |--70.69%--main
               |          |
               |           --29.31%--solve
               |                     main
                --15.94%--[...]
            """)

    def test_flat(self, sonde, known):
        assert graph_of("step", sonde, "--no-children", "-g", "flat,20,period") == drawn("""
            41000
                 step
                 solve
                 main
            """)

    @pytest.mark.parametrize("flags, expected", [
        ("-g folded", "41.00% step;solve;main|17.00% step;solve;solve;main|11.00% step;parse;main"),
        ("-g count,17,folded", "41 step;solve;main|17 step;solve;solve;main"),
        ("-g 0,fol,1,caller", "41.00% main;solve;step"),
        ("--call-graph=folded,20 -G", "41.00% main;solve;step"),
        ("-gfolded,20,address", "41.00% step +4;solve +3;main +3"),
        ("-g folded,50", "")])
    def test_folded_and_the_words_of_the_option(self, sonde, known, flags, expected):
        lines = graph_of("step", sonde, "--no-children", *flags.split()).splitlines()
        assert "|".join(lines) == expected

    def test_address_tells_places_in_one_function_apart(self, sonde, known):
        text = graph_of("step", sonde, "--no-children", "-g", "address")
        assert "--52.00%--step +4" in text and "--17.00%--step +8" in text

    def test_very_deep_stacks(self, sonde, program):
        stage = Stage(program, ["main", "down", "leaf"])
        for depth in range(7000, 0, -35):
            stage.sample(["main", *["down"] * depth, "leaf"])
        stage.data.write()
        small_stack = sonde.limited(stack=512 * 1024)
        assert shares(small_stack)["down"] == (100, 0)
        folded = graph_of("leaf", small_stack, "-g", "folded,0").splitlines()
        assert sorted(line.count("down") for line in folded) == list(range(35, 7001, 35))
        assert graph_of("leaf", small_stack, "-g", "graph,90").count("down") == 35 * 21
        assert re.search(r"down \(x\d+\)", small_stack("report").stdout)

    def test_random_stacks_against_a_plain_count(self, sonde, program):
        chance = random.Random(1)
        stage = Stage(program, list("abcde"))
        stacks = [chance.choices("abcde", k=chance.randint(1, 40)) for _ in range(300)]
        for stack in stacks:
            stage.sample(stack)
        stage.data.write()
        for name in "abcde":
            tails = [";".join(stack[0 if stack[-1] == name else stack.index(name):])
                     for stack in stacks if name in stack]
            assert set(graph_of(name, sonde, "-g", "folded,0,count").splitlines()) == {
                f"{tails.count(tail)} {tail}" for tail in tails}


class TestAgainstPerf:
    @pytest.mark.parametrize("flags", [
        "", "-n --show-total-period", "--no-children", "--no-children -g", "--no-children -G",
        "-g callee", "-g none", "-g fractal", "-g fractal,20,callee", "-g fractal,period",
        "-g graph,12,period", "-g graph,0,1", "-g folded", "-g folded,0,2,callee -t :",
        "--no-children -g flat", "-s sym", "-s sym --no-children", "-s dso", "-s comm",
        "-s pid,sym,dso", "-s tgid,sym", "-t , -n", "-q", "--percent-limit 20",
        "--max-stack 2 --no-children", "--stats"])
    def test_line_for_line(self, sonde, newest_perf, known, flags):
        def lines(tool):
            text = tool("report", "--stdio", "-i", "perf.data", *flags.split()).stdout
            # perf prints a stray mark after the name that stands for the rest.
            text = text.replace("[...] (inlined)", "[...]")
            return [line for line in text.splitlines() if not line.startswith("# (Tip")]

        assert lines(sonde) == lines(newest_perf)

    @pytest.mark.usefixtures("perf_events")
    @pytest.mark.parametrize("mode", ["fp", "dwarf"])
    def test_files_that_perf_recorded(self, sonde, each_perf, program, mode):
        split = program("split.c", "-O0", "-fno-omit-frame-pointer")
        each_perf("record", "-e", "cpu-clock:u", "-F", "999", "--no-bpf-event", "-m", "16M",
                  "--call-graph", mode, "-o", "perf.data", split)
        ours, theirs = shares(sonde, "--no-inline"), shares(each_perf, "--no-inline")
        for name, share in ("sixty", 60), ("thirty", 30), ("ten", 10):
            assert ours[name][0] == pytest.approx(share, abs=3)
            assert ours[name][1] == theirs[name][1]
        assert ours["main"][0] > 97

    @pytest.mark.usefixtures("perf_events")
    def test_a_file_that_sonde_recorded(self, sonde, newest_perf, program):
        sonde("record", program("report_shapes.cc"))
        ours, theirs = shares(sonde, "--no-inline"), shares(newest_perf, "--no-inline")
        for name in "host", "descend":
            assert ours[name] == theirs[name]
        flags = "--no-children", "-g", "folded,5,count", "--no-inline"
        chains = [graph_of("descend", tool, *flags).partition(";main")[0]
                  for tool in (sonde, newest_perf)]
        assert chains[0] == chains[1] and chains[0].count("descend") == 21


@pytest.mark.usefixtures("perf_events")
class TestRealPrograms:
    def test_split(self, sonde, program):
        sonde("record", program("split.c"))
        table = shares(sonde)
        summary = sonde("report").stdout
        top = section(summary, "by self cost")[:3]
        for row, (name, share) in zip(top, [("sixty", 60), ("thirty", 30), ("ten", 10)]):
            assert table[name] == pytest.approx((share, share), abs=3)
            assert row[2:] == [name, "split"]
            assert float(row[0][:-1]) == pytest.approx(share, abs=3)
        assert section(summary, "by total cost")[0][2] == "main"
        assert re.search(r"main\s.*> sixty", summary.partition("Hottest call path")[2], re.DOTALL)
        # A stray sample may give the loader's _start a small row of its own.
        assert not any("_start" in line.split() and re.search(r"\d\d\.\d%", line)
                       for line in summary.splitlines())
        assert re.search(r"Health +\d.\d% of stacks truncated, 0 samples lost", summary)

    def test_recursion_inlining_lines_and_long_names(self, sonde, program):
        sonde("record", program("report_shapes.cc"))
        third = pytest.approx(33.3, abs=3)
        table = shares(sonde)
        assert table["descend"] == (third, third) and table["host"] == (third, third)
        assert table["guest (inlined)"] == (third, 0)
        assert "guest (inlined)" not in shares(sonde, "--no-inline")
        box = next(name for name in table if name.startswith("shapes::Box<std::map<"))
        assert table[box] == (third, third) and len(box) > 200

        source = (SOURCES / "report_shapes.cc").read_text().splitlines()
        lines = {name: "report_shapes.cc:%d" % next(
            number for number, line in enumerate(source, 1) if f"the call in {name}" in line)
            for name in ("guest", "host")}
        by_line = {row[2]: float(row[0][:-1]) for row in rows(sonde, "-s", "srcline")}
        assert by_line[lines["guest"]] == third and by_line[lines["host"]] == third
        assert rows(sonde, "--no-children", "-s", "srcfile")[0][1] == "burn.h"
        assert f"host {lines['host']};guest {lines['guest']} (inlined)" in graph_of(
            "host", sonde, "-g", "folded,srcline")

        summary = sonde("report").stdout
        top = [row[2] for row in section(summary, "by self cost")[:3]]
        assert {"descend", "host"} < set(top)
        assert any(re.fullmatch(r"shapes::Box<.*\.\.\..*>::fill", name) for name in top)
        assert max(map(len, summary.splitlines())) <= 100

    def test_truncated_is_a_root_frame(self, sonde, program):
        sonde("record", "--call-graph", "dwarf,64", program("report_shapes.cc"))
        assert shares(sonde)["[truncated]"][0] > 30
        assert "--[truncated]" in graph_of("descend", sonde, "-s", "sym")
        assert re.match(r"Warning .*truncated", sonde("report").stdout, re.DOTALL)


@pytest.mark.parametrize("flags", ["", "--stdio", "-g flat", "-g folded,address -t ,", "--stats",
                                   "-s pid,tgid,symoff,srcline"])
def test_control_characters_stay_text(sonde, program, flags):
    stage = Stage(program, ["main", "f\033[2J\a"], Event("ev\033c"))
    stage.data.fork(tid=101)
    stage.data.comm(b"t\033]0;\n\x9b\xff", tid=101)
    stage.sample("main")
    stage.sample(["main", "f\033[2J\a"], 2, tid=101)
    stage.data.write(Path("perf.data"))
    result = sonde("report", *flags.split())
    assert (result.stdout + result.stderr).replace("\n", "").isprintable()
    assert "ev\\x1bc" in result.stdout
    if flags != "--stats":
        assert "f\\x1b[2J\\x07" in result.stdout and "t\\x1b]0;\\x0a\\x9b\\xff" in result.stdout


def test_raw_records_are_left_to_script(sonde):
    assert "sonde script -D" in sonde.error("report", "-D")


def test_a_flat_table_still_knows_what_only_callers_tell(sonde, program):
    """Otherwise it looks at nothing but each stack's leaf."""
    stage = Stage(program, ["main", "solve", "step"])
    stage.sample("main step", 2)
    stage.sample("main " + "solve " * 125 + "step", 1)
    stage.sample("main solve", 1)
    stage.data.write()
    assert "25.0% of the stacks are truncated" in sonde("report", "--stdio", *FLAT).stdout
    text = sonde("report", "--stdio", "-n", *FLAT, "--where", 'stack has "solve"').stdout
    assert re.findall(r"% +(\d+) .*\[\.\] (\w+)", text) == [("1", "solve"), ("1", "step")]
