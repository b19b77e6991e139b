"""The totals as Canvas and Moodle import them: on their scale, losing nothing that they hold."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from labs.grading.assignment import Assignment
from labs.grading.learners import Flag
from labs.grading.marking import Grade
from labs.grading.overrides import TOTAL
from labs.grading.records import Record
from labs.grading.roster import CANVAS_COLUMNS, Roster
from labs.grading.tables import Row, number, plain, to_number
from labs.kit.errors import UsageError

Rows = Iterator[list[str]]
_CANVAS_GRADE = re.compile(r"(?P<title>.*?) ?\(\d+\)")  # by that number Canvas finds it again
_MOODLE_GRADE = re.compile(r"(?:[^:]+: )?(?P<title>.*) \((?P<form>[^()]+)\)")


@dataclass(frozen=True)
class Destination:
    """Where the totals go, in the service that the roster came from."""

    column: str | None  # of the roster, if it has this assignment
    maximum: float
    remarks: list[str]
    takes_numbers: bool = True


def destination(assignment: Assignment, roster: Roster) -> Destination:
    if roster.is_canvas:
        column, remarks = _titled(assignment, roster.columns, _CANVAS_GRADE, "canvas.csv")
        cell = roster.points_possible.get(column or "", "")
    elif sheet := roster.worksheet:
        column = sheet.grade
        remarks = []
        cell = next(filter(None, (row.get(sheet.maximum or "") for row in roster.rows)), "")
        if not cell and roster.columns_called("scale"):
            remark = "Moodle grades this on a scale of words, so moodle.csv has no totals."
            return Destination(column, assignment.total, [remark], takes_numbers=False)
    else:
        real = [c for c in _moodles_grades(roster) if not c.endswith(("(Percentage)", "(Letter)"))]
        column, remarks = _titled(assignment, real, _MOODLE_GRADE, "moodle.csv")
        cell = ""
    maximum = to_number(cell) or assignment.out_of or assignment.total
    if column and not (to_number(cell) or assignment.out_of):
        remarks.append(
            f"The roster gives no maximum for {column!r}, so the import files are out of "
            f"{number(maximum)}. If the service has another, set `out_of` in the assignment."
        )
    if maximum != assignment.total and assignment.total:
        remarks.append(
            f"The service has this assignment out of {number(maximum)}, so the import files are "
            f"scaled to that. The gradebook and the feedback are out of {number(assignment.total)}."
        )
    return Destination(column, maximum, remarks)


def _titled(
    assignment: Assignment, columns: list[str], pattern: re.Pattern[str], file: str
) -> tuple[str | None, list[str]]:
    matches = {each: pattern.fullmatch(unicodedata.normalize("NFKC", each)) for each in columns}
    titles = {each: found["title"] for each, found in matches.items() if found}
    exact = [each for each in columns if assignment.title in (each, titles.get(each))]
    ours = exact or [
        each for each, title in titles.items() if plain(title) == plain(assignment.title)
    ]
    if len(ours) > 1:
        raise UsageError(f"The roster has both {' and '.join(ours)}. Delete the wrong column.")
    if ours or not titles:
        return next(iter(ours), None), []
    nearest = difflib.get_close_matches(assignment.title, titles.values(), n=1, cutoff=0)[0]
    return None, [
        f"The roster has no column for {assignment.title!r}, so {file} adds one. If it is called "
        f"{nearest!r} there, make that the assignment's title and grade again with --amend."
    ]


def _moodles_grades(roster: Roster) -> list[str]:
    """The columns of a grade export, such as "Quiz: Midterm (Real)"."""
    if roster.worksheet or not any(": " in c and c.endswith(")") for c in roster.columns):
        return []
    return [column for column in roster.columns if _MOODLE_GRADE.fullmatch(column)]


def is_for_moodle(grades: list[Grade], roster: Roster) -> bool:
    """Whether the roster or the uploads came from there."""
    if roster.is_canvas:
        return False
    services = {grade.learner.account.service for grade in grades if grade.learner.account}
    return bool(roster.worksheet or _moodles_grades(roster)) or "Moodle" in services


def own_columns(roster: Roster) -> list[str]:
    """An export goes on with other assignments' grades, which an import would write back."""
    if roster.is_canvas:
        return [name for name in roster.columns if name in CANVAS_COLUMNS]
    grades = _moodles_grades(roster)
    return [name for name in roster.columns if name not in grades]


