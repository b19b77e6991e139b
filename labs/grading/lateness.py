"""How late a learner was. Only a service's time or the instructor's word ever costs marks."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from labs.grading import times
from labs.grading.assignment import Assignment
from labs.grading.learners import Flag, Learner
from labs.grading.overrides import DUE, SUBMITTED, Override
from labs.grading.roster import Roster
from labs.kit.errors import UsageError

TIME_COLUMNS = ("submitted", "submittedat", "submissiontime")


@dataclass(frozen=True)
class Timing:
    """What is known of one learner's deadline and hand-in."""

    due: datetime | None
    is_extended: bool = False
    submitted: datetime | None = None
    doubt: str = ""  # why the roster's time cannot be gone by


def time_column(roster: Roster) -> str | None:
    named = [
        c for c in roster.columns if c.casefold().replace(" ", "").replace("_", "") in TIME_COLUMNS
    ]
    return next(iter(named), roster.worksheet.submitted if roster.worksheet else None)


def timing_of(
    learner: Learner, overrides: list[Override], assignment: Assignment, roster: Roster
) -> Timing:
    """`overrides` include their partners': a group has one upload, and so one deadline."""
    own = [
        each.time
        for each in overrides
        if each.column == DUE and each.time and not each.for_everyone
    ]
    shared = [each.time for each in overrides if each.column == DUE and each.time]
    due = max(own or shared, default=assignment.due)
    told = [each.time for each in overrides if each.column == SUBMITTED and each.time]
    row = roster.rows[learner.row] if learner.row is not None else {}
    cell = row.get(time_column(roster) or "", "").strip("-")
    if told or not cell or due is None:
        return Timing(due, bool(shared), max(told, default=None))
    try:
        submitted = times.read(cell, assignment.zone)
    except UsageError as error:
        return Timing(due, bool(shared), doubt=f"In the roster, {error}" if assignment.late else "")
    status = row.get(roster.worksheet.status or "", "") if roster.worksheet else ""
    if "extension" in status.casefold() and not own and submitted > due:
        return Timing(due, doubt=f'Moodle says "{status}". Give the extension in a `due` row.')
    return Timing(due, bool(shared), submitted)


def judge(learner: Learner, timing: Timing, assignment: Assignment) -> tuple[int, list[Flag]]:
    """The days that the late rule is to charge for, and what to say."""
    if not learner.works:
        return 0, []
    if timing.doubt:
        return 0, [Flag("time unknown", timing.doubt)]
    if timing.due and timing.submitted:
        if days := _days_late(timing.submitted, timing.due, assignment):
            when, due = (times.show(t, assignment.zone) for t in (timing.submitted, timing.due))
            return days, [Flag("late", f"Handed in at {when}, and due at {due}.", True)]
        return 0, _by_their_own_clock(learner, timing, assignment)
    uploads = [each.upload for each in learner.works.values()]
    marked = [each.label for each in uploads if each.account and each.account.late]
    if not marked:
        return 0, _by_their_own_clock(learner, timing, assignment)
    said = f"Canvas marked {marked[0]} as late."
    if assignment.late is None:
        return 0, [Flag("late", said)]
    if timing.is_extended or assignment.late.grace_minutes:
        spared = "the extension" if timing.is_extended else "the minutes of grace"
        return 0, [
            Flag("time unknown", f"{said} It may be within {spared}: nothing was taken off.")
        ]
    return 1, [Flag("time unknown", f"{said} It does not say how late, so one day was counted.")]


def _days_late(submitted: datetime, due: datetime, assignment: Assignment) -> int:
    grace = timedelta(minutes=assignment.late.grace_minutes if assignment.late else 0)
    # In one zone, Python subtracts by the wall clock: a day ends at the same hour after a change.
    late_by = submitted.astimezone(assignment.zone) - due.astimezone(assignment.zone)
    return math.ceil(late_by / timedelta(days=1)) if late_by > grace else 0


def _by_their_own_clock(learner: Learner, timing: Timing, assignment: Assignment) -> list[Flag]:
    last = max(learner.works.values(), key=lambda each: each.time)
    dated = datetime.fromisoformat(last.time)
    if timing.due and dated > timing.due and _days_late(dated, timing.due, assignment):
        when = times.show(dated, assignment.zone)
        text = f"{last.upload.label} is dated {when}, by the learner's own clock."
        return [Flag("late", f"{text} Nothing was taken off." if assignment.late else text)]
    is_from_canvas = last.upload.account and last.upload.account.service == "Canvas"
    if assignment.late and timing.submitted is None and not is_from_canvas:
        return [Flag("time unknown", "No service gave a time for it, so nothing was taken off.")]
    return []


def remarks(assignment: Assignment, roster: Roster) -> list[str]:
    column = time_column(roster)
    if column is None or assignment.due is None:
        return []
    how = "" if assignment.timezone else " Set `timezone` if that is not the service's."
    return [f"Times under {column!r} with no offset were taken to be in {assignment.zone}.{how}"]
