"""sonde works away from the checkout: installed, packaged, as one static file, and from nothing."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from guest.debian import output_of, root_tree
from harness.heap import assert_amounts

CHECKOUT = Path(__file__).resolve().parents[2]

INSTALLED = [
    "bin/sonde", "lib/sonde-collector/*/libsonde-collector.so", "include/sonde/mark.h",
    "include/sonde/sonde.h", "lib*/**/libsonde.so", "lib*/**/pkgconfig/sonde.pc",
    "lib/**/sonde/__init__.py", "lib/**/sonde/libsonde.so.0",
    "share/man/man1/sonde.1*", "share/man/man1/sonde-record.1*", "share/zsh/*/_sonde",
    "share/bash-completion/completions/sonde*", "share/fish/vendor_completions.d/sonde.fish",
    "share/doc/sonde/README.md", "share/doc/sonde/docs/config.md",
]


def builds(test):
    """For a test that needs another build of the tree. They share one worker."""
    for mark in pytest.mark.slow, pytest.mark.timeout(3600), pytest.mark.xdist_group("install"):
        test = mark(test)
    return test


def assert_complete(tree):
    assert [pattern for pattern in INSTALLED if not list(tree.glob(pattern))] == []


def assert_profiles(sonde, split, heap):
    sonde("record", split, 300)
    assert "sixty" in sonde("report").stdout
    sonde("record", "--heap=exact", heap, "closed", heap, "later")
    assert_amounts(sonde, "allocated", earlier=1000, later=2000)


def assert_has_its_libraries(sonde, split):
    """Those that the usual build loads on demand."""
    assert "uops_retired" in sonde("list", env={"LIBPFM_FORCE_PMU": "skl"}).stdout.lower()
    assert "libbpf" not in sonde("record", "--call-graph=bpf", split, 10, status=None).stderr
    sonde("record", split, 300)
    sonde("archive", "-o", "all.tar.zst")
    assert re.search(r"\bret", sonde("annotate", "-i", "all.tar.zst", "sixty").stdout)


def collector_folder(sonde, cache, temporary):
    result = sonde("record", "--heap", "printenv", "LD_PRELOAD",
                   env={"XDG_CACHE_HOME": str(cache), "TMPDIR": str(temporary)})
    return Path(result.stdout.strip()).parents[1]


def chroot(root, *shared):
    """A launcher into `root`, which is given /proc, /sys and the host's folders in `shared`."""
    if os.geteuid() != 0:
        pytest.skip("only root can change its root")
    for name in "proc", "sys":
        (root / name).mkdir(exist_ok=True)
    mounts = "".join(f'mount --rbind {folder} "$0{folder}"; ' for folder in ("/sys", *shared))
    # Only under a root that is a mount point can a mount namespace be made.
    script = (f'mount --bind "$0" "$0"; mount -t proc proc "$0/proc"; {mounts}'
              'exec chroot "$0" "$@"')
    return "unshare", "-m", "sh", "-ec", script, root


def clone(destination):
    output_of("git", "-c", "safe.directory=*", "clone", CHECKOUT.as_uri(), destination)


def test_the_system_configuration_follows_the_tree(sonde, tool, folder):
    for name in "bin", "etc":
        (folder / "first" / name).mkdir(parents=True)
    shutil.copy(sonde.path, "first/bin")
    unset = {"SONDE_SYSCONFDIR": ""}
    tool(folder / "first/bin/sonde")("config", "--system", "record.freq=123", env=unset)
    assert "123" in Path("first/etc/sondeconfig").read_text()

    Path("first").rename("moved elsewhere")
    Path("link").symlink_to("moved elsewhere/bin/sonde")
    moved = tool(folder / "link")
    assert moved("config", "record.freq", env=unset).stdout == "record.freq=123\n"
    Path("sondeconfig").write_text("[record]\nfreq = 456\n")
    assert "456" in moved("config", "record.freq", env={"SONDE_SYSCONFDIR": str(folder)}).stdout


