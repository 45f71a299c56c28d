"""Defaults from configuration files."""

import os
from pathlib import Path

import pytest

from harness.tool import NOBODY

USER = Path("../home/.config/sonde/config")
PERFS = Path("../home/.perfconfig")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return str(path.resolve())


def system(sonde, name="sondeconfig"):
    return Path(sonde.environment["SONDE_SYSCONFDIR"]) / name


def test_each_file_overrides_the_one_before(sonde):
    for limit, path in enumerate([system(sonde, "perfconfig"), PERFS, system(sonde), USER]):
        write(path, f"[report]\n\tpercent-limit = {limit}\n")
        assert sonde("config", "-l").stdout == f"report.percent-limit={limit}\n"
    assert sonde("config", "--system").stdout == "report.percent-limit=2\n"
    named = {"SONDE_CONFIG": write(Path("ours"), "[record]\nfreq=5"),
             "PERF_CONFIG": write(Path("perfs"), "[report]\nchildren=no")}
    assert sonde("config", env=named).stdout == "report.children=no\nrecord.freq=5\n"
    assert "does not exist" in sonde.error("report", env={"SONDE_CONFIG": "/missing"})


@pytest.mark.parametrize("text", [
    "\ufeff[report]\r\n\tchildren\r\n\tsort_order = sym,dso\r\n",
    '# a = "\n  [report] ; why\n\tchildren = true#yes\n\n\t; b\n\tSort_Order="sym,dso" ; c',
    f"[report]\n#{'x' * 999}\nchildren=true\nsort_order ={' ' * 999}sym,dso",
])
def test_spellings(sonde, text):
    write(USER, text)
    assert sonde("config").stdout == "report.children=true\nreport.sort_order=sym,dso\n"


@pytest.mark.usefixtures("perf_events")
def test_a_number_in_hexadecimal(sonde):
    write(USER, "[record]\nfreq = 0x100\n")
    sonde("record", "true")
    assert "sample_freq } = 256" in sonde("report", "--header-only").stdout


def test_setting_keeps_comments_order_and_links(sonde):
    write(Path("real"), "# mine\n[record]\n\tfreq = 0 # fast\n\n[report]\n\tchildren = no")
    USER.parent.mkdir(parents=True)
    USER.symlink_to(Path("real").resolve())
    sonde("config", "record.freq=99", "record.sample-cpu=on", 'symbols.symfs=/a "b" ;c')
    expected = ("# mine\n[record]\n\tfreq = 99 # fast\n\tsample-cpu = on\n\n[report]\n"
                '\tchildren = no\n[symbols]\n\tsymfs = "/a \\"b\\" ;c"\n')
    assert Path("real").read_text() == expected
    assert sonde("config", "symbols.symfs").stdout == 'symbols.symfs=/a "b" ;c\n'
    for bad in "record.freq=fast", "record.frq=1", "symbols.symfs=here", "call-graph.order=flat":
        assert bad.split("=")[0] in sonde.error("config", "record.freq=7", bad)
    assert Path("real").read_text() == expected


@pytest.mark.parametrize("line", ["frq = 1", "freq = fast", "freq =", "[report", 'freq = "1',
                                  "# a\rfreq = 1", "freq = 1\0"])
def test_a_mistake_names_its_line(sonde, line):
    path = write(USER, f"[record]\n\n\t{line}\n")
    assert f"{path}:3: " in sonde.error("report")
    sonde("report", "--help")


def test_what_only_perf_has_is_passed_over(sonde):
    write(PERFS, "[colors]\ntop = red\n[oops\n[call-graph]\nrecord-mode = new\norder = callee\n"
                 "[record]\nfreq = 5\n")
    assert sonde("config").stdout == "call-graph.order=callee\n"


def test_reads_what_perf_wrote(sonde, perf):
    perf("config", "report.children=false", "call-graph.threshold=2", "ui.show-headers=false")
    assert set(sonde("config").stdout.split()) == {"report.children=false",
                                                   "call-graph.threshold=2"}


@pytest.mark.parametrize("value", ["", "."])
def test_nothing_comes_from_the_current_folder(sonde, value):
    for name in ".perfconfig", "perfconfig", "sondeconfig", "sonde/config", ".config/sonde/config":
        write(Path(name), "[report]\nchildren = false\n")
    env = dict.fromkeys(["HOME", "XDG_CONFIG_HOME"], value)
    assert sonde("config", env=env).stdout == ""
    assert sonde.under("env", "-u", "HOME", "-u", "XDG_CONFIG_HOME")("config").stdout == ""
    assert "HOME" in sonde.error("config", "record.freq=5", env=env)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("path", [USER, PERFS])
def test_another_users_file_needs_force(sonde, path):
    os.chown(write(path, "[report]\nchildren = false\n"), NOBODY, NOBODY)
    for command in ["config"], ["report"], ["record"], ["timechart", "record", "--command-only"]:
        assert "add --force" in sonde.error(*command)
        assert "--force" not in sonde(*command, "--force", status=None).stderr
    for command in ["stat"], ["list", "sw"], ["doctor"]:
        assert "--force" not in sonde(*command, status=None).stderr
    assert sonde("config", "--force").stdout == "report.children=false\n"
    assert "perf.data" in sonde.error("report", "--force")


@pytest.mark.usefixtures("perf_events")
def test_record_takes_defaults_and_the_command_line_wins(sonde):
    sonde("config", "record.freq=123", "call-graph.dump-size=4096")
    for options, expected in ([], "freq=123"), (["-F77"], "freq=77"), (["-c99999"], "period=99999"):
        sonde("record", *options, "true")
        assert f"sample_{expected}" in sonde("evlist", "-F").stdout


@pytest.mark.usefixtures("perf_events")
def test_layout_keys_shape_the_table_and_leave_the_summary(sonde, program):
    sonde("record", "-F199", program("split.c"))
    summary = sonde("report").stdout
    flat = sonde("report", "--no-children", "-s", "sym", "-g", "flat,20,1").stdout
    other = sonde("report", "-s", "dso", "-g", "none").stdout
    sonde("config", "report.children=false", "report.sort_order=sym", "call-graph.print-type=flat",
          "call-graph.print-limit=1", "call-graph.threshold=20")
    assert sonde("report").stdout == summary
    assert sonde("report", "--stdio").stdout == flat
    assert sonde("report", "--children", "-s", "dso", "-g", "none").stdout == other
