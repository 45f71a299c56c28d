"""A short run of each target on inputs that are the same every time."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.process import STRICT_ENVIRONMENT
from harness.programs import Programs

from .leaks import LSAN_OPTIONS
from .seeds import SEEDS, write_seeds

BUILD = Path(os.environ.get("SONDE") or Path(__file__).parents[2] / "build/sonde").resolve().parent
RUNS = {"perfdata": 100, "sysprof": 200}

pytestmark = pytest.mark.xdist_group("fuzz")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.mark.parametrize("target", SEEDS)
def test_damaged_seeds_cause_no_fault(target, program, tmp_path):
    seeds = write_seeds(target, tmp_path, program)
    runs = RUNS.get(target, 1000)
    result = subprocess.run([BUILD / "tests/fuzz/fuzz-blind", str(runs), *seeds], text=True,
                            env=STRICT_ENVIRONMENT | {"SONDE_FUZZ_TARGET": target,
                                                      "LSAN_OPTIONS": LSAN_OPTIONS},
                            capture_output=True, errors="replace")
    assert result.returncode == 0, result.stderr
    # The damage is neither so heavy that nothing is parsed, nor without effect.
    assert 0 < int(result.stdout) < runs * len(seeds)
