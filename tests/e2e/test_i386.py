"""The i386 build. It needs no guest: an x86-64 host runs it, with the sysroot's libraries."""

import platform

import pytest

from guest import cross

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("i386"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def built():
    return cross.I386.build()


@pytest.fixture
def narrow(built, tool):
    """The i386 build, which shares a folder and a home with the host's."""
    if platform.machine() != "x86_64":
        pytest.skip("this machine does not run i386 code")
    libraries = cross.I386.sysroot / "usr/lib" / cross.I386.triplet
    return tool(built).under(libraries / "ld-linux.so.2", "--library-path", libraries)


def test_it_compiles(built):
    assert built.read_bytes()[18] == 3  # EM_386


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("width", ["-m32", "-m64"])
def test_it_records_programs_of_both_widths(narrow, sonde, program, width):
    narrow("record", program("stacks.c", width, "-fomit-frame-pointer"), "plain")
    samples = narrow.samples("--no-inline")
    stacks = {tuple(sample.symbols) for sample in samples if sample.symbols[0] == "leaf"}
    assert {(stack[:4], stack[-1]) for stack in stacks} == {
        (("leaf", "middle", "plain", "main"), "_start")}
    assert sonde.samples("--no-inline") == samples


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("width", ["-m32", "-m64"])
def test_it_uses_the_programs_vdso_and_not_its_own(narrow, program, width):
    narrow("record", program("stacks.c", width), "vdso")
    inside = [sample.symbols for sample in narrow.samples()
              if sample.frames[0].dso.startswith("[vdso")]
    assert len(inside) >= 5
    assert all("in_vdso" in stack and stack[-1] == "_start" for stack in inside)


@pytest.mark.parametrize("command", [("script",), ("report", "--stdio")])
def test_it_reads_other_machines_files_as_the_host_build_does(narrow, sonde, corpus, command):
    paths = sorted(corpus.glob("*/*.data"))
    assert len(paths) > 30
    for path in paths:
        root = path.parent / "root"
        arguments = *command, "-f", "-i", path, "--symfs", root if root.exists() else sonde.folder
        assert narrow(*arguments).stdout == sonde(*arguments).stdout, path
