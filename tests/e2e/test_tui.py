"""The terminal interface, driven in tmux on recordings whose answers are known."""

import os
import re
import random
import select
import signal
from pathlib import Path

import pytest

from harness.perfdata import Event
from harness.process import wait_until
from harness.stage import Stage
from harness.tmux import Screen

NAMES = ["main", "parse", "scan", "solve", "step"]
COLOUR = re.compile(r"\033\[(\d+;)*(3[0-8]|4[0-8])(;\d+)*m")


def shown(*rows):
    """A pattern for lines that follow one another. Each row is words in the order of its line."""
    words = [[rf"(?<![\w.]){re.escape(word)}(?!\w)" for word in row.split()] for row in rows]
    return "\n".join(f"^.*{'.*'.join(line)}.*" for line in words)


@pytest.fixture
def known(program):
    """The thread `reader` does all the parsing, which takes 35%."""
    stage = Stage(program, NAMES)
    stage.data.fork(tid=101)
    stage.data.comm("reader", tid=101)
    for stack, count in [("main solve step", 41), ("main solve", 5),
                         ("main solve solve step+8", 17), ("main", 2)]:
        stage.sample(stack, count, period=1000)
    stage.sample("main parse scan", 23, period=1000, tid=101)
    stage.sample("main parse step", 12, period=1000, tid=101)
    stage.data.write()
    return stage


@pytest.fixture
def screen(sonde, known):
    """The list. The test must leave it at its first window."""
    screen = Screen(sonde, "report", "--view", "flat")
    screen.expect("step", selected=True)
    yield screen
    screen.quit()


class TestOpening:
    @pytest.mark.parametrize("size", [(80, 24), (200, 50)])
    def test_every_window(self, sonde, known, size):
        screen = Screen(sonde, "report", size=size)
        screen.expect("100 samples of cpu-clock")
        screen.expect(shown("70.0% 70.0% step demo"), selected=True)
        screen.press("2")
        screen.expect(shown("70.0% 70.0% step", "23.0% 23.0% scan", "5.0% 63.0% solve",
                            "2.0% 100.0% main", "0.0% 35.0% parse"))
        screen.press("3")
        screen.expect(shown("100.0% 2.0% main", "63.0% 5.0% solve", "41.0% 41.0% step",
                            "17.0% 0.0% solve", "35.0% 0.0% parse", "23.0% scan", "12.0% step"))
        screen.press("4")
        screen.expect(shown("70.0% step", "23.0% scan", "5.0% solve", "2.0% main"))
        screen.press("5")
        row = screen.expect("solve +▏parse").splitlines()[5]
        assert row.index("▏parse") == round(0.63 * size[0])
        screen.press("?")
        screen.expect(shown("c callers and callees"))
        screen.press("q")
        screen.expect("▏parse")
        screen.quit()

    @pytest.mark.parametrize("flags, rows", [
        ("--sort comm", ["65.0% demo", "35.0% reader"]),
        ("--children", ["100.0% main", "70.0% step"]),
        ("--view bottom-up", ["▸ step", "▸ scan"]),
        ("-g caller", ["▾ main", "▾ solve"]),
        ("--callers solv?", ["63.0% caller main", "63.0% total solve", "5.0% self", "58.0% step"]),
        ("--view addresses", ["53.0% step+0x4", "23.0% scan+0x4", "17.0% step+0x8"]),
        ("--tui --focus parse", ["Showing 35 samples"])])
    def test_flags_choose_the_first_window(self, sonde, known, flags, rows):
        screen = Screen(sonde, "report", *flags.split())
        screen.expect(shown(*rows))
        screen.expect("q quit")
        screen.quit()

    @pytest.mark.parametrize("flags, term", [
        ("--stdio", "xterm"), ("--format text", "xterm"), ("--view flat --stdio", "xterm"),
        ("-g none -t ,", "xterm"), ("", "dumb"), ("", "no-such-terminal")])
    def test_prints_instead(self, sonde, known, flags, term):
        screen = Screen(sonde, "report", *flags.split(), size=(100, 100), env={"TERM": term})
        screen.expect("scan")
        screen.finish()

    def test_refusals(self, sonde, known):
        assert "needs a terminal" in sonde.error("report", "--tui")
        assert "--stdio" in sonde.error("report", "--tui", "--format", "csv")
        for flags, term, message in [("--tui", "dumb", "terminal of type 'dumb'"),
                                     ("--callers=nobody", "xterm", "no stack has a function")]:
            screen = Screen(sonde, "report", flags, env={"TERM": term})
            screen.expect(message)
            screen.finish(1)

    def test_no_samples(self, sonde, program):
        Stage(program, NAMES).data.write()
        screen = Screen(sonde, "report")
        screen.expect("Warning +the recording has no samples")
        screen.type("23\t45acdqxqtq>k<mqo2")
        screen.expect(r"Warning: the recording has no samples(.|\n)*There are no samples")
        screen.press("W")
        screen.expect("more often\\s+with\\s+-F")
        screen.press("q")
        screen.quit()


