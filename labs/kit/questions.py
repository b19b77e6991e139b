"""The two kinds of prediction, and how each is marked."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from labs.kit import answer_key, quantities
from labs.kit.answer_key import AnswerKey, holds
from labs.kit.measure.records import Record
from labs.kit.quantities import COUNT, Unit, echo, show

T = TypeVar("T")
MORE_FIGURES = "Give more figures: so rounded, the answer cannot be told from a usual mistake."
ONE_FIGURE = "That is the answer to one significant figure, which is too rough: two are needed."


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
    given: str = ""  # what it takes from the chapter, for a paper that is sat without the book

    @cached_property
    def key(self) -> AnswerKey:
        return answer_key.make(self.answer, self.unit, self.mistakes)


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


def read_prediction(question: Question, typed: object) -> float:
    return quantities.read(typed, question.unit, question.text)


def precision_needed(question: Question) -> str:
    """The rule that marks it, if any. It goes by the unit, and so gives nothing away."""
    if isinstance(question, Empirical):
        return ""
    rule = "To be right, a prediction needs at least two significant figures."
    if question.unit is COUNT:
        rule += f" A whole count under {answer_key.EXACT_BELOW:,} must be exact."
    return rule


def is_right(question: Question, value: float) -> bool:
    return isinstance(question, Empirical) or holds(question.key.right, value)


def is_too_rough(question: Question, value: float) -> bool:
    return isinstance(question, Derivable) and holds(question.key.too_rough, value)


def mark_derivable(
    question: Derivable, value: float, reveal: bool, typed: str = "", book: Question | None = None
) -> tuple[bool, str]:
    """Whether the value is right, and what to say. Without `reveal`, a miss keeps the answer.

    `book` is the same question with the book's numbers.
    """
    said = echo(typed, value, question.unit)
    if is_right(question, value):
        return True, f"{said} is right. {question.working}"
    if is_too_rough(question, value):
        return False, f"{said} is too rough to mark. {MORE_FIGURES}"
    why = mistake_behind(question, value)
    if reveal and not why and holds(question.key.one_figure, value):
        why = ONE_FIGURE
    if book is not None and is_right(book, value):
        why = f"It is the answer for the book's numbers, and yours differ: {question.text}"
    parts = [f"{said} is not right.", why, question.working if reveal else ""]
    return False, " ".join(part for part in parts if part)


def mistake_behind(question: Derivable, value: float) -> str:
    """The known mistake that gives this value, or nothing."""
    if is_too_rough(question, value):
        return ""
    return next((each.text for each in question.key.mistakes if holds(each.intervals, value)), "")


def mark_empirical(
    question: Empirical, value: float, records: Sequence[Record], typed: str = ""
) -> str:
    """The prediction beside the model and every measurement at hand."""
    said = echo(typed, value, question.unit)
    return f"You said {said}. {model_and_measurements(question, records)}"


def model_and_measurements(question: Empirical, records: Sequence[Record]) -> str:
    model = show(question.model, question.unit)
    return f"Modelled: {model}. {question.working} {measurements(question, records)}".strip()


def measurements(question: Empirical, records: Sequence[Record]) -> str:
    found = [(record.label, question.measured(record)) for record in records]
    return " ".join(
        f"Measured on {label}: {show(value, question.unit)}."
        for label, value in found
        if value is not None
    )
