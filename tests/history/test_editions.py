"""Grading with an edition that asks other questions than the learner's did."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from labs.grading import editions, run
from labs.kit.edition import edition
from labs.kit.lab import PACKAGE_FOLDER
from labs.kit.storage import starting, submission
from labs.kit.storage.workfolder import WorkFolder
from labs.memory import LAB
from tests.grading.classroom import gradebook

ALL_BUT_ONE = str(sum(exercise.max_points for exercise in LAB.exercises) - 1)


@pytest.fixture
def uploads(tmp_path):
    """Ana's is of format 1. Bob's is of this edition, and has one wrong prediction."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/second-day-1.zip", tmp_path / "in")
    work = WorkFolder(tmp_path / "work", LAB)
    starting.start(work, "bob", solved=True)
    starting.predict(work, LAB.exercise("weights"), "1 B")
    submission.write(work.root, tmp_path / "in/bob.json")
    return tmp_path / "in"


def test_a_right_prediction_keeps_its_point_and_both_editions_are_named(uploads, tmp_path):
    corrected = shutil.copytree(PACKAGE_FOLDER, tmp_path / "corrected/labs")
    (corrected.parent / "chapters").symlink_to(PACKAGE_FOLDER.parent / "chapters")
    file = corrected / "kit/questions.py"
    file.write_text(file.read_text().replace("(book, *others)", "(*others, book)"))
    command = [sys.executable, "-m", "labs", "grade", uploads, "--out", "graded", "--no-sandbox"]
    environment = os.environ | {"PYTHONPATH": str(corrected.parent)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    book = gradebook(tmp_path / "graded")
    assert (book["ana"]["total"], book["bob"]["total"]) == ("15", ALL_BUT_ONE)
    assert edition() in done.stdout and editions.FORMAT_1_EDITION in done.stdout
    flags = book["ana"]["notes"] + book["bob"]["notes"]
    assert f"done in edition {edition()} and is graded in 0." in flags
    assert "claimed" not in flags


def test_in_the_same_edition_claiming_that_a_prediction_was_right_earns_nothing(uploads, tmp_path):
    file = uploads / "bob.json"
    file.write_text(file.read_text().replace('"right": false', '"right": true'))
    run.grade(uploads, tmp_path / "graded", run.Options(sandbox=False))
    assert gradebook(tmp_path / "graded")["bob"]["total"] == ALL_BUT_ONE