class TestWindows:
    def test_summary_leads_to_callers(self, sonde, known):
        screen = Screen(sonde, "report")
        screen.expect("step", selected=True)
        screen.press("Down", "Down", "c")
        screen.expect(shown("63.0% total solve"), selected=True)
        screen.press("End", "Enter")
        screen.expect(shown("58.0% caller solve", "12.0% caller parse", "70.0% total step"))
        screen.press("Escape")
        screen.expect(shown("58.0% callee step"), selected=True)
        screen.press("q")
        screen.expect("Top functions")
        screen.quit()

    def test_a_page_shows_nothing_of_an_earlier_one(self, sonde, known):
        screen = Screen(sonde, "report", env={"MALLOC_PERTURB_": str(0xff ^ ord("#"))})
        assert "#" not in screen.expect("q quit")
        screen.press("W")
        screen.expect("There are no warnings")
        screen.press("q")
        screen.quit()

    def test_tree_opens_and_closes(self, screen):
        screen.press("3", "C")
        screen.expect(r"▸ main.*\n\n")
        screen.press("+")
        screen.expect(shown("▾ main", "▸ solve", "▸ parse"))
        screen.press("Down", "e")
        screen.expect(shown("▾ solve", "41.0% step", "▾ solve", "17.0% step", "▸ parse"))
        screen.press("Right", "Left", "Left")
        screen.expect(shown("63.0% ▸ solve"), selected=True)
        screen.press("4", "E")
        screen.expect(shown("70.0% step", "58.0% solve", "41.0% main", "17.0% solve", "17.0% main",
                            "12.0% parse", "12.0% main", "23.0% scan"))

    def test_cursor_and_open_rows_outlast_a_new_question(self, screen):
        screen.press("3", "C", "Enter", "End", "Enter", "End")
        screen.expect(shown("12.0% step"), selected=True)
        screen.type("wcomm == reader\n")
        screen.expect(shown("34.3% step"), selected=True)

    def test_flame_graph(self, screen):
        screen.press("5", "Down", "Down", "Right")
        screen.expect(r"Total 35\.0% .* parse")
        screen.press("Enter", "Down", "Right")
        text = screen.expect(r"Total 12\.0% .*Self 12\.0% +step")
        assert "solve" not in text and text.splitlines()[6].index("▏step") == round(80 * 23 / 35)
        screen.press("Escape")
        screen.expect("▏solve +▏parse")

    def test_search(self, screen):
        screen.type("/S\n")
        screen.expect("Nothing here has 'S'")
        screen.type("/a\n")
        for key, name in [("n", "scan"), ("n", "main"), ("N", "parse"), ("3", "main")]:
            screen.expect(name, selected=True)
            screen.press(key)
        screen.type("C/scan\n")
        screen.expect(shown("23.0% scan"), selected=True)
        screen.type("5/pars\n")
        screen.expect(r"Total 35\.0% .* parse")

    def test_deep_and_narrow_places_can_be_reached(self, sonde, program):
        names = [f"level{number}" for number in range(120)]
        stage = Stage(program, [*names, "rare"])
        stage.sample(names, 999)
        stage.sample([*names[:100], "rare"])
        stage.data.write()
        screen = Screen(sonde, "report", "--view", "top-down")
        screen.expect("level0", selected=True)
        screen.type("/rare\n")
        screen.expect(shown("0.1% rare"), selected=True)
        screen.type("5n")
        screen.expect(r"Total 0\.1% .* rare(.|\n)*^▏rare")
        screen.quit()

    def test_lines_are_read_when_first_needed(self, sonde, program):
        Path("one.c").write_text("void work(void)\n{\n}\nvoid _start(void) {}\n")
        stage = Stage(program, NAMES)
        stage.binary = program(Path("one.c").resolve(), "-g", "-nostdlib", "-static",
                               "-Wl,-Ttext=0x401000", f"-Wl,--build-id=0x{'ab' * 20}")
        stage.build_id = b"\xab" * 20
        stage.start("one")
        stage.sample("main+0")
        stage.data.write()
        screen = Screen(sonde, "report")
        screen.expect("work", selected=True)
        screen.type("sline\n")
        screen.expect(r"100\.0% .* one\.c:[23]")
        screen.quit()

    def test_names_stay_text(self, sonde, program):
        names = ["f\033[2J\a", "語" * 70]
        stage = Stage(program, names)
        stage.sample(names)
        stage.data.write()
        for language, wide in [("C.UTF-8", "語"), ("C", r"\? \?")]:
            screen = Screen(sonde, "report", env={"LANG": language})
            for key in "12345":
                screen.expect("q quit")
                screen.press(key, *(["E"] if key == "4" else []))
                text = screen.expect(r"f\\x1b\[2J\\x07")
                assert re.search(wide, text) and text.isascii() == (language == "C")
            screen.quit()


