"""Pairs and groups. What one member hands in counts for them all."""

from collections import defaultdict

from labs.grading import ids
from labs.grading.assignment import Assignment
from labs.grading.learners import Flag, Learner
from labs.grading.overrides import GROUP, Overrides
from labs.grading.roster import Roster
from labs.grading.tables import plain
from labs.kit.errors import unknown

# What people write for a learner who works alone, and what Moodle does.
_NO_GROUP = ("", "none", "na", "solo", "alone", "individual", "defaultgroup")
_MOODLES_COMPLAINTS = ("notamemberof", "memberofmorethan")


def column_of(assignment: Assignment, roster: Roster) -> str | None:
    """A column is never taken by its name alone: "Group" is as often a tutorial's."""
    if not assignment.groups:
        return roster.worksheet.group if roster.worksheet else None
    for column in roster.columns:
        if plain(column) == plain(assignment.groups):
            return column
    raise unknown(
        "roster column for `groups` called", assignment.groups, roster.columns or ["none"]
    )


def share(
    people: list[Learner], assignment: Assignment, roster: Roster, overrides: Overrides
) -> None:
    column = column_of(assignment, roster)
    members = defaultdict(list)
    for learner in people:
        named = [each.typed for each in overrides[learner.student] if each.column == GROUP]
        if column and learner.row is not None:
            named.append(roster.rows[learner.row][column])
        name = plain(named[0]) if named else ""
        if name not in _NO_GROUP and not name.startswith(_MOODLES_COMPLAINTS):
            learner.group = named[0]
            members[name].append(learner)
    for group in members.values():
        deliveries = [each for learner in group for each in learner.deliveries]
        for learner in group:
            learner.partners = [each.student for each in group if each is not learner]
            learner.uploaded = any(each.uploaded for each in group)
            learner.choose_works(deliveries, [lab.name for lab in assignment.labs])
            learner.flags = [each for each in learner.flags if not _is_settled(each, group, roster)]


def _is_settled(flag: Flag, group: list[Learner], roster: Roster) -> bool:
    """Whether knowing the group answers it."""
    if flag.kind == "id differs" and flag.student:
        rows = roster.candidates(flag.student)
        return any(each.row in rows or ids.alike(each.student, flag.student) for each in group)
    return flag.kind == "group"
