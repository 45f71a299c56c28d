"""sonde html, in headless Chromium. What the page computes must equal what `report` does."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness.browser import CHROMEDRIVER, Browser
from harness.exports import page_blocks
from harness.perfdata import USUAL_FIELDS, Event, Field, Recording
from harness.process import wait_until
from harness.timeline import INCLUDE
from selenium.webdriver import Keys

pytestmark = pytest.mark.xdist_group("browser")

HOSTILE = "</script><img src=//x.invalid/ onerror=document.title='run'><!--"
FLAME = ".flame canvas"
ROW = 19
# Each stack of the made-up recording, root first, with its thread, CPU and number of samples.
STACKS = [
    ("main parse scan", 100, 0, 40),
    ("main parse parse parse scan", 100, 0, 10),
    ("main parse", 100, 1, 10),
    ("main emit scan", 101, 1, 30),
    ("main emit", 101, 1, 10),
]


@pytest.fixture(scope="module")
def chromium():
    started = []
    yield started
    for browser in started:
        browser.driver.quit()


@pytest.fixture
def show(sonde, chromium):
    """Writes a page and opens it. Any console message or request then fails the test."""
    def show(*arguments, state=""):
        sonde("html", *arguments)
        if b"__asan_init" in Path(sonde.path).read_bytes():
            pytest.skip("the page is written; a browser would show nothing new under sanitizers")
        if not CHROMEDRIVER.exists():
            pytest.skip("chromium-driver is not installed")
        if not chromium:
            chromium.append(Browser())
        chromium[0].open("profile.html", state)
        return chromium[0]
    yield show
    for browser in chromium:
        assert browser.troubles() == []


@pytest.fixture
def made_up(tool):
    """Writes a recording of these stacks: a sample of 1 ms each millisecond, in their order."""
    def made_up(stacks=STACKS, path="perf.data", thread="helper", binary="demo"):
        names = sorted({name for stack, *_ in stacks for name in stack.split()})
        Path("demo.s").write_text("".join(
            f".type {name},@function\n{name}: .fill 16,1,0x90\n.size {name},16\n"
            for name in names))
        tool(shutil.which("gcc"))("-nostdlib", "-static", "-Wl,-e,0,-Ttext=0x401000", "demo.s",
                                  "-o", binary)
        if "evil" in names:
            tool(shutil.which("objcopy"))(f"--redefine-sym=evil={HOSTILE}", binary)
        data = Recording(Event(period=10**6, fields=USUAL_FIELDS | Field.CPU))
        data.comm("demo")
        data.mmap2(0x401000, 0x1000, str(Path(binary).resolve()), offset=0x1000)
        data.fork(tid=101)
        data.comm(thread, tid=101)
        for stack, tid, cpu, count in stacks:
            for _ in range(count):
                data.sample(*(0x401008 + 16 * names.index(name) for name in stack.split()[::-1]),
                            tid=tid, cpu=cpu, period=10**6)
        data.write(path)
    return made_up


def report(sonde, *arguments):
    text = sonde("report", "--format", "json", "--percent-limit", "0", *arguments).stdout
    return json.loads(text)["rows"]


def flat(sonde, metric, *arguments):
    return Counter((row[f"{metric}.self"], row[f"{metric}.total"], row["function"], row["object"])
                   for row in report(sonde, "--view", "flat", "--metric", metric, *arguments))


def functions(page):
    while page.texts("main .more"):
        page.click("main .more")
    return Counter(tuple(row[:4]) for row in page.rows())


def totals(page):
    """In milliseconds."""
    return {name: total / 1e6 for _, total, name, _ in functions(page)}


def by_path(rows):
    """From (depth, name, cost), in the order of a tree."""
    costs, path = Counter(), ()
    for depth, name, cost in rows:
        path = (*path[:depth], name)
        costs[path] += cost
    return costs


def open_tree(page):
    page.run("""for (let row; row = document.querySelector('[aria-expanded="false"]');)
                    row.click()""")
    return by_path((level - 1, name, total) for total, _, name, _, level in page.rows())


@pytest.fixture
def blocked(sonde, program, perf_events):
    sonde("record", "--off-cpu", program("pipeline.c"), "6")


@pytest.mark.usefixtures("blocked")
def test_every_metric_and_thread_equals_the_report(sonde, show):
    page = show(state="view=functions")
    assert {"cpu", "samples", "wall", "off-cpu"} <= set(page.texts("option"))
    for metric in page.texts("option"):
        page.go(f"view=functions&metric={metric}")
        assert functions(page) == flat(sonde, metric)
    page.go("view=functions&metric=wall&sort=total")
    page.click(".labels button", "worker-2")
    assert functions(page) == flat(sonde, "wall", "--where", "thread == worker-2")

    assert page.texts(".timeline .legend span") == ["running", "runnable", "waiting"]
    assert "is off the CPU longest" in page.text(".findings")
    page.click("header button", "Details")
    assert "asleep" in page.text("dialog")


@pytest.mark.usefixtures("perf_events")
def test_trees_and_code_equal_the_report(sonde, show, program):
    sonde("record", program("split.c"), "200")
    page = show(state="view=tree")
    for order, column in ("top-down", "cpu.total"), ("bottom-up", "cpu.cost"):
        page.go(f"view=tree&order={order}&metric=cpu")
        assert open_tree(page) == by_path((row["depth"], row["function"], row[column])
                                          for row in report(sonde, "--view", order))

    page.press("5")
    page.click(".switch button", "Both")
    for name in "sixty", "main":
        page.click(f'.routines [title="{name}"]')
        listed = json.loads(sonde("annotate", "--format", "json", name).stdout)["rows"]
        assert ([row[:2] for row in page.rows(".listing") if row[1]]
                == [[row["cpu.self"], row["cpu.total"]] for row in listed if row["cpu.total"]])
    page.click(".switch button", "Source")
    assert page.text(".hottest .text").strip() == "sixty(total);"

    assert b"sixty(total)" in page_blocks()["index"]
    sonde("html", "--no-source")
    assert b"sixty(total)" not in page_blocks()["index"] and "slot.outer" not in page_blocks()
    page.open("profile.html", "view=code")
    assert "--no-source" in page.text("main .empty")


@pytest.mark.parametrize("lens", [("--focus", "parse"), ("--where", "stack has emit"),
                                  ("--cpu", "1")], ids=lambda lens: lens[0])
def test_query_options(sonde, show, made_up, lens):
    made_up()
    assert functions(show(*lens, state="view=functions")) == flat(sonde, "cpu", *lens)


def test_callers_and_callees_through_recursion(sonde, show, made_up):
    made_up()
    page = show(state="view=functions")
    page.click("main tr.active", "parse")
    for role, expected in ("caller", [[60e6, "main"]]), ("callee", [[50e6, "scan"]]):
        assert [row[:2] for row in page.rows(f".{role}s")] == expected == [
            [row["cpu.attributed"], row["function"]]
            for row in report(sonde, "--callers", "parse") if row["role"] == role]
    page.click(".callees tr.active")
    assert [row[:2] for row in page.rows(".callers")] == [[50e6, "parse"], [30e6, "emit"]]


def test_timeline_filters_and_back_undoes(sonde, show, made_up):
    made_up()
    page = show(state="view=functions")
    assert page.texts(".labels .name") == ["demo", "demo", "helper", "CPU 0", "CPU 1"]
    page.drag(".plot", 0.0, 0.3)
    assert totals(page) == {"main": 30, "parse": 30, "scan": 30}
    assert functions(page) == flat(sonde, "cpu", "--where", "time < 29.5ms")
    page.press("z")
    page.drag(".plot", 0.0, 0.5)
    assert totals(page)["main"] == 15
    for _ in range(3):
        page.back()
    assert totals(page)["main"] == 100

    page.click(".labels button", "CPU 1")
    assert totals(page) == {"main": 50, "parse": 10, "emit": 40, "scan": 30}
    page.click(".labels button", "helper")
    page.driver.refresh()
    page.wait("document.body.dataset.renders")
    assert totals(page) == {"main": 40, "emit": 40, "scan": 30}
    page.press("5")
    assert [row[:2] for row in page.rows(".listing") if row[1]] == [[30e6, 30e6]]
    page.press("2", "t", Keys.RIGHT)
    assert "No cpu in this selection" in page.text("main")
    page.press(Keys.ESCAPE, Keys.ESCAPE)
    page.click("th button", "Function")
    assert [row[2] for row in page.rows()] == ["emit", "main", "parse", "scan"]


@pytest.mark.usefixtures("perf_events")
def test_a_range_takes_its_part_of_a_wait(sonde, show, program):
    sonde("record", "--off-cpu", program("waits.c"), "nap", "600")
    page = show(state="view=functions&metric=off-cpu")
    page.point(".plot", 0.5, 8).perform()
    middle = float(re.findall(r"at ([\d.]+) s", page.text(".timeline .tooltip"))[0]) * 1e9
    assert "waiting 100.0%" in page.text(".timeline .tooltip")
    page.go(f"view=functions&metric=off-cpu&range={middle:.0f}-{middle + 1e7:.0f}")
    assert totals(page)["in_nap"] == pytest.approx(10)


def test_flame_graph(show, made_up):
    made_up()
    page = show()

    def under_pointer(across, row):
        page.point(FLAME, across, ROW * row + 9).perform()
        return page.texts(".flame .tooltip :is(.name, b)")
    assert under_pointer(0.55, 2) == ["parse", "60.0 ms, 60.0%"]
    assert under_pointer(0.65, 3) == ["scan", "30.0 ms, 30.0%"]
    page.point(FLAME, 0.8, ROW * 2 + 9).click().perform()
    assert under_pointer(0.1, 3) == ["scan", "30.0 ms, 30.0%"]
    page.back()
    page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert under_pointer(0.1, 2) == ["emit", "40.0 ms, 40.0%"]

    page.press("o")
    assert under_pointer(0.1, 1) == ["scan", "80.0 ms, 80.0%"]
    assert under_pointer(0.6, 2) == ["emit", "30.0 ms, 30.0%"]
    page.press("o")
    assert [under_pointer(across, 3)[0] for across in (0.2, 0.45)] == ["scan", "parse"]

    page.press("/", "PARS")
    assert page.text("output") == "60.0% matched"
    page.press(Keys.ESCAPE, "/", "/^(scan|emit)$/")
    assert page.text("output") == "90.0% matched"


def test_themes_and_help(show, made_up):
    made_up()
    page = show(state="theme=light&range=9-1&zoom=99&fn=99&view=none&metric=none")

    def brightness():
        return page.run(f"""const canvas = document.querySelector('{FLAME}');
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, -canvas.width / 2, -{ROW + 9});
            return copy.getImageData(0, 0, 1, 1).data[1]""")
    assert brightness() > 160
    page.press("d")
    assert 20 < brightness() < 128
    page.press("?")
    assert "Light or dark" in page.text("dialog")


def test_hostile_names_are_only_shown(show, made_up):
    made_up([("main evil", 101, 0, 5)], thread="<img src=x>", binary="<svg onload=x>")
    page = show()
    assert "onerror" not in Path("profile.html").read_text()
    assert "<img src=x>" in page.texts(".labels .name")
    page.point(FLAME, 0.5, ROW * 2 + 9).perform()
    for key in "12345":
        assert HOSTILE in page.text("main")
        assert page.texts("img, svg") == [] and page.driver.title != "run"
        page.press(key)
    assert HOSTILE in page.text("main")


def test_comparison_has_the_verdicts_of_diff(sonde, show, made_up):
    made_up([("main parse", 100, 0, 400), ("main emit", 100, 0, 400), ("main scan", 100, 0, 300)],
            "old.data", binary="demo-1")
    made_up([("main parse", 100, 0, 800), ("main emit", 100, 0, 100), ("main scan", 100, 0, 310)],
            "new.data", binary="demo-2")
    page = show("old.data", "--vs", "new.data")
    assert "parse is slower" in page.text(".findings")
    page.point(FLAME, 0.3, ROW * 2 + 9).perform()
    assert "400 ms → 800 ms, +100.0%" in page.text(".flame .tooltip")
    page.click(".switch button", "Old")
    assert page.text(".sum b") == "1.10 s"
    page.press("2")
    verdicts = {row[4]: row[0] for row in page.rows() if row[0]}
    rows = json.loads(sonde("diff", "--format", "json", "old.data", "new.data").stdout)["rows"]
    assert verdicts == {row["function"]: row["verdict"] for row in rows[1:]} == {
        "parse": "slower", "emit": "faster", "scan": "cannot tell"}


def test_comparison_has_the_means_of_diff_and_its_focus(show, made_up):
    """A stack has a single sample in each run, and the function is a clone on one side."""
    for side, name in ("old", "parse"), ("new", "parse.isra.0"):
        made_up([(f"main {name}{' scan' * depth}", 100, 0, 1) for depth in range(1, 6)], side,
                binary=f"demo-{side}")
    page = show("old", "old", "old", "--vs", "new", "new", "--metric", "samples", "--focus",
                "parse", state="view=functions")
    assert [row[1:3] + row[4:5] for row in page.rows()] == [["5", "5", "scan"]]


def test_a_damaged_cpu_number_gets_no_track(show, made_up):
    made_up([("main", 100, 1, 5), ("main", 100, 2**31 - 1, 1)])
    assert show().texts(".labels .cpu .name") == ["CPU 1"]


@pytest.mark.usefixtures("perf_events")
def test_counters_and_marks(sonde, show, tool):
    tool(shutil.which("gcc"))("-O2", f"-I{INCLUDE}", INCLUDE.parent / "examples/frames.c")
    sonde("record", "--heap", "./a.out")
    page = show()
    counters = {row["counter"] for row in report(sonde, "--counters")}
    assert len(page.texts(".labels .counter")) >= 2
    assert set(page.texts(".labels .counter .name")) <= counters
    assert page.text(".labels .marks .faint") == str(3 * 40 + 4)

    def under_pointer(across):
        page.point(".plot", across, 40 + 8).perform()
        return page.text(".timeline .tooltip b")
    assert any("frame, number " in under_pointer(step / 200) for step in range(60, 190))


@pytest.mark.usefixtures("perf_events")
def test_the_instruments_metrics_equal_the_report(sonde, show, program):
    sonde("record", "--heap=exact", "--locks", "--io", program("crowd.c"))
    page = show(state="view=functions")
    metrics = page.texts("option")
    assert {"allocated", "temporary", "lock-wait", "io-bytes"} <= set(metrics)
    for metric in metrics:
        page.go(f"view=functions&metric={metric}")
        assert functions(page) == flat(sonde, metric), metric


def test_empty_states(show, made_up):
    Recording().write("perf.data")
    assert "has no samples" in show().text("main")
    made_up()
    assert "No sample passed" in show("--where", "time > 5s").text("main")


def test_output(sonde, made_up, folder):
    made_up()
    assert "is the recording itself" in sonde.error("html", "-o", "perf.data")
    assert "missing/page.html" in sonde.error("html", "-o", "missing/page.html")
    assert "after --vs" in sonde.error("html", "perf.data", "--vs")
    assert sonde("html", "-o", "-").stdout.startswith("<!doctype html>")
    assert not Path("profile.html").exists()

    assert "xdg-utils" in sonde("html", "--open", env={"PATH": str(folder)}, status=1).stderr
    Path("xdg-open").write_text('#!/bin/sh\necho "$1" >opened\n')
    Path("xdg-open").chmod(0o755)
    sonde("html", "--open", env={"PATH": str(folder)})
    expected = f"{Path('profile.html').resolve()}\n"
    wait_until(lambda: Path("opened").exists() and Path("opened").read_text() == expected,
               "xdg-open")
