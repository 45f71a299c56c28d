"""`record --probe`: probes that last for one recording."""

import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from harness.probes import parse_hits
from harness.process import wait_until

HANDLE = "handle id name:string"
HANDLED = [{"id": str(i - 3), "name": '"odd"' if i % 2 else '"even"'} for i in range(20)]


@pytest.fixture
def probed(program):
    return program("probed.c")


@pytest.fixture
def linked(program):
    library = program("probed_library.c", "-shared", "-fPIC", name="libscale.so")
    return program("probed.c", "-DWITH_LIBRARY", f"-L{library.parent}", "-lscale",
                   f"-Wl,-rpath,{library.parent}")


def values(hits, event):
    return [hit.values for hit in hits if hit.event == event]


def owned_by(prober, process):
    return [group for group in prober.groups() if group.startswith(f"sonde_{process.pid}_")]


def start_waiting(sonde, probed, *options):
    process = sonde.start("record", *options, "--probe", HANDLE, probed, "wait",
                          stdin=subprocess.PIPE)
    wait_until(lambda: "ready" in process.stdout or not process.running(), "the program")
    assert process.running(), process.stderr
    return process


def test_each_hit_has_its_values_and_whole_stack(prober, probed):
    hits = prober(probed, HANDLE, "handle%return", "empty")
    assert values(hits, "probe_probed:handle") == HANDLED
    assert Counter(hit.event for hit in hits) == {
        "probe_probed:handle": 20, "probe_probed:handle__return": 20, "probe_probed:empty": 1}
    for hit in hits:
        assert hit.sample.symbols[:3] == [re.findall("handle|empty", hit.event)[0], "serve", "main"]
        assert hit.sample.symbols[-1] == "_start"


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_perf_tells_apart_probes_that_share_an_event(prober, each_perf, probed, output):
    made = prober.sonde("record", "-o", output, "--probe", "twin_* $params", "--probe", HANDLE,
                        "--probe", "twin_left again=left", probed)
    for reader in each_perf, prober.sonde:
        hits = parse_hits(reader("script", "-G", "-i", output, input=made.stdout_bytes).stdout)
        assert values(hits, "probe_probed:handle") == HANDLED
        for event, name, first in ("left", "left", 0), ("right", "right", 100), \
                                  ("left_1", "again", 0):
            assert values(hits, f"probe_probed:twin_{event}") == [
                {name: str(first + i)} for i in range(20)]


