"""Stacks are whole, and hold the calls that the program was written to make. These come from
stack copies, whoever runs the tests; test_bpf.py has the other path."""

import platform
import re
import shutil
import struct
import subprocess

import pytest

from harness.perfdata import Event, Field, Recording
from harness.programs import SOURCES
from harness.text import percent

pytestmark = pytest.mark.usefixtures("perf_events")
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64 code")

NO_EH_FRAME = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
PLAIN = ["leaf", "middle", "plain", "main"]


def record(sonde, *command):
    sonde("record", "--call-graph", "dwarf", *command)
    return sonde.samples("--no-inline")


def stacks_under(samples, function):
    """The user stacks that hold `function`, from there to the root."""
    stacks = [sample.user_symbols for sample in samples if function in sample.user_symbols]
    assert len(stacks) >= 20
    return {tuple(stack[stack.index(function):]) for stack in stacks}


def assert_whole(samples, calls):
    """Every sample under the first of `calls` has the rest, and then only libc's start-up."""
    for stack in stacks_under(samples, calls[0]):
        assert list(stack[:len(calls)]) == calls
        assert stack[-1] == "_start" and len(stack) <= len(calls) + 3


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
def test_linkers(sonde, program, linker, kind):
    samples = record(sonde, program("stacks.c", f"-fuse-ld={linker}", kind), "plain")
    assert_whole(samples, PLAIN)


@x86_64_only
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_plt_stubs(sonde, program, linker):
    samples = record(sonde, program("stacks.c", f"-fuse-ld={linker}"), "plt")
    assert_whole(samples, ["getppid@plt", "through_plt", "main"])


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_signal_frames(sonde, program, flags):
    for stack in stacks_under(record(sonde, program("stacks.c", *flags), "signal"), "leaf"):
        assert stack[1] == "handler"
        assert stack[stack.index("interrupted") + 1] == "main" and stack[-1] == "_start"
        # Only the static program is sure to have a symbol for it.
        if flags and platform.machine() == "x86_64":
            assert stack[2] == "__restore_rt"


def test_a_handler_on_an_alternate_stack_is_truncated(sonde, program):
    for stack in stacks_under(record(sonde, program("stacks.c"), "alternate"), "leaf"):
        assert stack[1] == "handler" and stack[-1] == "[truncated]" and "main" not in stack


def test_vdso(sonde, program):
    samples = record(sonde, program("stacks.c"), "vdso")
    inside = [sample for sample in samples if sample.frames[0].dso == "[vdso]"]
    assert len(inside) >= 5
    for sample in inside:
        assert "in_vdso" in sample.symbols and sample.symbols[-1] == "_start"


def test_fork_without_exec(sonde, program):
    assert_whole(record(sonde, program("stacks.c"), "fork"), ["leaf", "middle", "forked", "main"])


def test_threads_end_at_clone(sonde, program):
    for stack in stacks_under(record(sonde, program("stacks.c", "-static"), "thread"), "leaf"):
        assert stack[:4] == ("leaf", "middle", "thread_main", "start_thread")
        assert len(stack) == 5 and ("clone" in stack[4] or stack[4] == "thread_start")


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu"])
def test_debug_frame(sonde, program, compression):
    binary = program("stacks.c", *NO_EH_FRAME, f"-gz={compression}")
    assert_whole(record(sonde, binary, "plain"), PLAIN)


def test_debug_frame_in_a_separate_file(sonde, program, folder):
    shutil.copy(program("stacks.c", *NO_EH_FRAME, "-gz=zlib"), "stacks")
    subprocess.run(["objcopy", "--only-keep-debug", "stacks", "stacks.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", "--add-gnu-debuglink=stacks.debug", "stacks"],
                   check=True)
    assert_whole(record(sonde, folder / "stacks", "plain"), PLAIN)


def test_without_section_headers(sonde, program, folder):
    image = bytearray(program("stacks.c").read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3c:0x40] = bytes(4)  # e_shnum and e_shstrndx
    binary = folder / "stacks"
    binary.write_bytes(image)
    binary.chmod(0o755)
    own_frames = [[frame.dso == str(binary) for frame in sample.frames]
                  for sample in record(sonde, binary, "plain")]
    # The four calls, and the entry point at the root.
    assert sum(sum(own) == len(PLAIN) + 1 and own[-1] for own in own_frames) >= 20


def test_frame_pointers_without_cfi(sonde, program):
    binary = program("stacks.c", *NO_EH_FRAME, "-g0", "-fno-omit-frame-pointer")
    samples = record(sonde, binary, "plain")
    # A sample amid a prologue, which is rare, cannot be told from one in the body.
    assert percent([sample for sample in samples if "leaf" in sample.symbols],
                   lambda sample: sample.user_symbols[-7:-3] == PLAIN) > 95


@x86_64_only
def test_generated_code_with_a_frame_pointer(sonde, program):
    for stack in stacks_under(record(sonde, program("stacks.c"), "generated", "1"), "leaf"):
        assert (stack[1], *stack[3:5], stack[-1]) == ("middle", "generated", "main", "_start")


@x86_64_only
def test_generated_code_without_one_is_truncated(sonde, program):
    for stack in stacks_under(record(sonde, program("stacks.c"), "generated", "0"), "leaf"):
        assert (stack[1], *stack[3:]) == ("middle", "[truncated]")