@pytest.fixture
def moved(sonde, tool, folder):
    """The build, installed and then moved."""
    options = sonde.path.parent / "meson-info/intro-buildoptions.json"
    if not options.exists():
        pytest.skip("the binary under test is not in a build folder")
    prefix = next(row["value"] for row in json.loads(options.read_text())
                  if row["name"] == "prefix")
    tool("meson")("install", "--no-rebuild", "-C", sonde.path.parent,
                  env={"DESTDIR": str(folder / "staged")})
    return Path(f"staged{prefix}").rename(folder / "moved")


@pytest.mark.usefixtures("perf_events")
def test_an_installed_tree_can_be_moved(moved, tool, program):
    assert [path for path in Path("staged").rglob("*") if not path.is_dir()] == []
    assert_complete(moved)
    assert [link for page in moved.glob("share/doc/sonde/**/*.md")
            for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
            if not (page.parent / link).exists()] == []
    assert_profiles(tool(moved / "bin/sonde"), program("split.c"), program("heap.c"))

    (description,) = moved.rglob("sonde.pc")
    include, library, name = tool("pkgconf")("--cflags", "--libs", description).stdout.split()
    assert Path(include.removeprefix("-I")).samefile(moved / "include")
    assert Path(library.removeprefix("-L"), "libsonde.so").is_file() and name == "-lsonde"


@pytest.mark.usefixtures("perf_events")
def test_a_path_that_the_loader_cannot_take(sonde, tool, folder, program):
    tree = folder / "my tools: $HOME"
    shutil.copytree(sonde.path.with_name("sonde-collector"), tree / "sonde-collector")
    copy = tool(shutil.copy(sonde.path, tree))
    copy("record", "--heap=exact", program("heap.c"), "closed", program("heap.c"), "later")
    assert_amounts(copy, "allocated", earlier=1000, later=2000)
    assert collector_folder(copy, folder, folder) == collector_folder(copy, folder, folder)


@builds
@pytest.mark.usefixtures("perf_events")
def test_installing_from_a_clone(tool, folder, program):
    clone("clone")
    output_of("meson", "setup", "clone/build", "clone", f"--prefix={folder}/prefix")
    output_of("meson", "install", "-C", "clone/build")
    shutil.rmtree("clone")
    assert_complete(folder / "prefix")
    assert_profiles(tool(folder / "prefix/bin/sonde"), program("split.c"), program("heap.c"))


@pytest.fixture(scope="module")
def dist():
    if not shutil.which("dpkg"):
        pytest.skip("this is not Debian")
    output_of(CHECKOUT / "dev", "package")
    return CHECKOUT / "build-package/dist"


@builds
@pytest.mark.usefixtures("perf_events", "private_mounts")
def test_the_package_works_with_only_its_dependencies(dist, tool, folder, program):
    (package,) = dist.glob("*.deb")
    architecture, depends = (output_of("dpkg-deb", "-f", package, field).decode().strip()
                             for field in ("Architecture", "Depends"))
    root = folder / "root"
    names = [item.split()[0] for item in depends.split(",")]
    shutil.copytree(root_tree(architecture, names), root, symlinks=True)
    sonde = tool("/usr/bin/sonde").under(*chroot(root))
    for name in "tmp", "var/lib/dpkg":
        (root / name).mkdir(parents=True, exist_ok=True)
    # The dependencies are unpacked there, but dpkg has no record of them.
    tool("dpkg")(f"--root={root}", f"--log={folder}/log", "--force-depends", "--path-include=*",
                 "-i", package)
    assert_complete(root / "usr")
    for name in "split", "heap":
        shutil.copy(program(f"{name}.c"), root / name)
    assert_profiles(sonde, "/split", "/heap")
    assert_has_its_libraries(sonde, "/split")
    assert list(root.glob("usr/lib/*/libdebuginfod.so.1"))
    sonde("config", "--system", "record.freq=123", env={"SONDE_SYSCONFDIR": ""})
    assert (root / "etc/sondeconfig").exists()


