"""`sonde probe`: its options, its messages, and the probes that it leaves in the kernel."""

import lzma
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from harness.programs import SOURCES

KALLSYMS = """\
ffffffff81000000 T _text
ffffffff81000100 T vfs_read
ffffffff81000200 t show
ffffffff81000300 t show
ffffffff81000400 T vfs_write
ffffffff82000000 D jiffies
ffffffffc0000000 t fat_read\t[fat]
ffffffffc0000100 t fat_write\t[fat]
ffffffffc0001000 t bpf_prog_1_read\t[bpf]
"""


@pytest.fixture
def orders(program):
    return program("orders.c")


@pytest.fixture
def root(sonde, without_tracefs, with_tracefs, kernel_events):
    """sonde where it may add probes, and must mount tracefs itself."""
    writable = "test", "-w", "/sys/kernel/tracing/uprobe_events"
    if subprocess.run([*with_tracefs, *writable]).returncode:
        pytest.skip("this user may not add uprobes")
    return sonde.under(*without_tracefs)


@pytest.fixture
def app(root, orders, folder):
    """A copy of the program with a name of its own, since the kernel's probes are global."""
    copy = Path(shutil.copy(orders, folder / f"o{uuid.uuid4().hex[:10]}"))
    yield copy
    root("probe", "--del", f"probe_{copy.name}:*", status=None)


def events(root, app):
    listed = root("probe", "--list", f"probe_{app.name}:*").stdout
    return sorted(set(re.findall(r"^  probe_\w+:(\w+)", listed, re.M)))


def definitions(sonde, *arguments):
    return sonde("probe", *arguments).stdout.splitlines()


def test_a_probe_is_added_listed_used_and_deleted(root, app):
    event = f"probe_{app.name}:take_order"
    added = root("probe", "-x", app, "take_order number item:string").stderr
    assert re.match(
        rf"Added new event:\n  {event} \(on take_order\S* in {app} with number item\)\n", added)
    assert re.fullmatch(rf"  {event} \(on take_order@\S*orders.c in {app} with number item\)\n",
                        root("probe", "-l", event).stdout)
    assert event in root("list", f"probe_{app.name}:*").stdout
    assert root("stat", "-x,", "-e", event, app, "7").stderr.startswith("7,")
    root("record", "-e", event, app, "3")
    assert re.findall(r'number=(\d+) item="(\w+)"', root("script", "-i", "perf.data").stdout) == \
        [("1", "tea"), ("2", "tea"), ("3", "tea")]
    assert root("probe", "-d", event).stderr == f"Removed event: {event}\n"
    assert events(root, app) == []
    assert "no probe matches" in root.error("probe", "-d", event)


def test_perf_and_sonde_share_their_probes(root, app, perf):
    perf("probe", "-x", app, "take_stock")
    root("probe", "-x", app, "take_order")
    assert "(on take_stock@" in root("probe", "-l", f"probe_{app.name}:take_stock").stdout
    assert "(on take_order@" in perf("probe", "-l", f"probe_{app.name}:take_order").stdout


def test_further_sites_and_forced_probes_get_suffixes(root, app):
    root("probe", "-x", app, "weigh")
    assert events(root, app) == ["weigh", "weigh_1"]
    assert re.search("weigh already exists.* -f", root.error("probe", "-x", app, "weigh"))
    assert "already exists" in root.error("probe", "-n", "-x", app, "weigh")
    assert root("probe", "-qf", "-x", app, "weigh").stderr == ""
    assert events(root, app) == ["weigh", "weigh_1", "weigh_2", "weigh_3"]
    root("probe", "-d", f"probe_{app.name}:weigh_[12]")
    assert events(root, app) == ["weigh", "weigh_3"]


def test_two_places_in_one_function_get_two_names(root, app):
    root("probe", "-x", app, "-a", "take_order", "-a", "take_order+0")
    assert events(root, app) == ["take_order", "take_order_1"]


def test_a_dry_run_changes_nothing(root, app):
    said = root("probe", "-nv", "-x", app, "take_order").stderr
    assert f"Writing event: p:probe_{app.name}/take_order {app}:0x" in said
    assert events(root, app) == []
    root("probe", "-x", app, "take_order")
    assert "Would remove" in root("probe", "-n", "-d", f"probe_{app.name}:*").stderr
    assert events(root, app) == ["take_order"]


