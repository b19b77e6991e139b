"""One learner's work on one lab: what they did, in order, and the code that counts.

A work folder, a receipt and a submission each hold a history, or a part of one. `check()`,
`submit` and grading all read them here, so they agree on whose work it is and what it is worth.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from labs.kit.exercise import Exercise
from labs.kit.lab import Lab
from labs.kit.questions import is_right
from labs.kit.storage import events
from labs.kit.storage.events import LONG_AGO, Event, digest
from labs.kit.storage.identity import Identity
from labs.kit.storage.starters import is_starter


@dataclass(frozen=True)
class Answer:
    """An exercise's code. It is never the starter, so a starter cannot replace a learner's work."""

    source: str
    time: str
    points: int | None = None  # by the learner's own check, if nothing has changed since


@dataclass(frozen=True)
class History:
    lab: Lab
    events: list[Event]  # oldest first
    answers: dict[str, Answer] = field(default_factory=dict)  # by exercise

    @property
    def time(self) -> str:
        """When work was last done. Opening the lab again is not work."""
        times = [event["time"] for event in self.events if event["kind"] != "start"]
        return max(times + [answer.time for answer in self.answers.values()], default=LONG_AGO)

    def of(self, exercise: Exercise, kind: str | None = None) -> list[Event]:
        ours = [event for event in self.events if event.get("exercise") == exercise.name]
        return [event for event in ours if kind in (None, event["kind"])]

    def source(self, exercise: Exercise) -> str | None:
        answer = self.answers.get(exercise.name)
        return answer.source if answer else None

    @property
    def starts(self) -> list[Event]:
        return [event for event in self.events if event["kind"] == "start"]

    @property
    def start(self) -> Event:
        """How the lab was last set up."""
        return self.starts[-1] if self.starts else {}

    @property
    def identity(self) -> Identity:
        """The last set-up's. What that leaves open is taken from the latest prediction."""
        made = [Identity.of(event) for event in self.events if event["kind"] == "predict"]
        latest = next((each for each in reversed(made) if each.student), Identity())
        student = self.start.get("student", latest.student)
        course = self.start.get("course", made[-1].course if made else None)
        if self.start.get("whole_folder") and latest.student and latest.is_student(student):
            course = latest.course
        return Identity(student, course)

    def predictions(self, exercise: Exercise) -> list[Event]:
        """Those made for the learner's own numbers. If there are none, those made for others."""
        made = self.of(exercise, "predict")
        return [event for event in made if self._stands(event)] or made

    def asked_as(self, exercise: Exercise) -> Identity:
        """Whose numbers the latest prediction is marked against."""
        made = self.predictions(exercise)
        return Identity.of(made[-1]) if made and self._stands(made[-1]) else self.identity

    def stranded(self) -> dict[Exercise, Identity]:
        """The predictions that answer someone else's numbers and not the learner's, and whose."""
        found = {}
        for exercise in self.lab.exercises:
            made = self.predictions(exercise)
            question = self.asked_as(exercise).pose(exercise)
            if not made or is_right(question, made[-1]["value"]):
                continue
            for event in self.of(exercise, "predict"):  # "Run all" repeats one under the new id
                whose = Identity.of(event)
                if (
                    event["value"] == made[-1]["value"]
                    and whose.pose(exercise).text != question.text
                ):
                    found[exercise] = whose
        return found

    def _stands(self, prediction: Event) -> bool:
        """Whether it was made for these numbers, or for ones that the learner never gave up."""
        starts = [self.start]
        if "edition" not in prediction:  # made in format 1, so that format's set-up speaks for it
            starts += [start for start in self.starts if start.get("whole_folder")][-1:]
        return any(_allows(start, Identity.of(prediction)) for start in starts)

    def as_json(self) -> dict[str, Any]:
        """What `from_json` reads."""
        exercises = {}
        for exercise in self.lab.exercises:
            answer = self.answers.get(exercise.name)
            code = vars(answer) if answer else {"source": None}
            exercises[exercise.name] = {**code, "events": self.of(exercise)}
        whole_lab = [event for event in self.events if "exercise" not in event]
        return {"events": whole_lab, "exercises": exercises}


