"""The ways in which a learner comes back to a lab, one at a time."""

import json
import shlex
from pathlib import Path

import pytest

from labs import timing
from labs.grading import uploads
from labs.kit import checking
from labs.kit.errors import UsageError
from labs.kit.storage import starting, submission
from labs.kit.storage.identity import Identity
from labs.kit.storage.workfolder import WorkFolder
from labs.kit.workspace import Workspace
from labs.memory import LAB
from tests.history.front_end import KINDS

WEIGHTS = LAB.exercise("weights")
RIGHT = LAB.solution(WEIGHTS)
WRONG = WEIGHTS.example.apply(RIGHT)
ANA = ("ana", "spring")
WORK = WorkFolder(Path("work"), LAB)


def first_day(front, source=RIGHT):
    front.run(front.cells[0])
    front.run(front.predict(WEIGHTS, ANA, factor=3))
    front.shell.user_ns["lab"].hint("weights")
    front.run(front.predict(WEIGHTS, ANA))
    front.run(front.write(WEIGHTS, source))
    front.run(front.cell(r'check\("weights'))


def next_day(front):
    front.save()
    front.restart()
    front.lose_disk()
    return front.run(front.cells[0])


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_first_prediction_the_hints_and_the_code_come_back(opened, kind):
    front = opened("ana", kind)
    first_day(front)
    before = WORK.events(WEIGHTS)
    assert "back, from this notebook: `weights`." in next_day(front)
    assert WORK.events(WEIGHTS) == before and WORK.source(WEIGHTS) == RIGHT
    report = front.run(front.cell(r"check\(\)"))
    assert "weights: passed" in report and "earlier runtime" not in report


def test_a_kernel_that_cannot_read_its_notebook_says_what_to_rerun(opened, graded):
    front = opened("ana", "blind")
    first_day(front)
    next_day(front)
    assert "run its `predict` and `%%writefile` cells" in front.run(front.cell(r"check\(\)"))
    front.run(front.cell("weights.py"))
    assert "No prediction" in front.run(front.cell(r'check\("weights'))
    front.save()
    assert graded("mine.ipynb")["ana"]["total"] == "1"


def test_a_pass_whose_only_receipt_was_wiped_still_counts(opened, graded):
    front = opened("ana", "blind")
    first_day(front, WRONG)
    front.run(front.write(WEIGHTS, RIGHT))
    assert "weights: passed" in front.run(front.cell(r"check\(\)"))
    front.restart()
    assert "NameError" in front.run(front.cell(r"check\(\)"))
    front.save()
    assert graded("mine.ipynb")["ana"]["total"] == "1"


def test_a_wrong_answer_that_was_checked_last_and_is_in_its_cell_counts(opened, graded):
    front = opened("ana", "colab")
    first_day(front)
    front.run(front.write(WEIGHTS, WRONG))
    front.run(front.cell(r"check\(\)"))
    front.save()
    assert graded("mine.ipynb")["ana"]["total"] == "0.5"


@pytest.mark.parametrize("kind", KINDS)
def test_a_blank_id_in_a_notebook_never_strands_predictions(opened, graded, kind):
    front = opened("ana", kind)
    first_day(front)
    front.edit('STUDENT = "ana"', 'STUDENT = ""')
    next_day(front)
    front.save()
    assert graded("mine.ipynb")["ana"]["total"] == "1"


@pytest.mark.parametrize("was_checked", [True, False])
def test_an_old_folder_catches_up_with_work_done_on_another_machine(opened, was_checked):
    front = opened("ana", "jupyter")
    first_day(front, WRONG)
    if not was_checked:
        WORK.file(WEIGHTS).write_text(f"{WRONG}# half an idea\n")
    left_behind = WORK.source(WEIGHTS)
    laptop = WORK.root.rename("laptop")
    next_day(front)
    WORK.file(WEIGHTS).write_text(RIGHT)  # in an editor, so that no cell has it
    front.run(front.cell(r"check\(\)"))
    front.save()
    front.lose_disk()
    laptop.rename(WORK.root)
    front.restart()
    assert "back, from this notebook: `weights`" in front.run(front.cells[0])
    assert WORK.source(WEIGHTS) == RIGHT
    assert left_behind in [path.read_text() for path in WORK.backups(WEIGHTS)]


def test_a_file_that_was_put_back_on_purpose_is_left_alone(opened):
    front = opened("ana", "colab")
    first_day(front)
    WORK.file(WEIGHTS).write_text(WRONG)
    front.run(front.cell(r"check\(\)"))
    WORK.file(WEIGHTS).write_text(RIGHT)
    front.run(front.cells[0])
    assert WORK.source(WEIGHTS) == RIGHT


