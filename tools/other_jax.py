"""Run the Pallas tests and solutions on other versions of JAX, each in an environment of its own.

Those with libtpu have the real TPU compiler, which needs no TPU. libtpu stays out of
requirements.txt because, away from a TPU, it asks a cloud metadata address unless told not to.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from labs.kit.errors import run_command, unknown
from tools.colab_check import find_python
from tools.project import ROOT

NO_TPU_HERE = {
    "JAX_PLATFORMS": "cpu",
    "TPU_SKIP_MDS_QUERY": "1",
    "TPU_ACCELERATOR_TYPE": "v5litepod-4",
    "TPU_WORKER_HOSTNAMES": "localhost",
    "TPU_WORKER_ID": "0",
}
ALWAYS = (
    "absl-py",
    "cloudpickle",
    "matplotlib",
    "psutil",
    "pytest",
    "requests",
    "rich",
    "tqdm",
    "typer",
)


class Setting(NamedTuple):
    packages: tuple[str, ...]
    tests: tuple[str, ...]


_INTERPRETED = ("tests/double_buffering/test_checks.py", "tests/double_buffering/test_kernels.py")
_COMPILED = ("tests/double_buffering/compile_for_tpus.py",)
SETTINGS = {
    "newest": Setting(("jax==0.12.2",), _INTERPRETED),
    # Colab's own libtpu, 0.0.21.1, crashes when it has no TPU.
    "tpu-colab": Setting(("jax==0.7.2", "libtpu==0.0.23"), _COMPILED),
    # 0.12.2 writes kernels in a newer format than libtpu 0.0.55, which it installs, can read.
    "tpu-newest": Setting(("jax[tpu]==0.12.1",), _COMPILED),
}


def _run(python: Path, *command: str) -> None:
    environment = os.environ | NO_TPU_HERE | {"PYTHONPATH": str(ROOT)}
    if subprocess.run([python, "-m", *command], cwd=ROOT, env=environment, check=False).returncode:
        sys.exit(f"Failed: {python} -m {' '.join(command)}")


def main(names: Annotated[list[str], typer.Argument(help=", ".join(SETTINGS))]) -> None:
    for name in names:
        if name not in SETTINGS:
            raise unknown("setting", name, SETTINGS)
        folder, (packages, tests) = ROOT / f".venv-jax-{name}", SETTINGS[name]
        python = folder / "bin" / "python"
        if not python.exists():
            subprocess.run([find_python(), "-m", "venv", folder], check=True)
        _run(python, "pip", "install", "-q", *packages, *ALWAYS)
        _run(python, "pytest", "-q", "-p", "no:cacheprovider", *tests)
        with tempfile.TemporaryDirectory() as work:
            _run(python, "labs", "start", "double_buffering", "--solved", "--dir", work)
            _run(python, "labs", "check", "double_buffering", "--dir", work)


if __name__ == "__main__":
    run_command(main)
