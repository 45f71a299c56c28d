"""Bad files and flags get one clear line, and never a crash."""

import os
import random
import struct
import re
from pathlib import Path

import pytest

from harness.perfdata import Event, Feature, Recording, Type
from harness.puppet import Puppet
from harness.text import parse_script

READERS = ["report", "script", "export"]
HOSTILE = b"\x1b]0;owned\x07\x1b[2J\r\n\xc2\x9b\xff\xe2\x80\xae"


def small():
    data = Recording()
    data.comm("demo")
    data.mmap2(0x400000, 0x1000, "/no/such/demo", build_id=b"\1" * 20)
    data.fork(tid=101)
    for index in range(20):
        data.sample(0x400010 + index, 0x400200)
    data.build_id("/no/such/demo", b"\1" * 20)
    return data


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize("contents, complaint", [
    (None, "No such file"), (b"", "is empty"), (b"\x7fELF" + bytes(200), "not a perf.data"),
    (b"PERFILE2", "truncated"), (small().as_file()[:150], "truncated"),
], ids=["missing", "empty", "foreign", "magic", "header"])
def test_a_file_that_cannot_be_read(sonde, command, contents, complaint):
    if contents is not None:
        Path("bad.data").write_bytes(contents)
    message = sonde.error(command, "-i", "bad.data")
    assert "bad.data" in message and complaint in message


@pytest.mark.parametrize("arguments, complaint", [
    (["frobnicate"], "unknown command 'frobnicate'"),
    (["record", "--frobnicate", "true"], "unknown option --frobnicate"),
    (["record", "-qY", "true"], "unknown option -Y"),
    (["record"], "nothing to record"),
    (["record", "-F"], "needs a value"),
    (["record", "-F", "fast", "true"], "'fast'"),
    (["record", "-F0", "true"], "'0'"),
    (["record", "-F9", "-c9", "true"], "only one"),
    (["record", "-m", "lots", "true"], "'lots'"),
    (["record", "-k", "sundial", "true"], "'sundial'"),
    (["record", "-z=23", "true"], "'23'"),
    (["record", "--duration", "-1", "true"], "'-1'"),
    (["record", "--call-graph", "dwarf,99999", "true"], "'99999'"),
    (["record", "--call-graph", "magic", "true"], "'magic'"),
    (["record", "--overwrite", "true"], "--overwrite: sonde does not have"),
    (["record", "--quiet=yes", "true"], "takes no value"),
    (["record", "--d", "1", "true"], "ambiguous"),
    (["record", "-p", ""], "empty"),
    (["script", "stray"], "'stray'"),
    (["script", "--max-stack", "-3"], "'-3'"),
    (["export", "--format", "vhs"], "'vhs'"),
], ids=lambda value: " ".join(value) if isinstance(value, list) else "")
def test_a_bad_command_line(sonde, folder, arguments, complaint):
    assert complaint in sonde.error(*arguments)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("command", ["record", *READERS])
def test_help(sonde, command):
    assert command in sonde("--help").stdout
    text = sonde(command, "--help").stdout
    assert text == sonde("help", command).stdout
    assert f"Usage: sonde {command}" in text and "Examples:" in text


@pytest.mark.parametrize("command", READERS)
def test_someone_elses_file_needs_force(sonde, command):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(small().write(), 12345, 12345)
    assert "--force" in sonde.error(command)
    assert "demo" in sonde(command, "-f").stdout


@pytest.mark.parametrize("pipe", [False, True])
def test_a_cut_file_gives_every_whole_sample(sonde, pipe):
    data = small()
    whole = data.as_pipe() if pipe else data.as_file()
    for kept in 0, 7, 19:
        sample = data.records[3 + kept]
        Path("perf.data").write_bytes(whole[:whole.index(sample) + len(sample) // 2])
        result = sonde("script")
        assert len(parse_script(result.stdout)) == kept
        assert "truncated" in result.stderr


def test_a_file_without_its_end(sonde):
    for contents in small().as_file(finished=False), small().as_file()[:-40]:
        Path("perf.data").write_bytes(contents)
        result = sonde("script")
        assert len(parse_script(result.stdout)) == 20
        assert "truncated" in result.stderr


@pytest.mark.usefixtures("perf_events")
def test_a_cut_recording_of_our_own_keeps_its_names(sonde, puppet):
    running = Puppet.start(sonde, "record", puppet)
    running.warm_up(sonde)
    flushed = Path("perf.data").stat().st_size
    running.order("main", 100)
    running.exit()
    running.process.finish()
    whole = Path("perf.data").read_bytes()
    end = sum(struct.unpack_from("2Q", whole, 40))  # Of the records.
    everything = sonde.samples()
    counts = []
    for size in flushed + 1, (flushed + end) // 2, end - 1:
        Path("cut.data").write_bytes(whole[:size])
        result = sonde("script", "-i", "cut.data")
        samples = parse_script(result.stdout)
        assert samples == everything[:len(samples)]
        assert "truncated" in result.stderr
        counts.append(len(samples))
    assert 0 < counts[0] <= counts[1] <= counts[2]
    assert counts[0] < len(everything)


def test_damaged_records(sonde):
    data = small()
    data.raw(Type.SAMPLE, data.pack("6Q", 1, 0x400000, 0, 5, 1, 2**61))
    data.sample(0x400000)
    data.records.append(data.pack("IHH", Type.SAMPLE, 0, 0))
    data.sample(0x400000)
    data.write()
    result = sonde("script")
    assert len(parse_script(result.stdout)) == 21
    assert "1 damaged record" in result.stderr and "damaged near byte" in result.stderr


def damage(contents, seed):
    choice = random.Random(seed)
    damaged = bytearray(contents)
    for _ in range(choice.choice([1, 3, 20])):
        damaged[choice.randrange(8, len(damaged))] = choice.choice([0, 1, 0x7f, 0x80, 0xff])
    return damaged


def assert_damage_never_crashes(sonde):
    whole = Path("perf.data").read_bytes()
    for seed in range(90):
        Path("perf.data").write_bytes(damage(whole, seed))
        result = sonde(READERS[seed % 3], status=None)
        assert result.status == 0 or len(result.stderr.splitlines()) == 1


def test_seeded_damage_never_crashes(sonde):
    small().write()
    assert_damage_never_crashes(sonde)


@pytest.mark.slow  # No two recordings are alike, so each run tries other damage.
@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("level", ["0", "3"])
def test_random_damage_never_crashes(sonde, program, level):
    sonde("record", f"-z{level}", program("split.c", "-static"), "15")
    assert_damage_never_crashes(sonde)


@pytest.mark.parametrize("arguments", [
    ["report"], ["report", "--stdio", "--header"], ["report", "--stats"], ["script", "--header"],
    ["export"],
], ids=" ".join)
def test_control_characters_never_reach_the_terminal(sonde, arguments):
    data = Recording(Event(name="clock\x1b[31m"))
    data.features[Feature.HOSTNAME] = data.string(HOSTILE)
    data.features[Feature.COMMAND_LINE] = data.strings(["perf", "\x1b[2J"])
    data.comm(HOSTILE[:15])
    data.mmap2(0x400000, 0x1000, b"/" + HOSTILE)
    data.sample(0x400010)
    data.write()
    result = sonde(*arguments)
    text = result.stdout_bytes.decode() + result.stderr
    assert "\\x1b" in text
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_control_characters_in_an_error(sonde):
    assert "no\\x1b[2J\\x0afile" in sonde.error("script", "-i", "no\x1b[2J\nfile")
