"""Recording what sonde did not start: the whole system, CPUs, a user and cgroups."""

import pytest

from .recording import RECORD, SHELL, absent, assert_whole, inside

pytestmark = [pytest.mark.xdist_group("x86_64"), pytest.mark.usefixtures("puppet")]

CPU_1 = "/sys/devices/system/cpu/cpu1/online"


def test_stacks_are_whole_in_old_and_new_processes(guest, samples):
    old = int(guest.run(SHELL + "spin main; echo $!").stdout)
    guest.run(f"{RECORD} -a puppet descendant 300 kernel 300")
    guest.run(f"kill {old}")
    everything = samples("-F", "+pid")

    running, new, in_kernel = (inside(everything, f"in_{order}")
                               for order in ("main", "descendant", "kernel"))
    assert {(sample.comm, sample.pid) for sample in running} == {("puppet", old)}
    assert len({sample.pid for sample in running + new + in_kernel}) == 3
    assert_whole(running)
    assert_whole(new)
    assert_whole(inside(in_kernel, "read_zero"), "vfs_read")
    assert {sample.cpu for sample in everything} == {0, 1}


@pytest.mark.slow
def test_the_kernel_unwinds_for_the_whole_system(guest, program, samples):
    """No copy reaches the entry point from so deep a stack."""
    guest.install(program("walks.c"))
    guest.run(f"""
        mkfifo orders
        walks deep 200 <>orders &
        {RECORD} -a --call-graph bpf sh -c 'until sleep 1; sonde script -i perf.data \\
            --comms walks --no-inline | grep -A 205 " work+" | grep -q " _start+"; do :; done'
        kill $!""", seconds=600)
    everything = samples()
    assert any(sample.symbols.count("descend") == 200 and sample.symbols[-1] == "_start"
               for sample in everything)
    assert absent(inside(everything, "do_idle"), "[truncated]")


def test_the_guides_line_and_perf_reads_its_file(guest, sonde, samples):
    guest.run("sonde record -F 99 -ag -- sleep 1")
    everything = samples()
    idle = inside(everything, "do_idle")
    assert {sample.comm for sample in idle} == {"swapper"}
    assert absent(idle, "[truncated]") and absent(idle, "[unknown]")
    by_perf = guest.run("perf script -F tid -G").stdout.split()
    assert sorted(map(int, by_perf)) == sorted(sample.tid for sample in everything)


def test_top_watches_the_system_or_says_how(guest, samples):
    refusal = guest.run("sonde top --frames 1", user="user", status=1).stderr
    assert "sudo sysctl kernel.perf_event_paranoid=0" in refusal and "sonde top -p PID" in refusal
    frame = guest.run(SHELL + """
        spin main
        for delay in 2 4 8 16; do
            sonde top -F 199 -m 8M --frames 1 -d $delay -E 0 -s cgroup,comm,sym -o perf.data >frame
            if grep -q in_main frame; then break; fi
        done
        cat frame""").stdout
    assert "the whole system" in frame
    assert ["/", "puppet", "in_main"] in [line.split()[-3:] for line in frame.splitlines()], frame
    saved = samples()
    assert f" {len(saved)} samples" in frame
    assert_whole(inside(saved, "in_main"))


def test_one_cpu(guest, samples):
    guest.run(SHELL + f"""
        spin main; taskset -ap 1 $!
        {RECORD} -C 1 taskset 2 puppet warm_up 300""")
    everything = samples()
    assert {sample.cpu for sample in everything} == {1}
    assert_whole(inside(everything, "in_warm_up"))
    assert absent(everything, "in_main")


def test_a_user(guest, samples):
    guest.run(SHELL + """
        spin main
        mkfifo orders
        (read -r order <orders; puppet $order; touch done) &""", user="user")
    guest.run(SHELL + f"""
        spin warm_up
        {RECORD} -u user sh -c 'echo child 300 >orders; until [ -e done ]; do sleep 0.1; done'""")
    everything = samples()
    assert_whole(inside(everything, "in_main"))
    assert_whole(inside(everything, "in_child"))
    assert absent(everything, "in_warm_up")


def test_an_offline_cpu_is_left_out(guest, samples):
    guest.run(f"echo 0 >{CPU_1}")
    refusal = guest.run(f"{RECORD} -C 1 true", status=None)
    assert refusal.status != 0 and "none of the CPUs given to -C is online" in refusal.stderr
    result = guest.run(f"{RECORD} -C 0-1 puppet main 300")
    assert "CPU 1 is offline" in result.stderr
    assert {sample.cpu for sample in inside(samples(), "in_main")} == {0}


