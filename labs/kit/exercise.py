"""What a lab's author writes for each exercise. All of it runs in the parent process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from labs.kit.questions import Draw, Question

if TYPE_CHECKING:
    import numpy as np

    from labs.kit.child.outcome import Failure
    from labs.kit.measure.chart import Chart

HINT_TITLES = ("the idea", "the place", "nearly the line")
Seen = dict[str, Any]  # what the harness observed in one case


@dataclass(frozen=True, eq=False)
class Case:
    """One run of the learner's code. `inputs` go to the harness as keyword arguments."""

    label: str
    inputs: dict[str, Any]
    expected: Any = None  # for the judge; it never leaves the parent


class Mistake(Exception):
    """Raised by a judge or a budget: the diagnosis, and the learner's line if one is to blame."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Slip:
    """A realistic wrong answer, written as one edit to the solution."""

    story: str
    right: str
    wrong: str

    def apply(self, solution: str) -> str:
        if self.right not in solution:
            raise LookupError(f"The solution does not contain {self.right!r}.")
        return solution.replace(self.right, self.wrong)


@dataclass(frozen=True)
class Exercise:
    """`name` also names the starter, the solution and the function in the lab's harness."""

    name: str
    title: str
    question: Callable[[Draw], Question]  # the function's name is the question's name
    cases: Callable[[np.random.Generator], list[Case]]  # smallest first
    judge: Callable[[Case, Seen], None]  # raises Mistake on wrong values
    counts: Callable[[Case, Seen], dict[str, str]]  # shown for the last case
    hints: tuple[str, str, str]  # see HINT_TITLES
    example: Slip  # the book shows its diagnosis
    budget: Callable[[Case, Seen], str] | None = None  # raises Mistake, or says how it was met
    explain: Callable[[Case, Failure], str | None] | None = None  # rewords a known crash
    picture: Callable[[Case, Seen], Chart | None] | None = None
    recount: Callable[[Case, Seen], str] | None = None  # for debug(), if `Seen` is hard to read
    suffix: str = ".py"
    has_kernel: bool = True  # without one, there is nothing to run on a device

    @property
    def filename(self) -> str:
        return self.name + self.suffix

    @property
    def question_name(self) -> str:
        return self.question.__name__

    @property
    def max_points(self) -> int:
        return 3 if self.budget else 2
