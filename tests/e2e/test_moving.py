"""A recording away from its files: the caches, archives, moved files and debuginfod."""

import contextlib
import io
import os
import re
import shutil
import signal
import socket
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from harness.perfdata import Recording
from harness.process import wait_until
from harness.programs import SOURCES
from harness.text import parse_script
from test_kernel import BUILD_ID, LISTING, recording as kernel_recording
from test_symbols import BASE, CHAIN, call_of_mark, record_at, run, symbols

CITY = CHAIN[0]


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", binary))[1])


def build(folder="built", *flags):
    """Builds a program from a source file of its own, and makes up a recording of it."""
    Path(folder).mkdir()
    source = Path(shutil.copy(SOURCES / "inlined.cc", folder)).resolve()
    run("env", "-C", folder, "g++", "-O2", "-g", *flags, source, "-o", "inlined")
    binary = source.with_suffix("")
    record_at(binary, [call_of_mark(binary)], build_id=build_id(binary))
    return binary


def strip(binary, debug_file):
    run("objcopy", "--only-keep-debug", binary, debug_file)
    run("strip", binary)


def leaf(sonde, *arguments, **options):
    return parse_script(sonde("script", *arguments, **options).stdout)[0].symbols[0]


def listed(sonde):
    return [line.split(" ", 1)[1] for line in sonde("buildid-cache", "-l").stdout.splitlines()]


def members(archive):
    return run("tar", "--zstd", "-tf", archive).splitlines()


@pytest.mark.usefixtures("perf_events")
@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
@pytest.mark.parametrize("option, has_lines", [((), True), (("-N",), False)])
def test_lines_outlive_a_rebuild(sonde, program, flags, option, has_lines):
    binary = Path(shutil.copy(program("split.c", *flags), "app")).resolve()
    sonde("record", *option, binary, 100)
    assert (str(binary) in listed(sonde)) == has_lines
    shutil.copy(program("inlined.cc", *flags), binary)
    text = sonde("script", "-F+srcline").stdout
    assert "sixty" in text and "inlined.cc" not in text and ("split.c:" in text) == has_lines


@pytest.mark.usefixtures("perf_events")
def test_perfs_key_turns_the_cache_off(sonde, program):
    sonde("config", "record.build-id=no-cache")
    sonde("record", program("split.c"), 30)
    assert listed(sonde) == []


def test_add_remove_and_purge(sonde, program):
    first, second = Path("first").resolve(), Path("second").resolve()
    shutil.copy(program("split.c"), second)
    for flag in "-O1", "-O3":
        shutil.copy(program("split.c", flag), first)
        sonde("buildid-cache", "-a", "first,second")
    assert sorted(listed(sonde)) == [str(first), str(first), str(second)]
    assert f"{build_id(second).hex()} {second}" in sonde("buildid-cache", "-l").stdout
    sonde("buildid-cache", "-r", "second")
    assert listed(sonde) == [str(first)] * 2
    assert "not in the cache" in sonde.error("buildid-cache", "-r", "second")
    sonde("buildid-cache", "-a", "second")
    sonde("buildid-cache", "-p", "first")
    assert listed(sonde) == [str(second)]
    sonde("buildid-cache", "-P")
    assert listed(sonde) == []
    assert "not a readable ELF" in sonde.error("buildid-cache", "-a", SOURCES / "split.c")


def test_the_cache_drops_what_has_gone_longest_unused(sonde, program):
    files = [program("split.c", f"-Wl,--build-id=0x{number:02}{'0' * 38}") for number in range(3)]
    sonde("config", f"cache.size={files[0].stat().st_size * 5 // 2}")
    for file in files[0], files[1], files[0], files[2]:
        sonde("buildid-cache", "-a", file)
        time.sleep(0.02)  # A folder's time moves by ticks.
    assert listed(sonde) == [str(files[0]), str(files[2])]


def test_a_repeated_option_takes_every_file(sonde, program):
    files = [program("split.c", flag) for flag in ("-O1", "-O3")]
    sonde("buildid-cache", "-a", files[0], "-a", files[1])
    assert sorted(listed(sonde)) == sorted(map(str, files))
    sonde("buildid-cache", "-r", files[0], "-r", files[1])
    assert listed(sonde) == []