def test_a_debug_file_in_the_cache_serves(prober, probed, folder):
    notes = subprocess.check_output(["readelf", "-n", probed], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    entry = folder / "store/.build-id" / build_id[:2] / build_id[2:]
    entry.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", probed, entry / "debug"], check=True)
    subprocess.run(["strip", "-o", folder / "probed", probed], check=True)
    assert "handle" in prober.error("./probed", HANDLE)
    prober.sonde("record", "--probe", HANDLE, "./probed",
                 env={"PERF_BUILDID_DIR": str(folder / "store")})
    assert values(prober.hits(), "probe_probed:handle") == HANDLED


def test_the_program_is_found_through_the_path(prober, probed, folder):
    (folder / "my tools").mkdir()
    shutil.copy(probed, folder / "my tools")
    prober.sonde("record", "--probe", HANDLE, "probed", env={"PATH": f"{folder}/my tools:/bin"})
    assert values(prober.hits(), "probe_probed:handle") == HANDLED


@pytest.mark.parametrize("options", [(), ("--probe-in", "libscale")])
def test_a_library_has_the_place(prober, linked, options):
    [hit] = prober(linked, "library_scale factor", options=options)
    assert (hit.event, hit.values) == ("probe_libscale:library_scale", {"factor": "7"})
    assert hit.sample.symbols[:2] == ["library_scale", "main"]


def test_a_mistake_in_a_library_is_explained_there(prober, linked):
    assert "past" in prober.error(linked, "library_scale+4000")


def test_a_named_file_is_probed_under_another_command(prober, probed):
    hits = prober("sh", HANDLE, options=["--probe-in", probed], arguments=["-c", f"{probed}; :"])
    assert values(hits, "probe_probed:handle") == HANDLED


@pytest.mark.parametrize("state", ["plain", "replaced", "jailed"])
def test_a_running_process(prober, tool, linked, folder, state):
    copy = shutil.copy(linked, folder)
    (folder / "jail").mkdir()
    jail = "unshare", "-m", "sh", "-c", 'mount --rbind / jail && exec chroot jail "$@"', "sh"
    launched = tool(copy).under(*jail) if state == "jailed" else tool(copy)
    process = launched.start("wait", stdin=subprocess.PIPE)
    wait_until(lambda: "ready" in process.stdout, "the program")
    if state == "replaced":
        (folder / "probed").unlink()
        shutil.copy("/bin/true", copy)
    recorder = prober.sonde.start("record", "-p", process.pid, "--probe", HANDLE,
                                  "--probe", "library_scale factor")
    wait_until(lambda: "Ctrl-C" in recorder.stderr or not recorder.running(), "the recorder")
    process.popen.stdin.close()
    recorder.finish()
    assert [hit.values for hit in prober.hits()] == [*HANDLED, {"factor": "7"}]


@pytest.mark.parametrize("options", [("-F", "999"), ("-e", "cpu-clock", "--heap", "--off-cpu")])
def test_other_events_are_recorded_when_asked_for(prober, probed, options):
    hits = prober(probed, HANDLE, "twin_*", options=options, arguments=["burn"])
    events = Counter(hit.event for hit in hits)
    assert values(hits, "probe_probed:handle") == HANDLED
    assert events["probe_probed:twin_left"] == events["probe_probed:twin_right"] == 20
    assert events["cpu-clock"] + events["cycles"] > 0


def test_every_hit_is_recorded_or_counted_as_lost(prober, probed):
    result = prober.sonde("record", "-m", "8", "--probe", "twin_left", probed, "flood", 5000)
    lost = re.search(r"(\d+) samples \(.*\) were lost", result.stderr)
    assert len(prober.hits()) + (int(lost[1]) if lost else 0) == 5020


def test_latency_pairs_calls_through_recursion_threads_and_longjmp(prober, probed):
    result = prober.sonde("record", "--probe", "descend%latency id", probed, "recurse")
    bounds = {int(call): (int(inside), int(outside))
              for call, inside, outside in map(str.split, result.stdout.splitlines())}
    hits = prober.hits()
    calls = [hit for hit in hits if hit.event == "latency"]
    assert sorted(hit.number("id") for hit in calls) == sorted(bounds) and len(bounds) == 16
    for hit in calls:
        inside, outside = bounds[hit.number("id")]
        assert inside <= hit.sample.period <= outside
        assert hit.sample.symbols.count("descend") == hit.number("id") % 100 + 1
    assert len(values(hits, "probe_probed:descend")) == 19
    assert "3 of 19 calls have no latency" in result.stderr


def test_latency_of_a_function_of_one_instruction(prober, probed):
    assert [hit.event for hit in prober(probed, "empty%latency")] == [
        "probe_probed:empty", "latency"]


def test_latency_is_refused_in_go(prober, program, tool, folder):
    (folder / "mark").write_text("go")
    tool("objcopy")("--add-section", ".go.buildinfo=mark", program("probed.c"), "gopher")
    assert "stacks move" in prober.error("./gopher", "handle%latency")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_nothing_is_left_behind(prober, probed, ending):
    process = start_waiting(prober.sonde, probed)
    assert owned_by(prober, process)
    if ending:
        process.send(ending)
    process.popen.stdin.close()
    process.finish(None)
    assert not owned_by(prober, process)


def test_a_refused_probe_takes_the_others_with_it(prober, probed):
    process = prober.sonde.start("record", "--probe", HANDLE, "--probe", "empty %nowhere", probed)
    result = process.finish(1)
    assert "register" in result.stderr and not owned_by(prober, process)


def test_the_next_run_clears_up_after_the_dead_alone(prober, probed):
    """That run is in another pid namespace, from where both owners look dead."""
    living = start_waiting(prober.sonde, probed, "-o", "living.data")
    killed = start_waiting(prober.sonde, probed, "-o", "killed.data")
    assert owned_by(prober, killed)
    killed.send(signal.SIGKILL)
    killed.finish(-signal.SIGKILL)
    prober.sonde.under("unshare", "--pid", "--fork", "--mount-proc")(
        "record", "--probe", HANDLE, probed)
    assert not owned_by(prober, killed) and owned_by(prober, living)
    killed.popen.stdin.close()
    living.popen.stdin.close()
    living.finish()
    for name in "perf.data", "living.data":
        assert [hit.values for hit in parse_hits(prober.sonde("script", "-i", name).stdout)] \
            == HANDLED


def test_mistakes_are_named(prober, probed, folder):
    assert "'handle'" in prober.error(probed, "handel")
    assert prober.error(probed, "handle id)").endswith("\n  handle id)\n           ^\n")
    assert "privilege" in prober.sonde.unprivileged().error("record", "--probe", HANDLE, probed)
    assert "put it first" in prober.sonde.error(
        "record", "--probe", HANDLE, "--probe-in", probed, probed)
    (folder / "script").write_text("#!/bin/sh\n")
    (folder / "script").chmod(0o755)
    assert "--probe-in" in prober.error("./script", HANDLE)
    prober.sonde("record", "--probe", HANDLE, "./absent", status=127)
