"""How late a learner was. Only a service's time or the instructor's word ever costs marks."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from labs.grading import times
from labs.grading.assignment import Assignment
from labs.grading.learners import Filed, Flag, Learner
from labs.grading.overrides import DUE, SUBMITTED, TOTAL, Override, Overrides
from labs.grading.roster import Roster
from labs.grading.tables import Row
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
    group: list[Learner], overrides: Overrides, assignment: Assignment, roster: Roster
) -> Timing:
    """A group has one upload, and so one deadline and one time. It may be a group of one."""
    if assignment.due is None:
        return Timing(None)
    extensions = [
        each for member in group for each in overrides[member.student] if each.column == DUE
    ]
    due = max([assignment.due, *(each.time for each in extensions if each.time)])
    is_extended = due > assignment.due
    works = group[0].works.values()
    told = [_told(work, group, overrides) for work in works]
    try:
        known = [
            time or _on_the_roster(work, group, assignment, roster)
            for time, work in zip(told, works, strict=True)
        ]
    except UsageError as error:
        return Timing(due, is_extended, doubt=f"In the roster, {error}" if assignment.late else "")
    submitted = max(filter(None, known), default=None)
    is_entered = any(told) or any(not each.for_everyone for each in extensions)
    if roster.worksheet and submitted and submitted > due and not is_entered:
        for member in group:
            status = _row(member, roster).get(roster.worksheet.status or "", "")
            if "extension" in status.casefold():
                doubt = f'Moodle says "{status}". Give the extension in a `due` row.'
                return Timing(due, doubt=doubt)
    return Timing(due, is_extended, submitted)


def _row(learner: Learner, roster: Roster) -> Row:
    return roster.rows[learner.row] if learner.row is not None else {}


def _sent(learner: Learner, lab: str) -> set[str]:
    """The digests of what they themselves handed in."""
    filed = [each for delivery in learner.deliveries for each in delivery.filed]
    return {each.digest for each in filed if each.lab == lab}


def _told(work: Filed, group: list[Learner], overrides: Overrides) -> datetime | None:
    """The instructor's word. A row for a member who sent other work is about that work."""
    senders = [each for each in group if work.digest in _sent(each, work.lab)]
    idle = [each for each in group if not any(d.filed for d in each.deliveries)]
    for members in (senders, idle):
        rows = [each for member in members for each in overrides[member.student]]
        if told := [each.time for each in rows if each.column == SUBMITTED and each.time]:
            return min(told)
    return None


def _on_the_roster(
    work: Filed, group: list[Learner], assignment: Assignment, roster: Roster
) -> datetime | None:
    """If two members sent the same work, it was in when the first did."""
    senders = [each for each in group if work.digest in _sent(each, work.lab)]
    column = time_column(roster) or ""
    cells = [_row(each, roster).get(column, "").strip("-") for each in senders]
    return min((times.read(cell, assignment.zone) for cell in cells if cell), default=None)


def overruled(own: list[Override], group: list[Learner], overrides: Overrides) -> list[Flag]:
    """A new deadline or time acts through the late rule, and undoes no penalty given by hand."""
    rows = [each for member in group for each in overrides[member.student]]
    timed = next((each.column for each in rows if each.column in (DUE, SUBMITTED)), None)
    if timed is None or not group[0].uploaded:
        return []
    flags = []
    for each in (each for each in own if each.column == TOTAL):
        is_for_lateness = re.search(r"\blate(ness)?\b", each.reason, re.IGNORECASE)
        if each.score is not None or (is_for_lateness and (each.change or 0) < 0):
            text = (
                f"The `{timed}` row does not undo the `total` row of {each.typed}. If that was a "
                "penalty for lateness, delete it."
            )
            flags.append(Flag("override", text))
    return flags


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
