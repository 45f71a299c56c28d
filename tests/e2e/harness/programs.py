"""Builds the programs in tests/programs, once for each compiler and set of flags."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[2] / "programs"


class Programs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[str, ...], Path] = {}

    def __call__(self, source: str | Path, *flags: str | Path, compiler: str | None = None,
                 name: str | None = None) -> Path:
        """Compiles `source` with -O2 -g -pthread and then `flags`, by gcc or g++ unless told.
        The file is named after the source unless told. Tests share it: copy it to change it."""
        path = SOURCES / source
        compiler = compiler or ("g++" if path.suffix in (".cc", ".cpp") else "gcc")
        name = name or path.stem
        command = (compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{SOURCES}", str(path),
                   *map(str, flags))
        key = (name, *command)
        if key not in self._built:
            self._built[key] = self._build(command, name)
        return self._built[key]

    def _build(self, command: tuple[str, ...], name: str) -> Path:
        if not shutil.which(command[0]):
            pytest.skip(f"{command[0]} is not installed")
        output = Path(tempfile.mkdtemp(dir=self._folder)) / name
        result = subprocess.run([*command, "-o", output], cwd=SOURCES, text=True,
                                capture_output=True)
        assert result.returncode == 0, result.stderr
        for path in output.parent, output:
            path.chmod(0o755)
        return output