class TestQuestions:
    def test_zoom_to_a_thread(self, screen):
        screen.press("t")
        screen.expect(shown("65.0% demo", "35.0% 101 reader"))
        screen.press("Down", "Enter")
        screen.expect(r"35 samples.* 35\.0% of all › thread 101:reader")
        screen.expect(shown("65.7% scan", "34.3% step"))
        screen.press("F")
        screen.expect(shown("23.0% scan", "12.0% step"))
        screen.press("t")
        screen.expect(shown("70.0% step", "23.0% scan"))

    def test_zooms_nest_and_come_undone(self, screen):
        screen.press("End", ">")
        screen.expect("35 samples.*under parse")
        screen.type("/step\n>")
        screen.expect("12 samples.*under parse › under step")
        screen.press("Escape")
        screen.expect("35 samples.*under parse$")
        screen.press("m", "<")
        screen.expect("100 samples")

    def test_zoom_to_an_object_and_fold_one(self, sonde, program):
        stage = Stage(program, NAMES)
        stage.sample("main ?", 3)
        stage.sample("main")
        stage.data.write()
        screen = Screen(sonde, "report", "--view", "flat")
        screen.expect(shown("75.0% [unknown]"), selected=True)
        screen.press("d")
        screen.expect(r"3 samples.*object \[unknown\]")
        screen.press("d", "x")
        screen.expect(shown("100.0% 100.0% main"))
        screen.quit()

    def test_sort_and_zoom_into_a_row(self, screen):
        screen.type("scolour\n")
        screen.expect("unknown sort key 'colour'")
        screen.type("\x15cpu\n")
        screen.expect("record with --sample-cpu")
        screen.type("\x15comm\n")
        screen.press("Down", "Enter")
        screen.expect(shown("comm reader", "Function", "65.7% scan"))
        screen.press("Escape")
        screen.expect(shown("35.0% reader"), selected=True)

    def test_order_and_limit(self, screen):
        screen.type("oL50\n")
        screen.expect(shown("100.0% main", "70.0% step", "63.0% solve") + r"\n\n")

    def test_filter_points_at_a_mistake(self, screen):
        screen.type('wstack has "solve" && tine > 0\n')
        line, caret = screen.expect(r"\^").splitlines()[-2:]
        assert caret.index("^") == line.index("tine")
        screen.press("Right", "Right", "DC", "m", "End", "BSpace", "BSpace", "=", "0", "Enter")
        screen.expect('63 samples.*where stack has "solve" && time >=0')
        screen.type("w\x15comm == nobody\n")
        screen.expect("No samples pass")
        for key in "345":
            screen.press(key, "Down", "Enter", "E", "Right")
        screen.type("w\x15\n")
        screen.expect("100 samples")

    def test_metrics(self, sonde, program):
        stage = Stage(program, NAMES, Event("cycles", 0, 0), Event("instructions", 0, 1))
        for stack, event, period in [("main parse", 0, 100), ("main solve", 0, 300),
                                     ("main parse", 1, 300), ("main solve", 1, 200)]:
            stage.sample(stack, period=period, event=event)
        stage.data.write()
        screen = Screen(sonde, "report", "--view", "flat", size=(120, 24))
        screen.expect(shown("75.0% solve", "25.0% parse"))
        screen.press("Tab")
        screen.expect(shown("60.0% parse", "40.0% solve"))
        screen.type("3Minstructions/cycles\n")
        screen.expect(shown("1.250 main", "0.667 solve", "3.000 parse"))
        screen.quit()