@pytest.mark.parametrize("second, cause", [("take_odrer", "take_order"),
                                           ("take_order x=%nonsense", "register")])
def test_a_failure_part_way_leaves_nothing(root, app, second, cause):
    assert cause in root.error("probe", "-x", app, "-a", "weigh", "-a", second)
    assert events(root, app) == []


def test_a_probe_is_replaced_only_by_a_good_one(root, app):
    root("probe", "-x", app, "take_order")
    replace = "probe", "-x", app, "-d", f"probe_{app.name}:*", "-a"
    root.error(*replace, "take_order nothing")
    assert events(root, app) == ["take_order"]
    root(*replace, "take_order number")
    assert "with number" in root("probe", "-l", f"probe_{app.name}:*").stdout


def test_a_probe_outlives_its_program(root, app):
    root("probe", "-x", app, "take_order")
    app.write_text("rebuilt")
    assert "(on 0x" in root("probe", "-l", f"probe_{app.name}:*").stdout


def test_a_kernel_without_kprobes_is_named(root, with_tracefs):
    if not subprocess.run([*with_tracefs, "test", "-e",
                           "/sys/kernel/tracing/kprobe_events"]).returncode:
        pytest.skip("this kernel has kprobes")
    assert "no kprobes" in root.error("probe", "do_sys_open filename:string")


def test_only_changes_need_privilege(sonde, orders):
    user = sonde.unprivileged()
    for arguments in ("take_order",), ("--list",), ("--del", "take_order"):
        assert "privilege" in user.error("probe", "-x", orders, *arguments)
    assert "take_order" in user("probe", "-x", orders, "--funcs").stdout
    assert "int\tnumber" in user("probe", "-x", orders, "-V", "take_order").stdout
    shutil.copy(SOURCES / "orders.c", ".")
    assert "number * 10;" in user("probe", "-x", orders, "-s", ".", "-L", "take_order").stdout
    assert "probe_orders:take_order" in user("probe", "-x", orders, "-n", "take_order").stderr


@pytest.mark.parametrize("arguments, expected", [
    (["-F", "*take*"], "_take_nothing take_order take_stock"),
    (["-F", "--filter", "take_* & !*stock"], "take_order"),
    (["--funcs", "!(take* | _*) & (*order | main)"], "main place_order"),
    (["-F", "*order", "--filter", "[!t]*"], "place_order"),
])
def test_functions_are_filtered(sonde, orders, arguments, expected):
    assert sonde("probe", "-x", orders, *arguments).stdout.split() == expected.split()


def test_functions_with_an_underscore_are_left_out_by_default(sonde, orders):
    names = sonde("probe", "-F", "-x", orders).stdout.split()
    assert "take_stock" in names and "_take_nothing" not in names


def test_variables_are_filtered(sonde, orders):
    def variables(*options):
        shown = sonde("probe", "-x", orders, "-V", "take_order", *options).stdout
        return set(re.findall(r"^\t\t.*\t(\w+)$", shown, re.M))

    assert variables() == {"number", "item"}
    assert variables("--externs", "--filter", "!item") == {"number", "total"}


@pytest.mark.parametrize("option, text, offset", [
    ("-a", "take_order%retrun", 10), ("-V", "take_order+x", 11), ("-F", "a* & (b | )", 10),
    ("-d", "a b", 2), ("-L", "take_order:x", 11),
])
def test_a_syntax_error_is_pointed_at(sonde, orders, option, text, offset):
    _, shown, caret = sonde("probe", "-x", orders, option, text, status=2).stderr.splitlines()
    assert shown == f"  {text}"
    assert caret.index("^") - 2 in (offset, offset + 1)


@pytest.mark.parametrize("arguments, cause", [
    ([], "give a probe"),
    (["-F", "-V", "main"], "do not go together"),
    (["--externs", "-F"], "only with --vars"),
    (["-x", "no-such-program", "-F"], "on PATH"),
    (["-x", "/etc/passwd", "-F"], "not a linked ELF"),
    (["-m", "no_such_module", "-F"], "no module named"),
    (["-m", "/bin/sh", "-F"], "not a kernel module"),
    (["-k", "missing", "-F"], "cannot read missing"),
    (["--kallsyms", "missing", "-F"], "cannot read missing"),
    (["-n", "%sdt_libc:setjmp"], "-x"),
])
def test_bad_options(sonde, arguments, cause):
    assert cause in sonde.error("probe", *arguments)


