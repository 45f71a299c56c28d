"""`record --probe` in the kernel."""

import pytest

from harness.probes import parse_hits

from .debian import debug_vmlinux
from .machines import X86_64

pytestmark = pytest.mark.xdist_group("x86_64")

PROBE = "write_null%latency size=%dx:u64 result=$retval:s64"
WRITE = "dd if=/dev/zero of=/dev/null bs=4321 count=7"


@pytest.mark.parametrize("options", ["-a", "--probe-in kernel"])
def test_calls_in_the_kernel_are_timed(guest, sonde, options):
    guest.run(f"""
        sonde record -N -m 8M {options} --probe '{PROBE}' {WRITE}
        ! grep sonde_ /sys/kernel/tracing/kprobe_events""")
    guest.fetch("perf.data", sonde.folder)
    hits = parse_hits(sonde("script", "-i", "perf.data").stdout)
    ours = [hit for hit in hits if hit.sample.comm == "dd"]
    assert [(hit.event, *hit.values.values()) for hit in ours] == 7 * [
        ("probe:write_null", "4321"), ("probe:write_null__return", "4321"),
        ("latency", "probe:write_null", "4321")]
    assert all(hit.sample.symbols[:2] == ["write_null", "vfs_write"] for hit in ours[2::3])


@pytest.mark.slow
def test_variables_come_from_the_named_vmlinux(guest, sonde):
    vmlinux = guest.lend(debug_vmlinux(X86_64.architecture, X86_64.kernel))
    guest.run(f"sonde record -N --call-graph none --probe-in kernel --vmlinux {vmlinux} "
              f"--probe 'write_null count' {WRITE}", seconds=600)
    guest.fetch("perf.data", sonde.folder)
    hits = parse_hits(sonde("script", "-i", "perf.data").stdout)
    assert [hit.number("count") for hit in hits] == 7 * [4321]


def test_a_loaded_module_has_the_place(guest, program, samples):
    guest.install(program("hash_in_kernel.c"))
    guest.run("""
        modprobe algif_hash; modprobe wp512
        sonde record -N --call-graph none --probe-in kernel --probe wp512_init \\
            hash_in_kernel wp512 20
        rmmod wp512""")
    assert {sample.event for sample in samples()} == {"probe:wp512_init"}
