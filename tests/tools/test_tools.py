"""The project's own checks can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / "tools"


def run(tool, *arguments):
    return subprocess.run([sys.executable, TOOLS / tool, *arguments], capture_output=True,
                          text=True)


def check_includes(root, source, header):
    (root / source).parent.mkdir(parents=True)
    (root / source).write_text(f"#pragma once\n#include {header}\n")
    return run("check_includes.py", root)


@pytest.mark.parametrize("source, header", [
    ("base/a.c", '"core/cursor.h"'),
    ("base/a.c", "<glib.h>"),
    ("core/a.h", '"core/cursor.h"'),
    ("core/a.h", "<sys/types.h>"),
    ("views/text/a.c", '"views/output.h"'),
    ("collector/a.c", '"core/cursor.h"'),
])
def test_allowed_includes_pass(tmp_path, source, header):
    result = check_includes(tmp_path, source, header)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("source, header, complaint", [
    ("base/a.c", '"cli/command.h"', "a.c:2: base/ may not include cli/"),
    ("base/a.c", "<cli/command.h>", "base/ may not include cli/"),
    ("views/text/a.c", '"../../cli/command.h"', "views/ may not include cli/"),
    ("core/a.h", "<glib.h>", "core/ may not use GLib"),
    ("core/a.h", "<glib/gstdio.h>", "core/ may not use GLib"),
    ("collector/a.c", '"base/arena.h"', "collector/ may not include base/"),
    ("util/a.c", "<stdio.h>", "not in one of the folders"),
])
def test_forbidden_includes_fail(tmp_path, source, header, complaint):
    result = check_includes(tmp_path, source, header)
    assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.parametrize("status, cases, line, passes", [
    ("0", ["", "<system-out/>"], "2 passed, 0 failed", True),
    ("0", ["", "<skipped/>"], "1 passed, 0 failed, 1 skipped", True),
    ("1", ["", "<failure/>", "<error/>"], "1 passed, 2 failed", False),
    ("1", [""], "1 passed, 1 failed", False),
    ("0", [], "0 passed, 0 failed", False),
])
def test_totals_come_from_reports_and_statuses(tmp_path, status, cases, line, passes):
    report = tmp_path / "report.xml"
    report.write_text(f"<suite>{''.join(f'<testcase>{case}</testcase>' for case in cases)}</suite>")
    result = run("count_tests.py", "0", status, report, tmp_path / "missing.xml")
    assert (result.stdout, result.returncode == 0) == (line + "\n", passes)
