"""Reading and writing files so that an interruption or another editor loses nothing."""

import contextlib
import importlib
import itertools
import os
import sys
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType

from labs.kit.errors import UsageError


def write_whole(path: Path, content: str | bytes) -> None:
    """Afterwards the file is either as it was or complete, whenever Ctrl-C comes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def keep_aside(path: Path) -> Path:
    """Rename a file that is about to be replaced, and return its new name."""
    names = (path.with_stem(f"{path.stem}.before-{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), str(path))


def decode(data: bytes, name: str = "") -> str:
    """The text, whichever encoding and line ends an editor gave it."""
    text = data.decode(encoding_of(data, name), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@dataclass
class Encodings:
    """The user's say in how named files are read, where they are not Unicode."""

    chosen: str | None
    taken: dict[str, str] = field(default_factory=dict)  # by the file's name

    def remarks(self) -> list[str]:
        advice = "" if self.chosen else " If names look wrong, give the right one with --encoding."
        return [f"Read {name} as {encoding}.{advice}" for name, encoding in self.taken.items()]


_encodings: ContextVar[Encodings | None] = ContextVar("encodings", default=None)


@contextlib.contextmanager
def noting_encodings(chosen: str | None) -> Iterator[Encodings]:
    try:
        b"text".decode(chosen or "utf-8", errors="replace")
    except LookupError:
        raise UsageError(f"There is no encoding {chosen!r}. Try cp1252, gbk or cp932.") from None
    encodings = Encodings(chosen)
    token = _encodings.set(encodings)
    try:
        yield encodings
    finally:
        _encodings.reset(token)


def encoding_of(data: bytes, name: str = "") -> str:
    chardet = _chardet()
    found = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        prefer_superset=True,
        compat_names=False,
        encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
        exclude_encodings=["utf-7", "hz", "johab"],  # no editor saves in these
    )
    encoding = found["encoding"] or "utf-8"  # it finds none for a picture or a PDF
    encodings = _encodings.get()
    if encodings and name and not data.isascii() and not encoding.startswith("utf"):
        encoding = encodings.taken[name] = encodings.chosen or encoding
    return encoding


@cache
def _chardet() -> ModuleType:
    """A Colab kernel may have imported its own chardet 5 before pip installed the course's."""
    if getattr(sys.modules.get("chardet"), "__version__", "").startswith("5."):
        for module in [name for name in sys.modules if name.partition(".")[0] == "chardet"]:
            del sys.modules[module]
    return importlib.import_module("chardet")


def require_format(data: object, supported: int, what: object) -> None:
    """Refuse a stored file that this version would misread."""
    found = data.get("format") if isinstance(data, dict) else None
    if not isinstance(found, int) or found < 1:
        raise UsageError(f"{what} has no format number, so it was not written by this course.")
    if found > supported:
        raise UsageError(
            f"{what} has format {found}, and this version of the course reads up to "
            f"{supported}. Install the newer version; the file has not been changed."
        )
