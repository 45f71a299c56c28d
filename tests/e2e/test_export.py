"""`export` in every format, read back by the tools that each is for."""

import fcntl
import json
import os
import pty
import shutil
import stat
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import exports
from harness.perfdata import PID, Event, Recording, Type
from harness.process import wait_until
from harness.stage import Stage

FORMATS = ["pprof", "firefox", "speedscope", "chrome", "callgrind", "svg", "folded", "perf"]
WITH_STACKS = [name for name in FORMATS if name != "callgrind"]
READERS = {"firefox": exports.read_firefox, "speedscope": exports.read_speedscope,
           "chrome": exports.read_chrome, "svg": exports.read_svg}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sonde-consumers"
MS = 10**6


def installed(name):
    return Path(shutil.which(name) or pytest.skip(f"{name} is not installed"))


def npm_package(name, version):
    """Fetched once, into the user's cache."""
    folder = CACHE / f"{name.replace('/', '-')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            result = subprocess.run([installed("npm"), "install", "--prefix", folder, "--no-audit",
                                     "--ignore-scripts", f"{name}@{version}"],
                                    capture_output=True, text=True)
            if result.returncode:
                pytest.skip(f"npm cannot fetch {name}: {result.stderr}")
            (folder / "complete").touch()
    return folder / "node_modules" / name


@pytest.fixture
def pprof(tool):
    go = tool(installed("go"))
    return lambda *arguments: go("tool", "pprof", *arguments).stdout


@pytest.fixture
def annotate(sonde, tool):
    """Exports, and gives callgrind_annotate's own and total costs."""
    def run(*flags):
        sonde("export", "-o", "out.callgrind", *flags)
        results = [tool(installed("callgrind_annotate"))(
            "--auto=no", "--threshold=100", f"--inclusive={inclusive}", "out.callgrind")
            for inclusive in ("no", "yes")]
        assert [result.stderr for result in results] == ["", ""]
        return [exports.parse_callgrind_annotate(result.stdout) for result in results]
    return run


@pytest.fixture
def exported(sonde, request):
    """Exports one metric, and reads it back as amounts by stack."""
    def run(format, metric, *flags):
        if format == "folded":
            return sonde.folded("--metric", metric, *flags)
        sonde("export", "--format", format, "--metric", metric, "-o", "out", *flags)
        if format == "pprof":
            return exports.parse_pprof_raw(request.getfixturevalue("pprof")("-raw", "out"))[metric]
        if format == "perf":
            return sonde.folded("-i", "out", "--metric", metric)
        return READERS[format]("out")
    return run


def in_ms(stacks):
    return {tuple(stack.split()): amount * MS for stack, amount in stacks.items()}


def costs(stacks):
    """Each function's own cost and its total, as callgrind_annotate lists them."""
    own, total = Counter(), Counter()
    for stack, amount in stacks.items():
        own.update({"": amount, stack[-1]: amount})
        total.update({name: amount for name in {"", "[all]", *stack}})
    return [own, total]


KNOWN = {"main solve step": 41, "main parse scan": 23, "main solve": 5,
         "main solve solve step": 17, "main parse step": 12, "main": 2}
LENSES = [
    ([], KNOWN),
    (["--tid", "101"], {"main parse scan": 23, "main parse step": 12}),
    (["--where", "function == scan"], {"main parse scan": 23}),
    (["--focus", "solve"], {"solve step": 41, "solve": 5, "solve solve step": 17}),
    (["--api", "demo"], {"main": 100}),
    (["-i", "perf.data", "-i", "perf.data"], {stack: 2 * count for stack, count in KNOWN.items()}),
]


@pytest.fixture
def known(program):
    stage = Stage(program, ["main", "parse", "scan", "solve", "step"], Event(period=MS),
                  Event("page-faults", config=2))
    stage.data.fork(tid=101)
    stage.data.comm("parser", tid=101)
    for stack, count in KNOWN.items():
        stage.sample(stack, count, period=MS, tid=101 if "parse" in stack else PID)
    stage.sample("main scan", 3, period=7, event=1)
    stage.data.write()
    return stage


def add_timeline(data):
    def extension(kind, body):
        data.raw(65, (b"SOND" + data.pack("2H", 1, kind) + body).ljust(120, b"\0"))

    start = 10**9 + 10 * MS
    extension(16, data.pack("2I", 0, 1) + b"cpu\0")
    extension(16, data.pack("2I", 1, 2) + b"resident\0")
    readings = [(start, PID, 0, 50), (start + MS, PID, 0, 75.5), (start, PID, 1, 4096),
                (start + MS, PID, 1, 12288)]
    extension(17, data.pack("Q", 4) + b"".join(data.pack("Q2Id", *row) for row in readings))
    extension(18, data.pack("2I2Q", PID, 101, start, 5 * MS) + b'"frame"\0draw\0first\0')
    extension(18, data.pack("2I2Q", 200, 200, start, 0) + b"elsewhere\0\0\0")
    data.write()


