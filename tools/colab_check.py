"""Try the course as a Colab learner meets it: Colab's Python and packages, and an empty folder.

This imitates Colab's software on this machine. It does not run in Colab.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat

from labs.kit.lab import Lab, all_labs
from tools.build_wheel import build_wheel
from tools.project import ROOT, chapter

PYTHON_VERSION = "3.13"
GPU_RUNTIME_TRITON = "triton==3.6.0"
OLD_CHARDET = "chardet==5.2.0"  # the one package of Colab's that the course replaces
# Private APIs, Gluon, custom operators and JAX's profiler: other versions could break them.
SENSITIVE_TESTS = (
    "tests/kernels/test_interpreter.py",
    "tests/kernels/test_attention_compiles.py::test_the_hopper_path_fits",
    "tests/kernels/test_attention.py::test_the_operators_describe_themselves_truly",
    "tests/kit/measure/test_jax_backend.py",
    "tests/double_buffering/test_checks.py",
    "tests/double_buffering/test_kernels.py",
    "tests/roofline/test_costs.py",
    "tests/inspector/test_triton_emulator.py",
    "tests/inspector/test_scripts.py::test_each_operator_is_counted_and_a_chain_could_be_fused",
    "tests/inspector/test_scripts.py::test_ddps_hang_on_uneven_batches_is_named",
)


@dataclass(frozen=True)
class Runtime:
    """A virtual environment that stands for one of Colab's runtimes."""

    name: str
    packages: tuple[str, ...]  # besides those in colab-requirements.txt

    @property
    def folder(self) -> Path:
        return ROOT / f".venv-colab-{self.name.lower()}"

    def run(self, program: str, *arguments: object, cwd: Path | None = None) -> str:
        return run(self.folder / "bin" / program, *arguments, cwd=cwd)

    def pip(self, *arguments: object) -> str:
        return self.run("python", "-m", "pip", *arguments)

    def say(self, text: str) -> None:
        print(f"{self.name} runtime: {text}", flush=True)


CPU = Runtime(
    "CPU",
    ("torch==2.11.0", "jax==0.11.1", "jaxlib==0.11.1", "rich==13.9.4", OLD_CHARDET),
)
# Without libtpu and torch_tpu, which look for the chip.
TPU = Runtime("TPU", ("torch==2.14.1", "jax==0.11.2", "jaxlib==0.11.2", "rich==15.0.0"))


def run(program: str | Path, *arguments: object, cwd: Path | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{Path(program).parent}{os.pathsep}{environment['PATH']}"
    line = [str(part) for part in (program, *arguments)]
    done = subprocess.run(
        line, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"Failed: {' '.join(line)}\n{done.stdout[-6000:]}{done.stderr[-6000:]}")
    return done.stdout


def find_python() -> Path:
    """Python 3.13 from PATH or pyenv, or else from conda-forge."""
    name = f"python{PYTHON_VERSION}"
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    downloaded = ROOT / ".venv-colab-python" / "bin" / name
    for found in filter(
        None, (shutil.which(name), *pyenv.glob(f"versions/*/bin/{name}"), downloaded)
    ):
        if (
            Path(found).exists()
            and subprocess.run([found, "-V"], capture_output=True).returncode == 0
        ):
            return Path(found)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        sys.exit(f"This needs {name} on PATH, or micromamba or conda to fetch it with.")
    channel = ("--override-channels", "-c", "conda-forge")
    run(conda, "create", "-y", "-p", downloaded.parent.parent, *channel, f"python={PYTHON_VERSION}")
    return downloaded


def install(runtime: Runtime, python: Path) -> None:
    """As Colab starts it: with neither the course nor Triton, which torch may have brought."""
    if not (runtime.folder / "bin" / "python").exists():
        run(python, "-m", "venv", runtime.folder)
    # Most of torch is never imported, and compiling all of it takes a minute.
    requirements = ROOT / "tools" / "colab-requirements.txt"
    runtime.pip("install", "--no-compile", "-r", requirements, *runtime.packages)
    runtime.pip("uninstall", "-y", "triton", "predict-then-measure")


@contextmanager
def folder_with(wheel: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(wheel, Path(folder, f"{wheel.stem} (1).whl"))  # as a second download is named
        yield Path(folder)


def run_notebooks(runtime: Runtime, labs: Sequence[Lab], folder: Path) -> None:
    before = set(runtime.pip("freeze").splitlines())
    for lab in labs:
        run_notebook(runtime, chapter(lab), folder)
        runtime.say(f"{chapter(lab).name} runs from top to bottom.")
    if changed := before - set(runtime.pip("freeze").splitlines()) - {OLD_CHARDET}:
        sys.exit(f"Setting up changed packages that Colab has: {sorted(changed)}")


def run_notebook(runtime: Runtime, source: Path, folder: Path) -> None:
    """The first cell must install the uploaded wheel, even where an address is set."""
    notebook = nbformat.read(source, 4)
    first = notebook.cells[0]
    first.source = first.source.replace("source, pattern = REPOSITORY,", 'source, pattern = "",')
    nbformat.write(notebook, folder / source.name)
    runtime.run("jupyter-execute", "--inplace", "--timeout=900", source.name, cwd=folder)
    closing = [cell for cell in nbformat.read(folder / source.name, 4).cells if cell.get("outputs")]
    if "Next: predict" not in closing[-1].outputs[0].data["text/plain"]:
        sys.exit(f"{source.name} does not end by saying what to do next.")


def check_solutions(runtime: Runtime, folder: Path) -> None:
    runtime.run("labs", "start", "all", "--solved", "--dir", "solved", cwd=folder)
    runtime.run("labs", "check", "all", "--dir", "solved", cwd=folder)
    tests = [ROOT / test for test in SENSITIVE_TESTS]
    report = runtime.run("python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
    installed = runtime.pip("freeze").splitlines()
    versions = [line for line in installed if line.startswith(("torch==", "triton==", "jax=="))]
    runtime.say(f"the solutions pass with {', '.join(versions)}.")
    runtime.say(f"version-sensitive tests: {report.splitlines()[-1]}")


def try_cpu_and_gpu_runtimes(wheel: Path) -> None:
    """A GPU runtime differs in having a Triton of its own."""
    with folder_with(wheel) as folder:
        run_notebooks(CPU, all_labs(), folder)
        CPU.pip("install", GPU_RUNTIME_TRITON)
        check_solutions(CPU, folder)
        for lab in all_labs():
            CPU.run("labs", "bench", lab.name, "--quick", cwd=folder)
        CPU.say("every benchmark runs.")


def try_tpu_runtime(wheel: Path) -> None:
    """The chapters that it is meant for, and one whose set-up installs the newest Triton."""
    labs = [lab for lab in all_labs() if lab.accelerator == "TPU"]
    labs.append(next(lab for lab in all_labs() if "triton" in lab.needs))
    with folder_with(wheel) as folder:
        run_notebooks(TPU, labs, folder)
        check_solutions(TPU, folder)


def main() -> None:
    python = find_python()
    print(f"Making {CPU.folder.name} and {TPU.folder.name}.", flush=True)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as background:
        wheel = build_wheel(Path(scratch))
        install(CPU, python)
        meanwhile = [
            background.submit(install, TPU, python),
            background.submit(try_tpu_runtime, wheel),
        ]
        try_cpu_and_gpu_runtimes(wheel)
        for step in meanwhile:
            step.result()
    print("The wheel replaces nothing but chardet, and start, check and bench work.")


if __name__ == "__main__":
    main()