@builds
@pytest.mark.usefixtures("perf_events", "private_mounts")
def test_the_static_file_in_a_bare_root(dist, tool, folder, program):
    root = folder / "root"
    (root / "tmp").mkdir(parents=True)
    sonde = tool("/sonde").under(*chroot(root))
    shutil.copy(dist / "sonde", root)
    shutil.copy(program("split.c", "-static"), root / "split")
    assert_has_its_libraries(sonde, "/split")

    # Only a dynamic program takes the collector, so this one brings its C library.
    heap = shutil.copy(program("heap.c"), root / "heap")
    for library in re.findall(r"/\S+", output_of("ldd", heap).decode()):
        Path(f"{root}{library}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, f"{root}{library}")
    assert_profiles(sonde, "/split", "/heap")


@pytest.fixture
def static(dist, tool, folder, perf_events):
    return tool(shutil.copy(dist / "sonde", folder))


@builds
def test_the_static_file_unpacks_its_collector_once_and_privately(static, folder):
    first = collector_folder(static, folder, folder)
    assert first.parent == folder and first.stat().st_mode & 0o777 == 0o700
    assert collector_folder(static, folder, folder) == first
    first.chmod(0o777)
    second = collector_folder(static, folder, folder)
    next(second.glob("*/*.so")).write_text("altered")
    third = collector_folder(static, folder, folder)
    assert len({first, second, third}) == 3
    if os.geteuid() == 0:
        os.chown(third, 1, 1)
        assert collector_folder(static, folder, folder) not in (first, second, third)


@builds
def test_the_static_file_shuns_a_place_that_others_control(static, folder):
    inside = folder / "open/inside"
    inside.mkdir(parents=True)
    inside.parent.chmod(0o777)
    assert collector_folder(static, inside, folder).parent == folder
    assert "name in TMPDIR" in static.error(
        "record", "--heap", "true", env={"XDG_CACHE_HOME": str(inside), "TMPDIR": str(inside)})


@builds
def test_the_static_file_serves_children_of_both_widths(static, program):
    static("record", "--heap=exact", program("heap.c"), "closed", program("heap.c", "-m32"),
           "later")
    assert_amounts(static, "allocated", earlier=1000, later=2000)


@builds
def test_the_static_file_names_the_library_that_it_lacks(static, program):
    static("record", program("split.c", "-s", "-Wl,--build-id"), 300)
    result = static("report", env={"DEBUGINFOD_URLS": "file:///nonexistent"})
    assert "lacks libdebuginfod" in " ".join((result.stdout + result.stderr).split())


@pytest.fixture(scope="module")
def fresh_debian(private_mounts):
    """Runs a command in a clone, in a minimal Debian from the host's mirror."""
    if os.geteuid() != 0 or not shutil.which("debootstrap"):
        pytest.skip("it needs debootstrap, as root")
    mirrors = output_of("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
                        "Release: bookworm", "Component: main").decode().split()
    if not mirrors:
        pytest.skip("the host's apt sources lack Debian 12")
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as name:
        root = Path(name)
        root.chmod(0o755)
        output_of(*private_mounts, "debootstrap", "--variant=minbase", "bookworm", root, mirrors[0])
        shutil.copy("/etc/hosts", root / "etc")
        (root / "etc/apt/apt.conf.d/host").write_bytes(output_of("apt-config", "dump", "Acquire"))
        # No package may start its service.
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        clone(root / "sonde")
        environment = {key: value for key, value in os.environ.items()
                       if key.lower().endswith("_proxy")}
        environment |= {"PATH": "/usr/bin:/usr/sbin", "HOME": "/root", "LANG": "C.UTF-8"}
        yield lambda *command: subprocess.run(
            [*chroot(root, "/dev"), "env", "-C", "/sonde", *command], env=environment,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@builds
@pytest.mark.parametrize("command, sign", [("demo", "multiply_strided"), ("test", " passed")],
                         ids=["demo", "test"])
def test_the_readme_commands_install_what_they_need(fresh_debian, command, sign):
    result = fresh_debian("./dev", command)
    said = re.sub(r"^SKIPPED .*\n", "", result.stdout, flags=re.M)
    assert result.returncode == 0 and sign in said, said[-20000:]
