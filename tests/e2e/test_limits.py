"""Past each limit in docs/limits.md, sonde says so, and uses little memory and CPU time on it."""

import gzip
import os
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness.perfdata import PID, Recording, Type
from harness.stage import Stage
from harness.sysprof import KERNEL, Capture, build_writer
from harness.text import parse_script

MIB = 2**20
CODE = 0x400000
KERNEL_CODE = 0xffffffff81000000
READ = "script", "--symfs", "root"


@pytest.fixture
def capped(sonde):
    """ASan reserves terabytes of addresses, so only its own cap can hold it."""
    sonde = sonde.limited(cpu=30)
    if b"__asan_init" in sonde.path.read_bytes():
        options = sonde.environment["ASAN_OPTIONS"] + ":hard_rss_limit_mb=1536"
        return sonde.under("env", f"ASAN_OPTIONS={options}")
    return sonde.limited(data=1024 * MIB)


@pytest.fixture(autouse=True)
def recording(folder):
    (folder / "root/tmp").mkdir(parents=True)
    data = Recording()
    data.mmap(KERNEL_CODE, 0x1000, "[kernel.kallsyms]_text", KERNEL_CODE, misc=1, pid=-1)
    data.mmap2(CODE, 0x1000, "//anon")
    data.sample(CODE + 16, kernel=[KERNEL_CODE + 16])
    data.write()
    return data


def sparse(path, start, size):
    Path(path).write_bytes(start)
    os.truncate(path, size)


@pytest.mark.parametrize("arguments, complaint", [
    (["report", "--where", "(" * 50000], "100"),
    (["report", "--where", "!" * 50000], "100"),
    (["report", "--where", "stack has (" * 10000], "stack"),
    (["report", *["-i", "perf.data"] * 257], "at most 256 recordings"),
    (["report", *["--path-map", "/a=/b"] * 33], "at most 32 times"),
    (["annotate", *["--source-path", "/a"] * 33], "at most 32 times"),
    (["report", "--metric", ",".join(["samples"] * 17)], "at most 16 metrics"),
    (["probe", "-x", "/bin/true", "-F", "--filter", "(" * 50000], "nested too deeply"),
    (["probe", "-x", "/bin/true", "-D", "f" * 4097], "at most 4096 bytes"),
    (["probe", "-x", "/bin/true", "-D", "f" + " a" * 129], "at most 128 arguments"),
], ids=lambda value: value if isinstance(value, str) else value[0])
def test_a_command_line_past_a_limit(capped, arguments, complaint):
    result = capped(*arguments, status=None)
    assert result.status > 0 and complaint in result.stderr.splitlines()[0]


def test_a_huge_configuration_file(capped):
    sparse("config", b"[report]\n", 16384 * MIB)
    assert "larger than 1 MiB" in capped.error("report", env={"SONDE_CONFIG": "config"})


def test_a_huge_file_of_names(capped):
    sparse("names", b"main\n", 17 * MIB)
    assert "larger than 16 MiB" in capped.error("report", "--symbols", "file://names")


def test_an_endless_kallsyms(capped):
    assert "256 MiB or more" in capped(*READ, "--kallsyms", "/dev/zero").stderr


def test_a_jit_map_is_read_up_to_a_huge_line(capped):
    sparse(f"root/tmp/perf-{PID}.map", b"400000 100 early\n", 16384 * MIB)
    result = capped(*READ)
    assert "early" in result.stdout and "a line of more than 1 MiB" in result.stderr


def test_a_jitdump_with_a_huge_record(capped, recording):
    header = struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, PID, 1, 0)
    sparse(f"root/tmp/jit-{PID}.dump", header + struct.pack("<2IQ", 0, 4000 * MIB, 1), 4096 * MIB)
    recording.records.pop()
    recording.mmap2(2 * CODE, 0x1000, f"/tmp/jit-{PID}.dump")
    recording.sample(CODE + 16)
    recording.write()
    assert "is damaged, and was read only in part" in capped(*READ).stderr


