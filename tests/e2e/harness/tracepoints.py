"""Makes up recordings of the scheduler's and the governor's tracepoints, with their formats."""

from typing import Any

from .perfdata import USUAL_FIELDS, Event, Feature, Field, Recording

COMMON = [("unsigned short common_type", 2), ("unsigned char common_flags", 1),
          ("unsigned char common_preempt_count", 1), ("int common_pid", 4)]
FORMATS = {
    "sched:sched_switch": [("char prev_comm[16]", 16), ("pid_t prev_pid", 4), ("int prev_state", 4),
                           ("char next_comm[16]", 16), ("pid_t next_pid", 4)],
    "sched:sched_waking": [("char comm[16]", 16), ("pid_t pid", 4)],
    "power:cpu_frequency": [("u32 state", 4), ("u32 cpu_id", 4)],
}
Formats = dict[str, list[tuple[str, int]]]


def _format(event: str, number: int, fields: list[tuple[str, int]]) -> bytes:
    text, offset = f"name: {event}\nID: {number}\nformat:\n", 0
    for group in COMMON, fields:
        for declaration, size in group:
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
            offset += size
        text += "\n"
    return (text + 'print fmt: "pid=%d", REC->common_pid\n').encode()


class Traced(Recording):
    """Event number N is the Nth of `formats`, whose fields are declarations and sizes."""

    def __init__(self, formats: Formats = FORMATS, order: str = "<") -> None:
        super().__init__(*(Event(name, 2, number, fields=USUAL_FIELDS | Field.CPU | Field.RAW)
                           for number, name in enumerate(formats, 1)), order=order)
        data = b"\x17\x08\x44tracing0.6\0" + self.pack("2BI", order == ">", 8, 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data += self.pack("2I", 0, len(formats))
        for number, (name, fields) in enumerate(formats.items(), 1):
            system, event = name.split(":")
            text = _format(event, number, fields)
            data += system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text
        self.features[Feature.TRACING_DATA] = data + bytes(8)

    def hit(self, event: int, pid: int, layout: str, *values: int | bytes, flags: int = 0,
            **where: Any) -> None:
        """`layout` packs the values of the event's own fields."""
        payload = self.pack("H2Bi" + layout, event + 1, flags, 0, pid, *values)
        payload += bytes(-(len(payload) + 4) % 8)
        self.sample(1, tail=self.pack("I", len(payload)) + payload, event=event, pid=pid, **where)
