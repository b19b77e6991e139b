"""Setting a lab up in a work folder, and saving the learner's predictions."""

from dataclasses import asdict, replace

from labs.kit import comparisons, machine, quantities
from labs.kit.edition import edition
from labs.kit.errors import UsageError
from labs.kit.exercise import Exercise
from labs.kit.files import write_whole
from labs.kit.lab import NO_SOLUTIONS, all_labs
from labs.kit.project import Task
from labs.kit.questions import (
    MORE_FIGURES,
    Derivable,
    is_right,
    is_too_rough,
    precision_needed,
    read_prediction,
)
from labs.kit.storage import history
from labs.kit.storage.events import Event, text_of
from labs.kit.storage.identity import MAX_LENGTH, Identity
from labs.kit.storage.workfolder import WorkFolder


def start(
    work: WorkFolder,
    student: str | None = None,
    course: str | None = None,
    solved: bool = False,
    *,
    assigned: dict[str, float] | None = None,
    from_notebook: bool = False,
) -> list[Task]:
    """Write each file that holds no work yet, and return those whose files were kept.

    A `student` or `course` of None leaves the lab's own in place, and "" clears it. No other lab
    that has been started is affected.
    """
    given = {"student": student, "course": course}
    given = {name: _checked(name, value) for name, value in given.items() if value is not None}
    setup = _setup(work, given, from_notebook)
    default = _default(work, given, from_notebook)
    if solved and (setup.get("course") or default.course):
        raise UsageError("The worked answers are not written into a folder with a course seed.")
    if solved and work.lab.exercises and not work.lab.has_solutions:
        raise UsageError(NO_SOLUTIONS)
    _set_default(work, default)
    last = work.history().start
    if weights := assigned or last.get("assigned"):
        setup["assigned"] = weights
    if setup != {name: last[name] for name in last.keys() - {"kind", "lab", "time"}}:
        work.log("start", **setup)
    return [task for task in work.lab.tasks if _keep_or_write(work, task, solved)]


def _checked(name: str, value: object) -> str | None:
    if len(str(value)) > MAX_LENGTH:
        raise UsageError(f"`{name}` can be up to {MAX_LENGTH} characters long.")
    return text_of(str(value))


def _setup(work: WorkFolder, given: Event, from_notebook: bool) -> Event:
    """What is known of the id and the seed. Where nothing is, earlier predictions will decide."""
    old = work.history()
    setup = {
        name: value
        for name, value in asdict(old.identity).items()
        if value is not None or (name in old.start and not old.start.get("whole_folder"))
    }
    if from_notebook and "student" in given and not work.path.exists():
        setup = {}  # a set-up cell must ask the same questions on every disk
    setup |= given
    if from_notebook and given.get("student", True) is None:
        del setup["student"]  # every chapter comes with STUDENT = "", which is no wish to clear it
    return setup


def _default(work: WorkFolder, given: Event, from_notebook: bool) -> Identity:
    """What the next lab that is started in this folder gets."""
    settings = work.settings() or {}
    old = Identity(text_of(settings.get("student")), text_of(settings.get("course")))
    changes = {name: value for name, value in given.items() if value or not from_notebook}
    return replace(old, **changes)


def _set_default(work: WorkFolder, default: Identity) -> None:
    """A lab that has leant on the folder's id and seed takes a copy of them first."""
    start = history.folder_wide_start(work.settings() or {})
    for folder in (WorkFolder(work.root, lab) for lab in all_labs()):
        if folder.path.is_dir() and not any(event["kind"] == "start" for event in folder.logged()):
            folder.append([start | {"lab": folder.lab.name}])
    work.set_default(default)


def _keep_or_write(work: WorkFolder, task: Task, solved: bool) -> bool:
    starter = work.lab.starter(task)
    wanted = starter
    existing = work.source(task)
    if solved and isinstance(task, Exercise):  # a project has no worked answer
        wanted = work.lab.solution(task)
        if not work.events(task, "predict"):
            question = work.identity().pose(task)
            answer = question.answer if isinstance(question, Derivable) else question.model
            predict(work, task, quantities.show(answer, question.unit))
    if existing is None or (solved and existing == starter):
        write_whole(work.file(task), wanted)
        return False
    work.back_up(task, existing)  # "Run all" is about to write over it
    return True


def predict(work: WorkFolder, exercise: Exercise, typed: object) -> str:
    """Save a prediction. Say which question it answers, and how it was read."""
    question = work.identity().pose(exercise)
    try:
        value = read_prediction(question, typed)
    except UsageError as error:
        raise UsageError(f"{error} Nothing was saved.") from None
    save_prediction(work, exercise, str(typed), value)
    lines = [question.text]
    if question.text != Identity().pose(exercise).text:
        lines.append("These numbers are your own: they differ from the book's.")
    said = quantities.echo(str(typed), value, question.unit)
    if question.unit is quantities.RATIO:
        said = f"{said} {comparisons.asked_for(question.text)}".strip()
    lines.append(f"Saved: `{exercise.question_name}` = {said}.")
    first = work.history().predictions(exercise)[0]
    if first["value"] != value:
        lines[-1] += f" Your first prediction, {first['typed']}, is kept beside it."
    if is_too_rough(question, value):
        lines.append(MORE_FIGURES)
    elif rule := precision_needed(question):
        lines.append(rule)
    return "\n".join(lines)


def save_prediction(work: WorkFolder, exercise: Exercise, typed: str, value: float) -> None:
    known = work.history()
    earlier = known.predictions(exercise)
    substance = {"value": value, **asdict(known.identity)}
    if not earlier or not substance.items() <= earlier[-1].items():  # "Run all" repeats them
        # With these, a later edition that changes the question can still give the point.
        marked = {"right": is_right(known.identity.pose(exercise), value), "edition": edition()}
        asked = {"question": exercise.question_name, "typed": typed}
        work.log("predict", exercise, **asked, **substance, **marked)


def require_runnable(work: WorkFolder, task: Task) -> str:
    """The learner's source, or the reason why it cannot be run."""
    if obstacle := machine.obstacle(work.lab):
        raise UsageError(obstacle)
    source = work.source(task)
    if source is None:
        raise UsageError(work.no_file(task))
    return source