def test_a_notebook_or_a_folder_counts_before_the_file_that_it_wrote(opened):
    front = opened("ana", "blind")
    first_day(front)
    next_day(front)
    front.run(front.write(LAB.exercise("kv_cache"), "mine = 1"))
    front.run(front.edit("HAND_IN = False", "HAND_IN = True"))
    front.save()
    WORK.file(WEIGHTS).write_text(RIGHT)
    found = {each.label: each.works[0].time for each in uploads.find(Path()) if each.works}
    assert found["ana.json"] < found["mine.ipynb"] == found["work"]


def test_a_chapter_does_not_inherit_an_assignments_seed(opened):
    front = opened("ana", "blind")
    first_day(front)
    for student in ("", "ana"):
        Workspace(timing.LAB).setup(student)
        assert WorkFolder(WORK.root, timing.LAB).identity() == Identity(student or None)
    assert WORK.identity() == Identity(*ANA)


def test_in_a_terminal_a_new_lab_inherits_and_an_old_one_keeps_its_own(work):
    memory = WorkFolder(work.root, LAB)
    starting.start(work, "ana", "spring")
    starting.start(memory, course="autumn")
    assert (work.identity(), memory.identity()) == (Identity(*ANA), Identity("ana", "autumn"))
    starting.predict(memory, WEIGHTS, "1 GiB")
    for student in ("", None):
        starting.start(memory, student, "")
        assert (work.identity(), memory.identity()) == (Identity(*ANA), Identity())
    with pytest.raises(UsageError, match="up to 200 characters"):
        starting.start(work, "a" * 201)


def solved(root, student="ana"):
    work = WorkFolder(root, LAB)
    starting.start(work, student, solved=True)
    return work


def test_submit_says_what_a_change_of_id_has_cost_and_going_back_undoes_it(tmp_path):
    work = solved(tmp_path)
    out = tmp_path / "ana.json"
    assert "15 of the lab's 15" in submission.write(tmp_path, out)[1]
    starting.start(work, "bob")
    said = submission.write(tmp_path, out)[1]
    assert "15 of" not in said and "Predict them again" in said
    assert "It is now ana.before-1.json" in said and "The old id was ana" in said
    for exercise in LAB.exercises:  # as "Run all" does
        starting.predict(work, exercise, work.events(exercise, "predict")[0]["typed"])
    said = submission.write(tmp_path, out)[1]
    assert "Predict them again" in said and "Not yet full marks: `" in said
    starting.predict(work, WEIGHTS, "1 GiB")
    starting.start(work, "ana")
    assert "15 of the lab's 15" in submission.write(tmp_path, out)[1]


def test_a_starter_written_over_checked_work_is_not_what_is_handed_in(tmp_path):
    work = solved(tmp_path / "work")
    checking.check(work, WEIGHTS)
    work.file(WEIGHTS).write_text(LAB.starter(WEIGHTS))
    assert "still counts" in checking.check(work, WEIGHTS).message
    path, said = submission.write(work.root, tmp_path / "ana.json")
    assert "15 of the lab's 15" in said
    for place in (path, work.root):
        (upload,) = uploads.find(place)
        assert upload.works[0].attempts["weights"].source == RIGHT


def test_a_file_that_grading_would_refuse_is_refused_by_submit(tmp_path):
    solved(tmp_path).file(WEIGHTS).write_text("#" * 300_000)
    with pytest.raises(UsageError, match=r"weights\.py is over 256 KiB"):
        submission.write(tmp_path, tmp_path / "ana.json")


def test_a_clock_that_goes_back_does_not_reorder_predictions(tmp_path, monkeypatch):
    work = solved(tmp_path)
    monkeypatch.setattr("labs.kit.storage.workfolder.now", lambda: "2001-01-01T00:00:00+00:00")
    starting.predict(work, WEIGHTS, "1 GiB")
    assert work.history().predictions(WEIGHTS)[-1]["typed"] == "1 GiB"


def test_a_check_that_the_system_kills_is_nobodys_fault_and_is_not_kept(tmp_path):
    work = solved(tmp_path)
    work.file(WEIGHTS).write_text("import os\nos.kill(os.getpid(), 9)\n")
    result = checking.check(work, WEIGHTS)
    assert result.status == "unavailable" and "The system killed" in result.message
    assert work.events(WEIGHTS, "check") == []


def test_advice_can_be_pasted_when_the_folder_has_a_space(labs):
    advice = labs("start", "timing", "--dir", "my work").stdout.rpartition(": labs ")[2]
    assert "What does the clock read?" in labs(*shlex.split(advice)).stdout
    assert "ID --dir 'my work'`" in labs("start", "timing", "--dir=my work", "--course=a").stdout
    assert "--dir 'my work'`" in labs("check", "timing", "--dir", "my work").stdout
    assert json.loads(labs("check", "timing", "--dir", "my work", "--json").stdout)["format"] == 1