@pytest.mark.usefixtures("known")
class TestKnownAnswers:
    @pytest.mark.parametrize("format", WITH_STACKS)
    def test_stacks_under_every_lens(self, exported, format):
        for flags, stacks in LENSES:
            assert exported(format, "cpu", *flags) == in_ms(stacks), flags
        assert exported(format, "page-faults") == {("main", "scan"): 21}

    @pytest.mark.parametrize("format", WITH_STACKS)
    def test_a_hidden_object_gives_its_cost_to_its_caller(self, exported, known, format):
        main, step = known.address("main"), known.address("step")
        known.data.mmap2(0x900000, 0x1000, "/no/such/libsort.so")
        known.data.sample(step, 0x900010, main, period=3 * MS)
        known.data.sample(0x900020, 0x900010, main, period=4 * MS)
        known.data.write()
        assert exported(format, "cpu", "--hide", "libsort") == in_ms(
            KNOWN | {"main step": 3, "main": 6})

    def test_callgrind_counts_recursion_once(self, annotate):
        for flags, stacks in LENSES:
            assert annotate("--metric", "cpu", *flags) == costs(in_ms(stacks)), flags

    def test_pprof_has_every_metric_and_the_mapping(self, sonde, pprof, known):
        sonde("export", "-o", "out.pb.gz")
        assert Path("out.pb.gz").read_bytes().startswith(b"\x1f\x8b")
        text = pprof("-raw", "out.pb.gz")
        totals = {name: stacks.total() for name, stacks in exports.parse_pprof_raw(text).items()}
        assert totals == {"cpu": 100 * MS, "samples": 103, "cpu-clock": 100 * MS, "page-faults": 21}
        assert f"{known.binary} {known.build_id.hex()}" in text
        top = pprof("-top", "-tagfocus=comm=parser", "out.pb.gz")
        assert "Type: cpu\n" in top and "accounting for 35ms" in top

    @pytest.mark.parametrize("format", ["firefox", "speedscope"])
    def test_each_metric_has_its_own_tracks(self, exported, format):
        assert exported(format, "cpu,page-faults") == in_ms(KNOWN) | {("main", "scan"): 21}

    def test_speedscope_imports(self, sonde, tool):
        release = npm_package("speedscope", "1.20.0") / "dist/release"
        script = Path(exports.__file__).with_name("speedscope.js")
        for name, unit in ("a.speedscope.json", 1), ("a.trace.json", 1000):
            sonde("export", "-o", name)
            result = tool(installed("node"))(script, release, name)
            stacks = Counter()
            for stack, weight in json.loads(result.stdout.splitlines()[-1]):
                stacks[tuple(stack)] += round(weight * unit)
            assert (+stacks, result.stderr) == (in_ms(KNOWN), "")

    def test_perf_reads_what_the_lens_keeps(self, sonde, each_perf):
        sonde("export", "-o", "out.data", "--metric", "cpu", "--focus", "parse")
        assert Counter((sample.comm, *sample.symbols)
                       for sample in each_perf.samples("-i", "out.data")) == {
            ("parser", "scan", "parse"): 23, ("parser", "step", "parse"): 12}


