"""A probe is hit exactly as often as its function is called or its line runs, whatever the compiler
made of them. The counts follow from the programs in tests/programs/sites."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness.programs import SOURCES

FOLDER = SOURCES / "sites"
COLLECT = ("-ffunction-sections", "-Wl,--gc-sections")
LLD = "-fuse-ld=lld"
BUILDS = {
    "gcc": ("gcc", *COLLECT),
    "gcc-dwarf4-lld": ("gcc", "-gdwarf-4", LLD, *COLLECT),
    "gcc-lto": ("gcc", "-flto"),
    "gcc-O0": ("gcc", "-O0"),
    "gcc-dwo": ("gcc", "-gsplit-dwarf"),
    "gcc-dwz": ("gcc",),
    "clang-lld": ("clang", LLD, *COLLECT),
    "clang-dwarf4": ("clang", "-gdwarf-4", *COLLECT),
    "clang-dwp": ("clang", "-gsplit-dwarf"),
}
CALLS = {
    "twice": 12, "shared": 20, "wrapper": 10, "repeated": 3, "cloned": 10, "with_cold_part": 10,
    "split": 21, "namesake": 2, "namesake@other.c": 1, "name*@sites/main.c": 1, "twice:4": 7,
}
RUNS = {
    "twice_first": 12, "twice_high": 7, "twice_low": 5, "shared_first": 20, "shared_high": 6,
    "nested_call": 10, "inline_call": 10, "cold_line": 1, "split_loop": 44, "loop_head": 10,
    "macro": 10, "first_case": 1, "joint_case": 2, "last_line": 10, "unrolled": 3,
    "threaded": 21,
}


def line_of(word):
    """FILE:LINE of the line that ends in this comment."""
    [place] = [f"{path.name}:{number}" for path in FOLDER.iterdir()
               for number, text in enumerate(path.read_text().splitlines(), 1)
               if text.endswith(f"/* {word} */")]
    return place


def number_of(word):
    return int(line_of(word).split(":")[1])


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds in a folder of its own, since split DWARF is written beside the objects."""
    programs = {}

    def build(name):
        if name not in programs:
            folder = tmp_path_factory.mktemp(name)
            compiler, *flags = BUILDS[name]
            run(compiler, "-O2", "-g", *(flag for flag in flags if flag not in (LLD, COLLECT[1])),
                "-c", FOLDER / "main.c", FOLDER / "other.c", cwd=folder)
            run(compiler, "-O2", "-g", *flags, "main.o", "other.o", "-o", "sites", cwd=folder)
            if name.endswith("dwp"):
                run("llvm-dwp", "-e", "sites", "-o", "sites.dwp", cwd=folder)
                for path in folder.glob("*.dwo"):
                    path.unlink()
            if name.endswith("dwz"):
                shutil.copy(folder / "sites", folder / "twin")
                run("dwz", "-m", folder / "common", "sites", "twin", cwd=folder)
            programs[name] = folder / "sites"
        return programs[name]
    return build


def count_hits(prober, program, places):
    hits = prober(program, *(f"p{i}={place}" for i, place in enumerate(places)))
    counts = Counter(re.search(r":p(\d+)", hit.event)[1] for hit in hits)
    return {place: counts[str(i)] for i, place in enumerate(places)}


def listing(sonde, program, lines):
    """The heading, and the number, or None, and the text of each line."""
    heading, *rows = sonde("probe", "-x", program, "-L", lines).stdout.splitlines()
    return heading, [(int(row[:7]) if row[:7].strip() else None, row[9:]) for row in rows]


def marked_words(rows):
    return {match[1] for number, text in rows
            if number is not None and (match := re.search(r"/\* (\w+) \*/$", text))}


def refusal(sonde, program, *arguments):
    result = sonde("probe", "-x", program, *arguments, status=None)
    assert result.status > 0, result.stdout
    return result.stderr


@pytest.mark.parametrize("build", BUILDS)
def test_hits_are_the_programs_calls_and_lines(prober, built, build):
    expected = CALLS | {line_of(word): count for word, count in RUNS.items()}
    assert count_hits(prober, built(build), expected) == expected


def test_clones_are_hit_once_a_call_without_dwarf(prober, built, tmp_path):
    bare = tmp_path / "bare"
    run("strip", "--strip-debug", "-o", bare, built("gcc"))
    symbols = run("nm", bare)
    for clone in "cloned.constprop", "with_cold_part.cold", "split.part":
        assert clone in symbols
    # Only the calls of `split` through the pointer reach its symbol.
    expected = {"cloned": 10, "with_cold_part": 10, "split": 10, "namesake": 2}
    assert count_hits(prober, bare, expected) == expected


