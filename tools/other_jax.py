"""Run the Pallas tests and solutions on another version of JAX, in an environment of its own."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Annotated

import typer

from labs.kit.errors import run_command, unknown
from labs.kit.machine import PACKAGES
from tools.colab_check import find_python
from tools.project import ROOT

VERSIONS = {"oldest": PACKAGES["jax"][0].removeprefix("jax>="), "newest": "0.12.2"}
TESTS = ("tests/double_buffering/test_checks.py", "tests/double_buffering/test_kernels.py")


def _run(python: Path, *command: str) -> None:
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT)}
    if subprocess.run([python, "-m", *command], cwd=ROOT, env=environment, check=False).returncode:
        sys.exit(f"Failed: {python} -m {' '.join(command)}")


def main(names: Annotated[list[str], typer.Argument(help=", ".join(VERSIONS))]) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    packages = [*project["dependencies"], "absl-py", "pytest", "pyyaml", "requests"]
    for name in names:
        if name not in VERSIONS:
            raise unknown("version", name, VERSIONS)
        folder = ROOT / f".venv-jax-{name}"
        python = folder / "bin" / "python"
        if not python.exists():
            subprocess.run([find_python(), "-m", "venv", folder], check=True)
        _run(python, "pip", "install", "-q", f"jax=={VERSIONS[name]}", *packages)
        _run(python, "pytest", "-q", "-p", "no:cacheprovider", *TESTS)
        with tempfile.TemporaryDirectory() as work:
            _run(python, "labs", "start", "double_buffering", "--solved", "--dir", work)
            _run(python, "labs", "check", "double_buffering", "--dir", work)


if __name__ == "__main__":
    run_command(main)
