"""A program's returns are probed at its exits, which leaves it unharmed; and SDT markers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.probes import probe_options
from harness.programs import SOURCES

BUILDS = {"gcc": ("gcc",),
          "clang": ("clang", "-fuse-ld=lld", "-Wl,-z,separate-loadable-segments"),
          "fixed": ("gcc", "-fno-pie", "-no-pie", "-fcf-protection"), "i386": ("gcc", "-m32")}
pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the builds are for x86-64")
ARM64 = ("--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC")


def build(program, source, name):
    compiler, *flags = BUILDS[name]
    return program(source, *flags, compiler=compiler)


def record(prober, path, *probes, status=0):
    """Gives what the program printed, by each line's first word; the hits; and the notices."""
    result = prober.sonde("record", *probe_options(probes), path, status=status)
    printed = {}
    for name, value in re.findall(r"^(\w+) (-?\d+)$", result.stdout, re.M):
        printed.setdefault(name, []).append(int(value))
    return printed, prober.hits(), result.stderr


def returns(hits, function):
    return [hit for hit in hits if re.search(rf"[:_]{function}__return(_\d+)?$", hit.event)]


def results(hits, function):
    return [hit.number("retval") if "retval" in hit.values else None
            for hit in returns(hits, function)]


def definitions(sonde, path, probe):
    return sonde("probe", "-x", path, "-D", probe).stdout.splitlines()


@pytest.mark.parametrize("name", ["gcc", "clang", "fixed"])
def test_every_return_is_one_hit_with_its_result(prober, program, name):
    whole = ["branches", "with_cold_part", "by_table", "sometimes_tail", "always_tail"]
    printed, hits, notices = record(
        prober, build(program, "exits.c", name),
        *(f"{function}%return $retval" for function in [*whole, "through_pointer"]))
    for function in whole:
        assert results(hits, function) == printed[function], function
    assert results(hits, "through_pointer") == [
        None if n % 2 else value for n, value in enumerate(printed["through_pointer"])]
    assert re.findall(r"(\w+) can end by jumping", notices) == ["through_pointer"]
    assert all("main" in hit.sample.symbols and "_start" in hit.sample.symbols for hit in hits)


def test_a_computed_goto_is_followed_or_refused(prober, program):
    printed, hits, _ = record(prober, program("exits.c"), "computed_goto%return $retval")
    assert results(hits, "computed_goto") == printed["computed_goto"]
    # lld leaves the table for the loader to fill.
    assert "may stay in the function or leave it" in prober.error(
        build(program, "exits.c", "clang"), "computed_goto%return")


def test_latency_runs_on_through_a_tail_call(prober, program):
    printed, hits, notices = record(prober, program("exits.c"), "sometimes_tail%latency $retval")
    assert results(hits, "sometimes_tail") == printed["sometimes_tail"]
    assert "jumping" not in notices and "no latency" not in notices


@pytest.mark.parametrize("name", BUILDS)
def test_exits_are_the_return_instructions(sonde, program, name):
    path = build(program, "exits.c", name)
    for function in "branches", "by_table":
        listing = subprocess.check_output(
            ["objdump", "-d", "--no-show-raw-insn", f"--disassemble={function}", path], text=True)
        lines = definitions(sonde, path, f"{function}%return")
        assert len(lines) >= len(re.findall(r"\tret", listing)) > 0
        for line in lines:
            offset = int(re.fullmatch(r"p:\S+ \S+:(0x\w+)", line)[1], 16)
            assert path.read_bytes()[offset] == 0xc3


def test_events_are_named_as_perf_names_them(sonde, program):
    path = program("exits.c")
    names = [line.split()[0] for line in definitions(sonde, path, "by_table%return")]
    assert names[:3] == [f"p:probe_exits/by_table__return{suffix}" for suffix in ("", "_1", "_2")]
    assert {line.split()[0] for line in definitions(sonde, path, "*_tail")} == {
        "p:probe_exits/sometimes_tail", "p:probe_exits/always_tail"}
    assert definitions(sonde, path, "mine:hit=helper")[0].startswith("p:mine/hit ")


@pytest.mark.parametrize("probe, reason", [
    ("folded%return", "always inlined"),
    ("never_returns%return", "never returns"),
    ("always_tail%return $retval", "result is not known"),
])
def test_refusals(sonde, program, probe, reason):
    assert reason in sonde("probe", "-x", program("exits.c"), "-D", probe, status=1).stderr


