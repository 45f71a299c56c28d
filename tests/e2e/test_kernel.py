"""Names for another machine's kernel, from a listing or from a vmlinux made up for the test."""

import gzip
import lzma
import shutil
from pathlib import Path

import pytest

from harness.perfdata import MISC_KERNEL, MISC_USER, Feature, Recording

LINKED = 0xffffffff81000000
MOVED = 0xffffffff9a200000
MODULE = 0xffffffffc0200000
RELEASE = "6.99.0-test"
BUILD_ID = b"\x42" * 20
MISC_EXACT_IP = 1 << 14
COMPRESSORS = {".xz": lzma.compress, ".gz": gzip.compress}

LISTING = f"""{MODULE + 0x100:x} t module_second\t[my_module]
{LINKED + 0x300:x} T third
{LINKED:x} T _text
{LINKED + 0x100:x} t first_local_and_longer
{LINKED + 0x100:x} T first
{LINKED + 0x100:x} W first_weak_and_longer
{LINKED + 0x200:x} t __second
{LINKED + 0x200:x} t second
{MODULE:x} t module_first\t[my_module]
{LINKED + 0x400:x} D data
"""


def recording(base=LINKED, build_id=BUILD_ID, module_id=b"", offsets=(0x110, 0x210, 0x310, 0x410),
              suffix=""):
    data = Recording()
    data.features[Feature.OS_RELEASE] = data.string(RELEASE)
    data.mmap2(base, 0x100000, "[kernel.kallsyms]_text", base, build_id, misc=MISC_KERNEL, pid=-1)
    data.mmap2(MODULE, 0x1000, f"/lib/modules/{RELEASE}/my-module.ko{suffix}", 0, module_id,
               misc=MISC_KERNEL, pid=-1)
    for offset in offsets:
        data.sample(kernel=[base + offset])
    return data


def leaves(sonde, *arguments):
    return [sample.symbols[0] for sample in sonde.samples(*arguments)]


def functions(*names):
    return "".join(f".globl {name}\n.type {name}, @function\n{name}: .zero 0x100\n"
                   f".size {name}, 0x100\n" for name in names)


@pytest.fixture
def vmlinux(program):
    source = Path("vmlinux.s").resolve()
    source.write_text(".globl _text\n_text: .zero 0x100\n" + functions("first", "second", "third"))
    return program(source, "-g0", "-nostdlib", "-static", f"-Wl,-Ttext={LINKED:#x},-e,_text",
                   f"-Wl,--build-id=0x{BUILD_ID.hex()}")


@pytest.mark.parametrize("base", [LINKED, MOVED])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_unsorted_listing_from_any_boot(sonde, base, ending):
    Path("kallsyms").write_text(LISTING.replace("\n", ending).rstrip())
    recording(base).write()
    assert leaves(sonde, "--kallsyms", "kallsyms") == ["first", "second", "third", "[unknown]"]


@pytest.mark.parametrize("base, name", [(LINKED, "module_second"), (MOVED, "[unknown]")])
def test_a_module_is_named_only_by_the_same_boots_listing(sonde, base, name):
    Path("kallsyms").write_text(LISTING)
    data = recording(base, offsets=())
    data.sample(kernel=[MODULE + 0x110])
    data.write()
    assert leaves(sonde, "--kallsyms", "kallsyms") == [name]
    assert "[my_module]" in sonde("report", "-s", "dso").stdout


@pytest.mark.parametrize("shift", [-0x1000, 0x1000])
def test_a_module_that_was_loaded_again_nearby_takes_no_names(sonde, shift):
    Path("kallsyms").write_text(f"{LINKED:x} T _text\n" + "".join(
        f"{MODULE + shift + 0x1000 * i:x} t function_{i}\t[my_module]\n" for i in range(4)))
    data = recording(offsets=())
    data.mmap2(MODULE, 0x4000, "[my_module]", misc=MISC_KERNEL, pid=-1)
    data.sample(kernel=[MODULE + 0x2010])
    data.write()
    assert leaves(sonde, "--kallsyms", "kallsyms") == ["[unknown]"]


def write_module(tool, suffix=""):
    Path("module.s").write_text(functions("opening", "closing") + '.section .exit.text, "ax"\n'
                                + ".zero 0x80\n" + functions("elsewhere"))
    folder = Path("root/lib/modules", RELEASE)
    folder.mkdir(parents=True)
    tool("as")("module.s", "-o", "module.o")
    path = folder / "my-module.ko"
    tool("ld")("-r", "--build-id=0x" + "77" * 20, "module.o", "-o", path)
    if suffix == ".zst":
        tool("zstd")("--rm", path)
    elif suffix:
        Path(f"{path}{suffix}").write_bytes(COMPRESSORS[suffix](path.read_bytes()))
        path.unlink()
    return Path(f"{path}{suffix}")


@pytest.mark.parametrize("suffix", ["", ".xz", ".zst", ".gz"])
def test_a_module_from_its_file(sonde, tool, suffix):
    write_module(tool, suffix)
    for byte, names in (b"\x77", ["opening", "closing"]), (b"\x66", ["[unknown]"] * 2):
        data = recording(module_id=byte * 20, offsets=(), suffix=suffix)
        data.sample(kernel=[MODULE + 0x90])
        data.sample(kernel=[MODULE + 0x110])
        data.write()
        assert leaves(sonde, "--symfs", "root") == names


@pytest.mark.parametrize("suffix", [".xz", ".zst", ".gz"])
def test_a_compressed_module_is_archived_and_a_cut_one_is_not_used(sonde, tool, suffix):
    path = write_module(tool, suffix)
    data = recording(module_id=b"\x77" * 20, offsets=(), suffix=suffix)
    data.sample(kernel=[MODULE + 0x110])
    data.write()
    sonde("archive", "--symfs", "root", "-o", "packed")
    path.write_bytes(path.read_bytes()[:-40])
    assert leaves(sonde, "--symfs", "root") == ["[unknown]"]
    assert leaves(sonde, "-i", "packed") == ["closing"]


