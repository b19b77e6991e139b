"""What a lab's author writes for each exercise. All of it runs in the parent process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from labs.kit.questions import Draw, Question

if TYPE_CHECKING:
    import numpy as np

    from labs.kit.child.outcome import Failure
    from labs.kit.figures.chart import Chart

HINT_TITLES = ("the idea", "the place", "nearly the line")
Observed = TypeVar("Observed")  # what the harness returns for one case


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
class WrongAnswer:
    """A realistic wrong answer, written as one edit to the solution."""

    story: str
    right: str
    wrong: str

    def apply(self, solution: str) -> str:
        if self.right not in solution:
            raise LookupError(f"The solution does not contain {self.right!r}.")
        return solution.replace(self.right, self.wrong)


class Call:
    """A function in the lab's harness.py, and what it is given besides each case's inputs."""

    def __init__(self, name: str, /, **options: Any) -> None:
        self.name = name
        self.options = options


@dataclass(frozen=True, eq=False)
class Exercise(Generic[Observed]):
    """Each file in a lab's `exercises` folder ends with one of these, as `EXERCISE`."""

    name: str  # also that of its file, its starter and its solution
    position: float  # the lab's exercises are sorted by this, so 2.5 goes between 2 and 3
    title: str
    question: Callable[[Draw], Question]  # the function's name is the question's name
    cases: Callable[[np.random.Generator], list[Case]]  # smallest first
    harness: Call  # what runs the learner's code
    judge: Callable[[Case, Observed], None]  # raises Mistake on wrong values
    counts: Callable[[Case, Observed], dict[str, str]]  # shown for the last case
    hints: tuple[str, str, str]  # see HINT_TITLES
    example: WrongAnswer  # the book shows its diagnosis
    budget: Callable[[Case, Observed], str] | None = None  # raises Mistake, or says how it was met
    explain: Callable[[Case, Failure], str | None] | None = None  # rewords a known crash
    picture: Callable[[Case, Observed], Chart | None] | None = None
    recount: Callable[[Case, Observed], str] | None = None  # what debug() shows of a run
    libraries: tuple[str, ...] = ()  # the only modules of the course that an answer may import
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
