"""A lab's declaration, and finding the labs that are installed."""

import importlib
import importlib.util
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from labs.kit.errors import UsageError, unknown
from labs.kit.exercise import Exercise

PACKAGE_FOLDER = Path(__file__).resolve().parent.parent
NOT_EXERCISES = ("__init__", "shared")


@dataclass(frozen=True)
class Lab:
    """Each lab's `__init__.py` holds one of these as `LAB`. Making it imports nothing."""

    package: str
    number: int  # its place in the course, and the NN of its chapter
    part: str
    question: str
    needs: tuple[str, ...]  # the packages that its checks import
    runtime: str  # which Colab runtime suits it, as a sentence
    runs_on_device: bool = True  # whether a right answer is also run on an accelerator
    emulates_cuda: bool = False  # which takes Linux and g++
    accelerator: Literal["GPU", "TPU"] = "GPU"  # what its exercises are written for

    @property
    def name(self) -> str:
        return self.package.rpartition(".")[2]

    @property
    def chapter_name(self) -> str:
        return f"{self.number:02}_{self.name}.ipynb"

    @property
    def folder(self) -> Path:
        return Path(importlib.import_module(self.package).__path__[0])

    @property
    def harness(self) -> str:
        return f"{self.package}.harness"

    @cached_property
    def exercises(self) -> tuple[Exercise, ...]:
        files = self.folder.glob("exercises/*.py")
        names = sorted(file.stem for file in files if file.stem not in NOT_EXERCISES)
        return tuple(sorted(map(self._load, names), key=lambda exercise: exercise.position))

    def _load(self, name: str) -> Exercise:
        """An author's omissions are named here, before they can look like a learner's."""
        module = importlib.import_module(f"{self.package}.exercises.{name}")
        exercise = getattr(module, "EXERCISE", None)
        if exercise is None or exercise.name != name:
            raise UsageError(
                f'{module.__file__} must end with `EXERCISE = Exercise(name="{name}", ...)`. '
                "Code that exercises share goes in `shared`."
            )
        for folder in ("starters", "solutions"):
            if not (file := self.folder / folder / exercise.filename).is_file():
                raise UsageError(f"The exercise {name} needs {file}.")
        return exercise

    @property
    def exercise_count(self) -> int:
        """Without importing them."""
        return len(list(self.folder.glob("starters/*.*")))

    def exercise(self, name: str) -> Exercise:
        for exercise in self.exercises:
            if name in (exercise.name, exercise.filename):
                return exercise
        raise unknown("exercise", name, (exercise.name for exercise in self.exercises))

    def chosen(self, name: str | None) -> tuple[Exercise, ...]:
        """The named exercise, or all of them."""
        return self.exercises if name is None else (self.exercise(name),)

    def exercise_asking(self, question: str) -> Exercise:
        for exercise in self.exercises:
            if question in (exercise.question_name, exercise.name):
                return exercise
        raise unknown("question", question, (each.question_name for each in self.exercises))

    def starter(self, exercise: Exercise) -> str:
        return (self.folder / "starters" / exercise.filename).read_text(encoding="utf-8")

    def solution(self, exercise: Exercise) -> str:
        return (self.folder / "solutions" / exercise.filename).read_text(encoding="utf-8")

    def missing(self) -> list[str]:
        return [package for package in self.needs if not is_installed(package)]


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def lab_names() -> list[str]:
    """A lab is any folder of the package that has exercises."""
    return sorted(path.parents[1].name for path in PACKAGE_FOLDER.glob("*/exercises/__init__.py"))


def find_lab(name: str) -> Lab:
    if name not in lab_names():
        raise unknown("lab", name, lab_names())
    return importlib.import_module(f"labs.{name}").LAB


def all_labs() -> list[Lab]:
    return sorted(map(find_lab, lab_names()), key=lambda lab: lab.number)
