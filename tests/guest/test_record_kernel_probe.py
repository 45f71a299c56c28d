"""`record --probe` in the kernel."""

import pytest

from harness.probes import parse_hits

pytestmark = pytest.mark.xdist_group("x86_64")

WRITE = "dd if=/dev/zero of=/dev/null bs=4321 count=7"


@pytest.mark.parametrize("options", ["-a", "--probe-in kernel"])
def test_calls_in_the_kernel_are_timed(guest, sonde, options):
    guest.run(f"""
        sonde record -N -m 8M {options} --probe 'write_null%latency size=%dx:u64 result=$retval:s64' {WRITE}
        ! grep sonde_ /sys/kernel/tracing/kprobe_events""")
    guest.fetch("perf.data", sonde.folder)
    hits = parse_hits(sonde("script", "-i", "perf.data").stdout)
    ours = [hit for hit in hits if hit.sample.comm == "dd"]
    assert [(hit.event, *hit.values.values()) for hit in ours] == 7 * [
        ("probe:write_null", "4321"), ("probe:write_null__return", "4321"), ("latency", "4321")]
    assert all(hit.sample.symbols[:2] == ["write_null", "vfs_write"] for hit in ours[2::3])
