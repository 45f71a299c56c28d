"""The fields of probes and tracepoints in script and in queries, on made-up recordings."""

import json
import re
import struct
from pathlib import Path

import pytest

from harness.perfdata import USUAL_FIELDS, Event
from harness.stage import Stage
from harness.tmux import Screen

RAW, TRACING_DATA, TRACEPOINT, EXTENSION, FIELD_NOTE = 1 << 10, 1, 2, 65, 11
UNSIGNED, SIGNED, HEXADECIMAL, FLOAT, ENUM, STRING, BOOLEAN, CHARACTER = range(8)
COLOURS = {"RED": 0, "GREEN": 1, "NONE": -1}
TEXT = "__data_loc char[]"

# The name, the kernel's type, the layout, the form and the bits.
FIELDS = [("len", "s32", "i", SIGNED, 32), ("size", "u64", "Q", UNSIGNED, 64),
          ("ratio", "u32", "f", FLOAT, 32), ("mean", "u64", "d", FLOAT, 64),
          ("colour", "s32", "i", ENUM, 32), ("nibble", "u8", "B", SIGNED, 4),
          ("ready", "u8", "B", BOOLEAN, 8), ("letter", "s8", "b", CHARACTER, 8),
          ("next", "u64", "Q", HEXADECIMAL, 64), ("name", TEXT, "I", STRING, 0)]
HITS = [("main read parse", [42, 2**64 - 1, 0.1, 1 / 3, 1, 0xe, 1, 120, 0xbeef, b"xy"]),
        ("main read parse", [-7, 2**64 - 2, -2.5, 1e300, -1, 7, 0, 10, 0, b'a"\\\n\x1b']),
        ("main parse", [200, 3, 0.0, 0.0, 9, 0, 0, 65, 0, None]),
        ("main read parse", [200, 4, 1.0, 0.0, 0, 0, 0, 65, 0, b"12"])]


def tracing_data(events):
    data = b"\x17\x08\x44tracing0.6\0" + struct.pack("<2BI", 0, 8, 4096)
    data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
    data += struct.pack("<2I", 0, len(events))
    for number, (name, fields) in enumerate(events.items(), 1):
        system, event = name.split(":")
        first = "__probe_ip" if system.startswith("probe") else "__unused"
        text, offset = f"name: {event}\nID: {number}\nformat:\n", 0
        for group in [("common_type", "u16", "H")], [(first, "u64", "Q"), *fields]:
            for field, kind, layout, *_ in group:
                size = struct.calcsize(layout)
                text += (f"\tfield:{kind} {field};\toffset:{offset};\tsize:{size};"
                         f"\tsigned:{int(kind[0] == 's')};\n")
                offset += size
            text += "\n"
        text += 'print fmt: "as the kernel prints it"\n'
        data += system.encode() + b"\0" + struct.pack("<IQ", 1, len(text)) + text.encode()
    return data + bytes(8)


class Probes:
    """The last event is `latency`."""

    def __init__(self, program, events, has_notes=True):
        self.fields = list(events.values())
        self.stage = Stage(program, ["main", "read", "parse", "parse_2"],
                           *(Event(name, TRACEPOINT, number, fields=USUAL_FIELDS | RAW)
                             for number, name in enumerate(events, 1)),
                           Event("latency", 1, 10, fields=USUAL_FIELDS | RAW,
                                 config1=0x534f4e44 << 32 | 13))
        self.data = self.stage.data
        self.data.features[TRACING_DATA] = tracing_data(events)
        for number, fields in enumerate(self.fields if has_notes else [], 1):
            for name, _, _, form, bits in fields:
                body = b"SOND" + struct.pack("<2H3I", 1, FIELD_NOTE, number, form, bits)
                body += name.encode() + b"\0"
                for word, value in COLOURS.items() if form == ENUM else ():
                    body += word.encode() + b"\0" + struct.pack("<q", value)
                self.data.raw(EXTENSION, body + bytes(80 - len(body) % 8))

    def hit(self, stack, values, probe=0, duration=None, cut=None):
        layout = "<HQ" + "".join(field[2] for field in self.fields[probe])
        numbers, strings = [], b""
        for field, value in zip(self.fields[probe], values):
            if field[1] == TEXT:
                text = b"" if value is None else value + b"\0"
                value = len(text) << 16 | struct.calcsize(layout) + len(strings)
                strings += text
            numbers.append(value)
        payload = (struct.pack(layout, probe + 1, 0, *numbers) + strings)[:cut]
        payload += bytes(-(len(payload) + 4) % 8)
        self.stage.sample(stack, tail=struct.pack("<I", len(payload)) + payload,
                          event=probe if duration is None else len(self.fields),
                          period=1 if duration is None else duration)