@pytest.mark.parametrize("probe, reason", [
    ("conditional_tail%return", "conditional jump"),
    ("shares_an_exit%return", "middle of constant"),
    ("retpoline%return", "calls into itself"),
    ("constant+2", "start at +0 and +5"),
    ("locked", "cannot probe the instruction"),
    ("padded_call", "cannot probe the instruction"),
    ("vector", "may skip the vector instruction"),
    ("vector_like_port_io", "mishandle a probe"),
    ("vector_like_popf", "mishandle a probe"),
    ("vector_like_return", "mishandle a probe"),
    ("vector_on_thread_data", "mishandle a probe"),
])
def test_harmful_places_are_refused(sonde, program, probe, reason):
    assert reason in sonde("probe", "-x", program("odd_exits.s"), "-D", probe, status=1).stderr


def test_other_vector_instructions_are_probed(sonde, program):
    for offset in 0, 6, 10:
        assert definitions(sonde, program("odd_exits.s"), f"harmless_vectors+{offset}")


def test_what_arm64_cannot_step_is_refused(sonde, program, folder):
    steppable = {"nop": True, "paciasp": True, "bti c": True, "ldr x0, [x1]": True,
                 "autiasp": False, "yield": False, "ldr x0, start": False, "ldxr x0, [x1]": False}
    source = folder / "steps.s"
    source.write_text("\n".join([".type start, @function; start:", *steppable,
                                 "ret; .size start, . - start\n"]))
    path = program(source, *ARM64, compiler="clang")
    for index, (instruction, is_steppable) in enumerate(steppable.items()):
        result = sonde("probe", "-x", path, "-D", f"start+{index * 4}", status=None)
        assert (result.status == 0) == is_steppable, instruction


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_result_that_may_have_been_dropped_is_told_of(sonde, program, folder, compiler):
    source = folder / "dropped.c"
    source.write_text("""
        int total;
        __attribute__((noinline)) static int ignored(int n) { total += n; return total * 3; }
        __attribute__((noinline)) static int used(int n) { total += n; return total * 5; }
        int main(int count, char **words) { ignored(count); return used(count) + 1; }
        """)
    path = program(source, compiler=compiler)
    if compiler == "clang" and b"nocall" not in subprocess.check_output(["readelf", "-wi", path]):
        pytest.skip("this clang does not mark the functions that it changes")
    assert "may be meaningless" in sonde("probe", "-x", path, "-D", "ignored%return $retval").stderr
    for probe in "ignored%return", "used%return $retval":
        assert not sonde("probe", "-x", path, "-D", probe).stderr


def test_a_conditional_tail_call_is_followed(prober, program):
    hits = prober(program("odd_exits.s"), "conditional_tail%return $retval")
    assert results(hits, "conditional_tail") == [1000, 7]


def test_a_loop_at_the_entry_is_told_of(sonde, prober, program):
    path = program("odd_exits.s")
    assert "each round is a hit" in sonde("probe", "-x", path, "-D", "loops_to_entry").stderr
    assert "loops back" in prober.error(path, "loops_to_entry%latency")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_exceptions_pass_through_a_probed_function(prober, program, compiler):
    printed, hits, _ = record(prober, program("throws.cc", compiler=compiler),
                              "maze::Walker<int>::step%return $retval",
                              "maze::recover%return $retval")
    assert printed["caught"] == [0, 3, 6, 9]
    assert results(hits, "step") == printed["step"] == [1, 3, 7, 12, 19, 27, 37, 48]
    assert results(hits, "recover") == printed["recover"]
    assert all(hit.sample.symbols[1] == "main" and hit.sample.symbols[-1] == "_start"
               for hit in hits)


def test_go_grows_its_stack_under_probes(prober, folder):
    go = shutil.which(os.environ.get("SONDE_GO", "go")) or pytest.skip("go is not installed")
    subprocess.run([go, "build", "-o", folder / "grows", SOURCES / "go/grows.go"], check=True,
                   env=os.environ | {"GOCACHE": str(folder / "cache")})
    function = "main.(*Well).descend"
    result = prober.sonde("record", *probe_options([f"{function} n", f"{function}%return $retval"]),
                          "./grows")
    assert result.stdout == "40\n"
    hits = prober.hits()
    assert [hit.number("n") for hit in hits if "n" in hit.values] == list(range(41))
    assert results(hits, "descend") == list(range(41))
    assert returns(hits, "descend")[0].sample.symbols == [
        *[function] * 41, "main.main", "runtime.main", "runtime.goexit"]


@pytest.fixture
def sdt_header():
    found = [*Path("/usr/include").glob("sys/sdt.h"), *Path("/usr/include").glob("*/sys/sdt.h")]
    return found[0] if found else pytest.skip("sys/sdt.h is not installed")


