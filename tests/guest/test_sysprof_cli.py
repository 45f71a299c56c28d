"""A capture that Sysprof's own recorder made of a real program. It records the whole system."""

from dataclasses import replace

import pytest

from .machines import X86_64
from .qemu import boot

pytestmark = pytest.mark.slow

MACHINE = replace(X86_64, root=("sysprof", "polkitd", "dbus-daemon"))
SERVICES = """
    unset G_DEBUG
    printf '%s\\n' polkitd:x:900:900::/:/bin/false messagebus:x:901:901::/:/bin/false >>/etc/passwd
    echo polkitd:x:900: >>/etc/group
    mkdir -p /run/dbus /var
    ln -s /run /var/run
    dbus-daemon --system --fork --nosyslog
    /usr/lib/polkit-1/polkitd >/tmp/polkitd 2>&1 &
    until grep -qs 'Acquired the name' /tmp/polkitd; do sleep 0.1; done
    /usr/libexec/sysprofd >/tmp/sysprofd 2>&1 &
    until grep -qs 'Acquired.*Sysprof3' /tmp/sysprofd; do sleep 0.1; done
"""
# sysprof-cli starts its command before it samples, and lists the processes later still. A capture
# grows once that is under way.
RECORD = """
    unset G_DEBUG
    mkfifo orders
    sysprof-cli --no-throttle --memprof real.syscap -- /busybox/sh -c 'exec puppet <orders' \\
        >answers &
    exec 3>orders
    until grep -qs /opt/puppet real.syscap; do echo warm_up 200 >&3; sleep 0.3; done
    printf '%s\\n' 'main 300' 'new_thread 300' 'descendant 300' 'kernel 300' 'sleep 500' >&3
    exec 3>&-
    wait
"""


def test_a_real_capture_is_named_away_from_its_machine(program, sonde):
    with boot(MACHINE) as guest:
        guest.install(program("puppet.c", "-O0", "-fno-omit-frame-pointer"))
        guest.run(SERVICES)
        guest.run(RECORD)
        capture = guest.fetch("real.syscap", sonde.folder)
    everything = sonde.samples("-i", capture, "-F", "+pid")
    main, thread, descendant = (
        [sample for sample in everything if f"in_{order}" in sample.symbols]
        for order in ("main", "new_thread", "descendant"))

    assert main and thread and descendant
    assert {sample.comm for sample in main + thread} == {"puppet"}
    assert {sample.comm for sample in descendant} == {"exe"}  # It ran /proc/self/exe.
    (pid,) = {sample.pid for sample in main + thread}
    assert {sample.tid for sample in main} == {pid}
    assert pid not in {sample.tid for sample in thread + descendant}
    assert all("main" in sample.symbols for sample in main)
    assert any({"read_zero", "vfs_read"} <= set(sample.symbols) for sample in everything
               if sample.pid == pid)
    assert "exec puppet" in sonde("report", "-i", capture, "--header-only").stdout

    allocations = sonde.folded("-i", capture, "--metric", "allocations")
    assert any("order_new_thread" in stack for stack in allocations)
    assert not any(stack[-1] in ("malloc", "calloc") for stack in allocations)
    sonde("export", "-i", capture, "--format", "chrome", "-o", "trace.json")
    assert "CPU Percent: Total CPU 0" in (sonde.folder / "trace.json").read_text()
