"""Real recordings from other machines give their known answers."""

import re
from collections import Counter

import pytest

from harness.text import parse_script

TABLE = "--stdio -n --no-children -g none --no-branch-stack --no-group --no-itrace --sort comm,dso"
LEAVES = {
    "s390x/callchain.data": (402, 100), "s390x/pipe.data": (283, 122), "s390x/dwarf.data": (69, 20),
    "arm64/callchain.data": (362, 119), "arm64/dwarf.data": (45, 13), "arm64/group.data": (90, 30),
    "x86_64/module.data": (59, 18), "x86_64/zstd.data": (108, 34),
    "x86_64/zstd-pipe.data": (111, 34), "x86_64/deferred.data": (36, 12),
    "x86_64/directory.data": (96, 29),
}


def places(corpus, name):
    """The flags that read a recording of the fixture with its own machine's files."""
    folder = (corpus / name).parent
    has_kallsyms = folder.name != "x86_64" or name.endswith("module.data")
    kallsyms = ["--kallsyms", folder / "kallsyms"] if has_kallsyms else []
    return ["-f", "-i", corpus / name, "--symfs", folder / "root", *kallsyms]


def samples_of(sonde, corpus, name):
    return parse_script(sonde("script", *places(corpus, name)).stdout)


def test_every_file_gives_its_sample_count(sonde, corpus):
    rows = [line.split("\t") for line in (corpus / "samples.tsv").read_text().splitlines()[1:]]
    assert len(rows) > 30
    for name, count in rows:
        result = sonde("report", "--stats", "-f", "-i", corpus / name)
        assert re.search(r"SAMPLE events: +(\d+)", result.stdout)[1] == count, name
        assert not re.search("damaged|truncated,|truncated:.*recorder", result.stderr), name


def rows_by_section(text):
    sections = []
    for line in text.splitlines():
        if line.startswith("# Samples:") and not re.match(r"# Samples: 0 ", line):
            sections.append(Counter())
        elif line.strip() and not line.startswith("#"):
            # perf cuts this name to the width of a column that it sized too early.
            sections[-1][tuple(re.sub(r"perf-ex\w*", "perf-exec", line).split())] += 1
    return sections


def test_tables_by_command_and_object_equal_perfs(sonde, corpus):
    answers = sorted(corpus.glob("public/*.report.txt"))
    assert len(answers) > 20
    for answer in answers:
        data = str(answer).replace(".report.txt", ".data")
        table = sonde("report", "-f", "-i", data, *TABLE.split()).stdout
        assert rows_by_section(table) == rows_by_section(answer.read_text()), answer.name


@pytest.mark.parametrize("name", LEAVES)
def test_functions(sonde, corpus, name):
    samples = samples_of(sonde, corpus, name)
    leaves = Counter(sample.symbols[0] for sample in samples if sample.event == samples[0].event)
    assert (leaves["leaf_heavy"], leaves["leaf_light"]) == LEAVES[name]


@pytest.mark.parametrize("name", ["arm64/dwarf.data", "s390x/dwarf.data", "arm64/callchain.data",
                                  "x86_64/deferred.data"])
def test_stacks_reach_main(sonde, corpus, name):
    stacks = Counter(tuple(sample.symbols[:3]) for sample in samples_of(sonde, corpus, name)
                     if sample.symbols[0].startswith("leaf_"))
    heavy, light = LEAVES[name]
    assert stacks == {("leaf_heavy", "outer", "main"): heavy,
                      ("leaf_light", "outer", "main"): light}


@pytest.mark.parametrize("name", ["x86_64/module.data", "s390x/callchain.data", "s390x/sched.data"])
def test_kernel_frames_are_in_the_functions_that_perf_names(sonde, corpus, name):
    expected = parse_script((corpus / name).with_suffix(".script.txt").read_text())
    compared = 0
    for ours, theirs in zip(samples_of(sonde, corpus, name), expected, strict=True):
        for frame, answer in zip(ours.frames, theirs.frames):
            # At offset 0, perf names a return address after the function that follows the call.
            if answer.is_kernel and answer.offset:
                assert (frame.address, frame.offset) == (answer.address, answer.offset)
                compared += 1
    assert compared > 50


