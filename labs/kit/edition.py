"""Which copy of the course this is. The version number alone misses a fork's changes."""

import hashlib
from functools import cache
from pathlib import Path

from labs import __version__
from labs.kit.errors import UsageError
from labs.kit.lab import PACKAGE_FOLDER

SHIPPED = (".py", ".json", ".cu", ".h", ".cpp", ".sh", ".css", ".html", ".typed")


def package_files() -> list[Path]:
    return sorted(
        path
        for path in PACKAGE_FOLDER.rglob("*")
        if path.suffix in SHIPPED and ".ipynb_checkpoints" not in path.parts
    )


@cache
def edition() -> str:
    """The version, and a hash of the code that poses and checks the exercises."""
    digest = hashlib.sha256()
    for path in package_files():
        name = path.relative_to(PACKAGE_FOLDER)
        if not {"records", "grading"} & set(name.parts):
            digest.update(f"{name.as_posix()}\0{path.read_text(encoding='utf-8')}\0".encode())
    return f"{__version__}+{digest.hexdigest()[:10]}"


def require_edition(wanted: str) -> None:
    if edition() != wanted:
        raise UsageError(
            f"This notebook was made for edition {wanted} of the course, and {edition()} is "
            "installed. Run `%pip uninstall -y predict-then-measure`, restart the kernel, and run "
            "the first cell again with the wheel that came with the notebook. Your work is safe."
        )