@pytest.fixture
def hits(program):
    probes = Probes(program, {"probe_demo:parse": FIELDS})
    for stack, values in HITS:
        probes.hit(stack, values)
    probes.data.write()
    return probes


@pytest.fixture
def calls(program):
    """`parse` takes 1 to 100 us, as its `len` says, and `read` takes 7 ms."""
    probes = Probes(program, {"probe_demo:parse": FIELDS[:1], "probe_demo:read": []})
    for length in range(100, 0, -1):
        probes.hit("main parse", [length], duration=1000 * length)
    probes.hit("main read", [], probe=1, duration=7 * 10**6)
    probes.data.write()


def rows(sonde, *flags):
    return json.loads(sonde("report", "--format", "json", *flags).stdout)["rows"]


def counts(sonde, key, *flags):
    return {row[key]: row["samples.self"]
            for row in rows(sonde, "--sort", key, "--metric", "samples", *flags)}


def printed(sonde, *flags):
    return [line.strip() for line in sonde("script", "-F", "trace", *flags).stdout.splitlines()]


def test_script_prints_each_value_by_its_type(sonde, hits):
    assert printed(sonde)[:3] == [
        "len=42 size=18446744073709551615 ratio=0.1 mean=0.3333333333333333 colour=GREEN "
        "nibble=-2 ready=true letter='x' next=0xbeef name=\"xy\"",
        "len=-7 size=18446744073709551614 ratio=-2.5 mean=1e+300 colour=NONE nibble=7 "
        r'ready=false letter=10 next=0x0 name="a\"\\\x0a\x1b"',
        "len=200 size=3 ratio=0 mean=0 colour=9 nibble=0 ready=false letter='A' next=0x0 "
        "name=(fault)"]


def test_a_short_payload_reads_as_faults(sonde, hits):
    hits.hit(*HITS[0], cut=14)
    hits.data.write()
    assert re.fullmatch(r"len=42( \w+=\(fault\)){9}", printed(sonde)[-1])


@pytest.mark.parametrize("test, kept", [
    ("len > 42", [2, 3]), ('len >= 42 && name == "x*"', [0]), ("len < -6.5", [1]),
    ("len in {-7..42}", [0, 1]), ("arg.len != 200", [0, 1]), ("ratio == 0.1", [0]),
    ("arg.size == 18446744073709551614", [1]), ("mean > 1e299", [1]), ("nibble < 0", [0]),
    ("colour in {GREEN, 9}", [0, 2]), ("colour == -1", [1]), ("ready == true", [0]),
    ("letter == 'x'", [0]), ("next == 0xBEEF", [0]), ("name == 12", [3]),
    ('name == "(fault)"', [2]), ('len == 200 && stack has "read"', [3])])
def test_where(sonde, hits, test, kept):
    everything = printed(sonde)
    assert printed(sonde, "--where", test) == [everything[index] for index in kept]
    assert set(counts(sonde, "arg.size", "--where", test)) == {
        kind(HITS[index][1][1]) for index in kept for kind in [str if kept[0] < 2 else int]}


def test_sort(sonde, hits):
    assert counts(sonde, "len") == {200: 2, 42: 1, -7: 1}
    assert set(counts(sonde, "ratio")) == {0.1, -2.5, 0, 1}
    assert set(counts(sonde, "colour")) == {"GREEN", "NONE", "9", "RED"}
    table = sonde("report", "--stdio", "-g", "none", "--sort", "len,name").stdout
    assert re.search(r"25.00% +42 +xy", table) and "\x1b" not in table


def test_list_and_summary(sonde, hits):
    assert {"len", "arg.size", "name"} <= {row["name"] for row in rows(sonde, "--list")}
    assert re.search(r"3 +75.0% +parse < read < main\n +1 +25.0% +parse < main\n",
                     sonde("report").stdout)


