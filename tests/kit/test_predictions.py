"""Which predictions are right, over every question and every draw of its numbers."""

import json
import math
import re
from dataclasses import asdict
from functools import cache

import pytest

from labs.grading import editions, notebooks
from labs.grading.work import Attempt
from labs.kit import checking, comparisons
from labs.kit.errors import UsageError
from labs.kit.lab import PACKAGE_FOLDER, all_labs, find_lab
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, read
from labs.kit.questions import (
    Derivable,
    is_right,
    is_too_rough,
    mark_derivable,
)
from labs.kit.results import Mark, Result
from labs.kit.storage import saved_notebook, starting
from labs.kit.storage.identity import Identity
from labs.kit.storage.workfolder import WorkFolder
from labs.timing import LAB

UNITS = {"Size": BYTES, "Time": TIME, "Share": SHARE, "Ratio": RATIO, "Count": COUNT}
SYNC = LAB.exercise("synchronize")


def every_draw(exercise, chosen=()):
    offered = []

    def draw(*options):
        offered.append(len(options))
        return options[chosen[len(offered) - 1] if len(offered) <= len(chosen) else 0]

    question = exercise.question(draw)
    if len(offered) == len(chosen):
        return [question]
    choices = range(offered[len(chosen)])
    return [each for choice in choices for each in every_draw(exercise, (*chosen, choice))]


@cache
def questions():
    return [
        each for lab in all_labs() for exercise in lab.exercises for each in every_draw(exercise)
    ]


def derivable():
    return [question for question in questions() if isinstance(question, Derivable)]


def rounded(value, figures):
    return float(f"{value:.{figures}g}")


@pytest.mark.parametrize(
    ("unit", "answer", "right", "wrong"),
    [
        (RATIO, 1.98, ["2x", "1.97"], ["1.9x", "2.1x", "1.95"]),
        (SHARE, 0.405, ["40%", "41%"], ["39%", "42%"]),
        (SHARE, 0.125, ["12%", "13%", "1/8"], ["10%"]),
        (COUNT, 41_943_040, ["42M", "41.9M", "40 * 2^20"], ["40M", "41M", "41,943,041"]),
        (COUNT, 2048, ["2000", "2050"], ["2047", "2100"]),
        (COUNT, 777, ["777"], ["780", "776"]),
        (COUNT, 16 / 3, ["5.3", "16/3"], ["5"]),
        (BYTES, 12 * 2**20, ["13 MB", "12.6 MB", "0.012 GiB"], ["12 MB", "13 MiB"]),
        (BYTES, 13.1e6, ["13 MB", "12 MiB"], ["12 MB"]),
    ],
)
def test_two_figures_are_enough_but_a_small_count_is_exact(unit, answer, right, wrong):
    question = Derivable("How much?", unit, answer, working="")
    assert [each for each in right + wrong if is_right(question, read(each, unit))] == right


def test_a_rounding_that_a_mistake_shares_gets_a_request_for_more_figures():
    question = Derivable("How long?", TIME, 1154e-6, "It is 1,154.", [(1160e-6, "Launch.")])
    earned, text = mark_derivable(question, 1.2e-3, reveal=True)
    assert not earned and "more figures" in text and "Launch" not in text and "1,154" not in text
    assert mark_derivable(question, 1.15e-3, reveal=False)[0]
    assert "Launch" in mark_derivable(question, 1.16e-3, reveal=False)[1]


@pytest.mark.parametrize(
    ("unit", "answer", "typed", "is_one_figure"),
    [
        (SHARE, 0.0625, "6%", True),
        (SHARE, 0.0625, "7%", False),
        (BYTES, 37 * 2**20, "40 MiB", True),
        (COUNT, 7300, "7000", True),
        (COUNT, 128, "100", False),  # two figures would not do either
    ],
)
def test_one_figure_is_called_too_rough_only_where_the_answer_is_shown(
    unit, answer, typed, is_one_figure
):
    question = Derivable("How much?", unit, answer, working="")
    earned, text = mark_derivable(question, read(typed, unit), reveal=True)
    assert not earned and ("two are needed" in text) == is_one_figure
    assert mark_derivable(question, read(typed, unit), reveal=False)[1].endswith("is not right.")