def test_a_cpu_that_goes_offline_and_returns(guest, sonde, samples):
    result = guest.run(f"""{RECORD} -a sh -ec '
        taskset 2 puppet warm_up 200
        echo 0 >{CPU_1}
        puppet main 500
        echo 1 >{CPU_1}
        taskset 1 puppet child 500'""")
    everything = samples()
    for function, cpu in ("in_warm_up", 1), ("in_main", 0), ("in_child", 0):
        assert {sample.cpu for sample in inside(everything, function)} == {cpu}
    assert "CPU 1 came online meanwhile" in result.stderr and "CPU 0" not in result.stderr
    assert "CPU 1 came online meanwhile" in sonde("report", "--stdio", "-g", "none").stdout


@pytest.mark.parametrize("target", ["-a", "-u user"])
def test_processes_that_vanish(guest, samples, target):
    """Some end while sonde starts, and one that it has seen ends later, with its file gone."""
    victim = guest.run(SHELL + """
        cp /opt/puppet . && PATH=.:$PATH && spin main && echo $! && rm puppet
        while :; do sleep 0.05 & sleep 0.02 & wait $!; done &""", user="user").stdout.strip()
    guest.run(f"{RECORD} {target} sh -c 'sleep 1; kill -KILL {victim}; sleep 0.2'")
    assert_whole(inside(samples(), "in_main"))


@pytest.fixture
def cgroups(guest):
    """A puppet spins in each of two cgroups, and another in neither."""
    guest.run(SHELL + """
        for order in main executed; do
            mkdir -p /sys/fs/cgroup/$order/inner
            spin $order
            echo $! >/sys/fs/cgroup/$order/inner/cgroup.procs
        done
        spin warm_up""")


@pytest.mark.usefixtures("cgroups")
def test_a_cgroup_with_those_below_it(guest, samples):
    guest.run("sonde record -e cpu-clock --cgroup=main -a -- sleep 1")
    everything = samples()
    assert_whole(inside(everything, "in_main"))
    assert absent(everything, "in_descendant") and absent(everything, "in_warm_up")


@pytest.mark.usefixtures("cgroups")
def test_a_cgroup_for_each_event(guest, samples):
    guest.run(f"{RECORD} -e cpu-clock -e task-clock -G main,executed/inner sleep 1")
    everything = samples()
    assert {sample.event for sample in inside(everything, "in_main")} == {"cpu-clock"}
    assert {sample.event for sample in inside(everything, "in_descendant")} == {"task-clock"}
    assert absent(everything, "in_warm_up")


@pytest.mark.usefixtures("cgroups")
def test_samples_say_their_cgroup_old_or_new(guest):
    guest.run(f"""{RECORD} -a sh -c '
        mkdir /sys/fs/cgroup/late; echo $$ >/sys/fs/cgroup/late/cgroup.procs; puppet child 300'
        rmdir /sys/fs/cgroup/late""")
    for reader in "sonde", "perf":
        table = guest.run(f"{reader} report --stdio --no-children -g none -q -s cgroup,sym").stdout
        rows = {tuple(line.split()[1::2]) for line in table.splitlines()}
        assert {("/main/inner", "in_main"), ("/late", "in_child")} <= rows, reader


def test_a_missing_cgroup_is_named(guest):
    result = guest.run(f"{RECORD} -G nowhere true", status=None)
    assert result.status != 0 and "/sys/fs/cgroup/nowhere" in result.stderr


def test_a_filtered_tracepoint_until_a_signal(guest, sonde):
    guest.run(SHELL + """
        modprobe loop
        truncate -s 1M disk
        losetup /dev/loop0 disk
        sonde record -e block:block_rq_complete --filter 'rwbs ~ "*W*"' -a &
        await test -e perf.data
        dd if=/dev/loop0 of=/dev/null bs=4096 count=20 iflag=direct
        dd if=/dev/zero of=/dev/loop0 bs=4096 count=7 oflag=direct
        kill $! && wait $!
        losetup -d /dev/loop0""")
    guest.fetch("perf.data", sonde.folder)
    lines = sonde("script", "-F", "trace", "-G").stdout.splitlines()
    assert [line.split()[1:5:2] for line in lines] == [["WS", str(8 * n)] for n in range(7)]


def test_waits_of_old_and_new_processes(guest, program, samples):
    waits = guest.install(program("waits.c"))
    guest.run(SHELL + f"""
        {waits} linger 1 nap 1000000 & await grep -q "^Threads:.2" /proc/$!/status
        {RECORD} --off-cpu -a {waits} nap 500 listen 700
        kill $!
        sonde script -G > script.txt
        grep -q "state=asleep waker=speaker" script.txt
        grep -q "^ *waits .*state=asleep waker=.interrupt" script.txt""")
    waiting = [sample for sample in samples() if sample.event == "off-cpu"]
    for function, seconds in ("in_linger", 0.8), ("in_nap", 1.3), ("in_listen", 0.2):
        assert sum(s.period for s in waiting if function in s.symbols) >= seconds * 1e9, function
    assert not {"swapper", "sonde-lookout"} & {sample.comm for sample in waiting}