def test_a_debug_file_that_does_not_fit_costs_nothing(sonde):
    binary = build()
    strip(binary, "apart.debug")
    sonde("config", f"cache.size={binary.stat().st_size + os.path.getsize('apart.debug') - 1}")
    sonde("buildid-cache", "-a", binary)
    assert "cache.size" in sonde.error("buildid-cache", "-a", "apart.debug")
    assert listed(sonde) == [str(binary)]


def test_a_cached_debug_file_serves_a_stripped_binary(sonde):
    strip(build(), "apart.debug")
    assert leaf(sonde).startswith("<static>")
    sonde("buildid-cache", "-a", "apart.debug")
    assert leaf(sonde) == CITY


@pytest.mark.usefixtures("perf_events")
def test_perfs_cache_is_read(sonde, each_perf, program):
    shutil.copy(program("split.c"), "app")
    each_perf("record", "-e", "cpu-clock:u", "-o", "perf.data", "./app", 100)
    os.remove("app")
    assert any("sixty" in sample.symbols for sample in sonde.samples())


def test_a_perf_archive_with_its_kernel(sonde):
    """The layout is perf's: a folder for each file, and a link to it by build id."""
    binary = build()
    cache = Path(sonde.environment["HOME"], ".debug")
    for path, identity, role, contents in [
            (str(binary), build_id(binary), "elf", binary.read_bytes()),
            ("/[kernel.kallsyms]", BUILD_ID, "kallsyms", LISTING.encode())]:
        entry = f"{path[1:]}/{identity.hex()}"
        (cache / entry).mkdir(parents=True)
        (cache / entry / role).write_bytes(contents)
        link = cache / ".build-id" / identity.hex()[:2] / identity.hex()[2:]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../{entry}")
    shutil.rmtree("built")
    assert leaf(sonde) == CITY
    kernel_recording().write()
    assert leaf(sonde) == "first"


@pytest.mark.parametrize("kind", ["whole", "debuglink", "dwo", "no build id"])
def test_an_archive_stands_alone(sonde, kind):
    binary = build("built", *["-gsplit-dwarf"] * (kind == "dwo"))
    if kind == "debuglink":
        strip(binary, "built/inlined.debug")
        run("objcopy", "--add-gnu-debuglink=built/inlined.debug", binary)
    if kind == "no build id":
        record_at(binary, [call_of_mark(binary)])
    before = sonde("script", "-F+srcline").stdout
    assert CITY in before and "inlined.cc:" in before
    sonde("archive")
    shutil.rmtree("built")
    os.remove("perf.data")
    Path("scratch").mkdir()
    after = sonde("script", "-F+srcline", "-i", "perf.data.tar.zst", env={"TMPDIR": "scratch"})
    assert (after.stdout, after.stderr, os.listdir("scratch")) == (before, "", [])


@pytest.mark.usefixtures("perf_events")
def test_every_command_opens_an_archive(sonde, each_perf, program):
    binary = shutil.copy(program("split.c"), "app")
    each_perf("record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf", "./app", 60)
    commands = [("report", "--stdio"), ("script",), ("evlist",), ("buildid-list",),
                ("export", "--format", "folded")]
    before = [sonde(*command).stdout for command in commands]
    assert "main;sixty" in before[-1]
    sonde("archive", "-o", "packed")
    os.remove(binary)
    assert [sonde(*command, "-i", "packed").stdout for command in commands] == before


def test_a_stripped_copy_does_not_displace_the_whole_file(sonde, program):
    whole = Path(shutil.copy(program("split.c"), "whole")).resolve()
    run("strip", whole, "-o", "stripped")
    data = Recording()
    for number, binary in enumerate([whole, whole.with_name("stripped")], 1):
        data.mmap2(BASE * number, 0x10000, str(binary), build_id=build_id(whole))
        data.sample(BASE * number + symbols(whole)["main"])
    data.write()
    sonde("archive", "-o", "packed")
    whole.unlink()
    assert leaf(sonde, "-i", "packed") == "main"


@pytest.mark.parametrize("folder_name", ["caf\u00e9 e\u0301" * 20, os.fsdecode(b"caf\xe9")])
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_any_path_can_be_packed(sonde, program, folder_name, locale):
    Path(folder_name).mkdir()
    binary = Path(shutil.copy(program("split.c"), folder_name)).resolve()
    data = Recording()
    data.mmap2(BASE, 0x10000, os.fsencode(binary))
    data.sample(BASE + symbols(program("split.c"))["main"])
    data.write()
    sonde("archive", "-o", "packed", env={"LC_ALL": locale})
    binary.unlink()
    assert leaf(sonde, "-i", "packed", env={"LC_ALL": locale}) == "main"