def test_a_rounded_mistake_is_named_only_if_it_could_be_no_other():
    question = Derivable("How long?", TIME, 7, "", [(3.14, "A."), (3.06, "B."), (5.24, "C.")])
    assert mark_derivable(question, 3.1, reveal=False)[1] == "3.1 s is not right."
    assert mark_derivable(question, 5.2, reveal=False)[1] == "5.2 s is not right. C."


def test_megabytes_for_mebibytes_is_named_and_the_answer_can_be_withheld():
    question = Derivable("How much?", BYTES, 12 * 2**20, working="It is 12 MiB.")
    earned, text = mark_derivable(question, 12e6, reveal=False)
    assert not earned and "MB and MiB" in text and "It is" not in text
    assert "It is 12 MiB." in mark_derivable(question, 12e6, reveal=True)[1]
    assert "MB and MiB" not in mark_derivable(question, 12.1e6, reveal=False)[1]


def test_every_answer_can_be_given_to_two_figures_or_else_is_asked_for_more():
    for question in derivable():
        answer = question.answer
        is_exact = question.unit is COUNT and answer < 1000 and answer % 1 == 0
        for figures in (2, 3, 4):
            value = rounded(answer, figures)
            if not is_exact and not is_right(question, value):
                gaps = [abs(wrong / value - 1) for wrong, _ in question.mistakes]
                assert is_too_rough(question, value) and min(gaps) <= 5 / 10**figures
                assert figures == 2 or question.unit is COUNT
        assert is_right(question, answer), question.text
        assert not any(is_right(question, wrong) for wrong, _ in question.mistakes), question.text


def was_right_in_the_first_release(question, value):
    answer = question.answer
    if any(abs(value - wrong) < abs(value - answer) for wrong, _ in question.mistakes):
        return False
    if question.unit is COUNT:
        return any(math.isclose(value, rounded(answer, figures)) for figures in range(3, 18))
    return math.isclose(value, answer, rel_tol=0.01)


def test_no_value_that_was_right_has_become_wrong():
    for question in derivable():
        answer = question.answer
        values = [answer * 0.99, answer / 0.99, answer * 1.01, answer + 1, answer - 1]
        values += [rounded(answer, figures) for figures in range(1, 12)]
        values += [(answer + wrong) / 2 for wrong, _ in question.mistakes]
        lost = [value for value in values if not is_right(question, value)]
        assert not any(was_right_in_the_first_release(question, value) for value in lost)


def test_the_key_alone_marks_a_value_after_a_trip_through_json():
    for question in derivable()[::20]:
        key = json.loads(json.dumps(asdict(question.key), allow_nan=False))
        assert any(low <= question.answer <= high for low, high in key["right"])
        for (wrong, text), kept in zip(question.mistakes, key["mistakes"], strict=False):
            assert kept["text"] == text
            assert any(low <= wrong <= high for low, high in kept["intervals"])


def test_every_ratio_question_says_which_way_it_goes():
    for text in (each.text for each in questions() if each.unit is RATIO):
        assert comparisons.asked_for(text) or "times as many bytes" in text


def format_examples():
    """Each with the units that it is shown for."""
    root = PACKAGE_FOLDER.parent
    found = [(unit.example, [unit]) for unit in UNITS.values()]
    commands = (root / "docs/commands.md").read_text(encoding="utf-8")
    for kind, row in re.findall(rf"(?m)^\| ({'|'.join(UNITS)}) \|(.*)", commands):
        found += [(text, [UNITS[kind]]) for text in re.findall("`(.*?)`", row)]
    pages = [*root.glob("*.md"), *root.glob("docs/*.md"), *root.glob("chapters/source/*.md")]
    pages += [*root.glob("labs/cli.py"), *root.glob("labs/kit/workspace.py")]
    for text in (page.read_text(encoding="utf-8") for page in pages):
        shown = re.findall(r"""predict\("\w+", "?(.*?)"?\)""", text)
        shown += re.findall(r"labs predict \w+ \w+ ['\"]?(\d[^#`'\"\n]*)", text)
        for line in re.findall(
            r"(?:Save a prediction, such as|Such as|Type \[predictions).*\n.*", text
        ):
            shown += re.findall(r"""["'](\w[^"']*)["']""", line)
        found += [(each, list(UNITS.values())) for each in shown]
    return found