def test_the_ways_to_name_a_program_and_a_probe(sonde, orders):
    def plan(*arguments, **options):
        return sonde("probe", "-nv", *arguments, **options).stderr

    expected = plan("-x", orders, "--add", "take_order number")
    assert " number=" in expected
    assert plan("take_order", "number", "-x", orders) == expected
    assert plan(orders, "take_order number") == expected
    assert plan("-x", "orders", "take_order number", env={"PATH": str(orders.parent)}) == expected


def test_each_probe_goes_to_the_program_named_before_it(sonde, orders):
    shutil.copy(orders, "other")
    lines = definitions(sonde, "-x", orders, "-D", "main", "-x", "other", "-D", "main")
    assert [line.split()[0] for line in lines] == ["p:probe_orders/main", "p:probe_other/main"]


def test_too_many_sites_are_refused(sonde, orders):
    assert "--max-probes" in sonde.error("probe", "-x", orders, "--max-probes=1", "-D", "weigh")


def test_a_separate_debug_file_serves(sonde, orders):
    probe = "-D", "weigh:2 total"
    shutil.copy(orders, "app")
    expected = definitions(sonde, "-x", "app", *probe)
    subprocess.run("objcopy --only-keep-debug --compress-debug-sections app app.debug && "
                   "objcopy --strip-all --add-gnu-debuglink=app.debug app", shell=True, check=True)
    assert len(expected) == 2 and definitions(sonde, "-x", "app", *probe) == expected


@pytest.mark.parametrize("hidden", [False, True])
def test_the_kernel_and_its_modules_without_debug_information(sonde, hidden):
    Path("kallsyms").write_text(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS) if hidden else KALLSYMS)
    listed = "--kallsyms", "kallsyms"
    assert definitions(sonde, *listed, "-F", "*_read") == ["fat_read", "vfs_read"]
    assert definitions(sonde, *listed, "-m", "fat", "-F") == ["fat_read", "fat_write"]
    assert definitions(sonde, *listed, "-D", "fat_read+4") == ["p:probe/fat_read fat:fat_read+4"]
    assert definitions(sonde, *listed, "-D", "*_write") == \
        ["p:probe/vfs_write vfs_write+0", "p:probe/fat_write fat:fat_write+0"]
    if hidden:
        assert "several symbols named show" in sonde.error("probe", *listed, "-D", "show")
    else:
        assert definitions(sonde, *listed, "-D", "show") == \
            ["p:probe/show vfs_read+256", "p:probe/show_1 vfs_read+512"]


@pytest.mark.parametrize("form", ["path", "name", "xz", "debug file", "compressed DWARF"])
def test_a_module_that_is_not_loaded(sonde, program, form):
    module = Path(shutil.copy(program("mock_module.c", "-c"), "mock-fs.ko"))
    where = "-m", module
    if form == "name":
        installed = Path("root/lib/modules", os.uname().release)
        installed.mkdir(parents=True)
        module.rename(installed / module)
        (installed / "modules.dep").write_text("kernel/other.ko:\nmock-fs.ko: kernel/other.ko\n")
        where = "--symfs", "root", "-m", "mock_fs"
    elif form == "xz":
        Path("mock.ko.xz").write_bytes(lzma.compress(module.read_bytes()))
        where = "-m", "mock.ko.xz"
    elif form == "debug file":
        subprocess.run(["objcopy", "--only-keep-debug", module, "debug"], check=True)
        subprocess.run(["objcopy", "-g", "--add-gnu-debuglink=debug", module], check=True)
    elif form == "compressed DWARF":
        subprocess.run(["objcopy", "--compress-debug-sections", module], check=True)
    assert definitions(sonde, *where, "-F") == ["init_module", "mock_init", "mock_read"]
    init, read = definitions(sonde, *where, "-D", "mock_init flags", "-D", "mock_read mock_mounts")
    assert init.startswith("p:probe/mock_init mock_fs:mock_init+0 flags=%")
    assert read == "p:probe/mock_read mock_fs:mock_read+0 mock_mounts=@mock_mounts+0:s32"
    assert "\t\tlong int\tlength\n" in sonde("probe", *where, "-V", "mock_read").stdout