@pytest.mark.usefixtures("sdt_header")
@pytest.mark.parametrize("name", ["gcc", "clang", "fixed"])
def test_markers_give_their_values_and_raise_their_semaphores(prober, program, name):
    _, hits, _ = record(prober, build(program, "sdt.c", name), "%shop:sale what=arg3:string",
                        "sdt_shop:audit", "%shop:twice", status=3)
    assert [hit.values for hit in hits if hit.event == "sdt_shop:sale"] == [
        {"arg1": str(n), "arg2": str(n * 100), "what": '"tea"' if n else '"rice"', "arg4": "-7",
         "arg5": "-20", "arg6": str(n + 250)} for n in (-1, 0, 1)]
    assert [hit.event for hit in hits].count("sdt_shop:audit") == 3
    assert [hit.number("arg1") for hit in hits if hit.event == "sdt_shop:twice"] == [1, 2]


@pytest.mark.usefixtures("sdt_header")
def test_an_unknown_marker_suggests_the_nearest(sonde, program):
    assert "did you mean sdt_shop:sale" in sonde.error("probe", "-x", program("sdt.c"), "-D",
                                                       "%shop:sael")


@pytest.mark.usefixtures("sdt_header")
def test_a_semaphore_that_the_kernel_would_miss_is_told_of(sonde, program):
    def notices(path):
        return sonde("probe", "-x", path, "-D", "%shop:audit").stderr

    assert "hits may be missing" in notices(program("sdt.c", "-fuse-ld=lld", compiler="clang"))
    assert notices(build(program, "sdt.c", "clang")) == notices(program("sdt.c")) == ""


def with_marker(program, folder, operands, *flags, moved=0):
    """A library with the marker made:up at `start`, linked as if it lay `moved` bytes lower."""
    source = folder / "made.s"
    source.write_text(f"""
        .text; .globl start; .type start, @function; start: nop; ret; .size start, . - start
        .data; .type table, @object; table: .quad 1, 2; .size table, 16
        .section .stapsdt.base, "a", @progbits; base: .byte 0
        .section .note.stapsdt, "", @note; .balign 4
        .4byte 8, 2f - 1f, 3; .asciz "stapsdt"
        1: .8byte start - {moved}, base - {moved}, 0; .asciz "made", "up", "{operands}"
        2: .balign 4
        """)
    return program(source, "-Wl,-Bsymbolic", *flags, compiler="clang")


@pytest.mark.parametrize("flags, operands, fetches", [
    (("--target=x86_64-linux-gnu", *ARM64[1:]),
     "-4@%r8d 1@%sil 1@%ah -2@-6(%rbp) 8@(%rax) -4@$-3 8f@%rdx 4@(%rax,%rbx,4) 8f@%xmm0 %rcx",
     "arg1=%r8:s32 arg2=%si:u8 arg3=%ax:b8@8/16 arg4=-6(%bp):s16 arg5=+0(%ax):u64 arg6=\\-3:s32 "
     "arg7=%dx:x64 arg10=%cx:u64"),
    (ARM64, "-4@x1 4@w2 8@[sp, 16] -2@[x3] -4@-3 8@xzr 8@sp 4@[x0, x1] 8f@d0",
     "arg1=%x1:s32 arg2=%x2:u32 arg3=+16(%sp):u64 arg4=+0(%x3):s16 arg5=\\-3:s32 arg6=\\0:u64 "
     "arg7=%sp:u64"),
], ids=["x86-64", "arm64"])
def test_forms_of_operand(sonde, program, folder, flags, operands, fetches):
    path = with_marker(program, folder, operands, *flags, moved=64)
    result = sonde("probe", "-x", path, "-D", "%made:up")
    place = definitions(sonde, path, "start")[0].split()[1]
    assert result.stdout == f"p:sdt_made/up {place} {fetches}\n"
    assert re.search(r"left out arg8: .*\n.*left out arg9: .*vector register", result.stderr)
    assert "vector register" in sonde("probe", "-x", path, "-D", "%made:up arg9", status=1).stderr


def test_exits_on_arm64(sonde, program, folder):
    """The source needs only two declarations of the C library."""
    (folder / "stdio.h").write_text("int printf(const char *, ...);")
    (folder / "stdlib.h").write_text("_Noreturn void abort(void);")
    path = program("exits.c", *ARM64, f"-I{folder}", "-Wl,-Bsymbolic", compiler="clang")

    def exits(function):
        offsets = [int(line.rsplit(":", 1)[1], 16)
                   for line in definitions(sonde, path, f"{function}%return")]
        words = [int.from_bytes(path.read_bytes()[at:at + 4], "little") for at in offsets]
        return {"ret" if word == 0xd65f03c0 else "br" if word >> 10 == 0x3587c0 else
                "b" if word >> 26 == 5 else hex(word) for word in words}

    assert exits("branches") == exits("by_table") == {"ret"}
    assert exits("sometimes_tail") == {"ret", "b"}
    assert exits("through_pointer") == {"ret", "br"}
