"""Moodle's grading worksheet. Its headings are translated, but their order is always the same.

Identifier, [Full name, Email address,] Status, [Group,] Grade, Maximum grade, ..., Last modified
"""

import re
from dataclasses import dataclass

from labs.grading.tables import Lines, Row, plain


@dataclass(frozen=True)
class Worksheet:
    """The names of its columns."""

    identifier: str
    name: str | None
    grade: str | None
    maximum: str | None
    group: str | None = None  # only an assignment that is handed in by teams has one
    status: str | None = None
    submitted: str | None = None


def participant(identifier: str) -> str:
    """The number in "Participant 31"."""
    return re.sub(r"^\D+", "", identifier)


def find(rows: list[Row]) -> Worksheet | None:
    columns = list(rows[0]) if rows else []
    english = {plain(column): column for column in columns}
    if "identifier" in english and any(
        re.match(r"\D+\d+$", r[english["identifier"]]) for r in rows
    ):
        others = ("fullname", "grade", "maximumgrade", "group", "status", "lastmodifiedsubmission")
        return Worksheet(english["identifier"], *map(english.get, others))
    at = place_of_maximum([columns, *(list(row.values()) for row in rows)])
    if at is None:
        return None
    name = columns[1] if at > 3 else None  # an anonymous one has no names
    # The last two times are those of the submission and of the grade.
    dated = [c for c in columns[at + 1 :] if all(re.search(r"^-$|\d:\d\d", r[c]) for r in rows)]
    submitted = dated[-2] if len(dated) > 1 else None
    return Worksheet(columns[0], name, columns[at - 1], columns[at], submitted=submitted)


def place_of_maximum(lines: Lines) -> int | None:
    """None unless these lines, header first, are laid out as a worksheet in some language."""
    header, *rows = lines
    words = {re.sub(r"\d+$", "#", cells[0]) for cells in rows}
    if len(words) != 1 or not re.fullmatch(r"([^\W\d_]{6}\D*|\D*[^\0-\x7f]\D*)#", words.pop()):
        return None
    for at in reversed(range(3, len(header) - 2)):
        values = {"".join(cells[at : at + 1]) for cells in rows}
        if len(values) == 1 and re.fullmatch(r"\d+([.,]\d+)?", values.pop()):
            return at
    return None