class TestCountersAndMarks:
    def test_chrome(self, sonde, known):
        add_timeline(known.data)
        sonde("export", "-o", "a.trace.json")
        events = exports.load_json("a.trace.json")["traceEvents"]
        assert [(event["ph"], event["name"], event["ts"]) for event in events
                if event["ph"] in "be"] == [("b", '"frame"', 1010000), ("e", '"frame"', 1015000)]
        assert [(event["name"], *event["args"].values()) for event in events
                if event["ph"] == "C"] == [("cpu", 50), ("cpu", 75.5), ("resident", 4096),
                                           ("resident", 12288)]
        assert "elsewhere" in [event["name"] for event in events]
        assert "elsewhere" not in sonde("export", "--format", "chrome", "--pid", PID).stdout

    def test_a_filtered_page_holds_no_counter_of_another_process(self, sonde, known):
        add_timeline(known.data)
        for filters, is_held in ([], True), (["--pid", PID], True), (["--pid", 200], False):
            sonde("html", *filters)
            assert (b'"resident"' in b"".join(exports.page_blocks().values())) == is_held

    def test_firefox(self, sonde, known):
        add_timeline(known.data)
        sonde("export", "-o", "a.json")
        file = exports.load_json("a.json")
        assert [counter["samples"]["count"] for counter in file["counters"]] == [[4096, 8192]]
        markers = [(thread["tid"], file["shared"]["stringArray"][name], end - start,
                    data.get("value", data.get("detail")))
                   for thread in file["threads"] for name, start, end, data in
                   zip(*map(thread["markers"].get, ["name", "startTime", "endTime", "data"]))]
        assert markers == [(PID, "cpu", 1, 50), (PID, "cpu", 0, 75.5),
                           (101, '"frame"', 5, "first"), (200, "elsewhere", 0, None)]

    @pytest.mark.slow
    def test_the_firefox_profiler_imports(self, sonde, known, tool):
        package = npm_package("@firefox-devtools/profiler-cli", "0.10.0")
        profiler = tool(package / "dist/profiler-cli.js")
        add_timeline(known.data)
        sonde("export", "-o", "a.json")
        # It gives up on its own daemon after half a second, and leaves it running.
        profiler("load", "a.json", "--session", "test", status=None)
        try:
            def ask(*words, **options):
                return profiler(*words, "--session", "test", "--json", **options)

            wait_until(lambda: ask("status", status=None).status == 0, "the profiler's daemon")
            functions = json.loads(ask("thread", "functions", "--thread", "t-0").stdout)
            assert {row["name"]: row["totalSamples"] for row in functions["functions"]} == {
                "main": 65, "solve": 63, "step": 58}
            assert '\\"frame\\"' in ask("thread", "markers", "--thread", "t-1").stdout
            assert "resident" in ask("counter", "list").stdout
        finally:
            profiler("stop", "test", status=None)


@pytest.mark.usefixtures("perf_events")
class TestRealRecordings:
    def test_inlined_calls_and_their_lines(self, sonde, program, exported, pprof):
        sonde("record", program("inlined.cc"), "long")
        for flags in [], ["--focus", "*hidden*"]:
            stacks = sonde.folded("--metric", "cpu", *flags)
            assert any("city::Tower::Stair::step" in stack for stack in stacks)
            for format in "firefox", "speedscope", "chrome", "pprof":
                assert exported(format, "cpu", *flags) == stacks, format
        assert "inlined.cc:16 (inline)" in pprof("-top", "-lines", "out")

    def test_waits_total_what_the_report_says(self, sonde, exported, annotate):
        sonde("record", "--off-cpu", "sleep", "0.1")
        for metric in "off-cpu", "wall":
            report = json.loads(sonde("report", "--format", "json", "--metric", metric).stdout)
            total = sum(row[f"{metric}.self"] for row in report["rows"])
            assert total > 50 * MS
            for format in WITH_STACKS:
                assert sum(exported(format, metric).values()) == total, format
            assert annotate("--metric", metric)[0][""] == total

    def test_perfs_stack_copies_become_call_chains(self, sonde, each_perf, program):
        each_perf("record", "-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf", "-z", "-N",
                  "--no-bpf-event", program("split.c"), "100")
        sonde("export", "-o", "out.data")
        assert "STACK_USER" not in each_perf("evlist", "-v", "-i", "out.data").stdout
        assert "COMPRESSED" not in each_perf("report", "--stats", "-i", "out.data").stdout
        samples = each_perf.samples("-i", "out.data", "--no-inline")
        assert len(samples) == len(sonde.samples())
        assert {sample.symbols[-1] for sample in samples
                if "sixty" in sample.symbols} == {"_start"}

    def test_names_outlive_the_program_in_a_copy(self, sonde, program):
        sonde("record", shutil.copy(program("split.c"), "./gone"), "100")
        Path("gone").unlink()
        sonde("export", "-o", "out.data")
        assert sonde.folded("-i", "out.data") == sonde.folded()
        assert any("sixty" in stack for stack in sonde.folded("-i", "out.data"))


def test_a_copy_of_perfs_file_trusts_no_other_binary(sonde, program):
    stage = Stage(program, ["main"])
    data = Recording()
    data.mmap(0x400000, 0x100000, str(stage.binary))
    data.build_id(str(stage.binary), b"another build".ljust(20))
    data.sample(*[stage.address("main")] * 127)
    data.write()
    sonde("export", "-o", "out.data")
    assert sonde.folded("-i", "out.data") == {("[truncated]", *["[unknown] (demo)"] * 127): 1}


