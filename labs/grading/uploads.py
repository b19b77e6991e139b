"""Find the work among the uploaded files. Every file ends as work, or as a reason why not."""

import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from labs.grading import archives, folders, notebooks, work
from labs.grading.accounts import Account
from labs.grading.archives import Allowance, Entry, Unreadable
from labs.grading.work import Work
from labs.kit.errors import UsageError
from labs.kit.files import decode
from labs.kit.storage import submission
from labs.kit.storage.events import time_of

_NOT_OURS = "It is not a submission, a chapter's notebook or a work folder."
_NO_WORK = "The zip holds no work."


@dataclass(frozen=True)
class Upload:
    label: str
    path: PurePosixPath
    account: Account | None
    works: list[Work] = field(default_factory=list)
    problem: str = ""


def find(path: Path, skip: Collection[Path] = ()) -> Iterator[Upload]:
    """Everything in a folder, a bulk download or one learner's file."""
    entries = archives.on_disk(path, skip)
    if path.is_file() and _is_bulk(entries[0], or_several=True):
        try:
            with archives.opened(entries[0], archives.for_a_class(), archives.TOP) as inside:
                yield from _among(inside, None, depth=1)
        except Unreadable as error:
            raise UsageError(f"{path} is refused. {error}") from None
    else:
        yield from _among(entries, None, depth=0)


def _is_bulk(entry: Entry, or_several: bool = False) -> bool:
    """Whether this zip is a class's and not one learner's."""
    unlimited = Allowance(2**62, 2**62)
    with contextlib.suppress(Unreadable), archives.opened(entry, unlimited, archives.TOP) as inside:
        named = sum(each.account is not None for each in inside)
        groups = folders.sorted_out(inside)
        files = [key for key, (first, *_) in groups.items() if key == first.path]
        documents = [key for key in files if key.suffix.lower() in (".json", ".ipynb", ".zip")]
        is_one_folder = len(groups) - len(files) == 1 and not documents
        return 2 * named > len(inside) or (or_several and len(groups) > 1 and not is_one_folder)
    return False


def _among(entries: list[Entry], allowance: Allowance | None, depth: int) -> Iterator[Upload]:
    """With an `allowance`, these files are inside one learner's zip."""
    for key, files in folders.sorted_out(_with_real_accounts(entries)).items():
        entry = files[0]
        if key != entry.path:  # a work folder
            below = len(entry.path.parts) - len(key.parts)
            label = "/".join(entry.label.split("/")[:-below]) or entry.label
            yield _reading(replace(entry, label=label, path=key), partial(folders.read, files))
        elif entry.path.suffix == ".whl":
            yield Upload(entry.label, entry.path, entry.account, problem=_NOT_OURS)
        elif entry.is_zip():
            yield from _archive(entry, allowance, depth)
        else:
            yield _reading(entry, partial(_document, entry))


def _with_real_accounts(entries: list[Entry]) -> list[Entry]:
    """hw_1_2_ant.json looks like Canvas's, until hw_1_2_bee.json has the same numbers."""
    meanings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in entries:
        if entry.account and entry.account.service == "Canvas":
            key = entry.account.key
            parts = entry.path.parts
            own_name = "".join(parts[parts.index(key) + 1 :][:1]).partition(".")[0]
            meanings[key, ""].add(entry.account.name)
            meanings[key, f"file {entry.account.file}"].add(re.sub(r" ?\(\d+\)", "", own_name))
    false = {key for (key, _), names in meanings.items() if len(names) > 1}
    return [
        replace(entry, account=None, path=PurePosixPath(entry.label))
        if entry.account and entry.account.key in false
        else entry
        for entry in entries
    ]


def _archive(entry: Entry, allowance: Allowance | None, depth: int) -> Iterator[Upload]:
    try:
        if depth >= archives.MAX_DEPTH:
            raise Unreadable(f"Zips are nested more than {archives.MAX_DEPTH} deep.")
        if depth == 0 and entry.account is None and _is_bulk(entry):
            with archives.opened(entry, archives.for_a_class(), entry) as inside:
                yield from _among(inside, None, depth + 1)
            return
        allowance = allowance or archives.for_one_learner()
        with archives.opened(entry, allowance, entry) as inside:
            found = list(_among(inside, allowance, depth + 1))
    except Unreadable as error:
        found = [Upload(entry.label, entry.path, entry.account, problem=str(error))]
    # Beside one learner's work, a README is not worth a word. Among several, it may be someone's.
    students = {each.identity.student for upload in found for each in upload.works}
    clutter = (_NOT_OURS, _NO_WORK) if len(students) <= 1 else ()
    worth_telling = [upload for upload in found if upload.problem not in clutter]
    empty = Upload(entry.label, entry.path, entry.account, problem=_NO_WORK)
    yield from worth_telling or [empty]


def _reading(entry: Entry, read: Callable[[], Iterator[Work]]) -> Upload:
    works = []
    problem = ""
    try:
        works = list(read())
    except (Unreadable, UsageError) as error:
        problem = str(error)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        problem = "Its contents are not laid out as the course writes them."
    problem = problem or ("" if works else _NOT_OURS)
    return Upload(entry.label, entry.path, entry.account, works, problem)


def _document(entry: Entry) -> Iterator[Work]:
    text = decode(entry.read()).strip()
    if not text:
        raise Unreadable("The file is empty.")
    if not text.startswith("{"):
        raise Unreadable(_NOT_OURS)
    try:
        fields = json.loads(text)
    except json.JSONDecodeError:
        raise Unreadable("The file is cut off or damaged.") from None
    if fields.get("kind") == submission.KIND:
        yield from _submission(fields)
    elif "cells" in fields:
        yield from notebooks.read(fields)


def _submission(fields: dict[str, Any]) -> Iterator[Work]:
    time = time_of(fields.get("time"))
    for history in submission.read(fields):
        records = fields["labs"][history.lab.name].get("records", [])
        yield work.of(history, time=time, edition=fields.get("edition"), records=records)
