"""Bringing a work folder up to date with the notebook that it belongs to."""

from datetime import UTC, datetime

from labs.kit.exercise import Exercise
from labs.kit.files import write_whole
from labs.kit.storage import history, starting
from labs.kit.storage.events import digest
from labs.kit.storage.history import History
from labs.kit.storage.saved_notebook import SavedNotebook
from labs.kit.storage.workfolder import WorkFolder


def restore_history(work: WorkFolder, notebook: SavedNotebook) -> list[Exercise]:
    """Add the receipts' events to the journal, and their code to the kept versions.

    The notebook may have been worked on elsewhere. Returns whose files were brought up to date.
    """
    saved = notebook.history(work.lab)
    logged = work.logged()
    behind = [exercise for exercise in work.lab.exercises if _is_behind(work, exercise, saved)]
    if missing := [event for event in saved.events if event not in logged]:
        work.append(missing)
    for exercise in work.lab.exercises:
        source = saved.source(exercise)
        if source and not work.backups(exercise, digest(source)):
            work.back_up(exercise, source)
        if source and exercise in behind:
            _replace_file(work, exercise, source)
    return behind


def _is_behind(work: WorkFolder, exercise: Exercise, saved: History) -> bool:
    """Whether other code was checked, in another folder, after this file was last touched."""
    source = work.source(exercise)
    theirs = saved.of(exercise, "check")
    ours = work.events(exercise, "check")
    if source is None or not theirs or theirs[-1] in ours:
        return False
    if ours and ours[-1]["sha256"] == digest(source):
        touched = ours[-1]["time"]  # copying a folder can reset its files' times
    else:
        touched = datetime.fromtimestamp(work.file(exercise).stat().st_mtime, UTC).isoformat()
    return touched < theirs[-1]["time"] and saved.source(exercise) not in (None, source)


def restore_work(work: WorkFolder, notebook: SavedNotebook) -> list[Exercise]:
    """Fill each file that holds no work, and return whose they are. Add the cells' predictions."""
    known = history.merge(work.lab, [notebook.history(work.lab), work.history_with_code(())])
    restored = []
    for exercise in work.lab.exercises:
        source = known.source(exercise) or notebook.code_in_cell(known, exercise)
        if source and not history.work_in(work.lab, exercise, work.source(exercise)):
            _replace_file(work, exercise, source)
            restored.append(exercise)
        if predicted := notebook.prediction_in_cell(work.history(), exercise):
            starting.save_prediction(work, exercise, *predicted)
    return restored


def take_better_cells(work: WorkFolder, notebook: SavedNotebook) -> list[Exercise]:
    """Grading counts a cell that does better than its file, so a submission must hold it too."""
    from labs.kit import checking

    known = checking.check_what_changed(work)
    taken = []
    for exercise in work.lab.exercises:
        source = notebook.code_in_cell(known, exercise)
        answer = known.answers.get(exercise.name)
        if source is None or answer is None or answer.points in (None, exercise.max_points):
            continue
        in_file = checking.check_code(work.lab, exercise, answer.source)
        if checking.check_code(work.lab, exercise, source).points > in_file.points:
            _replace_file(work, exercise, source)
            taken.append(exercise)
    return taken


def _replace_file(work: WorkFolder, exercise: Exercise, source: str) -> None:
    if existing := work.source(exercise):
        work.back_up(exercise, existing)
    write_whole(work.file(exercise), source)