def test_perf_gets_the_other_byte_order_as_its_own_and_through_a_pipe(sonde, each_perf):
    data = Recording(order=">")
    data.comm("big")
    data.mmap2(0x400000, 0x1000, "/no/such/demo")
    data.record(Type.LOST_SAMPLES, data.pack("Q", 1))
    data.sample(0x400010, 0x400200, period=9)
    data.write()
    with open("piped.data", "wb") as file:
        sonde("export", "--format", "perf", stdout=file)
    assert Path("piped.data").read_bytes().startswith(b"PERFILE2")
    text = each_perf("script", "-i", "-", "-F", "comm,period,ip,dso",
                     input=Path("piped.data").read_bytes()).stdout
    assert text.split()[:2] == ["big", "9"] and text.count("(/no/such/demo)") == 2


@pytest.mark.slow
def test_recordings_from_other_machines_keep_their_stacks(sonde, corpus, exported, each_perf):
    for row in (corpus / "samples.tsv").read_text().splitlines()[1:]:
        flags = "-f", "-i", corpus / row.split("\t")[0]
        stacks = sonde.folded("--metric", "samples", *flags)
        for format in "firefox", "speedscope", "chrome", "perf":
            assert sum(exported(format, "samples", *flags).values()) == sum(stacks.values()), row
        assert sonde.folded("--metric", "samples", "-i", "out") == stacks, row
        text = each_perf("script", "-i", "out", "-G", "-F", "tid").stdout
        assert len(text.split()) == sum(stacks.values()), row


def test_names_stay_text(sonde, program, exported, annotate):
    markup = "]]></title><script>alert('&amp;')</script>"
    stage = Stage(program, [markup, "(1)"])
    stage.data.comm(b'"\\\n\xff</svg>')
    stage.data.mmap2(0x900000, 0x1000, b'/"\nfn=\\\x1b\xff\xef\xbf\xbf')
    stage.data.sample(0x900000, stage.address("(1)"), stage.address(markup), period=MS)
    stage.data.write()
    name = '[unknown] ("\\x0afn=\\\\x1b\\xff\uffff)'
    for format in "pprof", "firefox", "speedscope", "chrome":
        assert exported(format, "cpu") == {(markup, "(1)", name): MS}, format
    assert annotate("--metric", "cpu") == costs({(markup, "(1)", name): MS})
    assert exported("svg", "cpu") == {
        (markup, "(1)", name.replace("\uffff", "\\xef\\xbf\\xbf")): MS}
    assert {element.tag.removeprefix(exports.SVG) for element in ElementTree.parse("out").iter()
            } == {"svg", "style", "rect", "text", "g", "title"}


def test_no_samples_make_an_empty_export(sonde, pprof, annotate):
    Recording().write()
    for format, read in READERS.items():
        assert "no samples" in sonde("export", "--format", format, "-o", "out").stderr
        assert read("out") == {}
    sonde("export", "-o", "out.pprof")
    assert exports.parse_pprof_raw(pprof("-raw", "out.pprof")) == {"samples": {}, "cpu-clock": {}}
    assert annotate("--metric", "samples") == [{}, {}]
    sonde("export", "-o", "out.data")
    assert sonde.folded("-i", "out.data") == {}


@pytest.mark.usefixtures("known")
class TestOutput:
    def test_the_extension_picks_the_format(self, sonde):
        for name, format in [("a.pprof", "pprof"), ("a.json", "firefox"), ("A.SVG", "svg"),
                             ("a.speedscope.json", "speedscope"), ("trace.json", "chrome"),
                             ("callgrind.out.1", "callgrind"), ("a.data", "perf"),
                             ("a.folded", "folded"), ("a", "folded")]:
            sonde("export", "-o", name)
            sonde("export", "--format", format, "-o", "told.svg")
            assert Path(name).read_bytes() == Path("told.svg").read_bytes(), name
        assert "--format" in sonde.error("export", "-o", "a.png")

    @pytest.mark.parametrize("format", FORMATS)
    def test_a_failure_leaves_the_earlier_file(self, sonde, format):
        Path("out").write_text("earlier")
        Path("out").chmod(0o640)
        before = sorted(os.listdir())
        command = "export", "--format", format, "-o", "out"
        assert "ratio" in sonde.error(*command, "--metric", "cpu/page-faults")
        small_disk = sonde.under("env", "--ignore-signal=XFSZ").limited(fsize=100)
        small_disk(*command, status=1, stderr=subprocess.DEVNULL)
        assert (Path("out").read_text(), sorted(os.listdir())) == ("earlier", before)
        sonde(*command)
        assert Path("out").stat().st_size > 100 and sorted(os.listdir()) == before
        assert stat.S_IMODE(Path("out").stat().st_mode) == 0o640

    def test_refusals_name_the_cure(self, sonde):
        assert "save it to a file" in sonde.error("export", "-i", "-", "-o", "a.data", input=b"")
        controller, terminal = pty.openpty()
        assert "with -o" in sonde.error("export", "--format", "pprof", stdout=terminal)
        os.close(terminal)
        os.close(controller)
