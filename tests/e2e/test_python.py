"""The Python package. Each script runs in an interpreter of its own, where a crash is seen."""

import errno
import gc
import inspect
import os
import re
import shutil
import signal
import sys
import textwrap
import threading
import time
from pathlib import Path

import pytest

from harness.perfdata import USUAL_FIELDS, Event, Field
from harness.stage import BASE, Stage
from harness.tool import NOBODY

CHECKOUT = Path(__file__).resolve().parents[2]
EXAMPLES = CHECKOUT / "examples"


def failure(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except sys.modules["sonde"].Error as error:
        return error
    raise AssertionError("it did not fail")


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10000))


@pytest.fixture
def python(sonde, tool):
    """Python with the package on its path. Freed memory is overwritten, so that its use shows."""
    if b"libasan.so" in sonde.path.read_bytes():
        pytest.skip("Python cannot load a library built with ASan")
    return tool(sys.executable).under(
        "env", f"PYTHONPATH={sonde.path.parent / 'python'}", "MALLOC_PERTURB_=165",
        "OPENBLAS_NUM_THREADS=1")


@pytest.fixture
def run(python):
    """A decorator that runs a function there, and gives it the module `sonde`."""
    def decorator(script):
        Path("script.py").write_text("\n".join([
            "import errno, gc, os, signal, sys, threading, time, sonde",
            inspect.getsource(failure), inspect.getsource(spin),
            textwrap.dedent(inspect.getsource(script)).removeprefix("@run\n"), "script(sonde)"]))
        assert python("script.py").stderr == ""
    return decorator


@pytest.fixture
def stage(program):
    """perf.data: main calls hot for 60 samples and then cold for 40, each of period 10."""
    made = Stage(program, ["main", "hot", "cold"], Event(fields=USUAL_FIELDS | Field.CPU))
    made.sample("main hot", 60, period=10, cpu=1)
    made.sample("main cold", 40, period=10, cpu=3)
    made.data.write()
    return made


def test_structs_and_constants_are_the_header_s(python, program):
    assertions = python("-c", """if True:
        import ctypes
        from sonde import _native
        for name, value in vars(_native).items():
            if isinstance(value, int) and name != "EINVAL":
                print(f'_Static_assert(SONDE_{name} == {value}, "");')
        for struct in _native._Sized.__subclasses__():
            name = "Sonde" + struct.__name__
            print(f'_Static_assert(sizeof({name}) == {ctypes.sizeof(struct)}, "");')
            for field, _ in struct._fields_:
                place = getattr(struct, field)
                print(f'_Static_assert(offsetof({name}, {field}) == {place.offset}, "");')
                print(f'_Static_assert(sizeof(({name} *)0)->{field} == {place.size}, "");')
        """).stdout
    assert "SondeRecord, lost" in assertions and "SONDE_FORCE" in assertions
    Path("layout.c").write_text(f"#include <sonde/sonde.h>\n{assertions}")
    program(Path("layout.c").resolve(), "-c", f"-I{CHECKOUT}/include")


def test_an_installed_tree_can_be_moved(sonde, python, tool, folder):
    tool("meson")("install", "--no-rebuild", "-C", sonde.path.parent, "--destdir", folder / "old")
    Path("old").rename("new place")
    (marker,) = Path("new place").rglob("sonde/py.typed")
    moved = tool(sys.executable).under("env", f"PYTHONPATH={marker.parents[1]}")
    said = moved("-c", "import sonde; print(sonde.__version__, open('/proc/self/maps').read())")
    assert said.stdout.split()[0] in sonde("--version").stdout.split()
    library = marker.with_name("libsonde.so.0").resolve()
    assert library.is_relative_to(folder / "new place") and str(library) in said.stdout
    library.unlink()
    assert "ImportError: cannot load libsonde" in moved("-c", "import sonde", status=1).stderr


