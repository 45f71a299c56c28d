"""Go programs get names, lines and stacks from their runtime's table."""

import os
import random
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.perfdata import Field, Event, Recording
from harness.programs import SOURCES
from test_symbols import record_at, run, section, symbols

GO = os.environ.get("SONDE_GO", "go")
CALLS = ["main.leaf", "main.folded", "main.middle", "main.main", "runtime.main", "runtime.goexit"]
STRIP = "-ldflags=-s -w"


@pytest.fixture(scope="session")
def go(tmp_path_factory):
    if not shutil.which(GO):
        pytest.skip("go is not installed")
    folder = tmp_path_factory.mktemp("go")
    built = {}

    def build(*arguments, arch=""):
        key = arguments, arch
        if key not in built:
            built[key] = folder / f"calls{len(built)}"
            cgo = {"CGO_ENABLED": "1", "CC": "gcc"} if "with_c.go" in arguments else {}
            subprocess.run([GO, "build", "-o", built[key], *arguments, "calls.go"], check=True,
                           cwd=SOURCES / "go",
                           env=os.environ | cgo | {"GOCACHE": str(folder / "cache"),
                                                   "GOARCH": arch})
        return built[key]
    return build


def stacks_under(samples, function):
    stacks = [sample.user_symbols for sample in samples if function in sample.user_symbols]
    assert len(stacks) >= 5
    return {tuple(stack[stack.index(function):]) for stack in stacks}


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("arguments", [
    (), (STRIP,), (STRIP, "with_c.go"),
    # These compile Go's whole runtime anew.
    *(pytest.param(arguments, marks=pytest.mark.slow) for arguments in [
        (STRIP, "-buildmode=pie"), (f"{STRIP} -linkmode=external", "-buildmode=pie", "with_c.go"),
        (f"{STRIP} -linkmode=external -extldflags=-fuse-ld=lld", "-buildmode=pie", "with_c.go")]),
], ids=["plain", "stripped", "cgo", "pie", "cgo-pie", "cgo-pie-lld"])
def test_names_lines_and_stacks(sonde, go, arguments):
    sonde("record", go(*arguments), "plain")
    # The signal that preempts a goroutine is handled on another stack.
    samples = [sample for sample in sonde.samples()
               if not any("runtime.sigreturn" in name or name == "__restore_rt"
                          for name in sample.symbols)]
    assert stacks_under(samples, "main.leaf") == {tuple(CALLS)}
    source = (SOURCES / "go/calls.go").read_text().splitlines()
    inlined = [text for text in sonde("script", "-F+srcline").stdout.split("\n\n")
               if "main.mix" in text and "runtime.goexit" in text
               and "Preempt" not in text]
    assert {tuple(source[int(line) - 1].split("// ")[-1]
                  for line in re.findall(r"calls\.go:(\d+)", text))
            for text in inlined} == {("mix", "leaf", "folded", "middle", "main")}


@pytest.mark.usefixtures("perf_events")
def test_system_stacks_end_where_the_runtime_switched(sonde, go):
    sonde("record", go(STRIP), "collect")
    samples = sonde.samples("--no-inline")
    assert stacks_under(samples, "runtime.systemstack") == {("runtime.systemstack", "[truncated]")}
    assert stacks_under(samples, "runtime.mcall") == {("runtime.mcall",)}


@pytest.mark.usefixtures("perf_events")
def test_a_signal_handler_leads_to_the_interrupted_function(sonde, go):
    # The handler takes 1% of the time, which is some 35 samples at this rate.
    sonde("record", "-F", "12000", "--call-graph", "dwarf", go(STRIP), "signal")
    stacks = stacks_under(sonde.samples("--no-inline"), "runtime.sigtrampgo")
    # The copy may happen to reach the stack that was interrupted.
    assert {stack[-1] for stack in stacks} <= {"[truncated]", "runtime.goexit", "runtime.mcall",
                                               "runtime.mstart"}
    assert any("Syscall" in name for stack in stacks for name in stack)


@pytest.mark.slow
def test_arm64_frames(sonde, go):
    """The stack is laid out as the program's own instructions say."""
    binary = go(arch="arm64")
    code = dict(re.findall(r"<(\S+)>:\n(.*?)\n\n", run(
        "llvm-objdump", "-d", "--disassemble-symbols=main.leaf,main.middle", binary) + "\n",
        re.DOTALL))
    assert "x30" not in code["main.leaf"]
    size = int(re.search(r"str\s+x30, \[sp, #-(\d+)\]!", code["main.middle"])[1])
    call = int(re.search(r"(\w+):.*\tbl\s.*<main.leaf>", code["main.middle"])[1], 16)
    known = symbols(binary)
    goexit = known.get("runtime.goexit.abi0") or known["runtime.goexit"]
    stack = struct.pack("<Q", goexit + 4).ljust(size + 16, b"\0")

    data = Recording(Event(fields=Field.IP | Field.TID | Field.TIME | Field.CALLCHAIN
                           | Field.REGS_USER | Field.STACK_USER, user_registers=7 << 30),
                     arch="aarch64")
    start = int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", binary))[1], 16)
    data.mmap2(start, binary.stat().st_size, str(binary))
    data.sample(known["main.leaf"], chain=[],
                tail=struct.pack("<5Q", 2, call + 4, 0x7000, known["main.leaf"], len(stack))
                + stack + struct.pack("<Q", len(stack)))
    data.write()
    assert sonde.samples()[0].symbols == [*CALLS[:3], "runtime.goexit"]


def test_a_corrupt_table_does_no_harm(sonde, go):
    original = go(STRIP)
    offset, size = (int(number, 16) for number in re.search(
        r"\.gopclntab +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", original)).groups())
    binary = Path(shutil.copy(original, "corrupt")).resolve()
    addresses = section(binary, ".text")[::1500]
    record_at(binary, addresses)
    chance = random.Random(1)
    for reach, count in [(72, 1)] * 8 + [(size, size // 20)] * 4:
        image = bytearray(original.read_bytes())
        for _ in range(count):
            image[offset + chance.randrange(reach)] = chance.randrange(256)
        binary.write_bytes(image)
        sonde("script", "-F+srcline")
        assert f"{len(addresses)} samples" in sonde("report").stdout
