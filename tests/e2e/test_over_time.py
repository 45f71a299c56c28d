"""Files, processes and names that change during a recording or after it.

The programs `one`, `two` and `six` differ only in the name of their hot function, so a wrong file
gives a wrong name."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("perf_events")

NAMES = {"in_one", "in_two", "in_six"}


@pytest.fixture(params=["sha1", "none"])
def files(request, program):
    """Puts the programs and libraries in the test's folder, with build ids and without."""
    for name in "one", "two", "six":
        flags = f"-DNAME=in_{name}", f"-Wl,--build-id={request.param}"
        shutil.copy(program("changing.c", *flags), name)
        shutil.copy(program("changing.c", *flags, "-shared", "-fPIC"), f"{name}.so")
        shutil.copy(program("changing.c", *flags, "-static", "-DSTATIC"), f"{name}.static")


@pytest.fixture(params=["sonde", "unprivileged"])
def user(request, files):
    """A file must be secured within the 40 ms that its program works."""
    return request.getfixturevalue(request.param).on_one_cpu()


def story(samples):
    """The hot functions in the order that they ran."""
    names = [name for sample in samples for name in sample.symbols if name in NAMES]
    return [name.removeprefix("in_") for name, _ in itertools.groupby(names)]


def recorded(sonde, script):
    sonde("record", "sh", "-ec", script)
    samples = sonde.samples()
    assert all("main" in sample.symbols for sample in samples if NAMES & set(sample.symbols))
    return samples


def need_namespaces(sonde, flags):
    if sonde.under("unshare", *flags.split())("version", status=None).status != 0:
        pytest.skip("this user may not make namespaces")


def test_library_loaded_where_another_was(user):
    addresses = user("record", "./six", *"load ./one.so call load ./two.so call".split()).stdout
    assert len(set(addresses.split())) == 1
    assert story(user.samples()) == ["one", "two"]


@pytest.mark.parametrize("script", [
    "for p in one two six; do cp $p app; ./app work; rm app; done",
    "for p in one two six; do cp $p app; ./app work; done",
    "for p in one two six; do cp $p new; mv new app; ./app work; done",
    "for p in one two six; do cp $p.static app; ./app shell 'rm app' work; done",
], ids=["deleted", "overwritten", "renamed over", "deleted while running"])
def test_short_programs_at_one_path(user, script):
    assert story(recorded(user, script)) == ["one", "two", "six"]


def test_library_replaced_long_before_its_first_sample(user):
    script = "cp one.so lib; ./six load ./lib shell 'sleep 0.3; rm lib; cp two.so lib' call"
    assert story(recorded(user, script)) == ["one"]


def test_rebuilt_after_the_recording(user):
    recorded(user, "cp one app; ./app work")
    shutil.copy("two", "app")
    assert story(user.samples()) == ["one"]
    user("buildid-cache", "--purge-all")
    assert story(user.samples()) == ["one"]
    assert "has changed" in user("script").stderr


def test_exec_twice_and_a_renamed_thread(user):
    samples = recorded(user, "./one work exec ./two work exec ./six work name other work")
    steps = [(sample.comm, *story([sample])) for sample in samples if story([sample])]
    assert [step for step, _ in itertools.groupby(steps)] == [
        ("one", "one"), ("two", "two"), ("six", "six"), ("other", "six")]


def test_reused_pid(user):
    flags = "-Urpf --mount-proc"
    need_namespaces(user, flags)
    script = "for p in one two; do echo 499 > /proc/sys/kernel/ns_last_pid; ./$p work; done; true"
    if not Path("/proc/sys/kernel/ns_last_pid").exists():
        pytest.skip("this kernel cannot choose the next pid")
    user.under("unshare", *flags.split())("record", "sh", "-ec", script)
    samples = [sample for sample in user.samples() if story([sample])]
    assert {sample.tid for sample in samples} == {500}
    assert {(sample.comm, *story([sample])) for sample in samples} == {("one", "one"),
                                                                       ("two", "two")}


CONTAINERS = {
    "mounts": "mkdir box; cp two box/app; unshare -Urm sh -ec "
              "'mount -t tmpfs none box; cp one box/app; $PWD/box/app work'",
    "chroot": "mkdir -p box$PWD; cp two.static app; cp one.static box$PWD/app; "
              "unshare -Ur chroot box $PWD/app work",
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_container_that_has_exited(user, kind):
    need_namespaces(user, "-Urm")
    assert story(recorded(user, CONTAINERS[kind])) == ["one"]


def test_program_can_unmount_what_it_ran(user):
    need_namespaces(user, "-Urm")
    script = ("mkdir box; unshare -Urm sh -ec 'mount -t tmpfs none box; cp one.static box/app; "
              "box/app work shell \"sleep 0.2\"; umount box'")
    assert story(recorded(user, script)) == ["one"]


def test_holds_are_bounded(sonde, files):
    script = ("for i in $(seq 100); do cp one app$i; ./app$i; done; "
              "cp two app; ./app work; rm app")
    limited = sonde.on_one_cpu().limited(nofile=64 + 4 * os.cpu_count())
    assert story(recorded(limited, script)) == ["two"]


@pytest.mark.parametrize("script, afterwards, allowed", [
    ("cp one app; ./app work", "true", [["one"]]),
    ("cp one app; ./app work", "cp two app", [[], ["one"]]),
    ("cp one app; ./app work", "rm app; cp two app", [[], ["one"]]),
    ("cp one app; ./app work; rm app; cp two app", "true", [[]]),
    (CONTAINERS["mounts"], "true", [[], ["one"]]),
], ids=["untouched", "overwritten", "rebuilt", "replaced before the end", "container"])
def test_perfs_recordings_get_no_wrong_name(sonde, perf, tool, files, script, afterwards, allowed):
    need_namespaces(sonde, "-Urm")
    perf("record", "--no-bpf-event", "-e", "cpu-clock:u", "sh", "-ec", script)
    tool("sh")("-ec", f"sleep 0.02; {afterwards}")
    samples = sonde.samples()
    assert len(samples) > 20
    assert story(samples) in allowed


def test_perfs_recording_of_a_file_overwritten_before_the_end(sonde, perf, files):
    perf("record", "--no-bpf-event", "-k", "mono", "-e", "cpu-clock:u", "sh", "-ec",
         "cp one app; ./app work; cp two app")
    assert story(sonde.samples()) == []


def test_archive_of_perfs_recording_of_a_replaced_file(sonde, perf, files):
    perf("record", "--no-bpf-event", "-e", "cpu-clock:u", "sh", "-ec",
         "cp one app; ./app work; mv app old; cp two app; ./app work; ./six work")
    assert "app was replaced" in sonde("archive", "-o", "packed").stderr
    os.remove("app")
    assert story(sonde.samples("-i", "packed")) == ["six"]
