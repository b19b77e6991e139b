"""The files in a folder or a zip. An archive is never unpacked to disk, so it cannot escape."""

import contextlib
import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NoReturn

from labs.grading import accounts
from labs.grading.accounts import Account
from labs.kit.files import encoding_of
from labs.kit.quantities import MIB

FILE_BYTES = 32 * MIB
MAX_DEPTH = 3  # of zips within zips
_CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
_WORDS = re.compile(rb"(?:[\x80-\xff].?|[A-Za-z ])+")


class Unreadable(Exception):
    """Why a file cannot be graded, as a sentence for the gradebook."""


@dataclass
class Allowance:
    """What an archive and those inside it may still unpack to."""

    entries: int
    size: int

    def spend(self, entries: int, size: int) -> None:
        if entries > self.entries:
            raise Unreadable(f"The archive has {entries:,} files; the limit is {self.entries:,}.")
        if size > self.size:
            limit = f"the limit is {self.size // MIB:,} MiB"
            raise Unreadable(f"The archive unpacks to {size // MIB:,} MiB; {limit}.")
        self.entries = self.entries - entries
        self.size = self.size - size


def for_one_learner() -> Allowance:
    return Allowance(5_000, 64 * MIB)


def for_a_class() -> Allowance:
    return Allowance(200_000, 8192 * MIB)


@dataclass(frozen=True)
class Entry:
    label: str  # where the instructor finds it
    path: PurePosixPath  # the same, but with the file's name as the learner wrote it
    account: Account | None
    open: Callable[[], IO[bytes]]  # raises Unreadable

    def read(self, limit: int = FILE_BYTES) -> bytes:
        try:
            with self.open() as file:
                data = file.read(limit + 1)
        except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
            raise Unreadable(f"It is damaged or cannot be opened: {error}.") from None
        if len(data) > limit:
            raise Unreadable(f"It is larger than the limit of {limit / MIB:g} MiB.")
        return data

    def is_zip(self) -> bool:
        with contextlib.suppress(Exception), self.open() as file:  # `read` will give the reason
            return file.read(2) == b"PK"
        return False


TOP = Entry("", PurePosixPath(), None, io.BytesIO)


def _refuse(reason: str) -> NoReturn:
    raise Unreadable(reason)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _below(parent: Entry, parts: Collection[str], opener: Callable[[], IO[bytes]]) -> Entry:
    entry = replace(parent, open=opener)
    for raw in parts:
        part = unicodedata.normalize("NFC", os.fsencode(raw).decode(errors="replace"))
        # Only the outermost name counts: anything inside it was named by the learner.
        account, own_name = (None, part) if entry.account else accounts.split(part)
        path = entry.path / account.key / own_name if account else entry.path / part
        label = f"{entry.label}/{part}".removeprefix("/")
        entry = Entry(label, path, entry.account or account, opener)
    return entry


def _is_clutter(name: str) -> bool:
    return name in _CLUTTER or name.startswith(".")


def on_disk(path: Path, skip: Collection[Path] = ()) -> list[Entry]:
    """`skip` names files and folders of the instructor's own that lie among the uploads."""
    if not path.is_dir():
        return [_below(TOP, [path.name], partial(_open, path))]
    return list(_walk(path.resolve(), TOP, {each.resolve() for each in skip}))


def _walk(folder: Path, parent: Entry, skip: set[Path]) -> Iterator[Entry]:
    try:
        children = sorted(path for path in folder.iterdir() if not _is_clutter(path.name))
    except OSError as error:
        yield replace(parent, open=partial(_refuse, f"It cannot be opened: {error.strerror}."))
        return
    if not children and parent is not TOP:
        yield replace(parent, open=partial(_refuse, "The folder is empty."))
    for path in children:
        mode = path.lstat().st_mode
        if path in skip or os.path.exists(path / ".grading"):  # noqa: PTH110 (it never raises)
            continue
        if stat.S_ISDIR(mode):
            yield from _walk(path, _below(parent, [path.name], io.BytesIO), skip)
        elif stat.S_ISREG(mode):
            yield _below(parent, [path.name], partial(_open, path))
        else:  # a link could point at another learner's work
            yield _below(parent, [path.name], partial(_refuse, "It is a link, not a file."))


@contextlib.contextmanager
def opened(archive: Entry, allowance: Allowance, into: Entry) -> Iterator[list[Entry]]:
    """The archive's files, placed below `into`. Its sizes are checked before anything is read."""
    with archive.open() as file:
        # Seeking within a compressed member would unpack it again each time.
        nested = isinstance(file, zipfile.ZipExtFile)
        try:
            zipped = zipfile.ZipFile(io.BytesIO(archive.read()) if nested else file)
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            raise Unreadable("The zip is cut off or damaged.") from None
        every = _names(zipped, archive.label)
        names = {member: name for member, name in every.items() if not _is_hidden(name)}
        allowance.spend(len(names), sum(member.file_size for member in names))
        yield list(_members(zipped, names, into))


def _is_hidden(name: PurePosixPath) -> bool:
    return ".." not in name.parts and any(map(_is_clutter, name.parts))


def _members(
    zipped: zipfile.ZipFile, names: dict[zipfile.ZipInfo, PurePosixPath], into: Entry
) -> Iterator[Entry]:
    parents = {parent for name in names.values() for parent in name.parents}
    for member, name in sorted(names.items(), key=lambda item: item[1]):
        if name.is_absolute() or ".." in name.parts:
            outside = partial(_refuse, "Its path points outside the archive.")
            yield _below(into, [str(name).replace("/", "\\")], outside)
        elif name in parents or not name.parts:
            continue
        elif reason := _obstacle(member):
            yield _below(into, name.parts, partial(_refuse, reason))
        else:
            yield _below(into, name.parts, partial(zipped.open, member))


def _obstacle(member: zipfile.ZipInfo) -> str | None:
    if member.filename.endswith(("/", "\\")):
        return "The folder is empty."
    if stat.S_ISLNK(member.external_attr >> 16):
        return "It is a link, not a file."
    if member.flag_bits & 0x61:
        return "It is encrypted."
    # Python cannot stop the other methods at the size that the archive declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "It is compressed by a method other than deflate."
    return None


def _names(zipped: zipfile.ZipFile, label: str) -> dict[zipfile.ZipInfo, PurePosixPath]:
    """Python reads a name that declares no encoding as DOS's, which gives its bytes back whole."""
    members = zipped.infolist()
    # From Python 3.12, a name may have been replaced by the Unicode one in the entry's extra field.
    undeclared = [e for e in members if not e.flag_bits & 0x800 and e.filename == e.orig_filename]
    raw = {each: each.filename.encode("cp437") for each in undeclared}
    # The services' own English, repeated in every name, would outweigh the people's names.
    words = (word for name in raw.values() for word in _WORDS.findall(name) if not word.isascii())
    encoding = encoding_of(b"\n".join(words), f"the names in {label!r}")
    names = {}
    for member in members:
        name = raw[member].decode(encoding, "replace") if member in raw else member.filename
        names[member] = PurePosixPath(*PurePosixPath(name.replace("\\", "/")).parts[:32])
    return names
