"""The values that probes fetch. The right ones are those that the programs' main passes."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.programs import SOURCES

BUILDS = {
    "gcc": ("gcc",),
    "clang-lld": ("clang", "-fuse-ld=lld"),
    "gcc-dwarf4-lld-fixed": ("gcc", "-gdwarf-4", "-fuse-ld=lld", "-no-pie", "-gz"),
    "clang-dwarf4": ("clang", "-gdwarf-4"),
    "gcc-O0": ("gcc", "-O0"),
    "clang-O0": ("clang", "-O0"),
    "gcc-split": ("gcc", "-gsplit-dwarf"),
    "clang-split": ("clang", "-gsplit-dwarf"),
    "gcc-dwarf4-package": ("gcc", "-gsplit-dwarf", "-gdwarf-4"),
    "clang-package": ("clang", "-gsplit-dwarf"),
}

MEMBERS = {
    "req->id": "7", "req->colour": "RED", "req->is_urgent": "true", "req->letter": "'q'",
    "req->low": "5", "req->negative": "-3", "req->tint": "BLUE", "req->large": str(1 << 39),
    "req->ratio": "1.5", "req->share": "-0.25", "req->label": '"tag"',
    "req->label[1]": "'a'", "req->name:string": '"member"', "req->first": "65535",
    "req->second": "-2", "req->both:x": "0xfffeffff", "req->grid[1][2]": "6",
    "req->corners[1].y": "13", "req->points[1].y": "-6", "req->points[-1].x": "1",
    "req->next->id": "8", "req->next->next": "0x0", "req->opaque->secret": "63",
    "small:u8": "128", "small:s64": "-128", "calls": "40", "total": "-5000000000",
    "file_static": "200", "declared_global": "61", "undeclared_global": "62",
}


def line_of(mark):
    lines = (SOURCES / "probe_values.c").read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"/* {mark} */"))


def at(mark):
    return f"probe_values.c:{line_of(mark)}"


def build(program, name="gcc"):
    compiler, *flags = BUILDS[name]
    if "-gsplit-dwarf" not in flags:
        return program("probe_values.c", "probe_values_other.c", *flags, compiler=compiler)
    # The compilers leave .dwo files in the working folder.
    sources = [SOURCES / "probe_values.c", SOURCES / "probe_values_other.c"]
    subprocess.run([compiler, "-O2", "-g", *flags, "-c", *sources], check=True)
    subprocess.run([compiler, "probe_values.o", "probe_values_other.o", "-o", "values"], check=True)
    if name.endswith("package"):
        packer = shutil.which("llvm-dwp") or pytest.skip("llvm-dwp is not installed")
        parts = list(Path().glob("*.dwo"))
        subprocess.run([packer, *parts, "-o", "values.dwp"], check=True)
        for part in parts:
            part.unlink()
    return Path("values").resolve()


def by_probe(hits):
    found = {}
    for hit in hits:
        found.setdefault(hit.event.split(":")[1], []).append(hit.values)
    return found


def visible(sonde, path, place, *options):
    text = sonde("probe", "-x", path, "-V", place, *options).stdout
    return {name: kind for kind, name in re.findall(r"^\t\t(.*)\t(.*)$", text, re.M)}


@pytest.mark.parametrize("name", BUILDS)
def test_values_are_those_that_the_program_had(prober, program, name):
    members = " ".join(f"v{index}={text}" for index, text in enumerate(MEMBERS))
    hits = by_probe(prober(
        build(program, name),
        f"handle len req->id name:string small {members}",
        "spread point.x point.y wide.words[2] mixed.count a b c d e",
        f"loop={at('loop')} i shadow on_stack[2] constant",
        "inner $params",
        "handled=handle%return $retval",
        "pick%return $retval",
        "spread_out=spread%return $retval.words[1]"))
    hits = {re.sub("__return$", "", event): values for event, values in hits.items()}
    assert hits == {
        "handle": [{"len": "42", "id": "7", "name": '"x"', "small": "-128"}
                   | {f"v{index}": value for index, value in enumerate(MEMBERS.values())}],
        "spread": [{"x": "5", "y": "-6", "words": "23", "count": "31", "a": "41", "b": "42",
                    "c": "43", "d": "44", "e": "-45"}],
        "loop": [{"i": str(i), "shadow": str(i * 7), "on_stack": "9", "constant": "-77"}
                 for i in range(3)],
        "inner": [{"depth": "3", "fixed": "9"}],
        "handled": [{"retval": "-42"}],
        "pick": [{"retval": "RED"}, {"retval": "BLUE"}],
        "spread_out": [{"words": "21"}],
    }


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_objects_and_references(prober, program, compiler, level):
    [hit] = prober(program("probe_objects.cc", level, compiler=compiler),
                   "shop::Basket::add amount ticket.number spare.code last this->uses own=code "
                   "this->size owned=this->owner.code made opened outer=::opened")
    assert hit.values == {"amount": "14", "number": "15", "code": "16", "last": "17", "uses": "11",
                          "own": "12", "size": "Huge", "owned": "13", "made": "5", "opened": "3",
                          "outer": "5"}


def test_names_registers_and_groups(prober, program):
    hits = prober(build(program), "handle req->id req->next->id %rsi:u32 +0(%di):s32 $params")
    assert {name: hits[0].values[name] for name in ("id", "req_next_id", "arg3", "arg4", "len")} \
        == {"id": "7", "req_next_id": "8", "arg3": "42", "arg4": "7", "len": "42"}
    assert list(hits[0].values)[4:] == ["req", "len", "name", "small"]


def test_a_library_sees_the_programs_copy_of_its_variable(prober, program, folder):
    (folder / "lib.c").write_text("int level = 1; int look(void) { return level; }")
    (folder / "use.c").write_text("extern int level; int look(void);"
                                  "int main(void) { level = 2; return look() != 2; }")
    library = program(folder / "lib.c", "-shared", "-fPIC", name="liblevel.so")
    [hit] = prober(program(folder / "use.c", library, "-no-pie", "-fno-pie"), "look level",
                   options=["--probe-in", library])
    assert hit.values == {"level": "2"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_file_keeps_its_statics_under_lto(prober, program, folder, compiler):
    body = ("static volatile int own = {0};"
            "__attribute__((noinline)) int get{0}(void) {{ return own++; }}")
    (folder / "one.c").write_text(body.format(1))
    (folder / "two.c").write_text(body.format(2) + "int get1(void);"
                                  "int main(void) { own = 2; return get1() + get2() != 3; }")
    linker = "-fuse-ld=lld" if compiler == "clang" else "-fuse-ld=bfd"
    path = program(folder / "one.c", folder / "two.c", "-flto", linker, compiler=compiler)
    assert [hit.values for hit in prober(path, "get1 own", "get2 own")] \
        == [{"own": "1"}, {"own": "2"}]


@pytest.mark.parametrize("probe, reason", [
    ("handle lem", "no variable 'lem' .* the nearest is 'len'"),
    ("handle req->colur", "no member 'colur'; the nearest is 'colour'"),
    ("handle req->secnd", "the nearest is 'second'"),
    ("handle req.id", "write '->id'"),
    ("handle req->grid[2][0]", "index 2 is outside an array of 2"),
    ("handle req->grid[1]", r"is an array; name an element, as in 'req->grid\[1]\[0]'"),
    ("handle req->corners[0]", r"name a member, as in 'req->corners\[0].x'"),
    ("handle len[0]", "neither an array nor a pointer"),
    ("handle len:string", "no string"),
    ("handle per_thread", "thread-local"),
    ("handle %xmm0", "vector"),
    ("handle %dii", "the nearest is %di"),
    ("handle common_pid=len", "'common_pid' is taken"),
    ("halve amount", "vector"),
    ("halve%return $retval", "vector"),
    ("spread mixed.weight", "vector"),
    ("fleeting%return $retval", "returns nothing"),
    ("inner shadow", "no variable 'shadow'"),
])
def test_refusals_say_why(sonde, program, probe, reason):
    assert re.search(reason, sonde.error("probe", "-x", build(program), "-D", probe))


@pytest.mark.parametrize("name", ["gcc", "clang-lld", "clang-package"])
def test_an_optimised_out_variable_names_lines_that_have_it(sonde, program, name):
    path = build(program, name)
    message = sonde.error("probe", "-x", path, "-D", f"{at('late')} early")
    match = re.search(r"optimised out.* can be had on lines? (.*) of probe_values.c", message)
    assert match, message
    spans = [[int(end) for end in span.split("-")] for span in match[1].split(", ")]
    lines = [line for span in spans for line in range(span[0], span[-1] + 1)]
    assert line_of("early") in lines and line_of("late") not in lines
    for line in lines:
        sonde("probe", "-x", path, "-D", f"probe_values.c:{line} early")


@pytest.mark.parametrize("name", ["gcc-O0", "clang-O0"])
def test_a_local_is_refused_before_the_prologue(sonde, program, name):
    assert "no value yet" in sonde.error("probe", "-x", build(program, name), "-D", "locals shadow")


@pytest.mark.parametrize("name", ["gcc", "clang-lld"])
def test_listing_variables(sonde, program, name):
    path = build(program, name)
    own = {"req": "struct request*", "len": "unsigned int", "name": "char*", "small": "int8_t",
           "calls": "int"}
    assert visible(sonde, path, "handle") == own
    everything = visible(sonde, path, "handle", "--externs")
    assert {*own, "total", "file_static"} <= set(everything) and "per_thread" not in everything
    assert visible(sonde, path, "inner") == {"depth": "int", "fixed": "int"}
    assert sonde("probe", "-x", path, "-V", "halve").stdout == \
        "Available variables at halve\n\t@<halve+0>\n\t\t(No matched variables)\n"


def test_listing_is_laid_out_as_perfs(sonde, perf, program):
    arguments = "probe", "-x", build(program), "-V", "pick"
    assert sonde(*arguments).stdout == perf(*arguments).stdout


@pytest.mark.parametrize("target, expected", [
    ("aarch64-linux-gnu", "a=%x0:s32 y=%x1:b16@32/64 words=+16(%x2):s64 b=%x3:s32"),
    ("i386-linux-gnu", "a=+8(%sp):s32 y=+24(%sp):s16 words=+36(%sp):s32 b=+40(%sp):s32"),
])
def test_calling_conventions_of_other_cpus(sonde, program, folder, target, expected):
    (folder / "other.c").write_text(
        "struct point { int x; short y; }; struct wide { long words[3]; };"
        "struct wide f(int a, double d, struct point p, struct wide w, int b) { return w; }")
    path = program(folder / "other.c", f"--target={target}", "-O0", "-shared", "-nostdlib",
                   "-fuse-ld=lld", compiler="clang")
    line = sonde("probe", "-x", path, "-D", "f a p.y w.words[2] b").stdout
    assert line.strip().split(" ", 2)[2] == expected


def build_files(program, folder, compiler, **files):
    suffix = ".cc" if "++" in compiler else ".c"
    for name, text in files.items():
        (folder / f"{name}{suffix}").write_text(text)
    return program(*(folder / f"{name}{suffix}" for name in files), compiler=compiler)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_types_that_another_file_defines(prober, program, folder, compiler):
    header = """
        namespace b { struct State; }
        struct Widget { struct Impl; Impl *impl; };
        struct Base { virtual ~Base(); int inherited = 5; };
        struct Derived : Base { int own = 6; };
        extern b::State state; extern Widget widget;
        """
    path = build_files(program, folder, compiler, user=header + """
        __attribute__((noinline)) void look(b::State *s, Widget *w, Derived *d)
        { asm volatile("" :: "r"(s), "r"(w), "r"(d) : "memory"); }
        int main() { Derived d; look(&state, &widget, &d); }
        """, namesakes="""
        namespace a { struct State { int value = 1; } state; }
        struct Impl { int depth = 2; } impl;
        """, owner=header + """
        namespace b { struct State { long pad = 0; int value = 3; }; }
        struct Widget::Impl { long pad = 0; int depth = 4; } inner;
        Base::~Base() {}
        b::State state; Widget widget{&inner};
        """)
    [hit] = prober(path, "look s->value w->impl->depth d->inherited")
    assert hit.values == {"value": "3", "depth": "4", "inherited": "5"}


def test_a_struct_that_files_define_differently(sonde, program, folder):
    path = build_files(program, folder, "gcc",
                       main="struct state *any; int main(void) { return !any; }",
                       one="struct state { int shared, moved; } one;",
                       two="struct state { int shared, own, moved; } two;")
    assert re.search(r"shared=\+0\(.* own=\+4\(",
                     sonde("probe", "-x", path, "-D", "main any->shared any->own").stdout)
    assert "different ways" in sonde.error("probe", "-x", path, "-D", "main any->moved")
    assert "size of what" in sonde.error("probe", "-x", path, "-D", "main any[1].shared")


def test_a_member_that_files_give_different_types(sonde, program, folder):
    state = """struct pair {{ int {0}; }}; struct same {{ int x; }};
        struct state {{ {1} number; struct pair held, *far; struct same *same; }} {2};"""
    path = build_files(program, folder, "gcc",
                       main="struct state *any; int main(void) { return !any; }",
                       one=state.format("a, b", "int", "one"),
                       two=state.format("b, a", "float", "two"))
    for value in "number", "held.a", "far->a":
        assert "different ways" in sonde.error("probe", "-x", path, "-D", f"main any->{value}")
    assert "x=+0(+24(" in sonde("probe", "-x", path, "-D", "main any->same->x").stdout


def test_a_dispute_shows_through_dwz(sonde, program, folder):
    (folder / "state.h").write_text("struct state { long a, b, c, d, e, f, moved; };")
    shared = '#include "state.h"\nstruct state '
    shutil.copy(build_files(program, folder, "gcc",
                            main="struct state *any; int main(void) { return !any; }",
                            one=shared + "one;", two=shared + "two;", three=shared + "three;",
                            other="struct state { long moved; } other;"), folder / "shrunk")
    subprocess.run(["dwz", folder / "shrunk"], check=True)
    assert "different ways" in sonde.error("probe", "-x", "./shrunk", "-D", "main any->moved")


def test_unusual_conventions_give_no_wrong_value(sonde, program, folder):
    (folder / "odd.c").write_text("""
        struct lone { long double x; };
        struct lone widen(int a) { return (struct lone){a}; }
        struct pair { long x, y; };
        __attribute__((ms_abi)) int foreign(int a, double b, struct pair c, int d, int e)
        { return a; }
        int main(void) {}
        """)
    path = program(folder / "odd.c", "-O0")
    assert sonde("probe", "-x", path, "-D", "widen a").stdout.endswith(" a=%di:s32\n")
    for value in "a", "b", "c.y", "d":
        assert "calling convention" in sonde.error("probe", "-x", path, "-D", f"foreign {value}")
    assert sonde("probe", "-x", path, "-D", "foreign e").stdout.endswith(" e=+40(%sp):s32\n")


def test_a_name_that_several_globals_have_is_refused(sonde, program, folder):
    counter = "static volatile int hidden; int get{0}() {{ return hidden++; }}"
    path = build_files(program, folder, "g++", main="int main() {}",
                       one=counter.format(1) + "namespace a { int twin, only; }",
                       two=counter.format(2) + "namespace b { int twin; }")
    for probe, reason in [("main twin", "may be a::twin or b::twin"),
                          ("main hidden", "several other files"), ("main ::only", "no variable")]:
        assert reason in sonde.error("probe", "-x", path, "-D", probe)
    for probe in "main b::twin", "main only", "get2 hidden":
        assert ":s32" in sonde("probe", "-x", path, "-D", probe).stdout


def test_variables_in_another_script(prober, program, folder):
    path = build_files(program, folder, "gcc", main="""
        __attribute__((noipa)) int area(int \u0434, int \u0448) { return \u0434 * \u0448; }
        int main(void) { return area(3, 4) != 12; }
        """)
    assert prober(path, "area $params")[0].values == {"arg": "3", "arg_2": "4"}


def test_a_line_of_another_file_is_not_counted_from_the_declaration(sonde, program, folder):
    path = build_files(program, folder, "gcc", main="""volatile int sink;
        int main(void) { sink = 1;
        #line 500 "rules.y"
        sink = 2; }
        """)
    assert "(on main@rules.y in" in sonde("probe", "-n", "-x", path, "rules.y:500").stderr
