"""sonde annotate. Costs come from made-up recordings, and instructions are checked by objdump."""

import csv
import io
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import Recording
from harness.programs import SOURCES
from harness.tmux import Screen

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86-64 code")

SOURCE = SOURCES / "annotated.c"


def run(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def line_of(remark):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
                if f"/* {remark} */" in text)


def objdump(path, *flags, tool="objdump"):
    """Maps each instruction's address to its text."""
    found = re.findall(r"^ *([0-9a-f]+):[ \t]+(\S.*)$",
                       run(tool, "-d", "--no-show-raw-insn", *flags, path), re.M)
    return {int(address, 16): text for address, text in found}


def table(sonde, *arguments):
    return list(csv.DictReader(io.StringIO(sonde("annotate", "--format=csv", *arguments).stdout)))


def costs(rows, kind, key):
    return {int(row[key], 0): (int(row["samples.self"]), int(row["samples.total"]))
            for row in rows if row["kind"] == kind and row["samples.total"] != "0"}


class Known:
    """20 samples: 10 in `mix`, under up to three calls of `descend`, 4 in the cold part of
    `guarded`, and 6 in `main`."""

    def __init__(self, binary):
        self.binary = binary
        self.mix = self.find("descend", r"xor +%e\w+,%e(?!ax)")
        self.recurse = self.find("descend", "call")
        self.cold = self.find("guarded.cold", "call")
        self.data = Recording()
        self.data.mmap2(0x400000, 0x100000, str(binary), build_id=bytes.fromhex(
            re.search(r"Build ID: (\w+)", run("readelf", "-n", binary))[1]))
        from_main = self.find("main", "call.*descend") + 5
        for stack, count in [([self.mix, from_main], 3),
                             ([self.mix, *[self.recurse + 5] * 3, from_main], 7),
                             ([self.cold], 4), ([from_main], 6)]:
            for _ in range(count):
                self.data.sample(*stack)
        self.data.write()

    def find(self, function, pattern):
        code = objdump(self.binary, f"--disassemble={function}")
        return next(address for address, text in code.items() if re.match(pattern, text))


@pytest.fixture
def known(program):
    return Known(program("annotated.c", "-no-pie", "-fno-inline-functions"))


def test_recursion_counts_once(sonde, known):
    rows = table(sonde, "descend", "--metric=samples")
    assert costs(rows, "instruction", "address") == {known.mix: (10, 10), known.recurse: (0, 7)}
    assert costs(rows, "line", "line") == {
        line_of("mixes"): (10, 10), line_of("inlines"): (0, 10), line_of("recurses"): (0, 7)}


def test_text(sonde, known):
    text = sonde("annotate", "descend").stdout
    assert re.search(r"50.00% +50.00% .* sink \^= value;", text)
    assert re.search(r"^ +35.00% .* call descend$", text, re.M)
    assert text.index("mix(i);") < text.index("inlined mix") < text.index("sink ^= value")
    assert re.search(r"`-+ +\w+:  j\w+ \.-0x", text)
    assert "sink" not in sonde("annotate", "-s", "descend", "--stdio2", "--no-source").stdout
    alone = sonde("annotate", "descend", "--no-asm", "--percent-type=local-period").stdout
    assert re.search(r"(?s)has no code.*70.00%[^\n]*recurses.*inlines.*mixes", alone)
    assert "call" not in alone
    assert "dword ptr" in sonde("annotate", "descend", "-M", "intel").stdout
    assert f"// annotated.c:{line_of('mixes')}" in sonde("annotate", "descend", "-l").stdout


def test_choosing_functions(sonde, known):
    def titles(*arguments):
        return re.findall(r"^(\S.*) \(annotated\):", sonde("annotate", *arguments).stdout, re.M)

    assert titles() == ["descend", "main", "guarded"]
    assert titles("--percent-limit=25") == ["descend", "main"]
    assert titles("*d") == ["descend", "guarded"]
    assert titles("mix") == ["mix, inlined in descend"]
    assert titles("--focus=descend") == ["descend"]
    assert "no function that matches 'absent'" in sonde.error("annotate", "absent")
    assert "--prefix" in sonde.error("annotate", "--prefix=x")


def test_cold_part_belongs_to_its_function(sonde, known):
    rows = table(sonde, "guarded", "--metric=samples")
    assert costs(rows, "instruction", "address") == {known.cold: (4, 4)}
    assert known.find("guarded", "ret") in {int(row["address"] or "0", 0) for row in rows}


