"""The manual's commands that need root or measure more than a command of their own."""

import re

import pytest

from harness import manual

pytestmark = [pytest.mark.xdist_group("x86_64"), pytest.mark.slow]

IN_GUEST = manual.pages_to_run(in_guest=True)


def brief(line: str) -> str:
    """The line for root, who watches for a moment where the manual's reader takes a while."""
    line = line.replace("sudo ", "").replace("-p 1234", "-p $PID")
    line = re.sub(r"(sleep|--duration|-d|--frames) [1-9]0\b", r"\1 1", line)
    return line.replace("sonde top", "sonde top --frames 1")


@pytest.fixture(scope="module")
def stand_in(program, tmp_path_factory):
    return manual.stand_in(program, tmp_path_factory.mktemp("source"))


@pytest.mark.parametrize("page", IN_GUEST)
def test_commands_run(guest, stand_in, page):
    server = guest.install(stand_in)
    guest.run(f"cp {server} app; cp {server} server")
    pid = int(guest.run("server forever >/dev/null 2>&1 & echo $!").stdout)
    try:
        for line in IN_GUEST[page]:
            guest.run(f"PID={pid}; {brief(line)}", seconds=600)
    finally:
        guest.run("sonde probe --del '*'", status=None)
