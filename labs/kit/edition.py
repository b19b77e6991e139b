"""Which copy of the course this is. The version number alone misses a fork's changes."""

import fnmatch
import hashlib
from functools import cache
from pathlib import Path

from labs import __version__
from labs.kit.errors import UsageError
from labs.kit.lab import PACKAGE_FOLDER

# Every other file is shipped, of whatever kind. pyproject.toml leaves out the same.
LEFT_OUT = (".*", "__pycache__", "*~")


def package_files() -> list[Path]:
    return sorted(path for path in PACKAGE_FOLDER.rglob("*") if _is_shipped(path))


def _is_shipped(path: Path) -> bool:
    parts = path.relative_to(PACKAGE_FOLDER).parts
    return path.is_file() and not any(fnmatch.filter(parts, pattern) for pattern in LEFT_OUT)


def shipped_bytes(path: Path) -> bytes:
    """Without the line ends that git gives text on Windows. As for git, a NUL means binary."""
    data = path.read_bytes()
    return data if b"\0" in data else data.replace(b"\r\n", b"\n")


@cache
def edition() -> str:
    """The version, and a hash of the code that poses and checks the exercises."""
    digest = hashlib.sha256()
    for path in package_files():
        name = path.relative_to(PACKAGE_FOLDER)
        if not {"records", "grading"} & set(name.parts):
            digest.update(b"%s\0%s\0" % (name.as_posix().encode(), shipped_bytes(path)))
    return f"{__version__}+{digest.hexdigest()[:10]}"


def require_edition(wanted: str) -> None:
    if edition() != wanted:
        raise UsageError(
            f"This notebook was made for edition {wanted} of the course, and {edition()} is "
            "installed. Run `%pip uninstall -y predict-then-measure`, restart the kernel, and run "
            "the first cell again with the wheel that came with the notebook. Your work is safe."
        )
