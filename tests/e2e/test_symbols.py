"""Names, inlined calls and lines, on real compiler and linker output.

Most tests make up a recording with samples at chosen addresses, so every answer is exact."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import Recording
from harness.programs import SOURCES

BASE = 0x10000000
CHAIN = ["city::Tower::Stair::step", "city::(anonymous namespace)::hidden", "LAMBDA",
         "city::Tower::climb"]


def run(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def copy(binary):
    return Path(shutil.copy(binary, Path.cwd()))


def symbols(binary):
    rows = [line.split(maxsplit=2)
            for line in run("llvm-nm", "--defined-only", binary).splitlines()]
    return {name: int(address, 16) for address, _, name in rows}


def section(binary, name):
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", binary))
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16))


def record_at(binary, addresses, **identity):
    """Writes a recording with one sample at each link address."""
    segments = [[int(number, 16) for number in row] for row in
                re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", binary))]
    data = Recording()
    data.comm("demo")
    data.mmap2(BASE, binary.stat().st_size, str(binary), **identity)
    for address in addresses:
        data.sample(next(BASE + offset + address - start for offset, start, size in segments
                         if start <= address < start + size))
    data.write()


def stacks_at(sonde, binary, addresses):
    record_at(binary, addresses)
    return [sample.symbols for sample in sonde.samples()]


def names_at(sonde, binary, addresses):
    return [stack[-1] for stack in stacks_at(sonde, binary, addresses)]


def call_of_mark(binary):
    return int(re.search(r"(\w+):.*call.*<mark[>.]", run("objdump", "-d", binary))[1], 16)


def chain_at(sonde, binary, address):
    """Compilers name a lambda differently."""
    (stack,) = stacks_at(sonde, binary, [address])
    return [re.sub(r"^city::Tower::climb.*::operator\(\)$", "LAMBDA", name) for name in stack]


def cross(program, source, target, linker, *flags):
    if linker == "mold":  # clang 14 looks for it only under the target's name.
        linker = shutil.which("mold") or pytest.skip("mold is not installed")
    return program(source, f"--target={target}-linux-gnu", f"-fuse-ld={linker}", "-nostdlib",
                   "-shared", "-fPIC", *flags, compiler="clang")


@pytest.mark.parametrize("target", ["x86_64", "i386", "aarch64_be", "powerpc"])
def test_naming_rules(sonde, program, target):
    binary = cross(program, "symbols.s", target, "lld")
    rows = [*section(binary, "rows")[8::16], section(binary, "beyond")[8]]
    assert names_at(sonde, binary, rows) == [
        "first", "__strong", "__global", "_one", "lengthier", "outer", "inner", "outer",
        "[unknown]", "sizeless", "sizeless", "last_sizeless", "[unknown]"]


def test_versions_are_dropped(sonde, program):
    Path("versions").write_text("V1 {};")
    Path("old.c").write_text('void old(void) {} asm(".symver old, modern@V1");')
    binary = program(Path("old.c").resolve(), "-shared",
                     f"-Wl,--version-script={Path('versions').resolve()}")
    assert names_at(sonde, binary, [symbols(binary)["old"]]) == ["modern"]


@pytest.mark.parametrize("target, linker, flags", [
    *[(target, linker, flags) for target in ("x86_64", "i386") for linker, flags in [
        ("bfd", ""), ("bfd", "-Wl,-z,now"), ("bfd", "-Wl,-z,ibtplt"), ("lld", ""),
        ("lld", "-Wl,-z,force-ibt"), ("mold", "")]],
    ("aarch64", "lld", ""), ("aarch64", "lld", "-Wl,-z,force-bti"), ("aarch64", "mold", ""),
    ("s390x", "mold", ""),
])
def test_plt_stubs(sonde, program, target, linker, flags):
    binary = cross(program, "stubs.c", target, linker, "-Wl,-Bsymbolic", *flags.split())
    stubs = {}
    for name, code in re.findall(r"<via_(\w+)>:\n(.*?)\n\n", run("llvm-objdump", "-d", binary),
                                 re.DOTALL):
        stubs[name] = int(re.findall(r"\t(?:jmp|calll|b|jg)\s+0x(\w+)", code)[-1], 16)
    assert len(stubs) == 4
    for within in 0, 7:
        assert names_at(sonde, binary, [stub + within for stub in stubs.values()]) == [
            f"{name}@plt" for name in stubs]


def test_lazy_halves_of_split_stubs(sonde, program):
    binary = cross(program, "stubs.c", "x86_64", "lld", "-Wl,-Bsymbolic,-z,force-ibt")
    assert set(names_at(sonde, binary, section(binary, ".plt")[16::16])) == {
        "first@plt", "second@plt", "address_taken@plt"}


def test_stubs_of_a_static_program(sonde, program):
    binary = program("split.c", "-static")
    names = names_at(sonde, binary, section(binary, ".plt")[::8])
    assert "strlen@plt" in names
    assert all(name.endswith("@plt") for name in names)


def test_function_descriptors(sonde):
    Path("opd.s").write_text("""
        .section .opd, "aw"
        .globl climb
        .type climb, @function
        climb: .quad .Lcode, 0, 0
        .text
        .Lcode: nop; blr
        .size climb, 8
        """)
    run("powerpc64-linux-gnu-as", "-a64", "opd.s", "-o", "opd.o")
    run("powerpc64-linux-gnu-ld", "-e", "climb", "opd.o", "-o", "opd")
    binary = Path("opd").resolve()
    code = [section(binary, ".text")[4]]
    assert names_at(sonde, binary, code) == ["climb"]
    run("powerpc64-linux-gnu-objcopy", "--only-keep-debug", binary, "opd.debug")
    run("powerpc64-linux-gnu-objcopy", "--strip-all", "--add-gnu-debuglink=opd.debug", binary)
    assert names_at(sonde, binary, code) == ["climb"]


def test_stripped_functions_are_bounded_by_their_cfi(sonde, program):
    binary = copy(program("inlined.cc", "-Wl,--export-dynamic-symbol=mark", name="stripped"))
    known = symbols(binary)
    climb = known["_ZN4city5Tower5climbEi"]
    places = [known["mark"], climb, call_of_mark(binary), known["main"]]
    run("strip", binary)
    record_at(binary, places)
    names = [sample.symbols[0].split()[0] for sample in sonde.samples()]
    assert names == ["mark", *[f"<static>@{start:#x}" for start in (climb, climb, known["main"])]]
    for keys, suffix in [("sym", " (stripped)"), ("dso,sym", "")]:
        row = f"<static>@{climb:#x}{suffix}"
        table = sonde("report", "--stdio", "-g", "none", "--sort", keys).stdout
        assert re.search(rf"\[\.\] {re.escape(row)} *$", table, re.MULTILINE)


@pytest.mark.parametrize("how", ["--strip-all", "--discard-all"])
def test_a_sizeless_symbol_does_not_name_its_stripped_neighbour(sonde, program, how):
    source = Path("sizeless.s").resolve()
    source.write_text(".globl sizeless\n" + "".join(
        f".type {name}, @function\n{name}: .cfi_startproc\n.zero 16\n.cfi_endproc\n"
        for name in ("sizeless", "neighbour")))
    binary = copy(program(source, "-g0", "-nostdlib", "-shared"))
    known = symbols(binary)
    run("strip", how, binary)
    names = names_at(sonde, binary, [known["sizeless"] + 8, known["neighbour"] + 8])
    assert [name.split()[0] for name in names] == ["sizeless", f"<static>@{known['neighbour']:#x}"]


@pytest.mark.parametrize("compiler, flags", [
    *[(compiler, flags) for compiler in ("g++", "clang++") for flags in (
        "-gdwarf-2", "-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-gz -no-pie")],
    # Calls across units use DW_FORM_ref_addr, whose size changed after version 2.
    ("g++", "-flto -gdwarf-2"), ("g++", "-flto -gdwarf-3"),
    ("g++", "-flto"), ("clang++", "-flto -fuse-ld=lld"),
    ("g++", "-gz=zlib-gnu"), ("g++", "-Wl,--compress-debug-sections=zstd"),
    ("clang++", "-ffunction-sections -fuse-ld=lld -Wl,--gc-sections"),
])
def test_inlined_calls_and_lines(sonde, program, compiler, flags):
    binary = program("inlined.cc", *flags.split(), compiler=compiler)
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN
    source = (SOURCES / "inlined.cc").read_text().splitlines()
    lines = re.findall(r"inlined\.cc:(\d+)", sonde("script", "-F+srcline").stdout)
    assert [source[int(line) - 1].split("// ")[-1] for line in lines] == [
        "step", "hidden", "lambda", "climb"]
    assert sonde.samples("--no-inline")[0].symbols == CHAIN[-1:]


@pytest.mark.parametrize("compiler, version, packer", [
    ("g++", 4, None), ("g++", 5, None), ("clang++", 5, None),
    ("g++", 4, "dwp"), ("clang++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp"),
])
def test_split_dwarf(sonde, compiler, version, packer):
    Path("other.cc").write_text("int other(int value) { return value + 1; }")
    run(compiler, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", "other.cc",
        SOURCES / "inlined.cc")
    run(compiler, "other.o", "inlined.o", "-o", "inlined")
    binary = Path("inlined").resolve()
    if packer:
        run(packer, "other.dwo", "inlined.dwo", "-o", "inlined.dwp")
        os.remove("inlined.dwo")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN
    os.remove("inlined.dwp" if packer else "inlined.dwo")
    os.mkfifo("inlined.dwp" if packer else "inlined.dwo")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN[-1:]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf_near_a_moved_binary(sonde, compiler, version):
    os.makedirs("built/parts")
    command = (compiler, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-c",
               f"-fdebug-prefix-map={Path.cwd()}=.", SOURCES / "inlined.cc")
    run("env", "-C", "built", *command, "-o", "parts/inlined.o")
    run(compiler, "built/parts/inlined.o", "-o", "built/inlined")
    os.rename("built", "moved")
    binary = Path("moved/inlined").resolve()
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN
    os.rename("moved/parts/inlined.dwo", "moved/inlined.dwo")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN
    run(*command, "-Dcity=town", "-o", "moved/inlined.o")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN[-1:]


def test_only_recursion_inlines_a_function_into_itself(sonde, program):
    binary = program("self_inlined.c")
    for name, recurses in ("rejoined", False), ("recursive", True):
        code = run("objdump", "-dl", "--inlines", f"--disassemble={name}", binary)
        assert re.search(rf"inlined by .*\({name}\)", code)
        addresses = [int(address, 16) for address in re.findall(r"^ +(\w+):", code, re.MULTILINE)]
        stacks = stacks_at(sonde, binary, addresses)
        assert any(stack.count(name) > 1 for stack in stacks) == recurses


def test_dwz(sonde, program):
    binary = copy(program("inlined.cc"))
    shutil.copy(binary, "twin")
    run("dwz", "-m", "shared.debug", binary, "twin")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN
    os.remove("shared.debug")
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN[-1:]


def test_discarded_functions_claim_no_code(sonde, program):
    Path("unused.c").write_text("""
        static inline void filler(void) { asm volatile(".skip 100000"); }
        void unused(void) { filler(); }
        """)
    binary = program("inlined.cc", "-xc", Path("unused.c").resolve(), "-ffunction-sections",
                     "-Wl,--gc-sections")
    assert stacks_at(sonde, binary, [symbols(binary)["_start"]]) == [["_start"]]
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN


@pytest.mark.parametrize("debug_file", ["inlined.debug", ".debug/inlined.debug"])
def test_debuglink_is_used_only_with_its_crc(sonde, program, debug_file):
    binary = copy(program("inlined.cc"))
    address = call_of_mark(binary)
    os.mkdir(".debug")
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", binary)
    assert chain_at(sonde, binary, address) == CHAIN
    with open(debug_file, "ab") as file:
        file.write(b"x")
    assert chain_at(sonde, binary, address)[0].startswith("<static>@")


@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_missing_or_cut_debug_file_leaves_the_symbols(sonde, program, kept):
    binary = copy(program("inlined.cc"))
    debug_file = Path("inlined.debug")
    run("objcopy", "--only-keep-debug", binary, debug_file)
    os.truncate(debug_file, int(debug_file.stat().st_size * (kept or 0)) + 4)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug_file}", binary)
    if kept is None:
        debug_file.unlink()
    assert chain_at(sonde, binary, call_of_mark(binary)) == CHAIN[-1:]


def test_build_id_folder(sonde):
    libc = Path(run("gcc", "-print-file-name=libc.so.6").strip()).resolve()
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", libc))[1]
    debug_file = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    if not debug_file.exists():
        pytest.skip("libc's debug file is not installed")
    assert names_at(sonde, libc, [symbols(debug_file)["_int_malloc"]]) == ["_int_malloc"]


def test_minidebuginfo(sonde, program):
    binary = copy(program("inlined.cc"))
    address = call_of_mark(binary)
    run("objcopy", "--only-keep-debug", binary, "mini")
    run("objcopy", "--strip-debug", "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes()))
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", binary)
    assert chain_at(sonde, binary, address) == CHAIN[-1:]


@pytest.mark.parametrize("name", [".debug_info", ".debug_abbrev", ".debug_aranges", ".debug_line"])
def test_broken_dwarf_leaves_the_symbols(sonde, program, name):
    binary = copy(program("inlined.cc"))
    Path("noise").write_bytes(bytes(range(7, 256)) * 4)
    run("objcopy", "--update-section", f"{name}=noise", binary)
    assert chain_at(sonde, binary, call_of_mark(binary))[-1] == CHAIN[-1]
    assert CHAIN[-1] in sonde("script", "-F+srcline").stdout


@pytest.mark.parametrize("identity", [{"build_id": b"another build"}, {"inode": 2**63}])
def test_another_file_is_never_used(sonde, program, identity):
    binary = program("inlined.cc")
    record_at(binary, [call_of_mark(binary)] * 2, **identity)
    assert [sample.symbols for sample in sonde.samples()] == [["[unknown]"]] * 2
    assert sonde("script").stderr.count(f"{binary} has changed since it was recorded") == 1


def test_a_fifo_is_not_opened(sonde, program):
    binary = copy(program("inlined.cc"))
    record_at(binary, [call_of_mark(binary)])
    binary.unlink()
    os.mkfifo(binary)
    assert sonde.samples()[0].symbols == ["[unknown]"]


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_keeps_the_names_that_ran(sonde, program, build_id):
    flag = f"-Wl,--build-id={build_id}"
    binary = copy(program("inlined.cc", flag))
    sonde("record", binary, "long")
    assert any(CHAIN[0] in sample.symbols for sample in sonde.samples())
    binary.write_bytes(program("inlined.cc", flag, "-Dcity=town").read_bytes())
    names = {name for sample in sonde.samples() for name in sample.symbols}
    assert CHAIN[-1] in names
    assert not any("town" in name for name in names)
