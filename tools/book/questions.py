"""The labs' questions, with the book's numbers, as data for a page."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from labs.kit import comparisons
from labs.kit.exercise import Exercise
from labs.kit.lab import Lab
from labs.kit.measure import records
from labs.kit.questions import Derivable, Draw, Question, model_and_measurements, precision_needed
from labs.kit.report.markup import inline


@dataclass(frozen=True)
class BookQuestion:
    lab: Lab
    exercise: Exercise

    @cached_property
    def posed(self) -> Question:
        return self.exercise.question(Draw())

    @property
    def id(self) -> str:
        """A reader's guess is stored under this. A released question never changes its name."""
        return f"{self.lab.name}/{self.exercise.question_name}"

    @property
    def anchor(self) -> str:
        return f"predict-{self.exercise.question_name}"

    @property
    def page(self) -> str:
        return chapter_page(self.lab)

    @property
    def number(self) -> str:
        return f"{self.lab.number}.{self.lab.exercises.index(self.exercise) + 1}"

    @property
    def is_derivable(self) -> bool:
        return isinstance(self.posed, Derivable)

    @property
    def precision(self) -> str:
        return precision_needed(self.posed)

    @property
    def working(self) -> str:
        if isinstance(self.posed, Derivable):
            return self.posed.working
        return model_and_measurements(self.posed, self.runs)

    def as_data(self) -> dict[str, Any]:
        """All that the scripts need. `truth` is what a guess is called high or low against."""
        posed = self.posed
        data = {"id": self.id, "unit": posed.unit.name, "asked": comparisons.asked_for(posed.text)}
        if isinstance(posed, Derivable):
            key = asdict(posed.key)
            for mistake in key["mistakes"]:
                mistake["text"] = inline(mistake["text"])
            return data | {"key": key, "truth": posed.answer}
        measured = posed.measured(self.runs[0])
        if measured is None:
            return data | {"truth": posed.model, "against": "the model"}
        return data | {"truth": measured, "against": "the measurement"}

    @cached_property
    def runs(self) -> list[records.Record]:
        """The book's record, for a question that only a measurement can answer."""
        if isinstance(self.posed, Derivable):
            return []
        return [records.shipped(self.lab.folder, self.posed.part)]


def questions_of(lab: Lab) -> list[BookQuestion]:
    return [BookQuestion(lab, exercise) for exercise in lab.exercises]


def chapter_page(lab: Lab) -> str:
    """As Sphinx names it."""
    return f"chapters/{lab.chapter_name.removesuffix('.ipynb')}"
