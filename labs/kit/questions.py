"""The two kinds of prediction, and how each is marked."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, Unit, echo, show

T = TypeVar("T")


class Draw:
    """Picks the numbers in a question: the book's, or one learner's own."""

    def __init__(self, seed: str | None = None) -> None:
        self._seed = seed
        self._drawn = 0

    def __call__(self, book: T, *others: T) -> T:
        if self._seed is None:
            return book
        # A hash, because `random` does not promise the same choice in every Python version.
        self._drawn += 1
        digest = hashlib.sha256(f"{self._seed}/{self._drawn}".encode()).digest()
        options = (book, *others)
        return options[int.from_bytes(digest[:8]) % len(options)]


@dataclass(frozen=True)
class Derivable:
    """Has one right answer, which pencil and paper can reach."""

    text: str
    unit: Unit
    answer: float
    working: str
    mistakes: Sequence[tuple[float, str]] = field(default=())  # usual wrong values, each explained


@dataclass(frozen=True)
class Empirical:
    """Only a measurement can answer it, so any prediction earns the point."""

    text: str
    unit: Unit
    model: float
    working: str  # how the model gets its figure
    part: str  # which of the lab's benchmarks measures it
    measured: Callable[[Record], float | None]


Question = Derivable | Empirical


def agrees(value: float, answer: float, unit: Unit) -> bool:
    """Three significant figures or more are enough, but a count that is off by one is wrong."""
    if unit is COUNT:
        roundings = (float(f"{answer:.{figures}g}") for figures in range(3, 18))
        return any(math.isclose(value, right) for right in roundings)
    return math.isclose(value, answer, rel_tol=0.01)


def is_right(question: Question, value: float) -> bool:
    if isinstance(question, Empirical):
        return True
    # A known mistake can be within rounding of the answer, and is still the mistake.
    nearer_a_mistake = any(
        abs(value - wrong) < abs(value - question.answer) for wrong, _ in question.mistakes
    )
    return agrees(value, question.answer, question.unit) and not nearer_a_mistake


def mark_derivable(
    question: Derivable, value: float, reveal: bool, typed: str = ""
) -> tuple[bool, str]:
    """Whether the value is right, and what to say. Without `reveal`, a miss keeps the answer."""
    said = echo(typed, value, question.unit)
    if is_right(question, value):
        return True, f"{said} is right. {question.working}"
    why = mistake_behind(question, value)
    parts = [f"{said} is not right.", why, question.working if reveal else ""]
    return False, " ".join(part for part in parts if part)


def mistake_behind(question: Derivable, value: float) -> str:
    """The known mistake that gives this value, or nothing."""
    mistakes = list(question.mistakes)
    if question.unit is BYTES:
        mixed_up = (
            "A kB is 1000 bytes and a KiB is 1024. So it goes for MB and MiB, and GB and GiB."
        )
        mistakes += [(question.answer * 1.024**power, mixed_up) for power in (-3, -2, -1, 1, 2, 3)]
    return next((text for wrong, text in mistakes if agrees(value, wrong, question.unit)), "")


def mark_empirical(
    question: Empirical, value: float, records: Sequence[Record], typed: str = ""
) -> str:
    """The prediction beside the model and every measurement at hand."""
    said = echo(typed, value, question.unit)
    model = show(question.model, question.unit)
    found = measurements(question, records)
    return f"You said {said}. Modelled: {model}. {question.working} {found}".strip()


def measurements(question: Empirical, records: Sequence[Record]) -> str:
    found = [(record.label, question.measured(record)) for record in records]
    return " ".join(
        f"Measured on {label}: {show(value, question.unit)}."
        for label, value in found
        if value is not None
    )