def decide(
    grade: Grade, before: Record | None, assignment: Assignment, roster: Roster, to: Destination
) -> None:
    """Set what the import files will have for this learner. Empty leaves the service's own."""

    def scaled(total: float) -> float:
        return total * to.maximum / assignment.total if assignment.total else total

    total = grade.scores[TOTAL]
    row = grade.learner.row
    theirs = roster.rows[row].get(to.column or "", "") if row is not None else ""
    if TOTAL in grade.excused:
        grade.exported = "EX"
    if total is None or not to.takes_numbers:
        return
    grade.exported = number(scaled(total))
    own = [each for each in grade.overrides if not each.for_everyone]
    is_set_by_hand = any(each.column == TOTAL and each.score is not None for each in own)
    if plain(theirs) in ("ex", "excused") and not is_set_by_hand:
        grade.exported = ""
        text = "The roster has this learner as excused, and the import files keep that."
        grade.flags.append(Flag("roster differs", text))
    if (there := to_number(theirs)) is None or is_set_by_hand:
        return
    earlier = before.totals if before else []  # imported, perhaps, before the scale was known
    ours = [scaled(total), *map(scaled, earlier), *earlier]
    if any(abs(there - each) < 0.011 for each in ours):
        return
    text = f"The roster has {theirs}, which no run here gave. Grading gives {grade.exported}."
    if there > scaled(total):
        grade.exported = ""
    kept = "The import files keep the roster's." if not grade.exported else "An import replaces it."
    grade.flags.append(Flag("roster differs", f"{text} {kept}"))


def _importable(grades: list[Grade], roster: Roster, is_fresh: bool) -> Iterator[tuple[Grade, Row]]:
    """A row that matches nobody can fail an import, and an old roster's grade can undo a newer."""
    for grade in grades:
        learner = grade.learner
        if learner.row is not None and (grade.exported or is_fresh):
            yield grade, roster.rows[learner.row]
        elif not roster.rows and (grade.exported or learner.account):
            yield grade, {}


def canvas(
    grades: list[Grade], assignment: Assignment, roster: Roster, to: Destination, is_fresh: bool
) -> Rows:
    usual = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
    about = own_columns(roster) if roster.is_canvas else usual
    title = to.column if roster.is_canvas and to.column else assignment.title
    yield [*about, title]
    yield ["    Points Possible", *[""] * (len(about) - 1), number(to.maximum)]
    for grade, row in _importable(grades, roster, is_fresh):
        learner = grade.learner
        account = grade.learner.account
        known = {"Student": learner.name or learner.student, "SIS Login ID": learner.student}
        if account and account.service == "Canvas" and account.number.isdigit():
            known = {"Student": known["Student"], "ID": account.number}
        cells = [(row if roster.is_canvas else known).get(name, "") for name in about]
        yield [*cells, grade.exported or row.get(title, "")]


def moodle(
    grades: list[Grade], assignment: Assignment, roster: Roster, to: Destination, is_fresh: bool
) -> Rows:
    """Moodle matches on an email address or an ID number, and asks which column holds it."""
    about = own_columns(roster) if roster.rows else ["Full name", "ID number", "Email address"]
    title = to.column if to.column and not roster.is_canvas else assignment.title
    columns = about if title in about else [*about, title]
    sheet = roster.worksheet
    point = "," if sheet and "," in roster.rows[0].get(sheet.maximum or "", "") else "."
    yield columns
    for grade, row in _importable(grades, roster, is_fresh):
        learner = grade.learner
        which = "Email address" if "@" in learner.student else "ID number"
        total = "" if grade.exported == "EX" else grade.exported.replace(".", point)
        cells = row or {"Full name": learner.name, which: learner.student}
        yield [(total if name == title else "") or cells.get(name, "") for name in columns]
