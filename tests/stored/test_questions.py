"""A stored prediction is right only while its question stays the same, so none may move.

Ask a new question under a new name.
"""

import json

import pytest

from labs.grading import editions
from labs.kit.lab import find_lab
from tools import freeze_questions

FILES = sorted(freeze_questions.FOLDER.glob("*.json"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_question_has_the_text_and_the_answer_that_it_had(file):
    lab = find_lab(file.stem)
    for names, stored in json.loads(file.read_text(encoding="utf-8")).items():
        exercise = lab.exercise(names.split()[0])
        assert names == f"{exercise.name} {exercise.question_name}"
        for asked, kept in zip(freeze_questions.as_asked(exercise), stored, strict=True):
            answer = kept["answer"] and pytest.approx(kept["answer"], 1e-9)
            assert asked == kept | {"answer": answer}


def test_freezing_adds_a_new_question_and_leaves_the_old_ones(tmp_path):
    stored = json.loads(FILES[0].read_bytes())
    new, old = list(stored)[:2]
    (tmp_path / FILES[0].name).write_text(json.dumps({old: "as it was"}))
    freeze_questions.main(tmp_path)
    frozen = json.loads((tmp_path / FILES[0].name).read_bytes())
    assert (frozen[old], frozen[new]) == ("as it was", stored[new])


def test_no_answer_has_moved_since_format_1():
    for column, digest in editions.FORMAT_1_ANSWERS.items():
        lab, name = column.split(".")
        assert editions.answers_digest(find_lab(lab).exercise(name)) == digest, column
    assert len(editions.FORMAT_1_ANSWERS) == 95
