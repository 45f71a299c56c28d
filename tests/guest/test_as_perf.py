"""The command lines for the whole system or the kernel that other tools and the common guides give
to perf, run through a link of that name. The others are in tests/e2e/test_as_perf.py."""

import re

import pytest

from .debian import debug_vmlinux
from .machines import X86_64
from .recording import SHELL, absent, assert_whole, inside

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("x86_64"),
              pytest.mark.usefixtures("puppet")]


@pytest.fixture
def run(guest):
    """Runs a script in which perf is the link. Other tests of this guest need the real one."""
    guest.run("mkdir /tmp/bin; ln -s /opt/sonde /tmp/bin/perf")
    return lambda script, **options: guest.run(f"PATH=/tmp/bin:$PATH\n{SHELL}{script}", **options)


def test_the_whole_system(run, samples):
    run("spin main; perf record -F 99 -ag -- sleep 10")
    assert_whole(inside(samples(), "in_main"))


def test_a_cgroup(run, samples):
    run("""
        mkdir -p /sys/fs/cgroup/NAME
        spin main; echo $! >/sys/fs/cgroup/NAME/cgroup.procs
        spin warm_up
        perf record -e cpu-clock --cgroup=NAME -a -- sleep 10""", seconds=300)
    everything = samples()
    assert inside(everything, "in_main") and absent(everything, "in_warm_up")


def test_writes_to_a_disk(run):
    text = run("""
        modprobe loop; truncate -s 1M disk; losetup /dev/loop1 disk
        perf record -e block:block_rq_complete --filter 'rwbs ~ "*W*"' -a &
        await test -e perf.data
        dd if=/dev/loop1 of=/dev/null bs=4096 count=5 iflag=direct
        dd if=/dev/zero of=/dev/loop1 bs=4096 count=3 oflag=direct
        kill $! && wait $!
        losetup -d /dev/loop1
        perf script -F trace -G""").stdout
    assert [line.split()[1] for line in text.splitlines()] == ["WS"] * 3


def test_hotspot_records_waits(run, samples):
    run("perf record -o perf.data --call-graph dwarf,8192 --event cpu-clock --switch-events "
        "--event sched:sched_switch --aio -z --sample-cpu --mmap-pages 8M puppet main 100 sleep 50")
    assert any(sample.event == "sched:sched_switch" and "main" in sample.symbols
               for sample in samples())
    assert "PERF_RECORD_SWITCH" in run("perf script -D").stdout


def test_raw_events_name_the_hardware_that_they_need(run):
    result = run("perf stat -e r003c -e cpu/event=0x0e,umask=0x01,inv,cmask=0x01/ -a sleep 5")
    assert result.stderr.count("<not supported>") == 2 and "hardware counters" in result.stderr


def test_the_system_calls_of_a_process(run):
    """The command says when to stop, where a user would press Ctrl-C."""
    counts = run("""
        dd if=/dev/zero of=/dev/null &
        perf stat -e 'syscalls:sys_enter_*' -p $! sleep 2""", seconds=600).stderr
    assert re.search(r"^ *[1-9][\d,]* +syscalls:sys_enter_read\b", counts, re.M)
    assert re.search(r"^ *0 +syscalls:sys_enter_mkdir\b", counts, re.M)


def test_system_calls_each_second(run):
    counts = run("""
        perf stat -e raw_syscalls:sys_enter -I 1000 -a 2>counts &
        await awk '/raw_syscalls/ { seen++ } END { exit seen < 2 }' counts
        kill $! && wait $!
        cat counts""").stdout
    assert len(re.findall(r"^ *[\d.]+ +[1-9][\d,]* +raw_syscalls:sys_enter", counts, re.M)) >= 2


def test_the_schedulers_events(run):
    names = re.findall(r"^ +(\w+:\w+)", run("perf list 'sched:*'").stdout, re.M)
    assert "sched:sched_switch" in names and all(name.startswith("sched:") for name in names)


def test_top(run):
    frames = run("""
        spin main
        perf top -F 49 -ns comm,dso >frames &
        await grep -q 'puppet  *puppet' frames
        kill $! && wait $!
        cat frames""").stdout
    assert re.search(r" [1-9]\d* +[\d.]+% +puppet +puppet", frames)


@pytest.fixture
def kernel_dwarf(guest):
    """Puts the debug vmlinux where the distribution's package would."""
    vmlinux = guest.lend(debug_vmlinux(X86_64.architecture, X86_64.kernel))
    guest.run(f"mkdir -p /boot; ln -s {vmlinux} /boot/vmlinux-$(uname -r)")
    yield
    guest.run("rm /boot/vmlinux-*; : >/sys/kernel/tracing/kprobe_events")


@pytest.mark.usefixtures("kernel_dwarf")
def test_kernel_probes(run):
    def probe(arguments):
        return run(f"perf probe {arguments} 2>&1", seconds=600).stdout

    probe("'tcp_sendmsg%return $retval'")
    assert re.search(r"size=%dx:\w64 skc_state=\+18\(%di\):\w8",
                     probe("-nv 'tcp_sendmsg size sk->__sk_common.skc_state'"))
    probe("'do_sys_open filename:string'")
    added = run("cat /sys/kernel/tracing/kprobe_events").stdout
    assert re.search(r"^r\d*:probe/tcp_sendmsg__return .*\$retval", added, re.M)
    assert re.search(r"^p:probe/do_sys_open .*filename=\S+:u?string", added, re.M)
    assert "skc_state" not in added
    # The guides' line 81 is of a kernel in which the function was longer.
    assert "\tsysctl_tcp_mem\n" in probe("-V tcp_sendmsg:5 --externs")
    refusal = run("perf probe -V tcp_sendmsg:81 --externs", status=1, seconds=600).stderr
    assert "tcp_sendmsg:81 has no code; the nearest line" in refusal
