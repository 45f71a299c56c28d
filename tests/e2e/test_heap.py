"""record --heap. The amounts come from the text of tests/programs/heap.c."""

import re
import shutil
from pathlib import Path

import pytest

from harness.heap import METRICS, assert_amounts, by_function

pytestmark = pytest.mark.usefixtures("perf_events")

PAGE = 65536
SIZES = dict(by_malloc=10, by_calloc=20, by_realloc=30, by_reallocarray=40, by_posix_memalign=50,
             by_aligned_alloc=64, by_memalign=70, by_valloc=80, by_mmap=9000, by_nothing=0)
OPERATOR_SIZES = dict(plain=10, sized=20, array=30, quiet=40, quiet_array=50, aligned=64,
                      aligned_array=128, quiet_aligned=192)


@pytest.fixture
def heap(program):
    return program("heap.c")


@pytest.fixture(params=["libc", "jemalloc"])
def allocator(request):
    """The launcher that puts the program on that allocator."""
    if request.param == "libc":
        return []
    if not (found := sorted(Path("/usr/lib").glob("*/libjemalloc.so.2"))):
        pytest.skip("jemalloc is not installed")
    return ["sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{found[0]} exec "$@"', "-"]


def assert_hundred_each(sonde, sizes):
    assert_amounts(sonde, "allocated", **{name: 100 * size for name, size in sizes.items()})
    assert_amounts(sonde, "allocations", **dict.fromkeys(sizes, 100))
    assert_amounts(sonde, "temporary", **dict.fromkeys(sizes, 100))
    assert_amounts(sonde, "leaked", **dict.fromkeys(sizes, 0))


def test_every_entry_point_counts_once(sonde, heap, allocator):
    sonde("record", "--heap=exact", *allocator, heap, "entries")
    assert_hundred_each(sonde, SIZES)
    assert_amounts(sonde, "allocations", failing=0, reserving=0)
    assert max(by_function(sonde, "leaked").values(), default=0) < 1_000_000, "its own maps count"


def test_32_bit_program(sonde, program):
    sonde("record", "--heap=exact", program("heap.c", "-m32"), "entries")
    assert_hundred_each(sonde, SIZES)
    assert all("_start" in stack for stack in sonde.folded("--metric", "allocated"))


def test_operators_count_once(sonde, program, allocator):
    sonde("record", "--heap=exact", *allocator, program("heap_operators.cc"))
    assert_hundred_each(sonde, OPERATOR_SIZES)


def test_operators_in_a_plugin_of_a_c_program(sonde, program, heap):
    plugin = program("heap_operators.cc", "-shared", "-fPIC", name="operators")
    sonde("record", "--heap=exact", heap, "plugins", plugin)
    assert_hundred_each(sonde, OPERATOR_SIZES)


def test_a_plugin_keeps_its_own_operators(sonde, program, heap):
    plugin = program("own_operators.cc", "-shared", "-fPIC", name="own_operators")
    assert "own new" in sonde("record", "--heap=exact", heap, "plugins", plugin).stderr


def test_peak_and_leaks(sonde, heap):
    sonde("record", "--heap=exact", heap, "peak")
    assert_amounts(sonde, "peak", before_peak=0, through_peak=100_000, at_peak=1_000_000,
                   after_peak=0)
    assert_amounts(sonde, "leaked", before_peak=0, through_peak=100_000, at_peak=0,
                   after_peak=500_000, not_grown=300, growing=1000)
    assert_amounts(sonde, "allocated", growing=5510, not_grown=300)
    assert_amounts(sonde, "temporary", before_peak=1, at_peak=1, not_grown=0)


def test_maps_are_cut_and_moved(sonde, heap):
    sonde("record", "--heap", heap, "maps")
    assert_amounts(sonde, "leaked", holed=3 * PAGE, to_be_moved=0, moved=5 * PAGE, covered=PAGE)


@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64", "32"])
def test_lost_is_what_nothing_points_to(sonde, program, flags):
    sonde("record", "--heap=exact", program("heap.c", *flags), "lost")
    reachable = dict(in_global=100, in_block=200, by_its_middle=300, in_thread_local=400,
                     in_map=PAGE + 500, in_reservation=600)
    lost = dict(dropped=240, in_cycle=80, in_freed_block=700, dropped_map=PAGE)
    assert_amounts(sonde, "leaked", **reachable, **lost)
    assert_amounts(sonde, "lost", **dict.fromkeys(reachable, 0), **lost)


def test_lost_among_threads(sonde, heap):
    sonde("record", "--heap=exact", heap, "lost_among_threads")
    assert_amounts(sonde, "leaked", on_sleeping_stack=800, on_dead_stack=900, in_thread_local=400)
    assert_amounts(sonde, "lost", on_sleeping_stack=0, on_dead_stack=900, lost_among_threads=0)


def test_lost_when_another_thread_exits(sonde, heap):
    sonde("record", "--heap=exact", heap, "lost_in_other_thread")
    assert_amounts(sonde, "lost", dropped=240, lost_in_other_thread=0)


def test_lost_says_whom_it_leaves_out(sonde, heap):
    assert "'lost' leaves out heap" in sonde("record", "--heap=exact", heap, "quit").stderr
    assert "'lost' leaves out heap" in sonde("report").stdout


@pytest.mark.parametrize("flag", ["--heap", "--heap=8K"])
def test_samples_are_unbiased(sonde, heap, flag):
    """The fewest samples, tiny's by default, are 2400. So 10% is five standard deviations."""
    sonde("record", flag, heap, "volumes")
    calls = dict(tiny=5_000_000, middling=10_000, huge=20, hoarded=200_000)
    sizes = dict(tiny=32, middling=50_000, huge=10_000_000, hoarded=1000)
    allocated, allocations, peak, leaked = (
        by_function(sonde, metric) for metric in ("allocated", "allocations", "peak", "leaked"))
    for name in calls:
        assert allocations[name] == pytest.approx(calls[name], rel=0.1), name
        assert allocated[name] == pytest.approx(calls[name] * sizes[name], rel=0.1), name
    assert peak["volumes"] == leaked["volumes"] == leaked["hoarded"] == allocated["hoarded"]
    assert "--heap=exact" in sonde.error("report", "--metric", "lost")


@pytest.mark.parametrize("flag", ["--heap=exact", "--heap=1"])
def test_blocks_that_pass_between_threads(sonde, heap, flag):
    sonde("record", flag, heap, "handover")
    assert_amounts(sonde, "allocations", passed_on=200_000)
    assert_amounts(sonde, "leaked", passed_on=0)
    assert by_function(sonde, "peak")["passed_on"] <= 5 * 48


@pytest.mark.parametrize("scene", ["forked", "forked_behind_libc"])
def test_a_child_has_books_of_its_own(sonde, heap, scene):
    sonde("record", "--heap=exact", heap, scene)
    assert_amounts(sonde, "leaked", earlier=1000, in_child=3000, later=2000)


def test_names_outlast_dlclose(sonde, program, heap, each_perf):
    plugins = [program("heap_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DSIZE={size}",
                       name=name) for name, size in (("plugin_a", 111), ("plugin_b", 222))]
    output = sonde("record", "--heap=exact", heap, "plugins", *plugins, plugins[0]).stdout_bytes
    assert output[:8] == output[8:16], "the plugins were meant to share an address"
    for metric in "allocated", "leaked":
        assert_amounts(sonde, metric, plugin_a=222, plugin_b=222)
    script = each_perf("script", "-i", "perf.data", "-F", "event,period,ip,sym").stdout
    assert sorted(re.findall(r"(\d+) +leaked: *\n\s+\w+ (plugin_.)", script)) == [
        ("222", "plugin_a"), ("222", "plugin_b")]


def test_names_outlast_exec(sonde, program):
    """Both programs lie at one address, with their functions in different places."""
    first = program("heap.c", "-no-pie", name="first")
    second = program("heap.c", "-no-pie", "-O0", name="second")
    sonde("record", "--heap=exact", first, "closed", second, "later")
    for name, leaks in ("first", {"earlier": 1000}), ("second", {"later": 2000}):
        leaked = sonde.folded("--metric", "leaked", "--where", f"comm == {name}")
        assert {stack[-1]: size for stack, size in leaked.items()} == leaks


def test_file_does_not_grow_with_calls(sonde, heap):
    sizes = []
    for calls in 1000, 1_000_000:
        sonde("record", "--heap=exact", "-F", "10", heap, "repeated", str(calls))
        assert_amounts(sonde, "allocations", repeated=calls)
        sizes.append(Path("perf.data").stat().st_size)
    assert sizes[1] < sizes[0] + 40_000, "samples and counters add a little with time"


def test_pause_leaves_allocations_out(sonde, heap):
    sonde("record", "--heap=exact", "-D", "60000", heap, "peak")
    assert not sonde.samples()


def test_too_few_samples_are_not_passed_off_as_zero(sonde, heap):
    sonde("record", "--heap", heap, "later")
    assert "totals are rough; use --heap=exact" in sonde("report").stdout


def test_summary(sonde, heap):
    assert "of allocations" in sonde("record", "--heap=exact", heap, "lost").stderr
    report = sonde("report").stdout
    assert re.search(r"^ *" + " +".join(METRICS) + " +Function$", report, re.M)
    assert re.search(r"^ *700 B +in_freed_block +heap$", report.split("Unreachable")[1], re.M)


def test_perf_reads_the_same_totals(sonde, heap, each_perf):
    sonde("record", "--heap=exact", heap, "peak")
    report = each_perf("report", "--stdio", "--no-children", "-g", "none", "-F", "period,sym")
    leaked = report.stdout.split("of event 'leaked'")[1].split("of event")[0]
    assert re.search(r"^ +500000 +\[\.\] after_peak", leaked, re.M)


@pytest.mark.parametrize("value", ["0", "all", "2G", ""])
def test_bad_interval(sonde, value):
    assert "exact" in sonde.error("record", f"--heap={value}", shutil.which("true"))


@pytest.mark.parametrize("flag", ["--heap=exact", "--heap=4096"])
def test_diff_does_not_take_a_sum_for_one_sample(sonde, program, flag):
    Path("blocks.c").write_text("""#include <stdlib.h>
        int main(int argc, char **argv) {
            for (int i = atoi(argv[1]); i > 0; i--) { void *volatile p = malloc(1000); free(p); }
        }""")
    for count in 1000, 3000:
        sonde("record", flag, program(Path("blocks.c").resolve()), count)
    result = sonde("diff", "--metric", "allocated", "--fail-above", "50%", status=1)
    assert re.search("slower.* main ", result.stdout)