def _allows(start: Event, made: Identity) -> bool:
    if not made.is_student(start.get("student", made.student)):
        return False
    seed_is_open = made.student is None or start.get("whole_folder", False)
    return seed_is_open or made.course == start.get("course", made.course)


def of_events(lab: Lab, found: Iterable[Event]) -> History:
    """Each event is tied to its lab here: two labs may have an exercise of the same name."""
    ours = [event | {"lab": lab.name} for event in found if event.get("lab") in (None, lab.name)]
    return History(lab, events.in_order(ours))


def folder_wide_start(fields: dict[str, Any], time: str = LONG_AGO) -> Event:
    """For a lab that has no set-up of its own on record, as in format 1.

    There one id and seed served a whole folder, and starting another lab could change them.
    """
    student = events.text_of(fields.get("student"))
    start = {"kind": "start", "time": time, "course": events.text_of(fields.get("course"))}
    return start | {"whole_folder": True} | ({"student": student} if student else {})


def from_json(lab: Lab, contents: dict[str, Any], document: dict[str, Any]) -> History:
    """A lab's `contents` in a receipt or a submission, which is the `document`."""
    time = events.time_of(document.get("time"))
    if document["format"] == 1:
        found = [folder_wide_start(document, time)]
    else:
        found = events.cleaned(contents["events"])
    answers = {}
    for exercise in lab.exercises:
        entry = contents["exercises"].get(exercise.name, {})
        found += events.cleaned(entry.get("events", []))
        if source := work_in(lab, exercise, entry.get("source")):
            when = events.time_of(entry.get("time", time))
            answers[exercise.name] = Answer(source, when, events.points_of(entry.get("points")))
    return replace(of_events(lab, found), answers=answers)


def with_files(
    history: History,
    file: Callable[[Exercise], str | None],
    backups: Callable[[Exercise, str], Iterable[str]],
) -> History:
    """Add a work folder's code: each file or, if that holds no work, the version last checked.

    `backups` gives the kept versions of an exercise whose hash starts like the one given.
    """
    answers = {}
    for exercise in history.lab.exercises:
        checks = history.of(exercise, "check")
        source = work_in(history.lab, exercise, file(exercise))
        if source and not (checks and checks[-1]["sha256"] == digest(source)):
            time = history.events[-1]["time"] if history.events else LONG_AGO
            answers[exercise.name] = Answer(source, time)
        elif checks:
            kept = [source] if source else backups(exercise, checks[-1]["sha256"])
            for text in kept:
                if digest(text) == checks[-1]["sha256"]:
                    answers[exercise.name] = _as_checked(history, exercise, text)
    return replace(history, answers=answers)


def _as_checked(history: History, exercise: Exercise, source: str) -> Answer:
    check = history.of(exercise, "check")[-1]
    before = replace(history, events=history.events[: history.events.index(check)])
    still_holds = _basis(before, exercise) == _basis(history, exercise)
    return Answer(source, check["time"], check.get("points") if still_holds else None)


def merge(lab: Lab, parts: list[History]) -> History:
    """Every event, and each exercise's newest answer. Between equals, the later part's counts."""
    merged = of_events(lab, (event for part in parts for event in part.events))
    answers = {}
    for exercise in lab.exercises:
        having = [part for part in parts if exercise.name in part.answers]
        if having:
            newest = max(reversed(having), key=lambda part: part.answers[exercise.name].time)
            answer = newest.answers[exercise.name]
            still_holds = _basis(newest, exercise) == _basis(merged, exercise)
            answers[exercise.name] = answer if still_holds else replace(answer, points=None)
    return replace(merged, answers=answers)


def _basis(history: History, exercise: Exercise) -> tuple[float, str | None] | None:
    """All that an exercise's points depend on, apart from its code."""
    made = history.predictions(exercise)
    return (made[-1]["value"], history.asked_as(exercise).seed) if made else None


def work_in(lab: Lab, exercise: Exercise, source: str | None) -> str | None:
    """The text as `check()` reads it, unless it is only the starter."""
    if source is None:
        return None
    source = source.encode(errors="replace").decode().removeprefix("\ufeff").replace("\r\n", "\n")
    return None if is_starter(lab, exercise, source) else source or "\n"
