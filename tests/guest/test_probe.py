"""Probes in a real kernel and its modules, at addresses that have been randomised."""

import re

import pytest

from .debian import debug_vmlinux
from .machines import X86_64

pytestmark = pytest.mark.xdist_group("x86_64")

# It opens its input, and then reads 123 bytes of it three times.
READER = "dd if=/dev/zero of=/dev/null bs=123 count=3"


@pytest.fixture(autouse=True)
def no_probes_left(guest):
    yield
    guest.run(": >/sys/kernel/tracing/kprobe_events; ! grep -q ^wp512 /proc/modules || rmmod wp512")


@pytest.fixture
def hits(guest, sonde):
    """Records a command in the guest, and gives the text of `script`."""
    def record(events, command):
        guest.run(f"sonde record -e '{events}' {command}")
        return sonde("script", "-i", guest.fetch("perf.data", sonde.folder)).stdout

    return record


def kernel_probes(guest):
    return guest.run("cat /sys/kernel/tracing/kprobe_events").stdout


def test_a_function_and_its_return(guest, hits):
    guest.run("sonde probe -a 'vfs_read count=%dx:u64' -a 'vfs_read%return got=$retval:s64'")
    text = hits("probe:vfs_read*", READER)
    assert len(re.findall(r"probe:vfs_read: .* count=123$", text, re.M)) == 3
    assert len(re.findall(r"probe:vfs_read__return: .* got=123$", text, re.M)) == 3
    assert guest.run("sonde probe -l").stdout == (
        "  probe:vfs_read       (on vfs_read with count)\n"
        "  probe:vfs_read__return (on vfs_read%return with got)\n")
    guest.run("sonde probe -d 'vfs_*'")
    assert kernel_probes(guest) == ""


@pytest.mark.parametrize("module", ["wp512", "/lib/modules/*/kernel/crypto/wp512.ko*"],
                         ids=["name", "path"])
def test_the_init_function_of_a_module_that_is_not_loaded(guest, hits, module):
    guest.run(f"sonde probe -m {module} wp512_mod_init")
    assert kernel_probes(guest) == "p:probe/wp512_mod_init wp512:wp512_mod_init\n"
    assert hits("probe:wp512_mod_init", "modprobe wp512").count("probe:wp512_mod_init:") == 1


def test_a_loaded_module_needs_no_naming(guest):
    guest.run("modprobe wp512; sonde probe wp512_update")
    assert kernel_probes(guest) == "p:probe/wp512_update wp512:wp512_update\n"
    assert guest.run("sonde probe -F 'wp512_up*'", user="user").stdout == "wp512_update\n"


def test_what_the_kernel_refuses_takes_the_rest_with_it(guest):
    """A probe in the handler of breakpoints would never end."""
    assert "do_int3" in guest.run("sonde probe -a vfs_read -a do_int3", status=1).stderr
    assert kernel_probes(guest) == ""


def test_another_kernel_is_refused(guest, program):
    other = guest.install(program("orders.c"))
    assert "not the running kernel" in guest.run(f"sonde probe -k {other} main", status=1).stderr


@pytest.fixture
def vmlinux():
    return debug_vmlinux(X86_64.architecture, X86_64.kernel)


@pytest.mark.slow
def test_kernel_variables(guest, hits, vmlinux):
    probe = "vfs_read count name=file->f_path.dentry->d_name.name:string pid_max"
    limit = guest.run("cat /proc/sys/kernel/pid_max").stdout.strip()
    guest.run(f"sonde probe -k {guest.lend(vmlinux)} '{probe}'", seconds=600)
    text = hits("probe:vfs_read", READER)
    assert len(re.findall(rf'count=(?:123|0x7b) name="zero" pid_max={limit}$', text, re.M)) == 3


@pytest.mark.slow
def test_the_usual_commands_on_a_kernel(sonde, vmlinux):
    def probe(*arguments):
        result = sonde("probe", "-k", vmlinux, *arguments)
        return result.stdout + result.stderr

    assert "r:probe/tcp_sendmsg__return tcp_sendmsg+0 " in probe("-D", "tcp_sendmsg%return $retval")
    assert re.search(r"tcp_sendmsg\+0 size=%dx:\w64 skc_state=\+18\(%di\):\w8",
                     probe("-nv", "tcp_sendmsg size sk->__sk_common.skc_state"))
    assert re.search(r"filename=\S+:u?string", probe("-D", "do_sys_open filename:string"))
    assert "\tsysctl_tcp_mem\n" in probe("-V", "tcp_sendmsg:5", "--externs")
    assert "after booting" in sonde.error("probe", "-k", vmlinux, "-D", "start_kernel")