@pytest.mark.parametrize("base", [LINKED, MOVED])
def test_a_vmlinux_that_is_named(sonde, vmlinux, base):
    recording(base).write()
    assert leaves(sonde, "-k", vmlinux) == ["first", "second", "third", "[unknown]"]


@pytest.mark.parametrize("place", [
    f"boot/vmlinux-{RELEASE}", f"lib/modules/{RELEASE}/build/vmlinux",
    f"usr/lib/debug/boot/vmlinux-{RELEASE}", f"usr/lib/debug/lib/modules/{RELEASE}/vmlinux",
    f"usr/lib/debug/.build-id/42/{'42' * 19}.debug",
])
def test_a_vmlinux_is_found_by_build_id(sonde, vmlinux, place):
    Path("root", place).parent.mkdir(parents=True)
    shutil.copy(vmlinux, Path("root", place))
    recording(MOVED).write()
    assert leaves(sonde, "--symfs", "root")[:3] == ["first", "second", "third"]
    recording(MOVED, build_id=b"\x43" * 20).write()
    assert set(leaves(sonde, "--symfs", "root")) == {"[unknown]"}


def test_another_kernels_vmlinux_and_one_in_the_current_folder_are_not_used(sonde, vmlinux):
    recording(build_id=b"\x43" * 20).write()
    result = sonde("script", "-k", vmlinux)
    assert "not the kernel that was recorded" in result.stderr and "first" not in result.stdout
    shutil.copy(vmlinux, "vmlinux")
    recording().write()
    result = sonde("script")
    assert "--kallsyms" in result.stderr and "first" not in result.stdout


def test_a_missing_listing_is_named(sonde):
    recording().write()
    assert "no-such-listing" in sonde("script", "--kallsyms", "no-such-listing").stderr


@pytest.mark.parametrize("listing", ["0000000000000000 T _text\n", "", "something else\n"])
def test_a_listing_without_addresses_gets_one_notice(sonde, listing):
    Path("kallsyms").write_text(listing)
    recording().write()
    [notice] = sonde("script", "--kallsyms", "kallsyms").stderr.splitlines()
    assert "hidden" in notice and "as root" in notice


@pytest.mark.parametrize("version, text_size, data_size, warns", [
    ("6.1.0", 0x100000, 0x200000, False), ("6.12.0", 0x80000, 0x100000, False),
    ("6.1.0", 0x100040, 0x200000, True), ("4.4.0", 0x100040, 0x200000, False),
])
def test_another_kernels_listing_gets_a_warning(sonde, version, text_size, data_size, warns):
    Path("kallsyms").write_text(
        LISTING + f"{LINKED + text_size:x} T _etext\n{LINKED + data_size:x} D _edata\n")
    data = recording(MOVED)
    data.features[Feature.VERSION] = data.string(version)
    data.write()
    assert ("wrong names" in sonde("script", "--kallsyms", "kallsyms").stderr) == warns


def test_the_listing_in_a_kcore_directory(sonde):
    Path("perf.data/kcore_dir").mkdir(parents=True)
    recording().write("perf.data/data")
    Path("perf.data/kcore_dir/kallsyms").write_text(LISTING)
    assert leaves(sonde)[:3] == ["first", "second", "third"]


def test_bpf_programs_come_and_go(sonde):
    data = recording(offsets=())
    address = 0xffffffffa0001000
    for name, flags in ("bpf_prog_a", 0), ("bpf_prog_a", 1), ("bpf_prog_b", 0):
        data.record(17, data.pack("QIHH16s", address, 0x80, 1, flags, name.encode()))
        data.sample(kernel=[address + 0x10])
    data.write()
    assert leaves(sonde) == ["bpf_prog_a", "[unknown]", "bpf_prog_b"]


@pytest.mark.parametrize("flags", [0, MISC_EXACT_IP])
def test_the_vsyscall_page_is_looked_up_in_the_kernel(sonde, flags):
    Path("kallsyms").write_text(LISTING + "ffffffffff600000 T vgettimeofday\n")
    data = recording(offsets=())
    data.sample(0xffffffffff600010)
    sample = data.records[-1]
    data.records[-1] = sample[:4] + data.pack("H", MISC_USER | flags) + sample[6:]
    data.sample(0x7f0000000000)
    data.write()
    assert [(sample.symbols[0], sample.frames[0].dso)
            for sample in sonde.samples("--kallsyms", "kallsyms")] == [
        ("vgettimeofday", "[kernel.kallsyms]"), ("[unknown]", "[unknown]")]


def test_hidden_addresses_get_one_notice(sonde):
    data = Recording()
    data.mmap(0, 0, "[kernel.kallsyms]_text", 0, misc=MISC_KERNEL, pid=-1)
    for offset in range(5):
        data.sample(kernel=[LINKED + 0x1000 * offset])
    data.write()
    result = sonde("script")
    [notice] = result.stderr.splitlines()
    assert "hidden" in notice and "kptr_restrict" in notice
    assert result.stdout.count("[unknown] ([kernel.kallsyms])") == 5


@pytest.mark.usefixtures("kernel_events")
def test_the_running_kernel_names_what_perf_recorded(sonde, each_perf, puppet):
    each_perf("record", "-g", "-e", "cpu-clock", "-o", "perf.data", puppet, "kernel", 100)
    assert sum("vfs_read" in sample.symbols for sample in sonde.samples()) > 100