@pytest.mark.parametrize("in_rounds", [False, True])
def test_a_recording_that_unpacks_to_too_much_at_once(capped, recording, in_rounds):
    """Samples wait in memory until a round ends."""
    recording.records.clear()
    recording.sample(CODE, tail=bytes(65000))
    samples = recording.records.pop() * 64
    packed = subprocess.check_output(["zstd"], input=samples)
    for _ in range(200 if in_rounds else 1000):
        recording.raw(Type.COMPRESSED, packed)
        if in_rounds:
            recording.finish_round()
    recording.write()
    if in_rounds:
        assert len(capped("script", "-F", "tid").stdout.split()) == 200 * 64
    else:
        assert "unpacks to more than 512 MiB" in capped.error("script")


def test_a_capture_that_embeds_too_much(capped, program, folder):
    capture = Capture(build_writer(program), folder, 1)
    capture.add("sample", 10, 10, 10, KERNEL, KERNEL_CODE)
    capture.embed("/proc/kallsyms.gz", gzip.compress(b"x")[:-4] + struct.pack("<I", 4000 * MIB))
    capture.write()
    assert "over 128 MiB" in capped("script").stderr


def test_an_archive_of_too_many_files(capped):
    member = tarfile.TarInfo("folder")
    member.type = tarfile.DIRTYPE
    Path("packed").write_bytes(subprocess.check_output(["zstd"], input=member.tobuf() * 1000) * 201)
    assert "200000 files" in capped.error("report", "-i", "packed")


def test_a_probe_with_too_many_sites(capped, program):
    stage = Stage(program, [f"f{number}" for number in range(4097)])
    assert "at most 4096" in capped.error("probe", "-x", stage.binary, "-D", "f*")


def test_a_deeper_stack_is_cut(capped, recording):
    recording.sample(*[CODE + 16] * 8100)
    recording.write()
    names = parse_script(capped(*READ).stdout)[-1].symbols
    assert len(names) in (7900, 7901) and names[-1] == "[truncated]"


@pytest.mark.parametrize("padding_mib, name", [(1, "work"), (256, "[unknown]")])
def test_a_module_that_unpacks_to_too_much(capped, program, padding_mib, name):
    stage = Stage(program, ["work"])
    module = program(Path(f"{stage.build_id.hex()}.s").resolve(), "-g0", "-nostdlib", "-r",
                     f"-Wl,--build-id=0x{stage.build_id.hex()}")
    module_frame, padding = (subprocess.check_output(["zstd"], input=part)
                             for part in (module.read_bytes(), bytes(MIB)))
    Path("root/big.ko.zst").write_bytes(module_frame + padding * padding_mib)
    stage.data.mmap2(KERNEL_CODE, 0x1000, "/big.ko.zst", 0, stage.build_id, misc=1, pid=-1)
    stage.data.sample(kernel=[KERNEL_CODE + 4])
    stage.data.write()
    assert capped.samples("--symfs", "root")[0].symbols == [name]


class TestSource:
    @pytest.fixture
    def binary(self, program):
        """perf.data has a sample at the start of its one function, which is all of wide.c."""
        Path("wide.c").write_text(f"void _start(void) {{}} /* {'x' * 2000} */\n")
        built = program(Path("wide.c").resolve(), "-nostdlib", "-static",
                        f"-Wl,-Ttext={CODE + 0x1000:#x}")
        Path("wide").write_bytes(built.read_bytes())
        data = Recording()
        data.mmap2(CODE, 0x2000, str(Path("wide").resolve()))
        data.sample(CODE + 0x1000)
        data.write()
        return Path("wide")

    def test_a_long_line_is_cut_and_a_huge_file_is_not_shown(self, capped, binary):
        listing = capped("annotate", "--stdio", "_start").stdout
        assert "x" * 900 in listing and "x" * 1000 not in listing
        os.truncate("wide.c", 65 * MIB)
        assert "void _start" not in capped("annotate", "--stdio", "_start").stdout

    def test_a_section_that_claims_to_unpack_to_too_much(self, capped, binary, tool):
        lines = "script", "--symfs", "/", "-F", "+srcline"
        assert "wide.c:1" in capped(*lines).stdout
        Path("zeros").write_bytes(bytes(4321))
        tool("objcopy")("--add-section", ".debug_loc=zeros", binary)
        tool("objcopy")("--compress-debug-sections=zlib", binary)
        header, claim = (struct.pack("<2IQ", 1, 0, size) for size in (4321, 900 * MIB))
        assert binary.read_bytes().count(header) == 1
        binary.write_bytes(binary.read_bytes().replace(header, claim))
        printed = capped(*lines).stdout
        assert "_start" in printed and "wide.c" not in printed