class TestRecords:
    def test_each_type_has_its_class(self, run, stage):
        stage.data.fork(pid=7, time=2 * 10**9)
        stage.data.comm("child", pid=7, cpu=2)
        stage.data.mmap2(0x7000, 0x2000, "/lib/x.so", offset=0x1000, pid=7)
        stage.data.lost(5)
        stage.data.record(14, b"")
        stage.data.exit(parent=100, pid=7)
        stage.data.write()

        @run
        def script(sonde):
            with sonde.open("perf.data") as stream:
                records = list(stream)
                assert stream.ended and stream.poll() is None and "lost" in str(stream.notices)
            assert [type(record) for record in records[:102]] == [
                sonde.Comm, sonde.Map, *[sonde.Sample] * 100]
            assert records[0].is_exec
            times = iter(range(2 * 10**9, 3 * 10**9, 10**6))
            assert records[102:] == [
                sonde.Fork(next(times), 7, 7, 0, parent_pid=100, parent_tid=100),
                sonde.Comm(next(times), 7, 7, 2, name="child", is_exec=False),
                sonde.Map(next(times), 7, 7, 0, "/lib/x.so", 0x7000, 0x2000, offset=0x1000),
                sonde.Lost(next(times), 100, 100, 0, count=5),
                sonde.Other(next(times), 100, 100, 0, perf_type=14),
                sonde.Exit(next(times), 7, 7, 0, parent_pid=100, parent_tid=100),
            ], records[102:]

    def test_samples_have_frames(self, run, stage):
        @run
        def script(sonde):
            samples = list(sonde.open(b"perf.data").samples())
            assert [[frame.function for frame in sample.frames] for sample in samples] == (
                [["hot", "main"]] * 60 + [["cold", "main"]] * 40)
            last = samples[-1]
            assert (last.event, last.comm, last.period, last.cpu) == ("cpu-clock", "demo", 10, 3)
            leaf = last.frames[0]
            assert leaf.object.endswith("/demo")
            assert leaf == sonde.Frame("cold", leaf.object, 0x1024, None, None, False, False, False)

    @pytest.mark.usefixtures("perf_events")
    def test_lines_and_inlined_calls(self, sonde, run, program):
        sonde("record", program("split.c"), 100)

        @run
        def script(sonde):
            def frames(**options):
                return {frame for sample in sonde.open("perf.data", **options).samples()
                        for frame in sample.frames if frame.function in ("burn", "sixty")}

            assert {(frame.function, os.path.basename(frame.file), frame.is_inlined)
                    for frame in frames(lines=True) if frame.line} >= {
                ("burn", "burn.h", True), ("sixty", "split.c", False)}
            assert {(frame.function, frame.line) for frame in frames(inlines=False)} == {
                ("sixty", None)}

    def test_symfs_finds_another_machine_s_files(self, run, stage):
        Path("root/elsewhere").mkdir(parents=True)
        shutil.copy(stage.binary, "root/elsewhere/app")
        stage.data.mmap2(BASE, 0x100000, "/elsewhere/app", pid=7)
        stage.sample("cold", pid=7)
        stage.data.write()

        @run
        def script(sonde):
            assert list(sonde.open("perf.data"))[-1].frames[0].function != "cold"
            assert list(sonde.open("perf.data", symfs="root"))[-1].frames[0].function == "cold"
            assert sonde.load("perf.data", symfs="root").samples()["function"][-1] == "cold"

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
    def test_someone_else_s_file_takes_force(self, run, stage):
        os.chown("perf.data", NOBODY, NOBODY)

        @run
        def script(sonde):
            for function in sonde.open, sonde.load:
                assert "perf.data" in str(failure(function, "perf.data"))
                function("perf.data", force=True).close()

    def test_names_that_are_not_utf8_survive(self, run, stage):
        stage.start(b"caf\xe9", pid=7)
        stage.sample("main", 3, pid=7)
        stage.data.write(os.fsdecode(b"my \xff.data"))

        @run
        def script(sonde):
            name = list(sonde.open("my \udcff.data"))[-1].comm
            assert os.fsencode(name) == b"caf\xe9"
            profile = sonde.load(b"my \xff.data")
            table = profile.query(metric="samples", sort="comm", where=f'comm == "{name}"')
            assert (list(table["comm"]), list(table["samples.self"])) == ([name], [3])

    def test_a_damaged_notice_hides_no_other(self, run, stage):
        stage.data.raw(65, b"SOND" + stage.data.pack("2H", 1, 10) + b"unending")
        stage.data.lost(5)
        stage.data.write()

        @run
        def script(sonde):
            damaged, lost = sonde.load("perf.data").notices
            assert "damaged" in damaged and "lost" in lost

    def test_closing_an_archive_waits_for_no_child(self, sonde, run, stage):
        sonde("archive", "-o", "packed")

        @run
        def script(sonde):
            read_end, write_end = os.pipe()
            with sonde.load("packed"):
                if (child := os.fork()) == 0:
                    os.close(write_end)
                    os._exit(len(os.read(read_end, 1)))
            os.close(write_end)
            assert os.waitpid(child, 0)[1] == 0

    def test_failures(self, run, stage):
        @run
        def script(sonde):
            for function in sonde.open, sonde.load:
                error = failure(function, "absent.data")
                assert error.errno == errno.ENOENT and "absent.data" in str(error)
                assert failure(function, "script.py").errno == errno.EINVAL
                assert "null character" in str(failure(function, "perf.data\0more"))
            assert "frequency" in str(failure(sonde.sample, frequency=-1))
            assert "no-such-event" in str(failure(sonde.count, "no-such-event"))
            with sonde.load("perf.data") as profile, sonde.open("perf.data") as stream:
                assert "colour" in str(failure(profile.query, sort="colour"))
                assert profile.samples().row_count == 100
            for use in profile.query, profile.samples, profile.stacks, stream.poll:
                assert "is closed" in str(failure(use))
            profile.close()
            stream.stop()