def test_killing_the_group_leaves_nothing_unpacked(sonde):
    data = Recording()
    for _ in range(20000):
        data.sample(BASE)
    data.write()
    sonde("archive", "-o", "packed")
    Path("scratch").mkdir()
    process = sonde.start("script", "-i", "packed", env={"TMPDIR": "scratch"},
                          stdout=subprocess.PIPE)
    with process.popen.stdout as output:
        assert output.read(1) and os.listdir("scratch")
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not os.listdir("scratch"), "the folder to go")


@pytest.mark.parametrize("home", [{}, {"HOME": "."}])
def test_no_cache_lies_in_the_current_folder(sonde, program, folder, home):
    sonde("buildid-cache", "-a", program("split.c"), env={"XDG_CACHE_HOME": f"{folder}/.cache"})
    assert sonde("buildid-cache", "-l", env={"XDG_CACHE_HOME": ".cache"} | home).stdout == ""


def test_sources_are_packed_on_request(sonde):
    source = f"root{build()}.cc"
    sonde("archive")
    assert source not in members("perf.data.tar.zst")
    sonde("archive", "--sources")
    assert source in members("perf.data.tar.zst")
    Path("elsewhere/built").mkdir(parents=True)
    os.rename("built/inlined.cc", "elsewhere/built/inlined.cc")
    assert "--source-path" in sonde("archive", "--sources").stderr
    sonde("archive", "--sources", "--source-path", "elsewhere")
    assert source in members("perf.data.tar.zst")


def test_kernel_symbols_are_packed(sonde):
    Path("kallsyms").write_text(LISTING)
    kernel_recording().write()
    sonde("archive", "--kallsyms", "kallsyms")
    os.remove("kallsyms")
    assert leaf(sonde, "-i", "perf.data.tar.zst") == "first"


def test_a_listing_with_hidden_addresses_is_passed_over(sonde):
    home = Path(sonde.environment["HOME"])
    hidden = re.sub(r"(?m)^\w+", "0" * 16, LISTING)
    for store, listing in ("cache/sonde", hidden), (".debug", LISTING):
        entry = home / store / ".build-id" / BUILD_ID.hex()[:2] / BUILD_ID.hex()[2:]
        entry.mkdir(parents=True)
        (entry / "kallsyms").write_text(listing)
    kernel_recording().write()
    sonde("archive", "-o", "packed", env={"XDG_CACHE_HOME": str(home / "cache")})
    shutil.rmtree(home / ".debug")
    assert leaf(sonde, "-i", "packed") == "first"


def test_a_missing_binary_is_named_when_packing(sonde):
    binary = build()
    binary.unlink()
    assert f"{binary} was not found" in sonde("archive").stderr


@pytest.mark.parametrize("name, kind", [
    ("../outside", tarfile.REGTYPE), ("store/../../outside", tarfile.REGTYPE),
    ("ABSOLUTE", tarfile.REGTYPE), ("root", tarfile.SYMTYPE), ("root", tarfile.LNKTYPE),
    ("root", tarfile.FIFOTYPE),
])
def test_an_archive_cannot_write_outside_its_folder(sonde, folder, name, kind):
    Path("scratch").mkdir()
    with tarfile.open("hostile.tar", "w") as archive:
        archive.add(Recording().write())
        member = tarfile.TarInfo(name.replace("ABSOLUTE", str(folder / "scratch/outside")))
        member.type, member.linkname = kind, str(folder / "scratch")
        archive.addfile(member)
        archive.addfile(tarfile.TarInfo("root/outside"))
    assert "is refused" in sonde.error("script", "-i", "hostile.tar", env={"TMPDIR": "scratch"})
    assert os.listdir("scratch") == []


