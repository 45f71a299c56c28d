"""The collector never harms the program, and says what it could not see."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.heap import assert_amounts, by_function
from harness.process import wait_until
from harness.programs import SOURCES

pytestmark = pytest.mark.usefixtures("perf_events")

EVERYTHING = ["--heap=exact", "--off-cpu", "--locks", "--io"]


@pytest.fixture
def heap(program):
    return program("heap.c")


@pytest.mark.parametrize("scene, status", [("crash", 128 + signal.SIGKILL), ("quit", 0)])
def test_a_sudden_end_keeps_the_data(sonde, heap, scene, status):
    sonde("record", "--heap=exact", heap, scene, status=status)
    assert_amounts(sonde, "leaked", earlier=1000)


def test_exec_with_every_descriptor_closed(sonde, heap):
    sonde("record", "--heap=exact", heap, "closed", heap, "later")
    assert_amounts(sonde, "allocated", earlier=1000, later=2000)


def test_more_threads_than_rings_one_after_another(sonde, heap):
    assert "dropped" not in sonde("record", "--heap=exact", heap, "many_threads").stderr
    assert_amounts(sonde, "allocations", briefly=3000)


def test_threads_that_first_call_it_as_they_end(sonde, heap):
    assert "dropped" not in sonde("record", "--heap=exact", heap, "detached_threads").stderr
    assert_amounts(sonde, "allocations", briefly=1)


def test_a_program_with_a_false_clock(sonde, program, heap):
    library = program("false_clock.c", "-shared", "-fPIC")
    sonde("record", "--heap=exact", "sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:{library} {heap} later")
    assert_amounts(sonde, "allocated", later=2000)


def test_stacks_of_coroutines_handlers_and_deep_recursion(sonde, heap):
    sonde("record", "--heap=exact", heap, "other_stacks")
    stacks = {stack[-1]: stack for stack in sonde.folded("--metric", "allocated")}
    assert "in_coroutine" in stacks
    assert {"_start", "other_stacks", "handle"} <= set(stacks["in_handler"])
    assert "_start" in stacks["briefly"] and stacks["briefly"].count("recurse") == 1501


@pytest.mark.parametrize("way, flags", [
    ("siglongjmp", []), ("longjmp", ["-m32"]), ("_longjmp alternate", []),
    ("longjmp", ["-D_FORTIFY_SOURCE=2"])])
def test_what_a_jump_out_of_the_collector_costs_is_counted(sonde, program, way, flags):
    jumps = program("jumps.c", "-U_FORTIFY_SOURCE", *flags)
    said = " ".join(sonde("record", "--heap=exact", jumps, *way.split()).stderr.split())
    # Nearly always some jump catches the thread in the collector.
    is_recorded = by_function(sonde, "allocated")["afterwards"] == 1000
    assert is_recorded != bool(re.search("events? of --heap .* dropped.* by longjmp", said))


@pytest.mark.parametrize("way", ["inside", "inside alternate"])
def test_a_jump_within_a_handler_harms_nothing(sonde, program, way):
    sonde("record", "--heap=exact", program("jumps.c", "-U_FORTIFY_SOURCE"), *way.split())
    assert_amounts(sonde, "allocated", afterwards=1000)


def test_its_own_frames_never_show(sonde, heap):
    sonde("record", "--heap=exact", "-F", "5000", heap, "repeated", "500000")
    script = sonde("script").stdout
    assert script.count(" repeated") > 20
    assert "libsonde-collector" not in script


def start_flood(sonde, heap):
    recorder = sonde.start("record", "--heap=exact", heap, "flood", stdin=subprocess.PIPE)
    wait_until(lambda: "ready" in recorder.stdout, "the program has begun")
    return recorder


def test_the_program_outlives_the_recorder(sonde, heap):
    recorder = start_flood(sonde, heap)
    recorder.popen.kill()
    recorder.popen.stdin.close()
    wait_until(lambda: "done" in recorder.stdout, "the program has finished")


def test_drops_are_counted_and_shown(sonde, heap):
    recorder = start_flood(sonde, heap)
    recorder.suspend()
    recorder.popen.stdin.close()
    wait_until(lambda: "done" in recorder.stdout, "the program has finished")
    recorder.send(signal.SIGCONT)
    assert "may show as leaked" in recorder.finish().stderr
    dropped = int(re.search(r"(\d+) events of --heap were dropped", sonde("report").stdout)[1])
    kept = by_function(sonde, "allocations")["flood"] - 10
    assert 2 * kept + dropped == pytest.approx(400_000, abs=2)


def test_a_full_disk_leaves_the_program_unharmed(sonde, heap):
    script = f"sleep 1; {heap} repeated 500000 && echo done"
    cramped = sonde.limited(fsize=4000)
    result = cramped("record", "--heap=exact", "-z0", "sh", "-c", script, status=1)
    assert result.stdout == "done\n"


def test_the_users_own_preload_stays(sonde, program):
    library = program("heap_plugin.c", "-shared", "-fPIC", "-DNAME=f", "-DSIZE=1", name="theirs.so")
    maps = sonde("record", "--heap", "cat", "/proc/self/maps", env={
        "LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}).stdout
    assert "theirs.so" in maps and "libsonde-collector.so" in maps


def test_a_program_with_address_sanitizer(sonde, program):
    sonde("record", "--heap=exact", program("heap.c", "-fsanitize=address"), "repeated", "10",
          env={"ASAN_OPTIONS": "detect_leaks=0"})


UNSEEN = [("heap.c", ["-static"], "static"), ("heap.c", ["-static-pie"], "static"),
          ("own_allocator.c", [], "allocator")]


@pytest.mark.parametrize("source, flags, cause", UNSEEN)
def test_a_command_that_it_cannot_see_into_is_refused(sonde, program, source, flags, cause):
    assert cause in sonde.error("record", "--heap", program(source, *flags), "later")
    assert not Path("perf.data").exists()


@pytest.mark.parametrize("source, flags, cause", UNSEEN)
def test_a_child_that_it_cannot_see_into_is_named(sonde, program, source, flags, cause):
    child = program(source, *flags, name="unseen")
    sonde("record", "--heap", "sh", "-c", f"{child} later; true")
    assert re.search(f"no results for unseen.*{cause}", sonde("report").stdout)


def test_a_setuid_command_is_refused(sonde, heap):
    if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("no setuid program can be made here")
    copy = Path(shutil.copy(heap, ".")).absolute()
    os.chown(copy, 65534, 65534)
    copy.chmod(0o4700)
    assert "setuid" in sonde.error("record", "--heap", copy, "later")


def test_attaching_is_refused(sonde):
    assert "only on a command" in sonde.error("record", "--heap", "-p", str(os.getpid()))


def test_children_of_both_widths(sonde, program, heap):
    narrow = program("heap.c", "-m32")
    result = sonde("record", "-q", "--heap=exact", heap, "closed", narrow, "closed", heap, "later")
    assert result.stderr == ""
    assert_amounts(sonde, "leaked", earlier=2000, later=2000)


def test_a_build_without_a_32_bit_collector(sonde, tool, program):
    absent = program(SOURCES.parents[1] / "src/collector/absent.c", "-m32", "-shared", "-nostdlib")
    shutil.copytree(sonde.path.with_name("sonde-collector"), "sonde-collector")
    shutil.copy(absent, "sonde-collector/i686/libsonde-collector.so")
    narrow = program("heap.c", "-m32", name="narrow")
    stderr = tool(Path(shutil.copy(sonde.path, ".")).absolute())(
        "record", "--heap", "sh", "-c", f"{narrow} later; {narrow} later").stderr
    assert len(re.findall("no results for narrow, .*gcc-multilib", stderr)) == 1
    assert "ld.so" not in stderr


def test_a_child_that_cannot_reach_the_channel(sonde, heap):
    stderr = sonde("record", "--heap", "env", "SONDE_CHANNEL=0:0", heap, "later").stderr
    assert "no results for heap, whose collector could not reach" in stderr


@pytest.mark.parametrize("theirs", ["", "libm.so.6"])
def test_a_child_that_cannot_read_the_collector(sonde, tool, program, theirs):
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    Path("private").mkdir(mode=0o700)
    shutil.copytree(sonde.path.with_name("sonde-collector"), "private/sonde-collector")
    result = tool(Path(shutil.copy(sonde.path, "private")).absolute())(
        "record", "--heap", program("starts.c"),
        env={"LD_PRELOAD": theirs, "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert result.stdout == f"[{theirs}]\n" * 10
    assert "ld.so" not in result.stderr and "no results for sh" in result.stderr


def test_another_pid_namespace(sonde, heap, private_mounts):
    stderr = sonde("record", "--heap=exact", *private_mounts, "-pf", heap, "later").stderr
    assert "another pid namespace" in stderr and "dropped" not in stderr


def test_no_inherit_leaves_children_out(sonde, heap):
    sonde("record", "--heap=exact", "--no-inherit", heap, "forked")
    assert sum(sonde.folded("--metric", "allocated").values()) == 3000


def test_a_program_that_runs_on(sonde, heap):
    os.mkfifo("gate")
    recorder = sonde.start("record", "--heap=exact", "--control", "fd:0", "sh", "-c",
                           f"cat gate | {heap} flood", stdin=subprocess.PIPE)
    wait_until(lambda: "ready" in recorder.stdout, "the program has begun")
    recorder.popen.stdin.write(b"stop\n")
    recorder.popen.stdin.close()
    wait_until(lambda: "runs on" in recorder.stderr, "the recording has ended")
    Path("gate").write_text("")
    result = recorder.finish()
    assert "done" in result.stdout and "still in use" in result.stderr
    assert_amounts(sonde, "leaked", earlier=1000)


def test_an_ordinary_user(unprivileged, heap):
    unprivileged("record", "--heap=exact", heap, "lost")
    assert_amounts(unprivileged, "lost", dropped=240, in_global=0)


def test_it_is_found_when_installed(sonde, tool, heap):
    Path("bin").mkdir()
    installed = tool(Path(shutil.copy(sonde.path, "bin")).absolute())
    assert "sonde-collector" in installed.error("record", "--heap", heap, "later")
    shutil.copytree(sonde.path.with_name("sonde-collector"), "lib/sonde-collector")
    installed("record", "--heap=exact", heap, "later")
    assert_amounts(sonde, "allocated", later=2000)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("g++", []), ("gcc", ['-DOLD_VERSION="GLIBC_2.2.5"']),
    ("gcc", ["-m32"]), ("gcc", ["-m32", '-DOLD_VERSION="GLIBC_2.0"'])])
def test_versions_of_a_symbol(sonde, program, compiler, flags):
    result = sonde("record", *EVERYTHING, program("versions.c", *flags, compiler=compiler))
    assert result.stdout == "200 turns, 256 KiB of stack\n"
