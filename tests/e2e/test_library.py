"""libsonde, through the examples and through tests/programs/embedded.c."""

import csv
import errno
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness.perfdata import PID
from harness.programs import SOURCES
from harness.stage import BASE, Stage

CHECKOUT = SOURCES.parents[1]
HEADER = CHECKOUT / "include/sonde/sonde.h"
STACKS = {"main solve step": 5, "main parse": 3, "main": 2}


@pytest.fixture
def library(sonde):
    path = sonde.path.parent / "libsonde.so"
    assert path.is_file(), f"{path} is missing: run ./dev build"
    return path


@pytest.fixture
def linked(library, program, tool):
    """Builds an example, or a test program, against the library."""
    flags = [f"-I{CHECKOUT}/include", library, f"-Wl,-rpath,{library.parent}"]
    if b"libasan" in library.read_bytes():
        flags.append("-fsanitize=address,undefined")
    return lambda source: tool(program(source, *flags))


@pytest.fixture
def example(linked):
    return lambda name: linked(CHECKOUT / f"examples/{name}.c")


@pytest.fixture
def embedded(linked):
    return linked("embedded.c")


@pytest.fixture
def known(program):
    stage = Stage(program, ["main", "parse", "solve", "step"])
    for stack, count in STACKS.items():
        stage.sample(stack, count, period=1000)
    stage.data.write()
    return stage


def rows(result):
    return list(csv.DictReader(result.stdout.splitlines()))


def test_the_library_exports_what_the_header_declares(library, tool):
    declared = set(re.findall(r"\b(sonde_\w+)\(", HEADER.read_text()))
    lines = tool(shutil.which("nm"))("-D", "--defined-only", library).stdout.splitlines()
    exported = {line.split()[2] for line in lines} - {"SONDE_0.1"}
    assert len(declared) > 20
    assert exported == {f"{name}@@SONDE_0.1" for name in declared}


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_header_compiles_alone(tool, language, standard):
    tool(shutil.which("gcc"))("-x", language, f"-std={standard}", "-Wall", "-Wextra", "-pedantic",
                              "-Werror", "-fsyntax-only", HEADER)


def test_each_record_has_its_own_type(example, known):
    known.data.fork(pid=77)
    known.data.comm("child", pid=77)
    known.sample("main parse", pid=77)
    known.data.lost(9, pid=77)
    known.data.exit(pid=77)
    known.data.write()
    result = example("walk")()
    assert result.stdout.splitlines() == [
        f"{PID} name demo", f"{PID} map {BASE:#x} {known.binary}",
        *(f"{PID} sample demo: {' < '.join(reversed(stack.split()))}"
          for stack, count in STACKS.items() for _ in range(count)),
        f"77 fork from {PID}", "77 name child", "77 sample child: parse < main", "77 lost 9",
        "77 exit"]
    assert "lost" in result.stderr


def test_a_long_stream_comes_whole_and_in_time_order(example, program):
    stage = Stage(program, ["main", "parse", "solve", "step"])
    for round_start in range(10**9, 10**9 + 3000, 100):
        for name, first in ("solve", 1), ("parse", 0):
            for time in range(round_start + first, round_start + 100, 2):
                stage.sample(name, time=time + 10**12)
        stage.data.finish_round()
    stage.data.write()
    names = [line.split()[-1] for line in example("walk")().stdout.splitlines()[2:]]
    assert names == ["parse", "solve"] * 1500


def test_a_cut_file_is_read_with_a_notice(example, known):
    Path("perf.data").write_bytes(known.data.as_file(finished=False)[:-5])
    walked, asked = example("walk")(), example("query")()
    assert walked.stdout.count(" sample ") == 9
    assert "55.56% step" in asked.stdout
    assert "perf.data" in walked.stderr and walked.stderr == asked.stderr


def test_the_query_example(example, known):
    assert example("query")().stdout.split() == (
        "50.00% step 30.00% parse 20.00% main 0.00% solve".split())
    assert "100.00% parse" in example("query")("perf.data", 'stack has "parse"').stdout
    assert "such as 'parse'" in example("query")("perf.data", 'function == "pars"').stderr


def test_a_recording_without_samples(example, embedded, program):
    Stage(program, ["main", "parse", "solve", "step"]).data.write()
    result = example("query")()
    assert result.stdout == "" and "no samples" in result.stderr
    assert rows(embedded("samples", "perf.data")) == []


def test_samples_and_stacks_as_columns(embedded, known):
    frames = rows(embedded("stacks", "perf.data"))
    samples = rows(embedded("samples", "perf.data"))
    stacks = [" ".join(frame["function"] for frame in reversed(frames)
                       if frame["stack"] == sample["stack"]) for sample in samples]
    assert Counter(stacks) == STACKS
    assert [sample["function"] for sample in samples] == [stack.split()[-1] for stack in stacks]
    assert [frame["depth"] for frame in frames] == list("012010")
    assert {(row["period"], row["pid"], row["cpu"], row["comm"], row["object"])
            for row in samples} == {("1000", str(PID), "", "demo", str(known.binary))}


