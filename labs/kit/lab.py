"""A lab's declaration, and finding the labs that are installed."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from labs.kit import own_labs
from labs.kit.errors import UsageError, unknown
from labs.kit.exercise import Exercise
from labs.kit.project import Project, Task

PACKAGE_FOLDER = Path(__file__).resolve().parent.parent
NOT_EXERCISES = ("__init__", "shared")
NO_SOLUTIONS = "This copy of the course came with an assignment, so it has no worked answers."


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
    def is_own(self) -> bool:
        """An instructor's, in a folder outside the course."""
        return self.folder.resolve().parent != PACKAGE_FOLDER

    @property
    def has_solutions(self) -> bool:
        return any(self.folder.glob("solutions/*.*"))

    @property
    def harness(self) -> str:
        return f"{self.package}.harness"

    def harness_of(self, task: Task) -> str:
        return f"{self.package}.project.harness" if isinstance(task, Project) else self.harness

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
        for folder in ("starters", "solutions") if self.has_solutions else ("starters",):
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
        if name in self.project_names:
            raise UsageError(f"{name} is a project, which has no hints and no worked answer.")
        raise unknown("exercise", name, (exercise.name for exercise in self.exercises))

    @property
    def project_names(self) -> list[str]:
        """Without importing them: each has a specification."""
        return sorted(file.stem for file in self.folder.glob("project/*.md"))

    @cached_property
    def projects(self) -> tuple[Project, ...]:
        return tuple(map(self._load_project, self.project_names))

    def _load_project(self, name: str) -> Project:
        module = importlib.import_module(f"{self.package}.project.{name}")
        project = getattr(module, "PROJECT", None)
        if project is None or project.name != name:
            raise UsageError(
                f'{module.__file__} must end with `PROJECT = Project(name="{name}", ...)`.'
            )
        return project

    def project(self, name: str) -> Project:
        for project in self.projects:
            if name in (project.name, project.filename):
                return project
        raise unknown("project", name, self.project_names)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """All that has a file in the work folder. Only the exercises count towards its total."""
        return (*self.exercises, *self.projects)

    def task(self, name: str) -> Task:
        for task in self.tasks:
            if name in (task.name, task.filename):
                return task
        raise unknown("exercise", name, (task.name for task in self.tasks))

    def chosen(self, name: str | None) -> tuple[Task, ...]:
        """The named exercise or project, or else all the exercises."""
        return self.exercises if name is None else (self.task(name),)

    def exercise_asking(self, question: str) -> Exercise:
        for exercise in self.exercises:
            if question in (exercise.question_name, exercise.name):
                return exercise
        raise unknown("question", question, (each.question_name for each in self.exercises))

    def starter(self, task: Task) -> str:
        if isinstance(task, Project):
            return task.starter
        return (self.folder / "starters" / task.filename).read_text(encoding="utf-8")

    def solution(self, exercise: Exercise) -> str:
        if not self.has_solutions:
            raise UsageError(NO_SOLUTIONS)
        return (self.folder / "solutions" / exercise.filename).read_text(encoding="utf-8")

    def missing(self) -> list[str]:
        return [package for package in self.needs if not is_installed(package)]


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def on_first_use(package: str, **modules: str) -> Callable[[str], Any]:
    """A `__getattr__` for a lab's `__init__.py`. Each keyword is a name, and its module there."""

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)

    return load


def lab_names() -> list[str]:
    """A lab is any folder of the package that has exercises, or one of an instructor's own."""
    names = {path.parents[1].name for path in PACKAGE_FOLDER.glob("*/exercises/__init__.py")}
    return sorted(names | own_labs.folders().keys())


def find_lab(name: str) -> Lab:
    if name not in lab_names():
        raise unknown("lab", name, lab_names())
    folder = own_labs.folders().get(name)
    if folder is not None and not (folder / "__init__.py").is_file():
        raise UsageError(f"{folder} is not a lab: it has no __init__.py.")
    lab = getattr(importlib.import_module(f"labs.{name}"), "LAB", None)
    if not isinstance(lab, Lab):
        raise UsageError(f"The __init__.py of {name} must set `LAB = Lab(package=__name__, ...)`.")
    return lab


def all_labs() -> list[Lab]:
    return sorted(map(find_lab, lab_names()), key=lambda lab: lab.number)