class TestTables:
    def test_queries(self, run, stage):
        @run
        def script(sonde):
            def answer(table, *names):
                return [tuple(row[name] for name in names) for row in table.rows()]

            profile = sonde.load("perf.data")
            assert answer(profile.query(), "function", "cpu.self", "cpu.total_percent") == [
                ("hot", 600, 60), ("cold", 400, 40), ("main", 0, 100)]
            assert profile.query()["cpu.self"].unit == "ns"
            tree = profile.query("top-down", metric="samples", where="cpu == 3")
            assert answer(tree, "depth", "function", "samples.total") == [
                (0, "main", 40), (1, "cold", 40)]
            assert set(profile.query(callers="cold")["function"]) == {"main", "cold"}
            empty = profile.query(where="cpu == 9")
            assert empty.row_count == 0 and empty["cpu.self"].values.tolist() == []
            last = profile.samples()["stack"][-1]
            assert [row[1:] for row in answer(profile.stacks(), "stack", "function", "file", "line")
                    if row[0] == last] == [("cold", None, None), ("main", None, None)]

    def test_numpy_shares_the_library_s_memory_and_keeps_it(self, run, stage):
        @run
        def script(sonde):
            import numpy
            import weakref
            with sonde.load("perf.data") as profile:
                table = profile.samples()
            owner = weakref.ref(table["period"].values.obj.owner)
            raw = sonde._native.library.sonde_table_column(owner()._pointer, 1)[0]
            periods, view = numpy.asarray(table["period"]), table["cpu"].values
            assert raw.name == b"period" and periods.ctypes.data == raw.values
            assert numpy.frombuffer(table["period"].values).ctypes.data == raw.values
            assert view.readonly and not periods.flags.writeable
            assert numpy.asarray(table["function"]).tolist() == ["hot"] * 60 + ["cold"] * 40
            del table, profile
            gc.collect()
            assert view.tolist() == [1] * 60 + [3] * 40
            del view
            gc.collect()
            assert periods.tolist() == [10] * 100
            del periods
            assert owner() is None

    def test_a_finalizer_in_a_cycle_can_read_a_column(self, run, stage):
        @run
        def script(sonde):
            class Reader:
                def __del__(self):
                    seen.extend(self.view)

            gc.disable()
            seen, view = [], sonde.load("perf.data").samples()["period"].values
            reader = Reader()
            reader.view, reader.cycle = view, reader
            del view, reader
            gc.collect()
            assert seen == [10] * 100

    @pytest.mark.slow
    def test_pandas_shares_it_too(self, run, python, stage):
        said = python(EXAMPLES / "dataframe.py", "perf.data").stdout
        assert re.search(r"hot +60 +0.0 +59.0", said) and re.search(r"cold +40 +60.0 +99.0", said)
        stage.start(b"caf\xe9", pid=7)
        stage.sample("main", pid=7)
        stage.data.write()

        @run
        def script(sonde):
            import numpy
            profile = sonde.load("perf.data")
            table = profile.samples()
            frame = table.to_pandas()
            for name in "time", "period", "stack":
                assert numpy.shares_memory(frame[name].to_numpy(), numpy.asarray(table[name]))
            del table
            gc.collect()
            sums = frame.groupby("comm", observed=True)["period"].sum()
            assert sums.to_dict() == {"demo": 1000, "caf\udce9": 1}
            assert profile.stacks().to_pandas()[["file", "line"]].isna().all(axis=None)
            assert profile.query(where="cpu == 9").to_pandas().empty


