"""Build the wheel, with no network and nothing left over from an earlier build."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.project import ROOT


def build_wheel(out: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder)
        shutil.copytree(ROOT / "labs", source / "labs")
        (source / "chapters").mkdir()
        for notebook in ROOT.glob("chapters/*.ipynb"):
            shutil.copy(notebook, source / "chapters")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, source)
        command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"The wheel did not build:\n{done.stdout}{done.stderr}")
        (wheel,) = source.glob("dist/*.whl")
        out.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(wheel, out))


if __name__ == "__main__":
    print(build_wheel(ROOT / "dist"))
