"""Pairs and groups. What one member hands in counts for them all."""

import re
import unicodedata
from collections import defaultdict

from labs.grading import ids
from labs.grading.assignment import Assignment
from labs.grading.learners import Flag, Learner
from labs.grading.overrides import GROUP, Overrides
from labs.grading.roster import Roster
from labs.grading.tables import plain
from labs.kit.errors import unknown
from labs.kit.storage.identity import fold

# What people write for a learner who works alone or has no group yet, and what Moodle does.
_NO_GROUP = (
    *("none", "no", "na", "nil", "null", "nan", "nogroup", "noteam", "nopartner", "notapplicable"),
    *("solo", "alone", "self", "single", "individual", "individually", "ungrouped", "defaultgroup"),
    *(
        "tbd",
        "tba",
        "tbc",
        "todo",
        "tobedecided",
        "tobedetermined",
        "tobeassigned",
        "tobeconfirmed",
    ),
    *("unassigned", "notassigned", "notyet", "pending", "undecided", "unknown", "missing"),
)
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


def _key(name: str) -> str:
    """Case and spaces aside, a name is as it is written: 1.1 is not 11. Empty for no group."""
    word = plain(name)
    if word in _NO_GROUP or word.startswith(_MOODLES_COMPLAINTS):
        return ""
    if not word and "So" not in map(unicodedata.category, name):  # "?" is no name, but an emoji is
        return ""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(fold(name).split()))


def row_of_team(name: str, roster: Roster, column: str | None) -> int | None:
    """A member's row, for the team that a folder is named after. It may have lost punctuation."""
    rows = {_key(row[column]): at for at, row in enumerate(roster.rows) if column}
    rows.pop("", None)
    near = {at for key, at in rows.items() if plain(key) == plain(name) != ""}
    return rows.get(_key(name), ids.only(near))


def share(
    people: list[Learner], assignment: Assignment, roster: Roster, overrides: Overrides
) -> list[str]:
    """Returns what to tell the instructor."""
    column = column_of(assignment, roster)
    members = defaultdict(list)
    placeholders = set()
    for learner in people:
        named = [each.typed for each in overrides[learner.student] if each.column == GROUP]
        if column and learner.row is not None:
            named.append(roster.rows[learner.row][column])
        name = named[0] if named else ""
        if key := _key(name):
            learner.group = name
            members[key].append(learner)
        elif plain(name):
            placeholders.add(repr(name))
    for group in members.values():
        deliveries = [each for learner in group for each in learner.deliveries]
        for learner in group:
            learner.partners = [each.student for each in group if each is not learner]
            learner.uploaded = any(each.uploaded for each in group)
            learner.choose_works(deliveries, [lab.name for lab in assignment.labs])
            learner.flags = [each for each in learner.flags if not _is_settled(each, group, roster)]
    return [f"Taken to mean no group: {', '.join(sorted(placeholders))}."] if placeholders else []


def _is_settled(flag: Flag, group: list[Learner], roster: Roster) -> bool:
    """Whether knowing the group answers it."""
    if flag.kind == "id differs" and flag.student:
        rows = roster.candidates(flag.student)
        return any(each.row in rows or ids.alike(each.student, flag.student) for each in group)
    return flag.kind == "group"