class TestTerminal:
    def test_any_keys_in_any_order(self, sonde, known):
        keys = [*"12345/nNWim?ac>tdkx<wso\tMFL+-eEC \n\n\n", "comm\n", "line\n", "st\n", "é",
                *(f"\033O{arrow}" for arrow in "ABBBCD"), "\033[6~", "\033[4~"]
        screen = Screen(sonde, "report")
        screen.expect("q quit")
        choose = random.Random(1).choices
        for _ in range(10):
            screen.type("".join(choose(keys, k=150)))
            screen.press("Escape")
        screen.type("1/the end\n")
        screen.expect("Nothing here has 'the end'")
        screen.press("1")
        screen.quit()

    def test_resize(self, screen):
        screen.press("5")
        for columns, lines in [(200, 50), (3, 2), (100, 30)]:
            screen.resize(columns, lines)
            screen.type("1234?qw")
            screen.press("Escape", "5")
        text = screen.expect("^▏solve {57}▏parse")
        assert "q quit" in text.splitlines()[29]

    @pytest.mark.parametrize("term", ["tmux-256color", "xterm-256color"])
    def test_mouse(self, sonde, known, term):
        screen = Screen(sonde, "report", env={"TERM": term})
        screen.click(screen.expect("Top-down").index("Top-down"), 0)
        screen.expect("▾ main", selected=True)
        screen.click(40, 4)
        screen.expect("▾ solve", selected=True)
        screen.click(40, 4)
        screen.expect("▸ solve", selected=True)
        screen.click(40, 4, button=65)
        screen.expect(shown("12.0% step"), selected=True)
        screen.press("5")
        screen.click(60, 5)
        screen.expect(r"Total 35\.0% .* parse")
        screen.quit()

    @pytest.mark.parametrize("no_color", ["", "1"])
    def test_no_color(self, sonde, known, no_color):
        screen = Screen(sonde, "report", "--view", "flat", env={"NO_COLOR": no_color})
        screen.expect("step", selected=True)
        styled = screen.text(styled=True)
        screen.press("5")
        screen.expect("▏parse")
        assert bool(COLOUR.search(styled + screen.text(styled=True))) != bool(no_color)
        screen.quit()

    @pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "ABRT", "SEGV"])
    def test_restored_after_a_signal(self, sonde, known, name):
        number = signal.Signals[f"SIG{name}"]
        screen = Screen(sonde.limited(core=0), "report", env={"ASAN_OPTIONS": "handle_segv=0"})
        screen.expect("q quit")
        assert not screen.is_restored()
        if name == "INT":
            screen.press("C-c")
        else:
            os.kill(screen.pid, number)
        screen.finish(128 + number)

    def test_suspend(self, screen):
        screen.press("Down")
        screen.expect("scan", selected=True)
        screen.press("C-z")
        screen.expect("Stopped")
        assert screen.is_restored()
        screen.resize(100, 30)
        screen.type("fg\n")
        screen.expect("scan", selected=True)
        assert "q quit" in screen.expect("q quit").splitlines()[29]
        screen.click(10, 5)
        screen.expect("solve", selected=True)

    def test_killed_while_suspended_it_leaves_the_terminal_alone(self, sonde, known):
        screen = Screen(sonde, "report")
        screen.expect("q quit")
        screen.press("C-z")
        screen.expect("Stopped")
        screen.type("stty -ixon; kill %1; bg; wait %1; stty -a | grep -o .ixon\n")
        screen.expect("^-ixon")

    def test_ends_at_a_hang_up_that_sends_no_signal(self, sonde, known):
        screen = Screen(sonde.under("env", "--ignore-signal=HUP"), "report")
        screen.expect("q quit")
        process = os.pidfd_open(screen.pid)
        screen.hang_up()
        try:
            wait_until(lambda: select.select([process], [], [], 0)[0], "sonde to end", 30)
        finally:
            os.close(process)
