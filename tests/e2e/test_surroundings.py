"""Files as people save and name them, and pipes that close early."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import PID, Recording

SAVINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \t\n\n"),
    "no final newline": lambda text: text.rstrip(),
    "all at once": lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n").rstrip(),
}
MAP_SAVINGS = SAVINGS | {
    "cr": lambda text: text.replace("\n", "\r"),
    "0x": lambda text: text.replace("400", "0x400").replace(" 100", " 0X100"),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_configuration_file_however_it_was_saved(sonde, saving):
    Path("config").write_bytes(SAVINGS[saving]("[report]\nchildren\n[record]\nfreq=99\n").encode())
    result = sonde("config", env={"SONDE_CONFIG": "config"})
    assert (result.stdout, result.stderr) == ("report.children=true\nrecord.freq=99\n", "")


@pytest.mark.parametrize("saving", MAP_SAVINGS)
def test_a_jit_map_however_it_was_saved(sonde, saving):
    data = Recording()
    data.mmap2(0x400000, 0x1000, "//anon")
    data.sample(0x400010, 0x400110)
    data.write()
    Path("root/tmp").mkdir(parents=True)
    text = MAP_SAVINGS[saving]("400000 100 a leaf\n400100 100 caller\n")
    Path(f"root/tmp/perf-{PID}.map").write_bytes(text.encode())
    assert sonde.folded("--symfs", "root") == {("caller", "a leaf"): 1}


@pytest.mark.usefixtures("perf_events")
def test_paths_with_spaces_and_other_scripts(sonde, program):
    sonde = sonde.under("env", "LANG=C")
    home = Path("мои файлы/資料 (1)")
    home.mkdir(parents=True)
    app = shutil.copy(program("split.c", "-static"), home / "برنامج é")
    sonde("record", "-o", home / "запись 1", app, "100")
    sonde("archive", "-i", home / "запись 1", "-o", home / "보관 1.tar")
    app.unlink()
    for name in "запись 1", "보관 1.tar":
        text = sonde("script", "-i", home / name).stdout
        assert any("sixty" in line and str(app) in line for line in text.splitlines())
    sonde("export", "--format", "folded", "-i", home / "запись 1", "-o", home / "έξοδος 1")
    assert "sixty" in (home / "έξοδος 1").read_text()


@pytest.mark.parametrize("ignored", [False, True], ids=["sigpipe", "sigpipe ignored"])
@pytest.mark.parametrize("taken", [10, 5 * 2**20], ids=["early", "from the second thread"])
def test_a_closed_pipe_ends_script_quietly(sonde, taken, ignored):
    data = Recording()
    data.sample(*range(0x400000, 0x400100))
    data.records *= 1000
    data.write()
    launcher = ["env", "--ignore-signal=PIPE"] if ignored else []
    running = sonde.under(*launcher).start("script", stdout=subprocess.PIPE)
    with running.popen.stdout as pipe:
        assert len(pipe.read(taken)) == taken
    assert running.finish(1 if ignored else -signal.SIGPIPE).stderr == ""


@pytest.mark.parametrize("line", ["report", "export", "export --format perf", "html -o -"])
def test_a_closed_pipe_ends_the_others_quietly(sonde, line):
    data = Recording()
    data.sample(0x10)
    data.write()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = sonde.under("env", "--ignore-signal=PIPE")(*line.split(), stdout=pipe, status=1)
    assert [said for said in result.stderr.splitlines() if "warning" not in said] == []
