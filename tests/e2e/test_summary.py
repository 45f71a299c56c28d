"""The summary that sonde report prints, in a pipe and on a terminal."""

import fcntl
import os
import pty
import re
import struct
import termios
import time

import pytest

from harness.stage import Stage, branching
from harness.text import section


@pytest.fixture
def known(program):
    return branching(program)


class Terminal:
    def __init__(self, columns):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def start(self, tool, *arguments, **options):
        self.process = tool.start(*arguments, stdout=self.slave, stderr=self.slave, **options)
        return self

    def text(self):
        self.process.finish(0)
        os.close(self.slave)
        with open(self.master, "rb", buffering=0) as screen:
            shown = b""
            try:
                while chunk := screen.read(65536):
                    shown += chunk
            except OSError:  # A terminal's end of file.
                pass
        return shown.decode().replace("\r\n", "\n")


class TestSummary:
    def test_known_answers(self, sonde, known):
        text = sonde("report", "-f", "--no-inline", "--max-stack", "9", "-i", "./perf.data").stdout
        assert "100 samples of cpu-clock" in text
        assert section(text, "by self cost") == [
            ["69.0%", "69.0%", "step", "demo"], ["23.0%", "23.0%", "scan", "demo"],
            ["5.0%", "63.0%", "solve", "demo"], ["2.0%", "100.0%", "main", "demo"],
            ["1.0%", "1.0%", "tidy", "demo"]]
        assert [row[2] for row in section(text, "by total cost")] == [
            "main", "step", "solve", "parse", "scan", "tidy"]
        assert section(text, "Hottest call path") == [
            ["100.0%", "main"], ["63.0%", "> solve"], ["41.0%", "> step"]]
        assert "truncated" not in text, "nothing is known of how these stacks ended"
        hints = re.findall(r"sonde (report .*?)(?:  #.*)?$", text, re.MULTILINE)
        assert hints
        for hint in hints:
            assert "-i ./perf.data" in hint and "step" in sonde(*hint.split()).stdout

    def test_wrappers_make_way_in_the_total_list(self, sonde, program):
        wrappers = [f"wrap{number}" for number in range(12)]
        workers = [f"work{number}" for number in range(5)]
        stage = Stage(program, ["_start", "main", *wrappers, *workers, "spin"])
        for worker in workers:
            stage.sample(["_start", "main", *wrappers, worker, "spin"])
        stage.data.write()
        assert {row[2] for row in section(sonde("report").stdout, "by total cost")} == {
            "main", "wrap11", "spin", *workers}

    @pytest.mark.parametrize("columns", [50, 80, 200])
    def test_fits_the_terminal(self, sonde, program, columns):
        names = [f"outer::{'inner::' * number}box<{'pair<語,' * number}int{'>' * number}>::get"
                 for number in range(30)]
        stage = Stage(program, names)
        for depth in range(1, 31):
            stage.sample(names[:depth], depth)
        stage.data.write()
        text = Terminal(columns).start(sonde, "report", env={"NO_COLOR": "1"}).text()
        lines = [line for line in text.splitlines() if "sonde report" not in line]
        assert 24 <= len(text.splitlines()) <= (35 if columns >= 80 else 40)
        assert columns - 10 < max(len(line) + line.count("語") for line in lines) <= columns
        assert all(row[2].endswith("::get") for row in section(text, "by self cost"))

    def test_colour_only_on_a_terminal_that_wants_it(self, sonde, known):
        plain = sonde("report").stdout
        coloured = Terminal(100).start(sonde, "report").text()
        assert "\033" not in plain and "\033[1m" in coloured
        assert re.sub("\033\\[[0-9]*m", "", coloured).endswith(plain)
        assert "\033[1m" not in Terminal(100).start(sonde, "report", env={"NO_COLOR": "1"}).text()

    @pytest.mark.parametrize("flag", ["-f", "--no-call-graph"])
    def test_progress_shows_and_is_gone_before_the_report(self, sonde, known, flag):
        known.sample("main tidy", 20000)
        os.mkfifo("slow")
        with open(os.open("slow", os.O_RDWR), "wb") as pipe, open("slow", "rb") as reader:
            terminal = Terminal(100).start(sonde, "report", "-i", "-", flag, stdin=reader)
            data = known.data.as_pipe()
            pipe.write(data[:len(data) // 2])
            pipe.flush()
            time.sleep(1)
            pipe.write(data[len(data) // 2:])
        progress, _, shown = terminal.text().rpartition("\r")
        assert re.search("[A-Za-z]{4}", progress) and "\n" not in progress
        assert "tidy" in shown
