"""Each version of the file format stays readable. tests/old_files has a recording of everything.c
for each, which never changes, and its report, which changes only with the report's wording."""

import re
import struct
from pathlib import Path

import pytest

from harness.dissect import records

CHECKOUT = Path(__file__).resolve().parents[2]
OLD_FILES = CHECKOUT / "tests/old_files"
NEWEST = int(re.search(r"EXTENSION_VERSION = (\d+)",
                       (CHECKOUT / "src/perfdata/extension.h").read_text())[1])
FIRST_KINDS = {*range(1, 12), 16, 17, 18}
MILLISECOND = 10**6


def extensions_in(version):
    """The version and kind of each of sonde's own records."""
    return {struct.unpack_from("<HH", body, 4)
            for kind, body in records(OLD_FILES / f"version-{version}.data")
            if kind == 65 and body.startswith(b"SOND")}


@pytest.fixture(params=range(1, NEWEST + 1))
def version(request):
    return request.param


@pytest.fixture
def old(sonde, version, folder):
    """sonde beside the old file. It is given none of this machine's libraries to find names in."""
    path = OLD_FILES / f"version-{version}.data"
    assert path.exists(), f"make {path.name} with tests/old_files/make.py"
    Path("perf.data").write_bytes(path.read_bytes())
    return sonde.under("sh", "-c", f'exec "$@" -i perf.data --symfs {folder}', "sh")


def total(old, metric, function):
    return sum(value for stack, value in old.folded("--metric", metric).items()
               if function in stack)


def test_the_file_is_of_its_version_and_has_every_kind_of_record(old, version):
    versions, kinds = map(set, zip(*extensions_in(version)))
    assert versions == {version} and kinds >= FIRST_KINDS


def test_the_report_is_as_expected(old, version):
    assert old("report").stdout == (OLD_FILES / f"version-{version}.txt").read_text()


def test_amounts_are_those_of_the_source(old):
    expected = {("allocated", "borrow"): 1000, ("allocations", "borrow"): 10,
                ("temporary", "borrow"): 10, ("peak", "keep"): 5000, ("leaked", "lose"): 1200,
                ("lost", "lose"): 900, ("lost", "keep"): 0, ("io-bytes", "save"): 4096,
                ("io-calls", "save"): 9}
    assert {key: total(old, *key) for key in expected} == expected


def test_times_are_those_of_the_source(old):
    expected = {("cpu", "compute"): 200, ("cpu", "generated"): 50, ("off-cpu", "nap"): 300,
                ("lock-wait", "wait_at_gate"): 300, ("lock-held", "hold_gate"): 300}
    found = {key: total(old, *key) / MILLISECOND for key in expected}
    assert found == pytest.approx(expected, rel=0.1)


def test_probes_marks_and_programs_are_those_of_the_source(old):
    calls = re.findall(r"(\d+) +latency: .* number=(\S+)", old("script").stdout)
    assert [(int(time) // MILLISECOND, number) for time, number in calls] == [
        (1, "-1"), (2, "0"), (3, "1")]
    assert "1 of 4 calls have no latency" in old("report").stdout
    mark = re.search(r"^ +1 +(\d+) ms .* computing$", old("report", "--marks").stdout, re.M)
    assert int(mark[1]) * MILLISECOND == pytest.approx(total(old, "wall", "compute"), rel=0.05)
    assert "jit dump load:0:generated run:0:50" in old("report", "--tasks").stdout
    written = re.search(r"everything +Written .* (\S+) kB\n", old("report", "--counters").stdout)
    assert float(written[1]) == pytest.approx(4.096, rel=0.01)
