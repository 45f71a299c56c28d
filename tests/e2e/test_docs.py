"""The manual's links resolve, and its commands work.

Every command is parsed, those within sentences and tables too. Those in blocks are also run: here,
or by guest/test_docs.py if they need root or measure more than a command of their own. The few
that harness.manual.NOT_RUN lists are run nowhere. Only root can parse a tracepoint's name, so
commands with one are left to the guest.
"""

import errno
import re
from pathlib import Path

import pytest

from harness import manual

ON_HOST = manual.pages_to_run(in_guest=False)
WITHOUT_OPTION_TABLE = "help", "--help", "version", "--version"
TRACEPOINT = re.compile(r"-e (sched|syscalls|probe\w*):")


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", manual.prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    text = re.sub(r"`[^`]+`", "", manual.prose(page))
    return [((page.parent / name).resolve() if name else page, anchor)
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)]


def test_links_resolve():
    assert not [f"{page.name}: {path.name}#{anchor}"
                for page in manual.PAGES for path, anchor in links(page)
                if not path.exists() or anchor and anchor not in anchors(path)]


def test_the_readme_leads_to_every_page():
    found = [manual.CHECKOUT / "README.md"]
    for page in found:
        found += {path for path, _ in links(page) if path in manual.PAGES} - {*found}
    assert {*found} == {*manual.PAGES}


def test_pages_that_the_source_names_exist():
    named = {name for path in manual.CHECKOUT.glob("src/**/*.[ch]")
             for name in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert named and not [name for name in named if not (manual.CHECKOUT / name).exists()]


@pytest.fixture
def complaint(sonde, tool, program):
    """What sonde's parser says against some arguments. Many shown commands must never run on the
    host, so this is a program that only parses, and it has neither root nor perf events."""
    parser = sonde.path.parent / "tests/unit/parse_only"
    if not parser.is_file():
        pytest.skip(f"{parser} is not built")
    if b"__asan_init" in parser.read_bytes():
        pytest.skip("the plain build checks the same text in a fraction of the time")
    powerless = tool(parser).unprivileged().under(program("refuse_events.c"), errno.EPERM)
    return lambda *words: powerless(*words, status=None).stderr


def test_the_parser_objects_and_runs_nothing(complaint, folder):
    assert not complaint("record", "touch", "ran") and not complaint("config", "record.freq=9")
    assert not [*folder.iterdir(), *folder.parent.glob("*/.config/sonde")]
    assert complaint("record", "--no-such-flag", "true") and complaint("record", "-F", "x", "true")
    assert complaint("frobnicate")


def test_every_command_parses(complaint):
    lines = {line for page in manual.PAGES
             for line in sum(manual.blocks(page), manual.mentions(page))}
    commands = {(*words,) for line in lines for words in manual.invocations(line)
                if words and words[0] not in WITHOUT_OPTION_TABLE
                and not TRACEPOINT.search(" ".join(words))}
    assert len(commands) > 100
    assert not {words: text for words in commands if (text := complaint(*words))}


@pytest.mark.parametrize("line", [
    "sudo sonde report", "sonde top", "sonde record -ag sleep 1", "sonde stat -p1 ./app",
    "sonde record --cgroup=x ./app", "sonde probe vfs_read", "sonde probe -x ./app main",
    "sonde timechart record", "true && sonde record --probe main ./app"])
def test_what_reaches_beyond_its_command_is_kept_off_the_host(line):
    assert manual.needs_guest(line)


@pytest.fixture
def shell(unprivileged, tool, folder, program):
    """Runs a line among the programs and files that the manual speaks of, and no other tools.
    It is an ordinary user's, so a line that was taken for harmless cannot see the system."""
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("an ordinary user may record the whole system here")
    sonde = unprivileged
    stand_in = manual.stand_in(program, folder)
    tools = folder / "bin"
    tools.mkdir()
    for name in manual.PROGRAMS:
        (folder / name).symlink_to(stand_in)
    others = {name: Path("/usr/bin", name) for name in ("cat", "grep", "head", "mkfifo", "sleep")}
    others |= {"sonde": sonde.path, "perf": sonde.path, "node": stand_in, "java": stand_in,
               "flamegraph.pl": Path("/usr/bin/cat"), "xdg-open": Path("/usr/bin/true")}
    for name, path in others.items():
        (tools / name).symlink_to(path)
    (tools / "ssh").write_text('#!/bin/sh\nshift\nexec "$@"\n')
    (tools / "ssh").chmod(0o755)
    (folder / "their-root").symlink_to("/")
    (folder / "their-kallsyms").write_text("ffffffff81000000 T _text\n")
    sonde("record", "--off-cpu", "-F", 4999, "./app")
    (folder / "their.data").write_bytes((folder / "perf.data").read_bytes())
    bash = tool("/bin/bash").unprivileged()
    return lambda line: bash("-eo", "pipefail", "-c", f"PATH={tools}; {line}", status=None)


@pytest.mark.slow
@pytest.mark.parametrize("page", ON_HOST)
def test_commands_run(shell, page):
    for line in ON_HOST[page]:
        result = shell(line)
        # A busy machine may really run one side slower.
        allowed = (0, 1) if "--fail-above" in line else (0,)
        assert result.status in allowed, f"{line}\n{result.stderr}"
