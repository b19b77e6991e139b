"""An output folder of format 1 has no ledger. One is made from what it wrote."""

import zipfile
from dataclasses import replace

from labs.grading import assignment as assignments
from labs.grading import tables
from labs.grading.assignment import Assignment
from labs.grading.ledger import Ledger
from labs.grading.outputs import Outputs
from labs.grading.overrides import TOTAL
from labs.grading.records import Record
from labs.grading.roster import Roster
from labs.grading.tables import Row, number, to_number
from labs.kit.errors import UsageError
from labs.kit.lab import find_lab


def ledger_of(folder: Outputs, given: Assignment | None) -> Ledger:
    """Empty for a new folder. `given` stands in for an assignment that the folder has lost."""
    book = folder.folder / "gradebook.csv"
    if "gradebook.csv" not in folder.written or not book.exists():
        return Ledger(_assignment(folder))
    rows = tables.read(book, lambda lines: {"student", TOTAL} <= set(lines[0]), "student and total")
    columns = list(rows[0]) if rows else ["student", "name", TOTAL]
    exercises = [name for name in columns[columns.index(TOTAL) :] if "." in name]
    assignment = _assignment(folder) or _from_columns(exercises, given, folder)
    had_no_roster = columns[: columns.index(TOTAL)] == ["student", "name"]
    weights = {task.column: task.weight for task in (assignment.tasks if assignment else ())}
    records = [_record(row, weights) for row in rows]
    return Ledger(assignment, Roster([]) if had_no_roster else None, [], records)


def _assignment(folder: Outputs) -> Assignment | None:
    path = folder.folder / "gradescope.zip"
    if path.name not in folder.written or not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        return assignments.parse(archive.read("assignment.toml").decode(), path)


def _from_columns(
    columns: list[str], given: Assignment | None, folder: Outputs
) -> Assignment | None:
    if not columns:
        return None
    if given is None:
        raise UsageError(f"{folder.folder} does not say what was set. Give it with --assignment.")
    if [task.column for task in given.tasks] == columns:
        return given
    labs = dict.fromkeys(find_lab(name.partition(".")[0]) for name in columns)
    tasks = [task for task in assignments.whole_labs(labs).tasks if task.column in columns]
    return replace(given, tasks=tuple(tasks))


def _record(row: Row, weights: dict[str, float]) -> Record:
    total = to_number(row[TOTAL])
    scores = {
        name: score for name in weights if (score := to_number(row.get(name, ""))) is not None
    }
    has_work = len(scores) == len(weights)  # otherwise they are overrides, with nothing handed in
    shares = {name: score / (weights[name] or 1) for name, score in scores.items()}
    notes = [each.partition(": ") for each in row.get("notes", "").split(" | ")]
    overridden = [text.partition(" (")[0] for kind, _, text in notes if kind == "override"]
    return Record(
        student=row["student"],
        name=row.get("name", ""),
        shown=number(total),
        out_of=sum(weights.values()),
        totals=[] if total is None else [total],
        highest=total,
        overrides=[f"{name}={number(to_number(row.get(name, '')))}" for name in overridden],
        judged_at=round(sum(scores.values()), 2) if has_work else None,
        inherited=shares if has_work else {},
        inherited_flags=[(kind, text) for kind, _, text in notes if text and kind != "override"],
    )
