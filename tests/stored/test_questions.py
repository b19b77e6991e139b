"""A stored prediction is right only while its question stays the same, so none may move.

Ask a new question under a new name, and add it to questions/LAB.json when it is released.
"""

import json
from pathlib import Path

import pytest

from labs.grading import editions
from labs.kit.lab import find_lab
from labs.kit.storage.identity import Identity

FILES = sorted(Path(__file__).parent.glob("questions/*.json"))
LEARNERS = [
    Identity(),
    Identity("ada"),
    Identity("ada", "spring"),
    Identity("Zoë 王", "2027/a"),
    Identity("s0001", "sample-term"),
    Identity("0012345", "autumn"),
]


def as_stored(question):
    answer = getattr(question, "answer", None)  # only a measurement answers an empirical one
    return {
        "text": question.text,
        "unit": question.unit.name,
        "answer": answer and pytest.approx(answer, 1e-9),
    }


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_question_has_the_text_and_the_answer_that_it_had(file):
    lab = find_lab(file.stem)
    for names, stored in json.loads(file.read_text(encoding="utf-8")).items():
        exercise = lab.exercise(names.split()[0])
        assert names == f"{exercise.name} {exercise.question_name}"
        assert [as_stored(learner.pose(exercise)) for learner in LEARNERS] == stored


def test_no_answer_has_moved_since_format_1():
    for column, digest in editions.FORMAT_1_ANSWERS.items():
        lab, name = column.split(".")
        assert editions.answers_digest(find_lab(lab).exercise(name)) == digest, column
    assert len(editions.FORMAT_1_ANSWERS) == 95
