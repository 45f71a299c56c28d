"""The man pages and the completions that the build makes, and how a command's name is looked up.
tests/unit/test_examples.c puts the examples of the help through the parser."""

import os
import re
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def built(sonde):
    """The folder that holds the pages and the completions."""
    assert (sonde.path.parent / "man1").is_dir(), "the manual is missing: run ninja"
    return sonde.path.parent


@pytest.fixture
def installed(tool):
    return lambda name: tool(shutil.which(name) or pytest.skip(f"{name} is not installed"))


def command_names(sonde):
    listed = sonde("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listed.splitlines()] + ["timechart record"]


def squeezed(text):
    return " ".join(text.split())


def test_each_page_says_what_the_help_says_without_a_warning(sonde, built, installed):
    names = {"sonde-" + name.replace(" ", "-"): name for name in command_names(sonde)}
    assert {page.stem for page in (built / "man1").iterdir()} == {"sonde", *names}
    for page, name in names.items():
        shown = installed("groff")("-man", "-ww", "-Tutf8", "-P-cbou", built / f"man1/{page}.1")
        assert shown.stderr == ""
        options, examples = sonde(*name.split(), "--help").stdout.split("Options:\n")[1].split(
            "\nExamples:\n")
        assert f"sonde {name}" in examples
        for line in (options + examples).splitlines():
            assert squeezed(line) in squeezed(shown.stdout), page


def test_man_finds_the_overview_which_names_every_page(built, installed):
    shown = installed("man")("--warnings=w", "-M", built, "sonde")
    assert shown.stderr == "" and "@" not in shown.stdout
    assert set(re.findall(r"(sonde-\S+)\(1\)", shown.stdout)) == {
        page.stem for page in (built / "man1").glob("sonde-*")}


# What is typed after `sonde` and before a tab, and what the tab adds.
COMPLETIONS = [
    ("ann", "otate"),
    ("help doc", "tor"),
    ("timechart rec", "ord"),
    ("timechart record --command-o", "nly"),
    ("timechart --command-o", ""),
    ("record --off-c", "pu"),
    ("report --off-c", ""),
    ("annotate --no-so", "urce"),
    ("report -i slo", "w.data"),
    ("report --input=slo", "w.data"),
    ("report slo", ""),
    ("diff old.data slo", "w.data"),
    ("record -F slo", ""),
    ("record -gF 99 whoam", "i"),
    ("record -o out ./app slo", "w.data"),
    ("record --call-graph dw", "arf"),
    ("report --view=bot", "tom-up"),
    ("annotate -M in", "tel"),
    ("stat -e cs,task-clo", "ck"),
    ("report --sort comm,functi", "on"),
]

SHELLS = [
    pytest.param("bash", "--norc", "source {}/sonde.bash", id="bash"),
    pytest.param("zsh", "-f", "bindkey -e; fpath+=({}); autoload compinit; compinit -u -D",
                 id="zsh", marks=pytest.mark.slow),
    pytest.param("fish", "--no-config", "source {}/sonde.fish", id="fish", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("shell, flag, load", SHELLS)
def test_a_tab_completes(sonde, built, installed, shell, flag, load):
    """The shell has a terminal. After each tab, Ctrl-A goes back to put an echo before the line."""
    Path("slow.data").touch()
    Path("bin").mkdir()
    Path("bin/sonde").symlink_to(sonde.path)
    keys = "".join(f"sonde {typed}\t\x01echo >>lines \n" for typed, _ in COMPLETIONS)
    screen = installed("script")("-qc", f"{installed(shell).path} {flag} -i", "/dev/null",
                                 input=f"{load.format(built)}\n{keys}exit\n".encode(),
                                 env={"PATH": f"{Path('bin').resolve()}:/usr/bin:/bin"}).stdout
    assert "_sonde" not in screen, "the shell complained of one of the script's functions"
    assert Path("lines").read_text().splitlines() == [
        f"sonde {typed}{added}" for typed, added in COMPLETIONS]


@pytest.fixture
def extend(sonde):
    """Puts a program on sonde's PATH."""
    Path("bin").mkdir()
    sonde.environment["PATH"] = f"{Path('bin').resolve()}:{sonde.environment['PATH']}"

    def add(name, text):
        Path("bin", name).write_text(text)
        os.chmod(Path("bin", name), 0o755)

    return add


def test_a_program_on_the_path_is_a_command(sonde, extend):
    extend("sonde-greet", '#!/bin/sh\nprintf "[%s]" "$@"; cat; exit 42')
    result = sonde("greet", "-x", "two words", "", "--help", input=b"typed", status=42)
    assert (result.stdout, result.stderr) == ("[-x][two words][][--help]typed", "")
    assert sonde("help", "greet", input=b"", status=42).stdout == "[--help]"


def test_it_does_not_replace_a_command_of_sondes(sonde, extend):
    extend("sonde-list", "#!/bin/sh\nexit 42")
    assert "task-clock" in sonde("list", "sw").stdout


def test_one_that_cannot_start_is_named(sonde, extend):
    extend("sonde-broken", "#!/no/such/shell\n")
    assert "bin/sonde-broken" in sonde("broken", status=126).stderr


def test_the_working_folder_is_not_searched(sonde):
    Path("sonde-here").mkdir()
    for path in "sonde-near", "sonde-here/tool":
        Path(path).symlink_to("/bin/true")
    for name in "near", "here/tool":
        assert "unknown command" in sonde.error(name)
        assert "unknown command" in sonde.under("env", "-u", "PATH").error(name)


@pytest.mark.parametrize("typed, meant", [("recrod", "record"), ("rep", "report"),
                                          ("buildid_list", "buildid-list"), ("verison", "version")])
def test_an_unknown_command_suggests_the_nearest(sonde, typed, meant):
    assert f"the nearest is '{meant}'" in sonde(typed, status=2).stderr
    assert f"the nearest is '{meant}'" in sonde("help", typed, status=2).stderr


def test_a_command_that_only_perf_has_is_no_slip(sonde):
    assert "does not have perf's command 'c2c'" in sonde.error("c2c", "record")