@pytest.mark.parametrize("query", [
    {"view": "flat", "metric": "samples"}, {"view": "top-down"}, {"view": "bottom-up"},
    {"view": "lines"}, {"view": "addresses"}, {"callers": "solve"},
    {"view": "flat", "sort": "comm,function", "where": 'function != "main"'}])
def test_a_query_gives_the_table_of_the_command(embedded, sonde, known, query):
    flags = [f"--{name}={value}" for name, value in query.items()]
    expected = sonde("report", "--format=csv", *flags).stdout.replace("false", "0")
    assert len(expected.splitlines()) > 2
    assert embedded("query", "perf.data", *(flag[2:] for flag in flags)).stdout == expected


def test_a_bad_query_says_why_and_leaves_the_profile_usable(embedded, known):
    mistakes = {"view=flame": "top-down", "view=summary": "flat", "view=callers": "its name",
                "metric=joy": "joy", "sort=colour": "colour", "where=comm ==": "at byte 8",
                "where=colour == 1": "colour", "callers=nobody": "nobody",
                "sort=symbol_from": "branches"}
    words = [word for mistake in mistakes for word in (mistake, "then")]
    lines = embedded("query", "perf.data", *words, "metric=samples").stdout.splitlines()
    for line, hint in zip(lines, mistakes.values()):
        assert line.startswith(f"error {errno.EINVAL}: ") and hint in line
    assert lines[len(mistakes) + 1].startswith("5,50.0000,")


def test_files_that_cannot_be_read(embedded, example):
    assert embedded("samples", "missing").stdout.startswith(f"error {errno.ENOENT}: cannot open")
    Path("text").write_text("This is no recording.\n" * 9)
    assert embedded("samples", "text").stdout.startswith(f"error {errno.EINVAL}: text")
    assert "text" in example("walk").error("text")


def test_options_of_other_versions(embedded, known):
    older, newer, unknown, unsized, flag = embedded("options", "perf.data").stdout.splitlines()
    assert older == newer == "ok"
    assert "upgrade" in unknown and "sizeof" in unsized and "0x8" in flag


@pytest.mark.usefixtures("perf_events")
def test_lines_and_inlined_calls(embedded, sonde, program):
    sonde("record", "-e", "cpu-clock:u", "--call-graph", "dwarf", program("split.c"), "50")
    call = (SOURCES / "split.c").read_text().splitlines().index("    sixty(total);") + 1
    frames = rows(embedded("lines", "perf.data"))
    assert {("main", str(SOURCES / "split.c"), str(call), "0")} <= {
        (row["function"], row["file"], row["line"], row["flags"]) for row in frames}
    assert {row["flags"] for row in frames if row["function"] == "burn"} == {"2"}
    assert {row["file"] for row in rows(embedded("stacks", "perf.data"))} == {""}
    assert "burn.h" in embedded("query", "perf.data", "view=flat", "then", "view=lines").stdout


@pytest.mark.usefixtures("perf_events")
def test_the_count_example(example):
    assert 1000 <= int(example("count")("page-faults").stdout.split()[1]) < 2000
    assert "page-faults" in example("count").error("page-fault")


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("scope, pages, threads", [("process", 7000, 3), ("thread", 1000, 1)])
def test_counting(embedded, scope, pages, threads):
    result = embedded("count", scope)
    first, paused, resumed = [line.split() for line in result.stdout.splitlines()]
    assert pages <= int(first[0]) < 2 * pages
    assert int(first[1]) > threads * 30e6
    assert paused == first
    assert 1000 <= int(resumed[0]) - int(first[0]) < 2000
    assert first[2] == "nan" and "duration_time" in result.stderr


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("scope, callers", [("process", {"run_all", "early", "late"}),
                                            ("thread", {"run_all"})])
def test_sampling(embedded, scope, callers):
    lines = embedded("sample", scope).stdout.splitlines()
    stacks = [line.split(";") for line in lines if "spend;" in line]
    assert {stack[stack.index("spend") + 1] for stack in stacks} == callers
    assert {stack[-1] for stack in stacks if "run_all" in stack} == {"_start"}
    assert not [line for line in lines if "pipeline_dispatch" in line or "sampler_drain" in line]
    assert [line for line in lines if line.startswith("outcome")] == ["outcome 2", "outcome 0"]
    signals = [line for line in lines if line.startswith("Sig")]
    assert len(signals) == 6 and signals[:3] == signals[3:]


@pytest.mark.usefixtures("perf_events")
def test_the_watch_example(example):
    last = example("watch")().stdout.splitlines()[-1]
    in_work, samples = map(int, re.findall(r"\d+", last))
    assert samples >= 30 and in_work > samples / 2


@pytest.mark.parametrize("name", ["watch", "count"])
def test_a_refusal_by_the_kernel_is_explained(example, program, name):
    refused = example(name).under(program("refuse_events.c"), str(errno.EACCES))
    assert "perf_event" in refused.error()
