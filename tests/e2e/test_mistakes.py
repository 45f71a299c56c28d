"""A mistake on the command line is named, and costs the user nothing."""

import os
import shutil
from pathlib import Path

import pytest

from harness.perfdata import Recording


@pytest.fixture
def recording():
    data = Recording()
    data.sample(0x10)
    return data.write()


@pytest.mark.parametrize("command", ["html", "export", "timechart"])
def test_a_recording_on_standard_input_is_not_written_over(sonde, recording, command):
    before = recording.read_bytes()
    with recording.open() as file:
        assert "recording itself" in sonde.error(command, "-i", "-", "-o", recording, stdin=file)
    assert recording.read_bytes() == before


@pytest.mark.usefixtures("recording")
@pytest.mark.parametrize("line, complaint", [
    ("report --stats --tasks", "give one"),
    ("report --list --marks", "give one"),
    ("report --counters --callers main", "give one"),
    ("report --header-only --format json", "leave out --format"),
])
def test_what_has_no_effect_is_warned_of(sonde, line, complaint):
    result = sonde(*line.split())
    assert complaint in result.stderr and result.stdout


@pytest.mark.usefixtures("recording")
@pytest.mark.parametrize("line, complaint", [
    ("report perf.data", "name a recording with -i"),
    ("buildid-cache app", "'app'; see"),
    ("archive -i perf.data other.data", "give one recording"),
    ("stat record true", "perf's 'stat record'"),
    ("stat report", "perf's 'stat report'"),
])
def test_what_cannot_be_done_is_refused(sonde, line, complaint):
    assert complaint in sonde.error(*line.split())


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, len], ids=["pipe", "folder", "missing"])
def test_a_list_of_names_must_be_a_file(sonde, make):
    make("names")
    assert "names is not a readable" in sonde.error("report", "--symbols", "file://names")


@pytest.mark.parametrize("line", ["list sw --help", "archive perf.data -h", "help -h"])
def test_help_comes_wherever_it_is_asked_for(sonde, line):
    assert sonde(*line.split()).stdout.startswith("Usage: sonde")


def test_a_program_is_not_taken_for_a_module_by_its_folder(sonde, program):
    Path(".kodi").mkdir()
    shutil.copy(program("split.c"), ".kodi/app.kotlin")
    assert "/main " in sonde("probe", "-D", "main", ".kodi/app.kotlin").stdout