def test_bad_archives(sonde):
    with tarfile.open("other.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("notes"))
    assert "has no perf.data" in sonde.error("report", "-i", "other.tar")
    huge = tarfile.TarInfo("perf.data")
    huge.size = 1 << 40
    Path("huge.tar").write_bytes(huge.tobuf(tarfile.GNU_FORMAT) + bytes(io.DEFAULT_BUFFER_SIZE))
    assert "more than 32 GiB" in sonde.error("report", "-i", "huge.tar")
    build()
    sonde("archive", "-o", "cut")
    os.truncate("cut", os.path.getsize("cut") // 2)
    assert "cannot unpack cut" in sonde.error("report", "-i", "cut")
    assert "the recording itself" in sonde.error("archive", "-o", "perf.data")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_someone_elses_archive_needs_force(sonde):
    build()
    sonde("archive", "-o", "packed")
    os.chown("packed", 1234, 1234)
    assert "--force" in sonde.error("script", "-i", "packed")
    assert leaf(sonde, "-f", "-i", "packed") == CITY


@pytest.mark.parametrize("flags", [(), ("-gsplit-dwarf",)])
def test_moved_files(sonde, folder, flags):
    build("built", *flags)
    os.renames("built", f"root{folder}/built")
    assert leaf(sonde) == "[unknown]"
    assert leaf(sonde, "--symfs", "root") == CITY
    os.rename(f"root{folder}/built", "moved")
    assert leaf(sonde, "--path-map", f"{folder}/built=moved") == CITY
    assert leaf(sonde, "--path-map", f"{folder}/bui=moved") == "[unknown]"
    run("g++", "-O1", "-g", "moved/inlined.cc", "-o", "moved/inlined")
    assert leaf(sonde, "--path-map", f"{folder}/built=moved") == "[unknown]"
    assert "OLD=NEW" in sonde.error("script", "--path-map", "moved")


@pytest.fixture
def debuginfod(tool):
    """Serves a folder on loopback, and gives the variables that lead there."""
    def serve(served, *wanted):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        # This release cannot be told an address, so it gets a network with only loopback in it.
        if not shutil.which("debuginfod"):
            pytest.skip("debuginfod is not installed")
        private = ("unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
        if tool("unshare")(*private[1:], "true", status=None).status != 0:
            pytest.skip("this user may not make a network namespace")
        debuginfod = tool("debuginfod").under(*private)
        server = debuginfod.start("-p", port, "-d", ":memory:", "-F", served)
        inside = ("nsenter", f"--net=/proc/{server.popen.pid}/ns/net")
        variables = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}"}
        ask = tool("debuginfod-find").under(*inside)
        for identity in wanted:
            while True:
                assert server.popen.poll() is None
                time.sleep(0.1)
                shutil.rmtree("probe", ignore_errors=True)
                if ask("debuginfo", identity.hex(), status=None,
                       env=variables | {"DEBUGINFOD_CACHE_PATH": "probe"}).status == 0:
                    break
        return inside, variables
    return serve


def test_debuginfod_is_asked_for_hot_objects_only(sonde, program, debuginfod):
    Path("served").mkdir()
    data = Recording()
    identities = []
    for number, (name, count) in enumerate([("hot", 200), ("cold", 1), ("gone", 200)]):
        identities.append(bytes([number + 1]) * 20)
        built = program("split.c", f"-Wl,--build-id=0x{identities[-1].hex()}")
        binary = Path(shutil.copy(built, name)).resolve()
        strip(binary, f"served/{name}.debug")
        start = BASE * (number + 1)
        data.mmap2(start, 0x10000, str(binary), build_id=identities[-1])
        main = start + symbols(built)["main"]
        for _ in range(count):
            data.sample(main)
    data.write()
    os.rename("gone", "served/gone")
    inside, variables = debuginfod("served", *identities)
    assert "main" not in sonde("script").stdout
    samples = parse_script(sonde.under(*inside)("script", env=variables).stdout)
    assert {Path(sample.frames[0].dso).name for sample in samples
            if "main" in sample.symbols} == {"hot", "gone"}


@pytest.mark.slow
def test_a_silent_debuginfod_is_given_up_once(sonde):
    data = Recording()
    for number in range(1, 9):
        data.mmap2(BASE * number, 0x1000, f"/gone/{number}", build_id=bytes([number]) * 20)
        data.sample(BASE * number)
    data.write()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = sonde("script", env={"DEBUGINFOD_URLS": url})
        silent.setblocking(False)
        requests = 0
        with contextlib.suppress(BlockingIOError):
            while silent.accept()[0].close() is None:
                requests += 1
    assert requests == 1 and result.stderr.count("debuginfod sent nothing") == 1
