"""The size of a fresh install, with all its dependencies."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Figure
from tests.support.sandbox import ROOT, program


def measure():
    with tempfile.TemporaryDirectory() as folder:
        install = [program("uv"), "pip", "install", "--quiet", "--python", sys.executable]
        subprocess.run([*install, "--target", folder, ROOT], check=True)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    yield Figure("Installed size, without bytecode", size / 1e6, "MB")