@x86_64_only
def test_a_32_bit_program(sonde, program):
    binary = program("bare_i386.c", "-m32", "-static", "-nostdlib", "-fno-pie")
    try:
        subprocess.run([binary, "at once"], check=True)
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    assert stacks_under(record(sonde, binary), "leaf") == {("leaf", "realigned", "run", "_start")}


@pytest.fixture
def narrow(program):
    """Builds stacks.c for i386, with the real C library."""
    if platform.machine() != "x86_64":
        pytest.skip("it needs x86 code")
    try:
        subprocess.run([program("stacks.c", "-m32")])
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    return lambda *flags: program("stacks.c", "-m32", *flags)


@pytest.mark.parametrize("flags", [(), ("-static",)])
def test_32_bit_system_calls(sonde, narrow, flags):
    samples = record(sonde, narrow(*flags), "syscalls")
    inside = [sample for sample in samples if "__kernel_vsyscall" in sample.symbols]
    assert len(inside) >= 20 and percent(inside, lambda sample: "_start" in sample.symbols) > 95
    assert_whole(samples, ["in_syscalls", "main"])


def test_32_bit_signal_frames(sonde, narrow):
    for stack in stacks_under(record(sonde, narrow(), "signal"), "leaf"):
        assert stack[1] == "handler" and stack[2].endswith("sigreturn")
        assert stack[stack.index("interrupted") + 1] == "main" and stack[-1] == "_start"


def test_a_32_bit_program_that_ends_before_it_is_read(sonde, narrow):
    """The recorder, which is the shell's parent, is stopped while the program runs."""
    script = f"kill -STOP $PPID; {narrow()} syscalls; kill -CONT $PPID"
    samples = record(sonde, "--call-graph", "dwarf,1024", "sh", "-c", script)
    assert sum({"__kernel_vsyscall", "main"} <= {*sample.symbols} for sample in samples) >= 20


def test_32_bit_copies_from_perf(sonde, perf, narrow):
    perf("record", "-N", "-e", "cpu-clock:u", "-F", "999", "--call-graph", "dwarf", narrow(),
         "plain")
    assert_whole(sonde.samples("--no-inline"), PLAIN)


@pytest.mark.parametrize("bits", [64, 32])
def test_copies_in_a_file_that_lost_its_end(sonde, perf, program, request, bits):
    """The end is where perf says what the CPU was."""
    binary = program("stacks.c") if bits == 64 else request.getfixturevalue("narrow")()
    perf("record", "-N", "-e", "cpu-clock:u", "-F", "999", "--call-graph", "dwarf", binary, "plain")
    with open("perf.data", "r+b") as file:
        data_offset, data_size = struct.unpack_from("2Q", file.read(56), 40)
        file.truncate(data_offset + data_size - 1)
    assert_whole(sonde.samples("--no-inline"), PLAIN)


def test_copies_from_a_32_bit_kernel(sonde, narrow):
    """At a function's first instruction, the return address is on top of the stack."""
    binary = narrow("-static")
    code = subprocess.check_output(["objdump", "-d", binary], text=True)
    call, leaf = re.search(r"<middle>:.*?(\w+):[^\n]*call +(\w+) <leaf", code, re.DOTALL).groups()
    fields = Field.IP | Field.TID | Field.TIME | Field.REGS_USER | Field.STACK_USER
    data = Recording(Event(fields=fields, user_registers=3 << 7), arch="i686")
    data.mmap2(0x8048000, binary.stat().st_size, str(binary))
    data.sample(int(leaf, 16),
                tail=data.pack("4Q2IQ", 1, 0x7000, int(leaf, 16), 8, int(call, 16) + 5, 0, 4))
    data.write()
    assert sonde.samples("--no-inline")[0].symbols == ["leaf", "middle", "[truncated]"]


def assert_deep_stack_is_whole(sonde, program, kilobytes, *options):
    # Lazy binding would briefly add kilobytes of its own.
    samples = record(sonde, *options, program("stacks.c", "-Wl,-z,now"), "deep", str(kilobytes))
    assert_whole(samples, ["leaf", *["deep"] * kilobytes, "main"])


def test_32_kb_is_whole_by_default_for_anyone(unprivileged, program):
    assert_deep_stack_is_whole(unprivileged, program, 31)


def test_64_kb_is_whole_in_the_largest_copy(sonde, program):
    assert_deep_stack_is_whole(sonde, program, 62, "--call-graph", "dwarf,65528")


def test_a_longer_stack_is_rooted_at_truncated(sonde, program):
    for stack in stacks_under(record(sonde, program("stacks.c"), "deep", "100"), "leaf"):
        assert set(stack[1:-1]) == {"deep"} and len(stack) > 31 and stack[-1] == "[truncated]"


def reaches_entry_point(sample):
    root = sample.frames[-1]
    return root.symbol == "_start" or "/ld-linux" in root.dso


def test_python(sonde):
    work = "import json, re\n" \
        "for i in range(40000): re.sub('[0-9]+', '', json.dumps(json.loads(str([i] * 60))))"
    # A process that is exiting has no user stack left.
    samples = [sample for sample in record(sonde, "/usr/bin/python3", "-c", work)
               if sample.user_symbols]
    assert percent(samples, reaches_entry_point) >= 99


def test_compiler(sonde):
    samples = record(sonde, "g++", "-O2", "-c", SOURCES / "regex.cc")
    assert percent(samples, lambda sample: "[truncated]" not in sample.symbols) >= 97
    # Its programs are stripped, but their stacks all pass through libc on the way to main.
    assert percent(samples, lambda sample: any(name.startswith("__libc_start_main")
                                               for name in sample.symbols)) >= 97
