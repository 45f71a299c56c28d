"""Code that only a real kernel has: modules, the function tracer and the vsyscall page."""

import pytest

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


@pytest.mark.usefixtures("hashing")
def test_another_build_of_a_module_lends_no_names(guest):
    """With the module's file hidden, only kallsyms can name what perf recorded."""
    before, after = guest.run("""
        modprobe wp512
        perf record -q -N --no-bpf-event -F 99 -e cpu-clock hash_in_kernel wp512 600
        note=/sys/module/wp512/notes/.note.gnu.build-id
        { head -c 16 $note; echo 1234567890123456789; } >other
        unshare -m sh -ec "
            mount -t tmpfs none /lib/modules
            sonde script -F ip,sym 2>&1
            echo REBUILT
            mount --bind other $note
            sonde script -F ip,sym 2>&1"
        rmmod wp512""").stdout.split("REBUILT")
    assert "wp512_process_buffer" in before and "wp512_process_buffer" not in after
    assert "another build of the module wp512" in after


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
