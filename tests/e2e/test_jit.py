"""Generated code has the name that its runtime gave it at the time, or none."""

import itertools
import os
import platform
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.process import wait_until
from harness.text import parse_script, percent
from harness.tool import NOBODY

pytestmark = [pytest.mark.usefixtures("perf_events"),
              pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64 code")]
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")

REUSE = ("dump", "load:0:first", "run:0:60", "load:0:second", "run:0:60", "move:0:1", "run:0:60",
         "run:1:60")


@pytest.fixture
def jit(program):
    return program("jit.c")


@pytest.fixture
def map_of():
    """Gives the map of a process that printed its pid, and removes it when the test ends."""
    paths = []

    def path(result):
        paths.append(Path(f"/tmp/perf-{int(result.stdout.split()[0])}.map"))
        return paths[-1]
    yield path
    for each in paths:
        each.unlink(missing_ok=True)


def callers(samples):
    """What called the callback, in order of time and without repeats."""
    stacks = [sample.user_symbols for sample in samples if "callback" in sample.user_symbols]
    return [name for name, _ in
            itertools.groupby(stack[stack.index("callback") + 1] for stack in stacks)]


def perf_record(perf, *arguments):
    return perf("record", "-N", "-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf,2048",
                *arguments)


def test_dump_applies_in_time_order_and_is_stored(sonde, jit, folder):
    sonde("record", jit, *REUSE)
    next(folder.glob("jit-*.dump")).unlink()
    samples = sonde.samples()
    assert callers(samples) == ["first", "second", "[unknown]", "second"]
    assert {sample.user_symbols[-1] for sample in samples
            if "second" in sample.symbols} == {"_start"}
    lines = sonde("script", "-F", "+srcline").stdout
    assert "first.src:20" in lines and "second.src:20" in lines
    assert [path.name for path in folder.iterdir()] == ["perf.data"]


def test_dump_recorded_by_perf(sonde, perf, jit):
    perf_record(perf, "-k", "1", jit, *REUSE)
    samples = sonde.samples()
    assert callers(samples) == ["first", "second", "[unknown]", "second"]
    assert all("main" in sample.symbols for sample in samples if "first" in sample.symbols)


@pytest.mark.parametrize("form", ["map", "dump"])
def test_archive_of_perfs_recording(sonde, perf, jit, map_of, folder, form):
    written = map_of(perf_record(perf, "-k", "1", jit, form, "load:0:named", "run:0:60"))
    sonde("archive", "-o", "packed")
    written.write_text("200000000 7 another\n")
    for dump in folder.glob("jit-*.dump"):
        dump.unlink()
    assert callers(sonde.samples("-i", "packed")) == ["named"]


def test_another_clock_names_only_what_is_certain(sonde, jit):
    result = sonde("record", "-k", "realtime", jit, "dump", "load:0:first", "run:0:60",
                   "load:0:second", "load:1:alone", "run:1:60")
    assert "-k monotonic" in result.stderr
    assert callers(sonde.samples()) == ["[unknown]", "alone"]


@pytest.mark.parametrize("extra", [(), ("memfd",), ("load:0:early",)])
def test_map_is_stored(sonde, jit, map_of, extra):
    map_of(sonde("record", jit, "map", *extra, "load:0:late one", "run:0:60")).unlink()
    assert callers(sonde.samples()) == ["late one"]


def test_map_finishes_a_dump_that_ends_early(sonde, jit, map_of):
    map_of(sonde("record", jit, "map", "dump", "load:0:first", "run:0:60", "load:0:second",
                 "load:1:old", "run:0:60", "mute", "load:1:new", "run:1:60"))
    assert callers(sonde.samples()) == ["first", "second", "new"]


def test_report_from_a_pipe(sonde, jit):
    with open("stream", "wb") as stream:
        sonde("record", "-o", "-", jit, "dump", "load:0:piped", "run:0:60", stdout=stream)
    assert "piped" in sonde("report", "-i", "-", "--children",
                            input=Path("stream").read_bytes()).stdout


def test_forked_child_runs_its_parents_code(sonde, jit):
    sonde("record", jit, "dump", "load:0:inherited", "fork", "run:0:60")
    assert callers(sonde.samples()) == ["inherited"]


@pytest.mark.parametrize("form", ["map", "dump"])
def test_200000_functions(sonde, jit, map_of, form):
    map_of(sonde("record", jit, form, "many:200000", "run:7:50", "run:199999:50"))
    assert callers(sonde.samples()) == ["filler7", "filler199999"]
    assert Path("perf.data").stat().st_size < 200_000


def test_container_that_exits_first(sonde, jit, private_mounts, folder):
    shutil.copy(jit, folder)
    sonde("record", "unshare", "-mpf", "sh", "-c",
          "mount -t tmpfs none /tmp && exec ./jit map load:0:inside run:0:1000")
    samples = sonde.samples()
    assert percent(samples, "inside") > 50


def test_leftover_map_is_not_used(sonde, jit, map_of):
    result = sonde("record", "sh", "-c", "echo 200000000 40 stale >/tmp/perf-$$.map; "
                   f"touch -d '1 minute ago' /tmp/perf-$$.map; exec {jit} run:0:60")
    assert f"{map_of(result)} was not used" in result.stderr
    assert callers(sonde.samples()) == ["[unknown]"]


@pytest.fixture
def perfs_map(perf, jit, map_of):
    return map_of(perf_record(perf, jit, "map", "load:0:named", "run:0:60"))


def test_untidy_maps(sonde, perfs_map):
    for text in ("\ufeff200000000 7 named\r\n", "\n\n0x200000000 0x7 named", "200000000\t7  named ",
                 "junk\n1ffffff00 1000 wide\n200000000 7 named\n200000000 0 empty\n-1 -1 x\n"):
        perfs_map.write_bytes(text.encode())
        assert callers(sonde.samples()) == ["named"]


@root_only
def test_map_of_a_stranger(sonde, perfs_map):
    os.chown(perfs_map, NOBODY, NOBODY)
    result = sonde("script")
    assert "--force" in result.stderr and callers(parse_script(result.stdout)) == ["[unknown]"]
    assert callers(sonde.samples("--force")) == ["named"]


@root_only
def test_map_of_the_profiled_user(sonde, jit, map_of):
    map_of(sonde("record", "setpriv", f"--reuid={NOBODY}", jit, "map", "load:0:own", "run:0:1000"))
    assert callers(sonde.samples()) == ["own"]


@root_only
@pytest.mark.parametrize("flags, name", [((), "[unknown]"), (("-f",), "given")])
def test_recording_with_a_strangers_map(sonde, jit, map_of, flags, name):
    map_of(sonde("record", *flags, "sh", "-c", f"echo 200000000 7 given >/tmp/perf-$$.map; "
                 f"chown {NOBODY} /tmp/perf-$$.map; touch -d '1 minute' /tmp/perf-$$.map; "
                 f"exec {jit} run:0:60"))
    assert callers(sonde.samples()) == [name]


def test_map_must_be_a_regular_file(sonde, perfs_map, folder):
    shutil.move(perfs_map, folder / "real")
    for make in lambda path: path.symlink_to(folder / "real"), os.mkfifo:
        make(perfs_map)
        result = sonde("script", "--force")
        assert "regular file" in result.stderr and " named" not in result.stdout
        perfs_map.unlink()


def test_damaged_dumps(sonde, perf, jit, folder):
    perf_record(perf, "-k", "1", jit, "dump", "load:0:first", "run:0:30")
    dump = next(folder.glob("jit-*.dump"))
    whole = dump.read_bytes()
    for at in range(0, len(whole), 20):
        dump.write_bytes(whole[:at] + b"\xff" * 4 + whole[at + 4:])
        assert callers(sonde.samples())


def test_files_that_sonde_did_not_cause_are_kept(sonde, jit, map_of, folder):
    result = sonde("record", "--jit", jit, "map", "dump", "load:0:mine", "run:0:60")
    assert map_of(result).exists() and list(folder.glob("jit-*.dump"))


def test_environment_is_added_to(sonde):
    result = sonde("record", "--jit", "env", env={"NODE_OPTIONS": "--no-warnings",
                                                  "DOTNET_PerfMapEnabled": "3"})
    found = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert {"--perf-prof", "--no-warnings"} <= set(found["NODE_OPTIONS"].split())
    assert "-XX:+PreserveFramePointer" in found["JAVA_TOOL_OPTIONS"].split()
    assert (found["DOTNET_PerfMapEnabled"], found["PYTHONPERFSUPPORT"]) == ("3", "1")


SCRIPT = """function spinning(n) { let x = 1;
  for (let i = 0; i < n; i++) x = (x * 31 + i) | 0;
  return x; }
while (process.cpuUsage().user < 700000) globalThis.result = spinning(3e6);
"""


@pytest.fixture
def node(folder):
    (folder / "app.js").write_text(SCRIPT)
    return shutil.which("node") or pytest.skip("Node is not installed")


def test_node(sonde, node, folder):
    sonde("record", "--jit", node, "app.js")
    assert sorted(path.name for path in folder.iterdir()) == ["app.js", "perf.data"]
    hot = [sample for sample in sonde.samples() if "spinning" in sample.symbols[0]]
    assert len(hot) > 100 and percent(hot, "_start") > 90


def interrupt(sonde, map_of, *command):
    """Presses Ctrl-C once the program has printed its pid, and gives the map's path."""
    process = sonde.start("record", "--jit", *command)
    wait_until(lambda: process.stdout.endswith("\n"), "the program's pid")
    os.killpg(process.pid, signal.SIGINT)
    return map_of(process.finish(None))


def test_node_ended_by_ctrl_c(sonde, node, folder, map_of):
    (folder / "app.js").write_text(SCRIPT + "console.log(`${process.pid}`); for (;;);")
    assert not interrupt(sonde, map_of, node, "app.js").exists()
    assert sorted(path.name for path in folder.iterdir()) == ["app.js", "perf.data"]
    assert sum("spinning" in sample.symbols[0] for sample in sonde.samples()) > 100


def test_node_without_the_option_gets_a_hint(sonde, node):
    sonde("record", node, "app.js")
    result = sonde("report")
    assert "--jit" in result.stderr + result.stdout


def test_node_keeps_the_dump_that_the_user_asked_for(sonde, node, folder, map_of):
    map_of(sonde("record", "--jit", node, "--perf-prof", "-p", "process.pid"))
    assert list(folder.glob("jit-*.dump"))


@pytest.mark.parametrize("ending", ["exit", "ctrl-c"])
def test_java(sonde, folder, map_of, ending):
    java = shutil.which("java") or pytest.skip("Java is not installed")
    (folder / "App.java").write_text("""public class App {
        static long spinning(long x) { for (int i = 0; i < 50000; i++) x = x * x + i; return x; }
        public static void main(String[] a) throws Exception {
            long x = 1;
            for (int i = 0; i < 8000; i++) x = spinning(x);
            Runtime.getRuntime().addShutdownHook(new Thread(() ->
                java.util.concurrent.locks.LockSupport.parkNanos(200_000_000)));
            System.out.println(ProcessHandle.current().pid() + " " + x);
            if (a.length > 0) Thread.sleep(60000);
        } }""")
    subprocess.run([Path(java).resolve().with_name("javac"), "App.java"], check=True)
    if ending == "exit":
        assert not map_of(sonde("record", "--jit", java, "App")).exists()
    else:
        assert not interrupt(sonde, map_of, java, "App", "stay").exists()
    hot = [sample for sample in sonde.samples() if "App.spinning" in sample.symbols[0]]
    assert len(hot) > 50 and percent(hot, "JavaMain") > 90
