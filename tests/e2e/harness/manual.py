"""The commands that README.md and docs/ show, and the stand-ins that they run against."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from .programs import SOURCES, Programs

CHECKOUT = Path(__file__).resolve().parents[3]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)

# The names under which the manual runs a program.
PROGRAMS = "app", "server", "tests", "matvec", "frames", "v1", "v2"

# Commands that are never run, by a word that they hold.
NOT_RUN = {
    "instructions/cycles": "it needs hardware counters",
    "driver_init": "it needs the reader's module; guest/test_probe.py probes one",
    "capture.syscap": "it needs a capture; test_sysprof.py makes those",
}

Block = list[str]


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text())


def invocations(line: str) -> Iterator[list[str]]:
    """The arguments of each sonde that a line of shell starts."""
    lexer = shlex.shlex(line.replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    for word in [*lexer, ";"]:
        if word.strip("|&;<>"):
            if words or not re.fullmatch(r"sudo|do|\w+=.*", word):
                words.append(word)
            continue
        if words[:1] == ["sonde"]:
            yield words[1:]
        words = []


def blocks(page: Path) -> Iterator[Block]:
    """Of each block of shell, the lines that start sonde or make its FIFOs. A loop is one line."""
    for language, text in FENCE.findall(page.read_text()):
        if language in ("", "sh", "console"):
            lines = (re.findall(r"^\$ (.*)", text, re.M)
                     or re.findall(r"^for (?s:.*?)^done|^.+", text.replace("\\\n", ""), re.M))
            yield [line for line in lines if line.startswith("mkfifo ")
                   or re.search(r"\bsonde ", line) and any(invocations(line))]


def mentions(page: Path) -> list[str]:
    """The commands within the page's sentences and tables."""
    spans = (" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page)))
    return [span.replace("\\|", "|") for span in spans if re.match(r"(sudo )?sonde [a-z-]", span)]


def needs_guest(line: str) -> bool:
    """Whether it needs root, or measures more than a command of its own."""
    def reaches_out(command: str, *words: str) -> bool:
        if command == "probe":
            return "-x" not in words or not {"-F", "-L", "-V", "-D"} & {*words}
        measures = command in ("record", "stat", "top") or words[:1] == ("record",)
        starts = any(word.startswith("./") or word in ("node", "java", "sleep") for word in words)
        target = re.compile(r"-g?[aptuCG].*|--(all-cpus|pid|tid|uid|cpu|cgroup|probe).*")
        return measures and (not starts or any(map(target.fullmatch, words)))

    return ("sudo " in line.partition(" #")[0]
            or any(reaches_out(*words) for words in invocations(line)))


def runnable(page: Path, in_guest: bool) -> list[str]:
    """The page's lines for the host, or for a guest. A block stays together, since its later lines
    read what the earlier ones wrote."""
    return [line for block in blocks(page) if any(map(needs_guest, block)) == in_guest
            for line in block if not any(word in line for word in NOT_RUN)]


def pages_to_run(in_guest: bool) -> dict[str, list[str]]:
    return {page.name: lines for page in PAGES if (lines := runnable(page, in_guest))}


def stand_in(program: Programs, folder: Path) -> Path:
    """Builds parser.c, moved down so that parse:12 is also the manual's parser.c:120."""
    text = (SOURCES / "parser.c").read_text()
    line = text[:text.index("/* parse:12 */")].count("\n") + 1
    source = folder / "parser.c"
    source.write_text("\n" * (120 - line) + text)
    return program(source, "-O0", name="server")