def test_recordings_add_up(sonde, known):
    result = sonde("annotate", "-i", "perf.data", "-i", "perf.data", "--format=json",
                   "--metric=samples", "descend")
    assert [row["samples.self"] for row in json.loads(result.stdout)["rows"]
            if row["address"] == hex(known.mix)] == [20]


def test_statics_of_one_name_keep_their_own_cold_parts(sonde, program):
    binary = program("annotated.c", SOURCE, "-Wl,--allow-multiple-definition")
    rows = table(sonde, binary, "guarded", "--no-source")
    assert len({row["entry"] for row in rows}) == 2
    addresses = [row["address"] for row in rows]
    assert len(set(addresses)) == len(addresses)
    assert sum(row["text"] == "call abort@plt" for row in rows) == 2


@pytest.mark.parametrize("flags, call", [
    ((), "call fprintf@plt"), (("-m32",), "call fprintf@plt"), (("-c",), "call fprintf\n"),
    (("-c", "-m32"), "call fprintf\n"), (("-fno-plt",), "# fprintf@got")])
def test_file_without_recording(sonde, program, flags, call):
    binary = program("annotated.c", *flags)
    text = sonde("annotate", binary, "complain").stdout
    assert call in text and "/* prints */" in text and "Self" not in text
    assert "call complain" in sonde("annotate", "-i", binary, "guarded").stdout
    assert "/* mixes */" in sonde("annotate", binary, "mix").stdout


@pytest.mark.parametrize("library, pattern", [
    ("x86_64-linux-gnu", "__mem*"), ("i686-linux-gnu", "*printf*"),
    ("aarch64-linux-gnu", "*printf*"), ("s390x-linux-gnu", "*printf*")])
def test_instructions_agree_with_objdump(sonde, library, pattern):
    path = next((path for path in [f"/usr/{library}/lib/libc.so.6", f"/lib/{library}/libc.so.6"]
                 if os.path.exists(path)), None) or pytest.skip(f"no C library for {library}")
    rows = table(sonde, path, pattern, "--no-source")
    assert len(rows) > 1000
    addresses = [int(row["address"], 0) for row in rows]
    expected = objdump(path, f"--start-address={min(addresses)}",
                       f"--stop-address={max(addresses) + 16}", tool="llvm-objdump")
    for row in rows:
        text = expected[int(row["address"], 0)]
        target = re.match(r"(?!adr|larl|l\w*rl|ldr|exrl|\w*h\w*rl|st\w*rl|c\w*rl)\S+\s+"
                          r"(?:[^#(]*, |[^(]*#\w+, )?(0x\w+)( <|$)", text)
        assert row["target"] == (target[1] if target else ""), (row, text)


def test_ppc64(sonde):
    Path("f.s").write_text(".type f, @function\nf: cmpdi 3, 0\nbeq 1f\nbl g\n.long 0\n"
                           "bdnz f\n1: blr\n.size f, . - f\n")
    run("powerpc64-linux-gnu-as", "-a64", "f.s", "-o", "f.o")
    assert [row["text"] for row in table(sonde, "f.o")][1:] == [
        "beq .+0x10", "bl g", ".byte 0x00,0x00,0x00,0x00", "bdnz .-0x10", "blr"]


def test_unknown_bytes_derail_nothing(sonde):
    Path("f.s").write_text(".type f, @function\nf: .byte 6\nvpdpbusd 64(%rax,%rbx), %zmm1, %zmm2\n"
                           "vgf2p8affineqb $1, %ymm1, %ymm2, %ymm3\njmp f\n.size f, . - f\n")
    run("gcc", "-c", "f.s")
    rows = table(sonde, "f.o")
    start = int(rows[0]["address"], 0)
    assert [int(row["address"], 0) - start for row in rows] == list(objdump("f.o"))
    assert rows[-1]["target"] == rows[0]["address"]


def test_sources(sonde):
    Path("built").mkdir()
    Path("built/a.c").write_bytes(
        b"\xef\xbb\xbfint f(int x) {\r\n\treturn x; /* \x1b[2J */\r\n}\r\n")
    run("gcc", "-g", "-c", "built/a.c")
    result = sonde("annotate", "a.o", "--no-asm").stdout
    assert " 1  int f(int x) {\n" in result and " 2          return x; /* \\x1b[2J */\n" in result
    assert "Note" not in result
    os.utime("a.o", (1, 1))
    assert "a.c is newer than a.o" in sonde("annotate", "a.o").stdout
    os.rename("built", "moved")
    assert f"looked in {Path.cwd()}/built/a.c, under nowhere;" in sonde(
        "annotate", "a.o", "--source-path=nowhere").stdout
    for flag in "--source-path=moved", f"--path-map={Path.cwd()}/built=moved":
        assert "return x;" in sonde("annotate", "a.o", flag).stdout


