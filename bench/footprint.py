"""What a recorder itself uses, apart from the program that it runs."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .measure import Failure, Profiler

LOOK_SECONDS = 0.25
BPF_RING_TYPES = {"4", "27"}  # BPF_MAP_TYPE_PERF_EVENT_ARRAY and BPF_MAP_TYPE_RINGBUF.


@dataclass(frozen=True)
class Footprint:
    own_seconds: float
    program_seconds: float
    peak_bytes: int  # Beside the rings.


def kernel_bytes(process: Path) -> int:
    """What the kernel holds for the process's BPF maps and programs."""
    total = 0
    for file in (process / "fdinfo").iterdir():
        fields = dict(re.findall(r"^(\w+):\s*(\S+)", file.read_text(), re.M))
        if fields.get("map_type") not in BPF_RING_TYPES:
            total += int(fields.get("memlock", 0))
    return total


def peak_bytes(process: Path) -> int:
    """Some kernels count mapped rings as resident. Mapped BPF maps are in `kernel_bytes`."""
    mapped = re.findall(r"(?:\[perf_event\]|bpf-map)\n(?:.*\n)*?Rss: +(\d+)",
                        (process / "smaps").read_text())
    peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    if not peak or not mapped:
        return 0
    return 1024 * (int(peak[1]) - sum(map(int, mapped))) + kernel_bytes(process)


def footprint(profiler: Profiler, *arguments: str | Path) -> Footprint:
    """Only while the ended recorder is not yet reaped can its time be told from its children's."""
    profiler.empty_caches()
    with profiler.output.open("wb") as output, subprocess.Popen(
            [profiler.path, *arguments], cwd=profiler.folder, env=profiler.environment,
            stdin=subprocess.DEVNULL, stdout=output, stderr=output) as recorder:
        process = Path(f"/proc/{recorder.pid}")
        peak = 0
        while not os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            try:
                peak = max(peak, peak_bytes(process))
            except OSError:
                pass  # A descriptor was closed meanwhile, or the recorder ended.
            time.sleep(LOOK_SECONDS)
        times = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
    user, system, *program = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in times)
    if recorder.returncode != 0 or not peak or not any(program):
        raise Failure(f"{profiler.path} did not record: {profiler.output.read_text().strip()}")
    return Footprint(user + system, sum(program), peak)
