"""What each learner gets back. Suspicions are for the instructor, and are not in it."""

import zipfile
from pathlib import Path

from labs.grading import pages
from labs.grading.assignment import Assignment
from labs.grading.learners import Learner
from labs.grading.marking import Grade, Marked
from labs.grading.roster import Roster
from labs.grading.wheel import zipped

CANVAS_ZIP = "feedback-canvas.zip"
MOODLE_ZIP = "feedback-moodle.zip"


def as_html(grade: Grade, details: list[Marked], assignment: Assignment) -> str:
    return pages.render("feedback.html", assignment=assignment, grade=grade, details=details)


def zips(grades: list[Grade], roster: Roster, out: Path) -> dict[str, bytes]:
    """The pages in `out`, named as each service takes them back."""
    canvas = {}
    moodle = {}
    for learner in (grade.learner for grade in grades):
        page = out / "feedback" / pages.filename(learner.student)
        if page.exists() and (name := _name_for_canvas(learner)):
            canvas[name] = page.read_bytes()
        if page.exists() and (name := _name_for_moodle(learner, roster)):
            moodle[name] = page.read_bytes()
    if any(grade.inherited for grade in grades):
        canvas |= _inherited(out / CANVAS_ZIP, {name.split("_")[1] for name in canvas})
    by_name = {CANVAS_ZIP: canvas, MOODLE_ZIP: moodle}
    return {name: zipped(files.items()) for name, files in by_name.items() if files}


def _name_for_canvas(learner: Learner) -> str | None:
    """Canvas finds the submission by the first two numbers in a name, or by "anon" and an id."""
    accounts = [each.upload.account for each in learner.deliveries if each.upload.account]
    # It takes only a file of the latest submission, and numbers files as they come.
    account = max((a for a in accounts if a.file), key=lambda a: int(a.file), default=None)
    if account is None:
        return None
    who = account.number if account.is_anonymous else f"learner_{account.number}"
    return f"{who}_{account.file}_feedback.html"


def _name_for_moodle(learner: Learner, roster: Roster) -> str | None:
    """Only a worksheet has participants' numbers for certain. A folder's may be a group's."""
    if roster.worksheet is None or learner.row is None:
        return None
    return f"learner_{roster.participant(learner.row)}_assignsubmission_file_feedback.html"


def _inherited(earlier: Path, users: set[str]) -> dict[str, bytes]:
    """Format 1 kept Canvas's numbers nowhere but in these names."""
    if not zipfile.is_zipfile(earlier):
        return {}
    with zipfile.ZipFile(earlier) as archive:
        names = [name for name in archive.namelist() if users.isdisjoint(name.split("_")[1:2])]
        return {name: archive.read(name) for name in names}