@pytest.mark.usefixtures("perf_events")
class TestOwnProcess:
    def test_counting_can_pause(self, run):
        @run
        def script(sonde):
            import mmap

            def faults_after(pages):
                for _ in range(pages):
                    mmap.mmap(-1, 1)[0] = 1
                return counters.read()[0].value

            with sonde.count("page-faults,task-clock") as counters:
                assert faults_after(500) >= 500
                counters.pause()
                paused = faults_after(0)
                assert faults_after(500) == paused
                counters.resume()
                assert faults_after(500) >= paused + 500
                clock = counters.read()[1]
                assert clock.event.startswith("task-clock") and clock.unit == "ns"

    def test_polling(self, run):
        @run
        def script(sonde):
            start = time.monotonic_ns()
            with sonde.sample("cpu-clock", period=10**6, this_thread=True) as stream:
                while not isinstance(sample := stream.poll(0), sonde.Sample):
                    spin(0.001)
                assert (sample.pid, sample.period) == (os.getpid(), 10**6)
                assert start < sample.time < time.monotonic_ns()
                stream.stop()
                list(stream)
                assert stream.ended

    @pytest.mark.slow
    def test_notices_give_cures_that_a_caller_has(self, run):
        @run
        def script(sonde):
            import mmap

            def fault_below(depth):
                if depth:
                    return list(map(fault_below, [depth - 1]))
                for _ in range(20000):  # With their copies, more than the queue holds.
                    mmap.mmap(-1, 1)[0] = 1

            with sonde.sample("page-faults/stack-size=16384/u", period=1) as stream:
                fault_below(200)
                stream.stop()
                list(stream)
                notices = " ".join(stream.notices)
            assert "raise the period or poll more often" in notices, notices
            assert "stack-size=65528" in notices and " -" not in notices, notices

    def test_a_wait_ends_by_timeout_thread_or_signal(self, run):
        @run
        def script(sonde):
            def idle():
                return sonde.sample("cpu-clock", period=10**12, this_thread=True)

            def interrupt(action):
                signal.signal(signal.SIGALRM, lambda *_: action())
                signal.setitimer(signal.ITIMER_REAL, 0.05)

            with idle() as stream:
                start = time.monotonic()
                while stream.poll(0.15):
                    pass
                assert time.monotonic() - start >= 0.15 and not stream.ended
                threading.Timer(0.05, stream.stop).start()
                assert list(stream.samples()) == []
            with idle() as stream:
                interrupt(stream.stop)
                assert list(stream.samples()) == []
            with idle() as stream:
                interrupt(stream.close)
                assert "is closed" in str(failure(list, stream))
            with idle() as stream:
                threading.Timer(0.05, stream.close).start()
                assert "is closed" in str(failure(list, stream))

    def test_a_child_leaves_its_parent_s_stream_alone(self, run):
        @run
        def script(sonde):
            with sonde.sample("cpu-clock", this_thread=True) as stream:
                if (child := os.fork()) == 0:
                    assert "parent process" in str(failure(stream.poll, 0))
                    sys.exit()
                assert os.waitpid(child, 0)[1] == 0
                since = time.monotonic_ns()
                spin(0.05)
                stream.stop()
                assert any(sample.time > since for sample in stream.samples())


class TestExamples:
    def test_walk(self, python, stage):
        assert python(EXAMPLES / "walk.py", "perf.data").stdout.splitlines() == [
            "process 100 runs 'demo'", "    60 'hot < main'", "    40 'cold < main'"]

    def test_query(self, python, stage):
        assert python(EXAMPLES / "query.py", "perf.data", "cpu == 3").stdout.splitlines() == [
            "100.0% 'cold'", "  0.0% 'main'"]
        assert "absent" in python.error(EXAMPLES / "query.py", "absent")

    @pytest.mark.usefixtures("perf_events")
    def test_measure(self, python):
        said = python(EXAMPLES / "measure.py").stdout
        assert float(re.search(r"page-faults\S* (\S+)", said)[1]) >= 1000
        assert int(re.search(r"(\d+) samples in deflate", said)[1]) >= 5

    @pytest.mark.slow
    @pytest.mark.usefixtures("perf_events")
    def test_the_manual(self, python, stage):
        blocks = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.S)
        said = python("-c", "".join(blocks)).stdout
        assert "60 hot\n" in said and said.count("demo cold None None\n") == 40
