"""The guest itself: the other tests lean on what is checked here."""

import pytest

pytestmark = pytest.mark.xdist_group("x86_64")


def test_a_script_gives_its_output_and_stops_at_a_failure(guest):
    result = guest.run("id -u; echo trouble >&2; (exit 3); echo more", user="user", status=None)
    assert (result.status, result.stdout, result.stderr) == (3, "1000\n", "trouble\n")
    with pytest.raises(AssertionError, match="status 1, not 0"):
        guest.run("false")


def test_a_reset_undoes_a_test(guest):
    pid = guest.run("""
        touch left
        sysctl -qw kernel.perf_event_paranoid=0
        sleep 1000 &
        echo $!""").stdout
    guest.run(f"kill -0 {pid}")
    guest.reset()
    guest.run(f"kill -0 {pid}", status=1)
    assert guest.run("ls; sysctl -n kernel.perf_event_paranoid").stdout == "3\n"
