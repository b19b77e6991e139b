"""What an output folder remembers: its assignment, roster, uploads and grades."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from labs.grading import assignment as assignments
from labs.grading.accounts import Account
from labs.grading.assignment import DEFAULT_COURSE, DEFAULT_TITLE, Assignment, whole_labs
from labs.grading.learners import Delivery, Filed
from labs.grading.outputs import Outputs
from labs.grading.records import Record
from labs.grading.roster import Roster
from labs.grading.tables import plain
from labs.grading.uploads import Upload
from labs.grading.work import Work
from labs.kit.errors import UsageError
from labs.kit.files import require_format, write_whole

FORMAT = 1


@dataclass
class Ledger:
    assignment: Assignment | None = None
    roster: Roster | None = field(default_factory=lambda: Roster([]))  # None if it was not kept
    deliveries: list[Delivery] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)

    @property
    def next_batch(self) -> int:
        return 1 + max((each.batch for each in self.deliveries), default=0)

    def with_the_new(self, deliveries: list[Delivery]) -> list[Delivery]:
        by_key = {each.key: each for each in self.deliveries}
        for each in deliveries:
            by_key[each.key] = replace(each, first_batch=by_key.get(each.key, each).first_batch)
        return list(by_key.values())


def file_in(folder: Outputs) -> Path:
    return folder.state / "ledger.json"


def load(folder: Outputs) -> Ledger:
    file = file_in(folder)
    try:
        fields = json.loads(file.read_bytes())
        require_format(fields, FORMAT, file)
        return Ledger(
            assignments.parse(fields["assignment"], file) if fields["assignment"] else None,
            Roster(fields["roster"], fields["points_possible"]),
            [_delivery(each, folder.state / "uploads") for each in fields["uploads"]],
            [Record(**each) for each in fields["learners"]],
        )
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, FileNotFoundError):
        raise UsageError(
            f"{folder.state} is damaged, and nothing has been changed. Restore it, or grade every "
            "upload into a new folder, giving this one's overrides.csv as --overrides."
        ) from None


def _delivery(fields: dict[str, Any], store: Path) -> Delivery:
    account = Account(**fields["account"]) if fields["account"] else None
    upload = Upload(
        fields["label"], PurePosixPath(fields["path"]), account, problem=fields["problem"]
    )
    filed = [
        Filed.of(Work.from_json(file.read_text(encoding="utf-8")), file, upload, fields["batch"])
        for file in (store / name for name in fields["works"])
    ]
    return Delivery(upload, filed, fields["batch"], fields["source"], fields["first_batch"])


def save(ledger: Ledger, folder: Outputs) -> None:
    """The works go first, so that a ledger never names one that is not there."""
    for filed in (each for delivery in ledger.deliveries for each in delivery.filed):
        if not (kept := folder.state / "uploads" / filed.file.name).exists():
            write_whole(kept, filed.file.read_bytes())
    assert ledger.assignment is not None and ledger.roster is not None
    fields = {
        "format": FORMAT,
        "assignment": ledger.assignment.as_toml() if ledger.assignment.tasks else "",
        "roster": ledger.roster.rows,
        "points_possible": ledger.roster.points_possible,
        "uploads": [_as_fields(each) for each in ledger.deliveries],
        "learners": [asdict(each) for each in ledger.records],
    }
    write_whole(file_in(folder), json.dumps(fields, indent=1))


def _as_fields(delivery: Delivery) -> dict[str, Any]:
    upload = delivery.upload
    return {
        "label": upload.label,
        "path": str(upload.path),
        "account": asdict(upload.account) if upload.account else None,
        "problem": upload.problem,
        "works": [each.file.name for each in delivery.filed],
        "batch": delivery.batch,
        "source": delivery.source,
        "first_batch": delivery.first_batch,
    }


def refuse_another(old: Assignment, new: Assignment, folder: Path) -> None:
    """With new weights, deadlines or rules, or an exercise more or fewer, it is the same one."""
    if difference := _difference(old, new):
        raise UsageError(
            f"{folder} holds the grades and overrides of another assignment: {difference}. Nothing "
            "has been changed. Choose a new folder for --out. If this is the same assignment, "
            "corrected, add --amend."
        )


def _difference(old: Assignment, new: Assignment) -> str:
    was, now = ({task.column for task in each.tasks} for each in (old, new))
    had_no_file = old == whole_labs(old.labs)
    if old.labs != new.labs:
        return f"it set {', '.join(lab.name for lab in old.labs)}"
    if had_no_file and now == was:
        return ""
    if plain(old.title) != plain(new.title):
        return f"its title is {old.title!r}"
    if old.course not in (new.course, DEFAULT_COURSE):
        return f"its course seed is {old.course!r}"
    is_an_edit = (was <= now or now <= was) and new.title != DEFAULT_TITLE
    return "" if was == now or is_an_edit else "it set other exercises"