def test_a_module_by_name(sonde, corpus):
    table = sonde("report", *places(corpus, "x86_64/module.data"), "-n", "--no-children", "-g",
                  "none", "-s", "dso,sym").stdout
    assert re.search(r" 198 +\[wp512\] +\[k\] wp512_process_buffer", table)


def test_tracepoint_payloads(sonde, corpus):
    def payloads(text):
        return re.findall("sched:sched_switch: (.*)", text)

    ours = payloads(sonde("script", *places(corpus, "s390x/sched.data")).stdout)
    assert ours == payloads((corpus / "s390x/sched.script.txt").read_text())
    assert (len(ours), sum("prev_state=S" in payload for payload in ours)) == (33, 20)


@pytest.mark.parametrize("whole, damaged", [
    (b"long prev_state;", b"long prev_sta1e;"), (b"REC->next_prio\n", b"REC->next_pid%0"),
    (b"offset:24;", b"offset:-4;"),
])
def test_a_damaged_tracepoint_format(sonde, corpus, folder, whole, damaged):
    contents = (corpus / "s390x/sched.data").read_bytes()
    assert whole in contents
    (folder / "perf.data").write_bytes(contents.replace(whole, damaged))
    assert sonde("script").stdout.count("sched:sched_switch: ") == 33


def test_a_leaders_sample_counts_for_its_group(sonde, corpus):
    expected = parse_script((corpus / "arm64/group.script.txt").read_text())
    assert [(sample.event, sample.period) for sample in expected] == [
        (sample.event, sample.period) for sample in samples_of(sonde, corpus, "arm64/group.data")]


def test_a_directory_is_read_in_time_order(sonde, corpus):
    times = [sample.time for sample in samples_of(sonde, corpus, "x86_64/directory.data")]
    assert times == sorted(times)


@pytest.mark.parametrize("name", ["s390x/pipe.data", "x86_64/zstd-pipe.data",
                                  "public/piped.hw_and_sw-3.4.data"])
def test_a_pipe_on_standard_input(sonde, corpus, name):
    piped = sonde("script", "-i", "-", input=(corpus / name).read_bytes()).stdout
    assert piped and piped == sonde("script", "-f", "-i", corpus / name).stdout


@pytest.mark.parametrize("command", [
    ["evlist"], ["evlist", "-F"], ["evlist", "-g"], ["buildid-list"],
], ids=" ".join)
@pytest.mark.parametrize("name", ["arm64/group.data", "x86_64/module.data", "x86_64/zstd.data"])
def test_lists_equal_perfs(sonde, newest_perf, corpus, command, name):
    def lines(tool):
        text = tool(*command, "-f", "-i", corpus / name).stdout
        return {line for line in text.splitlines() if not line.startswith("#")}

    ours, theirs = lines(sonde), lines(newest_perf)
    assert ours and ours == theirs


def test_build_ids_of_what_was_hit(sonde, corpus):
    arguments = "buildid-list", "-f", "-i", corpus / "x86_64/module.data"
    assert "[vdso]" in sonde(*arguments).stdout
    hit = sonde(*arguments, "-H").stdout
    assert "wp512.ko" in hit and "[vdso]" not in hit
    binary = corpus / "x86_64/root/opt/fixture"
    assert f'{sonde("buildid-list", "-i", binary).stdout.strip()} /opt/fixture' in hit


def test_the_dump_shows_every_record(sonde, corpus):
    text = sonde("script", "-D", "-f", "-i", corpus / "x86_64/deferred.data").stdout
    assert text.count("PERF_RECORD_SAMPLE") == 54
    assert ("2393926878536 0x2f0 [0x68]: PERF_RECORD_MMAP2 32083/32083: [0x5604e90cf000(0x1000) @ "
            "0x1000 <4c697a8f34491ed908f0bbe0d123a51fe361ab59>]: r-xp /opt/fixture\n") in text
