"""Makes the recording of today's version of the format. It records in a guest, so that the file
says nothing of the machine that made it.

    PYTHONPATH=tests:tests/e2e python3 tests/old_files/make.py build/sonde NEW_FILE
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from guest.machines import X86_64
from guest.qemu import boot
from harness.programs import SOURCES, Programs

# Its clock counts instructions, so the profile is the same however busy the host is.
MACHINE = replace(X86_64, qemu=(*X86_64.qemu, "-smp", "1", "-icount", "shift=2,sleep=off"))
RECORD = ("sonde record --label 'kept for good' --off-cpu --heap=exact --locks --io "
          "-e cpu-clock --probe 'step%latency number' "
          "everything jit dump load:0:generated run:0:50")


def main(sonde: Path, output: Path) -> None:
    with tempfile.TemporaryDirectory() as name, boot(MACHINE) as guest:
        program = Programs(Path(name))
        guest.install(sonde)
        guest.install_collector(sonde)
        guest.install(program("everything.c", f"-I{SOURCES.parents[1] / 'include'}"))
        guest.install(program("jit.c"))
        print(guest.run(RECORD, seconds=600).stderr)
        shutil.copyfile(guest.fetch("perf.data", Path(name)), output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