def test_no_format_example_is_any_questions_answer():
    examples = format_examples()
    assert {"73*100", "73 * 100", "2 * 73 * 50", "1 in 270", "730"} <= dict(examples).keys()
    for text, units in examples:
        for unit in units:
            asked = [each for each in questions() if each.unit is unit]
            try:
                value = read(text, unit)
            except UsageError:
                continue
            for each in asked:
                if isinstance(each, Derivable):
                    assert not is_right(each, value), (text, each.text)
                else:
                    assert not math.isclose(value, each.model, rel_tol=0.1), (text, each.text)


@pytest.fixture
def work(tmp_path):
    work = WorkFolder(tmp_path, LAB)
    starting.start(work, student="ada")
    return work


def test_saving_shows_the_question_and_how_the_answer_was_read(work):
    said = starting.predict(work, SYNC, "900 + 150 + 4 microseconds")
    assert work.identity().pose(SYNC).text in said and "= 1.054 ms." in said
    assert "more figures" in starting.predict(work, SYNC, "1.1 ms")
    assert "= 0.5× as long." in starting.predict(work, LAB.exercise("device_clock"), "2x faster")


def test_an_unclear_prediction_is_not_saved(work):
    with pytest.raises(UsageError, match=r"two numbers.*Nothing was saved"):
        starting.predict(work, SYNC, "1 or 2 ms")
    assert not work.events(SYNC)


def test_an_answer_for_the_books_numbers_is_told_that_yours_differ(work):
    assert "differ from the book's" in starting.predict(work, SYNC, "704 µs")
    mark = checking.mark_prediction(LAB, SYNC, work.identity(), work.events(SYNC, "predict"))
    assert not mark.earned and "yours differ" in mark.text and "900 µs" in mark.text


def earns_from_cells(lab, question, *typed):
    exercise = lab.exercise_asking(question)
    sources = [f"%%writefile work/{lab.name}/{exercise.filename}\n{lab.solution(exercise)}"]
    sources += [f"lab.predict({question!r}, {each!r})" for each in typed]
    (work,) = notebooks.read({"cells": [{"cell_type": "code", "source": s} for s in sources]})
    made = work.attempts[exercise.name].predictions
    return checking.mark_prediction(lab, exercise, Identity(), made).earned


@pytest.mark.parametrize(
    ("lab", "question", "typed", "earns"),
    [
        ("timing", "mean_time", ["4,2 ms"], True),
        ("timing", "mean_time", ["4,9 ms"], False),
        ("timing", "host_over_device", ["1,5"], True),
        ("timing", "pool_size", ["7", "6"], False),
        ("timing", "pool_size", ["6", "3 + 4"], True),
        ("double_buffering", "overlap_gain", ["1.98x less time"], True),
    ],
)
def test_a_cell_that_was_never_run_earns_what_it_did(lab, question, typed, earns):
    assert earns_from_cells(find_lab(lab), question, *typed) == earns


def test_a_cell_that_was_run_keeps_the_reading_that_it_was_shown(tmp_path):
    work = WorkFolder(tmp_path, find_lab("double_buffering"))
    exercise = work.lab.exercise_asking("overlap_gain")
    starting.start(work)
    starting.predict(work, exercise, "1.98x slower")
    cell = {"cell_type": "code", "source": "lab.predict('overlap_gain', '1.98x slower')"}
    assert (
        saved_notebook.read({"cells": [cell]}).prediction_in_cell(work.history(), exercise) is None
    )


def test_a_point_gained_by_two_figures_does_not_look_like_tampering():
    result = Result(LAB.name, SYNC, "passed")
    result.marks = [Mark("prediction", True, ""), Mark("values", True, "")]

    def claimed(**event):
        return editions.claimed_today(Attempt("", [event], 1, Identity(), None), result)

    assert claimed(right=False, edition="0.1.0+older") == claimed() == 2
    assert claimed(right=True, edition="0.1.0+older") == 1
