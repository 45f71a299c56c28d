"""Code that only a real kernel has: modules, the function tracer and the vsyscall page."""

import pytest

from harness.perfdata import MISC_KERNEL, Feature, Recording
from harness.text import percent

from .recording import RECORD, assert_whole, inside

pytestmark = pytest.mark.xdist_group("x86_64")


@pytest.fixture
def hashing(guest, program):
    guest.install(program("hash_in_kernel.c"))
    guest.run("modprobe algif_hash")


def leaves_in_modules(samples, comm):
    return {(sample.frames[0].dso, sample.symbols[0]) for sample in samples
            if sample.comm == comm and sample.frames[0].dso in ("[wp512]", "[rmd160]")}


@pytest.mark.usefixtures("hashing")
def test_a_hot_module_is_named_on_another_machine(guest, sonde, samples):
    guest.run(f"modprobe wp512; {RECORD} hash_in_kernel wp512 600; rmmod wp512")
    hot = inside(samples(), "wp512_process_buffer")
    assert {frame.dso for sample in hot for frame in sample.frames
            if frame.symbol == "wp512_process_buffer"} == {"[wp512]"}
    assert_whole(hot, "hash_sendmsg", "feed")
    assert "[wp512]" in sonde("report", "--stdio", "-g", "none", "--sort", "dso").stdout


@pytest.mark.usefixtures("hashing")
def test_modules_that_come_and_go(guest, samples):
    """The second may get the addresses of the first. Each is used under a name of its own, and
    stays until sonde has read kallsyms, which takes a starved guest seconds."""
    guest.run(f"""
        for module in wp512 rmd160; do ln -s /opt/hash_in_kernel $module; done
        {RECORD} -a sh -ec 'for module in wp512 rmd160; do
            modprobe $module
            ./$module $module 1000
            while ls -l /proc/$PPID/fd 2>&1 | grep -q kallsyms; do sleep 0.1; done
            ./$module $module 500
            rmmod $module
        done'""")
    everything = samples()
    for module, function in ("wp512", "wp512_process_buffer"), ("rmd160", "rmd160_transform"):
        assert {sample.comm for sample in inside(everything, function)} == {module}
        assert {dso for dso, _ in leaves_in_modules(everything, module)} == {f"[{module}]"}


@pytest.mark.parametrize("rebuilt", [False, True])
def test_only_the_recorded_build_of_a_module_lends_its_names(guest, tmp_path, rebuilt):
    """The file is such as perf writes, so that only kallsyms can name the sample."""
    facts = guest.run("""
        modprobe wp512
        grep -m1 ' _text$' /proc/kallsyms
        grep ^wp512 /proc/modules
        grep -w wp512_process_buffer /proc/kallsyms
        uname -nr""").stdout
    text, module, function, (host, release) = (line.split() for line in facts.splitlines())
    loaded = guest.run("cat /sys/module/wp512/notes/.note.gnu.build-id").stdout_bytes[16:]
    data = Recording()
    data.features[Feature.HOSTNAME] = data.string(host)
    data.features[Feature.OS_RELEASE] = data.string(release)
    base = int(text[0], 16)
    data.mmap(base, 0x100000, "[kernel.kallsyms]_text", base, misc=MISC_KERNEL, pid=-1)
    data.mmap2(int(module[5], 16), int(module[1]), "[wp512]", 0,
               b"\x77" * 20 if rebuilt else loaded, misc=MISC_KERNEL, pid=-1)
    data.sample(kernel=[int(function[0], 16) + 1])
    path = guest.install(data.write(tmp_path / "module.data"))
    result = guest.run(f"sonde script -i {path}; rmmod wp512")
    assert ("wp512_process_buffer" in result.stdout) != rebuilt
    assert ("another build of the module wp512" in result.stderr) == rebuilt


def test_the_function_tracer(guest, samples):
    """With one CPU the kernel patches its functions several times faster."""
    result = guest.run("""
        echo 0 >/sys/devices/system/cpu/cpu1/online
        sonde record -N -e ftrace:function --filter 'ip == vfs_write' --call-graph dwarf \\
            dd if=/dev/zero of=/dev/null count=25 status=none""", seconds=300)
    assert "user call chains are switched off" in result.stderr
    assert "falls back to frame pointers" in result.stderr
    calls = samples()
    assert len(calls) == 25 and percent(calls, "ksys_write") == 100
    assert all(frame.is_kernel for sample in calls for frame in sample.frames)


def test_the_vsyscall_page(guest, program, samples):
    guest.run(f"{RECORD} {guest.install(program('vsyscall.c'))} 500")
    emulated = inside(samples(), "vsyscall_time")
    assert_whole(emulated)
    for sample in emulated:
        entry = sample.symbols.index("vsyscall_time")
        assert sample.frames[entry].is_kernel and sample.symbols[entry + 1] == "ask_the_time"