def test_kernel_code_comes_from_a_vmlinux(sonde, program):
    base, slide = 0xffffffff81000000, 0x200000
    Path("k.s").write_text(".globl _text\n_text: nop\n.type work, @function\n"
                           "work: pause\njmp work\n.size work, . - work\n")
    image = program(Path("k.s").resolve(), "-nostdlib", "-static", f"-Wl,-Ttext={base:#x},-e,_text")
    Path("kallsyms").write_text(f"{base + slide:x} T _text\n{base + slide + 1:x} T work\n"
                                f"{base + slide + 5:x} T _etext\n")
    data = Recording()
    data.record(1, data.pack("iiQQQ", -1, 0, base + slide, 4096, base + slide)
                + b"[kernel.kallsyms]_text\0\0", misc=1)
    data.sample(kernel=[base + slide + 1])
    data.write()
    assert re.search(r"100.00% .*ffffffff81000001:  pause", sonde("annotate", "-k", image).stdout)
    assert "vmlinux with -k" in sonde("annotate", "--kallsyms=kallsyms", status=1).stderr


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
def test_window(sonde, known, size):
    screen = Screen(sonde, "annotate", "main", size=size)
    screen.expect("call descend", selected=True)
    screen.press("Enter")
    screen.expect(f"50.00% +50.00% .*{known.mix:x}:", selected=True)
    screen.expect("sink \\^= value")
    screen.press("Tab")
    screen.expect("35.00% .*call descend", selected=True)
    screen.press("s", "H")
    screen.expect("sink \\^= value", present=False)
    screen.press("S")
    screen.expect("sink \\^= value", selected=True)
    screen.press("q")
    screen.expect("guarded\\(argc\\)")
    screen.quit()


def test_window_hints_at_its_own_meaning_of_a_key(sonde, known):
    screen = Screen(sonde, "annotate", "main", size=(200, 50))
    screen.expect("Tab next hot.*m menu")
    screen.expect("Tab metric", present=False)
    screen.quit()


def test_a_ratio_on_each_instruction(sonde, known):
    rows = table(sonde, "main", "--metric", "samples,samples/samples")
    assert {row["samples/samples.total"] and float(row["samples/samples.total"]) for row in rows
            if row["samples.total"] != "0"} == {1}
    screen = Screen(sonde, "annotate", "main", "--metric", "samples/samples")
    screen.expect("1.000 .*call descend", selected=True)
    screen.quit()


def test_a_shortened_name_still_says_that_it_is_inlined(sonde, program):
    source = Path("long.c").resolve()
    name = "a_long_name_" * 8
    source.write_text(f"volatile int sink; static inline __attribute__((always_inline)) void {name}"
                      f"(void) {{ sink = 77; }}\nint main(void) {{ {name}(); }}\n")
    binary = program(source, "-no-pie")
    data = Recording()
    data.mmap2(0x400000, 0x100000, str(binary))
    data.sample(next(address for address, text in objdump(binary, "--disassemble=main").items()
                     if "$0x4d" in text))
    data.write()
    screen = Screen(sonde, "report", "--view", "flat")
    screen.expect(r"a_long\w+\.\.\.\w+ \(inlined\)")
    screen.quit()


def test_from_an_archive(sonde, known):
    rows = table(sonde, "descend")
    sonde("archive", "-o", "packed")
    assert table(sonde, "-i", "packed", "descend") == rows != []


def test_window_follows_jumps_without_a_recording(sonde, known):
    screen = Screen(sonde, "annotate", known.binary, "guarded")
    screen.expect("guarded.cold:")
    screen.type("/, cold\n")
    screen.expect(", cold", selected=True)
    screen.press("Enter")
    screen.expect(f"{known.find('guarded.cold', ''):x}:", selected=True)
    screen.press("Left")
    screen.expect(", cold", selected=True)
    screen.quit()


@pytest.mark.usefixtures("perf_events")
def test_generated_code_comes_from_the_jitdump(sonde, program, folder):
    sonde("record", program("jit.c"), "dump", "load:0:first", "run:0:100")
    costly = [(row["kind"], row["line"], row["text"][:4]) for row in table(sonde, "first")
              if float(row["cpu.total_percent"]) > 50]
    assert costly == [("line", "20", ""), ("instruction", "20", "call")]
    next(folder.glob("jit-*.dump")).unlink()
    assert "jitdump" in sonde("annotate", "first", status=1).stderr