@pytest.mark.parametrize("flags, words", [
    (["report", "--sort", "lem"], "nearest is 'len'"),
    (["script", "--where", "nmae == x"], "nearest is 'name'"),
    (["report", "--where", "len > 1 && tim > 1"], "tim > 1\n" + " " * 13 + "^"),
    (["report", "--where", "arg.sise > 1"], "nearest is 'arg.size'"),
    (["report", "--where", "colour == GREN"], "nearest is 'GREEN'"),
    (["report", "--where", "len > many"], "expected a number"),
    (["report", "--sort", ",".join(f"v{n}" for n in range(99))], "at most")])
def test_mistakes(sonde, hits, flags, words):
    result = sonde(*flags, status=None)
    assert result.status == 2 and words in result.stderr and not result.stdout


def test_a_built_in_name_points_to_the_field(sonde, hits):
    assert "arg.size" in sonde("script", "--where", "size > 1").stderr


def test_other_commands(sonde, hits):
    where = ("--where", "len == 200")
    sonde("export", *where, "--format", "folded", "-o", "out.folded")
    assert sorted(Path("out.folded").read_text().splitlines()) == [
        "main;parse 1", "main;read;parse 1"]
    sonde("export", *where, "--format", "perf", "-o", "out.data")
    assert printed(sonde, "-i", "out.data") == printed(sonde)[2:]
    compared = sonde("diff", "--format", "json", "--sort", "len", "perf.data", "out.data").stdout
    assert {"200", "42", "-7"} <= {row["len"] for row in json.loads(compared)["rows"]}


def test_the_interface_can_ask_later(sonde, hits):
    screen = Screen(sonde, "report", "--view", "flat")
    screen.expect("parse")
    screen.type("slen\n")
    screen.expect(r"50.0%.* 200")
    screen.press("Enter")
    screen.expect(r"50.0%.* read")
    screen.press("Escape")
    screen.expect(r"50.0%.* 200")
    screen.quit()


def test_tracepoints_need_no_notes(sonde, program):
    fields = [("comm[8]", "char", "8s"), ("delta", "s16", "h"), ("bytes[2]", "u8", "2s")]
    probes = Probes(program, {"demo:first": [], "demo:second": fields}, has_notes=False)
    probes.hit("main", [])
    probes.hit("main", [b"12345678", -3, b"\1\2"], probe=1)
    probes.data.write()
    assert printed(sonde, "--where", "delta < 0") == ["as the kernel prints it"]
    [row] = rows(sonde, "--sort", "arg.comm,delta,bytes")
    assert (row["arg.comm"], row["delta"], row["bytes"]) == ("12345678", -3, "{1,2}")
    assert counts(sonde, "delta") == {-3: 1, None: 1}


@pytest.mark.parametrize("has_notes, metrics", [(False, ["parse", "parse_2"]),
                                                (True, ["parse", "parse_1", "parse_2"])])
def test_sites_are_one_metric_unless_the_recorder_merged_them(sonde, program, has_notes, metrics):
    names = [f"probe_demo:parse{suffix}" for suffix in ("", "_1", "_2")]
    probes = Probes(program, dict.fromkeys(names, FIELDS[:1]), has_notes)
    probes.hit("main parse", [1], probe=1)
    probes.hit("main parse_2", [2], probe=2)
    probes.data.write()
    assert [row["name"].split(":")[1] for row in rows(sonde, "--list")
            if row["name"] in names] == metrics
    assert [row["len"] for row in rows(sonde, "--sort", "len")] == [1]


def test_latency_percentiles(sonde, calls):
    def figures(*flags):
        return {row["probe"]: [row[key] for key in ("calls", "min", "median", "p90", "p99", "max")]
                for row in rows(sonde, "--view", "latency", *flags)}
    assert figures() == {"probe_demo:parse": [100, 1000, 50000, 90000, 99000, 100000],
                         "probe_demo:read": [1, *[7 * 10**6] * 5]}
    assert figures("--where", "duration > 97us && len < 100") == {
        "probe_demo:parse": [2, 98000, 98000, 99000, 99000, 99000]}


def test_latency_histogram(sonde, calls):
    steps = rows(sonde, "--sort", "duration", "--where", 'probe == "*parse"')
    assert [row["duration"] // 1000 for row in steps] == [1, 2, 5, 10, 20, 50, 100]
    summary = sonde("report").stdout.split("Durations: probe_demo:parse")[1]
    assert re.findall(r" us +(\d+) +#", summary) == ["1", "3", "5", "10", "30", "50", "1"]


def test_script_of_latency(sonde, calls):
    assert printed(sonde, "--where", "duration >= 100us") == [
        "probe=probe_demo:parse len=100", "probe=probe_demo:read"]
