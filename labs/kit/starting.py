"""Filling a work folder: its files, and the learner's predictions."""

from dataclasses import asdict

from labs.kit import machine, quantities
from labs.kit.errors import UsageError
from labs.kit.exercise import Exercise
from labs.kit.files import write_whole
from labs.kit.questions import Derivable
from labs.kit.workfolder import Identity, WorkFolder


def start(
    work: WorkFolder, student: str | None = None, course: str | None = None, solved: bool = False
) -> list[Exercise]:
    """Write each file that holds no work yet, and return the exercises whose files were kept.

    A `student` or `course` of None leaves the folder's own in place, and "" clears it.
    """
    old = work.identity()
    identity = Identity(_updated(old.student, student), _updated(old.course, course))
    if solved and identity.course is not None:
        raise UsageError("The worked answers are not written into a folder with a course seed.")
    work.set_identity(identity)
    kept = []
    for exercise in work.lab.exercises:
        starter, existing = work.lab.starter(exercise), work.source(exercise)
        wanted = work.lab.solution(exercise) if solved else starter
        if existing is None or existing == starter != wanted:
            write_whole(work.file(exercise), wanted)
        else:
            work.back_up(exercise, existing)  # "Run all" is about to write over it
            kept.append(exercise)
        if solved and not work.events(exercise, "predict"):
            question = identity.pose(exercise)
            answer = question.answer if isinstance(question, Derivable) else question.model
            predict(work, exercise, quantities.show(answer, question.unit))
    return kept


def _updated(old: str | None, new: str | None) -> str | None:
    return old if new is None else str(new).strip() or None


def predict(work: WorkFolder, exercise: Exercise, typed: object) -> str:
    """Save a prediction, and say how it was read."""
    identity = work.identity()
    unit = identity.pose(exercise).unit
    value = quantities.read(typed, unit)
    earlier, substance = work.events(exercise, "predict"), {"value": value, **asdict(identity)}
    if not earlier or not substance.items() <= earlier[-1].items():  # "Run all" repeats them
        work.log(
            "predict", exercise, question=exercise.question_name, typed=str(typed), **substance
        )
    message = f"Saved: `{exercise.question_name}` = {quantities.echo(str(typed), value, unit)}."
    if earlier and earlier[0]["value"] != value:
        message += f" Your first prediction, {earlier[0]['typed']}, is kept beside it."
    return message


def require_runnable(work: WorkFolder, exercise: Exercise) -> str:
    """The learner's source, or the reason why it cannot be run."""
    if obstacle := machine.obstacle(work.lab):
        raise UsageError(obstacle)
    source = work.source(exercise)
    if source is None:
        raise UsageError(work.no_file(exercise))
    return source
