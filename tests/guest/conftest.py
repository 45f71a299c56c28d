"""The fixtures of the tests in guests. A boot is dear, so the tests of one machine share a guest,
and name one xdist_group so that they share a worker too.

    pytestmark = pytest.mark.xdist_group("x86_64")

    def test_split(guest, program, samples):
        guest.run(f"sonde record -a {guest.install(program('split.c'))}")
        assert percent(samples(), "sixty") > 0
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness.process import STRICT_ENVIRONMENT
from harness.programs import Programs
from harness.text import Sample
from harness.tool import Tool, private_home

from . import cross
from .machines import ARM64, X86_64
from .qemu import Guest, boot

SONDE = Path(os.environ.get("SONDE") or Path(__file__).parents[2] / "build/sonde").resolve()


def pytest_itemcollected(item: pytest.Item) -> None:
    """Whichever test comes first may have to fetch a kernel. Each command has its own limit."""
    item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="session", autouse=True)
def plain_build() -> None:
    if b"__asan_init" in SONDE.read_bytes():
        pytest.skip("sanitizers are too slow on an emulated CPU")


@pytest.fixture(scope="session")
def program(tmp_path_factory: pytest.TempPathFactory) -> Programs:
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def x86_64() -> Iterator[Guest]:
    with boot(X86_64) as guest:
        guest.install(SONDE)
        yield guest


@pytest.fixture(scope="session")
def arm64() -> Iterator[Guest]:
    """Its tests must be of one xdist_group, or two workers would build in the same folder."""
    built = cross.ARM64.build()
    with boot(ARM64) as guest:
        guest.install(built)
        yield guest


@pytest.fixture
def guest(x86_64: Guest) -> Iterator[Guest]:
    """The x86-64 guest, with `sonde` on its path. A file for another machine overrides this."""
    yield x86_64
    x86_64.reset()


@pytest.fixture
def puppet(guest: Guest, program: Programs) -> None:
    """Puts tests/programs/puppet.c on the guest's path."""
    guest.install(program("puppet.c"))


@pytest.fixture
def sonde(tmp_path: Path) -> Iterator[Tool]:
    """sonde on the host, which reads a recording many times faster than a guest does."""
    with contextlib.ExitStack() as cleanup:
        yield Tool(SONDE, tmp_path, STRICT_ENVIRONMENT | private_home(tmp_path / "home"), cleanup)


@pytest.fixture
def samples(guest: Guest, sonde: Tool) -> Callable[..., list[Sample]]:
    """Fetches the guest's perf.data and gives its samples. Arguments go to `script`."""
    def read(*arguments: str) -> list[Sample]:
        guest.fetch("perf.data", sonde.folder)
        return sonde.samples(*arguments)

    return read
