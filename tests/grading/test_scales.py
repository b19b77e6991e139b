"""New weights, in a folder that has grades and overrides on the old ones."""

import re

import pytest

from labs.kit.errors import UsageError
from tests.grading.term import SETTING, work

CLASS = {"ant.json": work("ant"), "bee.json": work("bee", ["weights"])}


def weighted(weights, kv_cache):
    heading = SETTING.format(more="").partition("weights")[0]
    return f"{heading}weights = {weights}\nkv_cache = {kv_cache}\n"


@pytest.mark.parametrize(
    ("setting", "totals"), [(weighted(60, 40), ["80", "95"]), (weighted(3, 2), ["4", "4.75"])]
)
def test_marks_on_an_old_scale_get_a_question_whose_answer_keeps_the_share(term, setting, totals):
    rows = "ant,total,{}\nbee,weights,{}\nbee,total,{}\n*,kv_cache,+0"
    term.grade(CLASS, overrides=rows.format(8, "6/6", -0.5))
    before = term.files()
    with pytest.raises(UsageError, match="weights have changed") as error:
        term.grade(setting=setting)
    assert term.files() == before
    answers = re.findall(r"`([^`]+)` for the same share", str(error.value))
    assert answers == ["80%", "100%", "deduct 5%"]
    for _ in range(2):
        assert list(term.grade(setting=setting, overrides=rows.format(*answers)).values()) == totals
        assert "Lower" not in term.said and "lowered" not in term.said


def test_an_exercises_marks_are_asked_about_though_the_sum_is_the_same(term):
    term.grade(CLASS, overrides="bee,kv_cache,4\nant,total,8")
    with pytest.raises(UsageError, match="`4 of 6` for the same marks") as error:
        term.grade(setting=weighted(4, 6))
    assert "ant,total" not in str(error.value)


def test_keeping_the_marks_on_a_larger_scale_is_seen_as_a_fall(term):
    term.grade(CLASS, overrides="ant,total,8")
    assert term.grade(setting=weighted(60, 40), overrides="ant,total,8 of 100")["ant"] == "8"
    assert "Lower than in the last run: ant (8 of 10 to 8 of 100)." in term.said
    assert "gave 80%, and this one gives 8%" in term.notes("ant")


@pytest.mark.parametrize("restated", ["50%", "10"])
def test_a_total_keeps_the_regrade_that_it_followed(term, restated):
    term.grade(CLASS, overrides="bee,total,5")
    assert term.grade(overrides="bee,weights,100%\nbee,total,5")["bee"] == "8"
    for _ in range(2):
        rows = f"bee,weights,100%\nbee,total,{restated}"
        assert term.grade(setting=weighted(12, 8), overrides=rows)["bee"] == "16"


def test_a_smaller_share_is_flagged_though_the_number_rose(term):
    term.grade(CLASS)
    for _ in range(2):
        assert term.grade(setting=weighted(16, 4)) == {"ant": "20", "bee": "12"}
        assert "gave 70%, and this one gives 60%" in term.notes("bee") and term.notes("ant") == ""


def test_rounding_is_no_fall(term):
    assert term.grade(CLASS, setting=weighted(0.75, 0.5))["bee"] == "0.88"
    assert term.grade(setting=weighted(60, 40))["bee"] == "70"
    assert "Lower" not in term.said and term.notes("bee") == ""


def test_a_total_imported_on_the_old_scale_is_still_known_as_ours(term):
    roster = (
        "Student,ID,SIS Login ID,Section,Set 1 (7)\nPoints Possible,,,,50\nBob Bee,2,bee,A,{}\n"
    )
    term.grade({"bee.json": CLASS["bee.json"]}, roster=roster.format(""))
    term.grade(setting=weighted(16, 4), roster=roster.format(35))
    assert term.column("canvas.csv", "Set 1 (7)") == ["50", "30"]
