"""Whose numbers a lab's questions have."""

import unicodedata
from dataclasses import dataclass
from typing import Any, Self

from labs.kit.exercise import Exercise
from labs.kit.questions import Draw, Question

MAX_LENGTH = 200


@dataclass(frozen=True)
class Identity:
    """A learner's id and their course's seed. With no student, the numbers are the book's."""

    student: str | None = None
    course: str | None = None

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        return cls(fields.get("student"), fields.get("course"))

    @property
    def seed(self) -> str | None:
        """Equal for two identities that are asked the same questions."""
        return None if self.student is None else f"{self.course or ''}/{fold(self.student)}"

    def pose(self, exercise: Exercise) -> Question:
        if self.seed is None:
            return exercise.question(Draw())
        return exercise.question(Draw(f"{self.seed}/{exercise.question_name}"))

    def is_student(self, student: str | None) -> bool:
        return fold(self.student or "") == fold(student or "")


def fold(student: str) -> str:
    """The form in which ids are compared: case and surrounding spaces do not matter."""
    return unicodedata.normalize("NFKC", student).strip().casefold()
