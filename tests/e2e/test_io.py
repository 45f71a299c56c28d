"""record --io, against the calls and bytes that the program is written to make."""

import re

import pytest

from harness.heap import assert_amounts, by_function

pytestmark = pytest.mark.usefixtures("perf_events")

PLAIN = ["-U_FORTIFY_SOURCE"]
FORTIFIED = [*PLAIN, "-D_FORTIFY_SOURCE=2"]
LARGE = ["-D_FILE_OFFSET_BITS=64"]


def total(sonde, metric, where):
    return sum(sonde.folded("--metric", metric, "--where", where).values())


@pytest.mark.parametrize("flags", [
    PLAIN, FORTIFIED, FORTIFIED + LARGE, PLAIN + ["-m32"], FORTIFIED + LARGE + ["-m32"]], ids=str)
def test_every_form_is_counted(sonde, program, flags):
    sonde("record", "--io", program("io.c", *flags))
    assert_amounts(sonde, "io-bytes", writes=500, reads=500, files=1200, sockets=800,
                   streams=200_000)
    assert_amounts(sonde, "io-calls", writes=5, reads=5, files=20, sockets=10)


def test_by_file_descriptor_and_size(sonde, program, folder):
    port = sonde("record", "--io", program("io.c", *PLAIN)).stdout.strip()
    for name, size in ("plain", 1000), ("copy", 100), ("unseen", 100), ("wide", 13):
        assert total(sonde, "io-bytes", f'path == "{folder.resolve() / name}"') == size, name
    assert total(sonde, "io-bytes", f'path == "socket:127.0.0.1:{port}"') == 400
    assert total(sonde, "io-bytes", "fd == 1") == len(port) + 1
    assert total(sonde, "io-calls", 'path == "missing"') == 1
    assert total(sonde, "io-calls", 'operation == "sync"') == 2
    assert total(sonde, "io-calls", "size == 128") == 20
    assert total(sonde, "io-calls", 'stack has "streams"') < 100
    assert "I/O sizes" in sonde("report").stdout


def test_a_long_wait_is_counted_once(sonde, program):
    wait = int(sonde("record", "--io", program("io.c", *PLAIN), "slow").stdout)
    assert total(sonde, "io-wait", 'operation == "read"') == pytest.approx(wait, rel=0.1)
    assert by_function(sonde, "io-bytes")["slow_pipe"] == 14


def test_perf_reads_the_same_bytes(sonde, program, each_perf):
    sonde("record", "--io", program("io.c", *PLAIN))
    script = each_perf("script", "-F", "event,period,ip,sym").stdout
    assert sum(map(int, re.findall(r"(\d+) +io-bytes: *\n\s+\w+ writes", script))) == 500