def test_a_part_that_is_inlined_back_is_no_call(prober, program):
    assert len(prober(program("self_inlined.c"), "rejoined", arguments=["even"])) == 1


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp_names_as_the_source_writes_them(prober, program, compiler):
    expected = {
        "shapes::Box<int>::fill": 2, "Box<double>::fill": 3, "shapes::Box::fill": 5,
        "Shape::Shape": 1, "Shape::~Shape": 1, "Shape::operator()": 4, "Shape::operator<": 6,
        "Shape::operator*": 7, "Shape::touch": 8, "shapes::draw": 30, "draw(int)": 9,
        "draw(const char *)": 10, "draw(const std::string &, unsigned long)": 11, "title": 11,
        "convert<char>": 12, "shapes::convert": 25, "hidden(int)": 14, "hidden(const char*)": 15,
        "shapes::dr*": 30, "_ZN6shapes4drawEi": 9, line_of("in_lambda"): 15,
    }
    assert count_hits(prober, program("sites/names.cc", compiler=compiler), expected) == expected


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_as_the_source_writes_them(prober, tmp_path, flags):
    run("rustc", "-O", "-g", "--edition=2021", *flags, FOLDER / "names.rs", cwd=tmp_path)
    expected = {
        "names::shapes::Square::side": 2, "Square::area": 3, "<Square as Area>::area": 3,
        "Area::area": 3, "Square::touch": 4, "shapes::keep": 11, "keep::<u8>": 5, "keep<u64>": 6,
    }
    assert count_hits(prober, tmp_path / "names", expected) == expected


@pytest.mark.slow
def test_go_names_as_the_source_writes_them(prober, tmp_path):
    run("go", "build", FOLDER / "names.go", cwd=tmp_path,
        env=os.environ | {"GOCACHE": str(tmp_path / "cache")})
    expected = {"main.(*square).grow": 2, "main.folded": 3, "main.keep": 4, line_of("go_line"): 2,
                "main.(*square).grow:1": 2}
    assert count_hits(prober, tmp_path / "names", expected) == expected


@pytest.mark.parametrize("build", BUILDS)
def test_lines_of_an_inline_function(sonde, built, build):
    heading, rows = listing(sonde, built(build), "twice")
    assert heading == f"<twice@{FOLDER}/main.c:0>"
    assert rows[0][0] == 0 and "int twice(int value)" in rows[0][1]
    assert marked_words(rows) == {"twice_first", "twice_high", "twice_low"}
    assert [text.strip() for _, text in rows[-2:]] == ["/* no_code */", "}"]


@pytest.mark.parametrize("lines",
                         ["twice:2-4", "twice:2+3", "twice@main.c:2-4", "twice:2-4@main.c"])
def test_a_range_of_a_function(sonde, built, lines):
    heading, rows = listing(sonde, built("gcc"), lines)
    assert heading == f"<twice@{FOLDER}/main.c:2>"
    assert [number for number, _ in rows] == [2, 3, 4]


@pytest.mark.parametrize("build", ["gcc", "clang-lld"])
def test_a_range_of_a_file_marks_declarations_and_nested_calls(sonde, built, build):
    call = number_of("nested_call")
    heading, rows = listing(sonde, built(build), f"main.c:{call - 2}-{call}")
    assert heading == f"<{FOLDER}/main.c:{call - 2}>"
    assert [number for number, _ in rows] == [call - 2, None, call]


@pytest.mark.parametrize("build", ["gcc", "gcc-dwarf4-lld", "clang-lld", "clang-dwarf4"])
def test_discarded_code_cannot_be_probed(sonde, built, build):
    assert "has no code" in refusal(sonde, built(build), "-D", line_of("discarded_line"))
    assert "no function 'discarded'" in refusal(sonde, built(build), "-D", "discarded")


def test_offsets_must_start_an_instruction(sonde, built):
    code = run("objdump", "-d", "--no-show-raw-insn", "--disassemble=consume", built("gcc"))
    first, second, *_ = (int(at, 16) for at in re.findall(r"^ +(\w+):\t", code, re.MULTILINE))
    accepted = sonde("probe", "-x", built("gcc"), "-D", f"consume+{second - first}").stdout
    assert f":{second:#x}" in accepted
    for place in "consume+1", f"{first + 1:#x}":
        assert "within an instruction" in refusal(sonde, built("gcc"), "-D", place)
    assert "past its end" in refusal(sonde, built("gcc"), "-D", "consume+4096")


@pytest.mark.parametrize(("option", "place", "message"), [
    ("-D", "statments", "did you mean 'statements'?"),
    ("-D", "wraper", "did you mean 'wrapper'?"),
    ("-D", "mian.c:20", "did you mean 'main.c'?"),
    ("-D", "twice@other.c", f"there is one in {FOLDER}/main.c"),
    ("-D", "twice:5", "the nearest lines that do are 4 and 6"),
    ("-D", "main.c:1", "the nearest line that does is"),
    ("-D", "wrapper+4", "always inlined"),
    ("-L", "twice:4-2", "holds no lines"),
    ("-L", "twice:x", "not a range of lines"),
    ("-L", "twice:50", "the last line is 9"),
])
def test_mistakes_are_explained(sonde, built, option, place, message):
    assert message in refusal(sonde, built("gcc"), option, place)
