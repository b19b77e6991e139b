"""What a learner is told about a lab as a whole: its points, and whatever puts them at risk."""

from collections.abc import Iterable, Iterator

from labs.kit.exercise import Exercise
from labs.kit.report.output import notebook
from labs.kit.storage.history import History

RERUN = (
    "If you did the work in an earlier runtime, it is still in this notebook: run its `predict` "
    "and `%%writefile` cells again, or choose Run all."
)


def names(exercises: Iterable[Exercise]) -> str:
    return ", ".join(f"`{exercise.name}`" for exercise in exercises)


def points(history: History) -> int:
    return sum(answer.points or 0 for answer in history.answers.values())


def before_handing_in(history: History) -> Iterator[str]:
    lab = history.lab
    weights = history.start.get("assigned") or {e.name: e.max_points for e in lab.exercises}
    exercises = [exercise for exercise in lab.exercises if exercise.name in weights]
    yield f"{lab.name}: {_total(history, exercises, weights)}"
    untouched = [each for each in exercises if each.name not in history.answers]
    unpredicted = [e for e in exercises if e not in untouched and not history.predictions(e)]
    if untouched:
        yield f"Still the starter: {names(untouched)}."
    if unpredicted:
        yield f"No prediction for: {names(unpredicted)}."
    if (untouched or unpredicted) and notebook():
        yield f"{RERUN} Then submit again."
    yield from about_the_identity(history)


def _total(history: History, exercises: list[Exercise], weights: dict[str, float]) -> str:
    """Weighted and rounded as grading does it."""
    earned = 0.0
    for exercise in exercises:
        if answer := history.answers.get(exercise.name):
            if answer.points is None:
                return "your files are included, but could not be checked here."
            earned += round(weights[exercise.name] * answer.points / exercise.max_points, 2)
    most = sum(weights[exercise.name] for exercise in exercises)
    if weights == {each.name: each.max_points for each in history.lab.exercises}:
        return f"{earned:g} of the lab's {most:g} points by `check()`."
    return f"{round(earned, 2):g} of the {most:g} marks that were set, by `check()`."


def about_the_identity(history: History) -> Iterator[str]:
    if stranded := history.stranded():
        questions = ", ".join(f"`{exercise.question_name}`" for exercise in stranded)
        yield (
            "Your id or course seed has changed, and with it the numbers in these questions, "
            f"which you had answered: {questions}. Predict them again, or go back to the old id "
            "and seed."
        )
    yield from missing_id(history)


def missing_id(history: History) -> Iterator[str]:
    if history.identity.course is not None and history.identity.student is None:
        how = "Write it after `STUDENT =` in the first cell, and run that cell again."
        if notebook() is None:
            how = f"Give it with `labs start {history.lab.name} --student ID`."
        yield f"You have not given your id, and the questions' numbers depend on it. {how}"
