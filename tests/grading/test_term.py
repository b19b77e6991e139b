"""One output folder through a term: late files, regrades, new editions and killed checks."""

import json
import os
import shlex
import shutil
import signal
import zipfile
from dataclasses import replace

import pytest

from labs.grading import jobs, rechecking, run
from labs.grading.rechecking import failure
from labs.kit.errors import UsageError
from labs.kit.results import Result
from tests.grading.classroom import gradebook, rows, submitted, write
from tests.grading.term import LATER, SETTING, work
from tools.project import ROOT

ROSTER = "student,name\nant,Ann Ant\nbee,Bob Bee\ncod,Cy Cod\n"
CLASS = {"annant_1_51_a.json": work("ant"), "bobbee_2_52_a.json": work("bee", ["weights"])}
LATE = {"cycod_LATE_3_53_a.json": work("cod")}
USUAL = SETTING.format(more="")


@pytest.mark.parametrize("roster", [ROSTER, None])
def test_a_late_file_is_added_and_everyone_else_stays(term, roster):
    term.grade(CLASS, roster=roster, overrides="bee,kv_cache,3,Unclear")
    page = (term.out / "feedback/bee.html").read_bytes()
    (term.folder / "1.zip").unlink()
    assert term.grade(LATE, setting="") == {"ant": "10", "bee": "6", "cod": "10"}
    assert (term.out / "feedback/bee.html").read_bytes() == page
    assert len(zipfile.ZipFile(term.out / "feedback-canvas.zip").namelist()) == 3
    assert term.grade(CLASS | LATE, roster=roster) == {"ant": "10", "bee": "6", "cod": "10"}
    assert term.notes("ant") == ""


def test_an_override_of_one_exercise_makes_no_total(term):
    assert term.grade(CLASS, roster=ROSTER, overrides="cod,weights,6,Shown")["cod"] == ""
    assert "no total" in term.notes("cod")
    assert term.grade(roster=ROSTER, overrides="cod,weights,6\ncod,kv_cache,1")["cod"] == "7"


@pytest.mark.parametrize(
    ("setting", "files"),
    [
        (USUAL.replace("Set 1", "Set 2"), LATE),
        (USUAL.replace('"t"', '"next term"'), LATE),
        (USUAL.replace("weights", "peak").replace("kv_cache", "zero"), LATE),
        (USUAL + "[labs.timing]", LATE),
        ("", {"cod.json": submitted("cod")}),
    ],
    ids=["title", "seed", "exercises", "labs", "no file"],
)
def test_another_assignment_is_refused_before_anything_changes(term, setting, files):
    term.grade(CLASS, overrides="bee,total,1,Late")
    before = term.files()
    with pytest.raises(UsageError, match="another assignment"):
        term.grade(files, setting=setting)
    assert term.files() == before


def test_a_corrected_assignment_is_the_same_one(term):
    term.grade(CLASS)
    assert term.grade(setting=USUAL.replace("= 6", "= 2"))["bee"] == "5"
    assert "Changed since the last run: ant (10 of 10 to 6 of 6), bee (7 of 10 to" in term.said
    assert "Lower" not in term.said
    assert term.grade(setting=USUAL.replace("Set 1", "Set one"), amend=True)["bee"] == "7"


def test_a_newer_upload_that_scores_less_is_flagged_with_both_scores(term):
    term.grade(CLASS)
    assert term.grade({"annant_1_60_a.json": work("ant", ["kv_cache"], LATER)})["ant"] == "8"
    assert "scores 8. The older annant_1_51_a.json would score 10." in term.notes("ant")
    assert term.grade(CLASS)["ant"] == "8"  # the order of the runs decides nothing


def test_a_file_that_came_by_email_joins_its_learners_account(term):
    term.grade(CLASS)
    assert term.grade({"a.json": work("bee", time=LATER), "b.json": work("cod")})["bee"] == "10"
    assert term.column("canvas.csv", "ID") == ["", "1", "2", ""]
    assert term.grade(CLASS) == dict.fromkeys(["ant", "bee", "cod"], "10")


def test_a_broken_second_upload_costs_nothing(term):
    term.grade(CLASS)
    assert term.grade(LATE | {"annant_1_60_a.json": work("ant")[:99]})["ant"] == "10"
    assert "cut off" in term.notes("ant")


def test_a_file_that_is_renamed_for_its_owner_leaves_no_row_behind(term):
    assert "who" in term.grade({"x.json": work("who"), "bee.json": work("bee")}, roster=ROSTER)
    totals = term.grade({"ant.json": work("who"), "bee.json": work("bee")}, roster=ROSTER)
    assert totals == {"ant": "10", "bee": "10", "cod": ""}
    assert not (term.out / "feedback/who.html").exists()


def test_a_late_copy_of_a_classmates_file_does_not_displace_it(term):
    term.grade({"ant.json": work("ant"), "bee.json": work("bee")})
    assert term.grade({"cod_3_53_a.json": work("ant")}) == dict.fromkeys(
        ["ant", "bee", "cod"], "10"
    )


def test_a_fall_under_a_new_edition_is_flagged_until_it_is_ruled_on(term, monkeypatch):
    term.grade(CLASS)
    check = rechecking.check_code

    def stricter(lab, exercise, *rest):
        marks = failure(exercise, "", "Wrong.").marks
        result = check(lab, exercise, *rest)
        return replace(result, marks=marks) if exercise.name == "weights" else result

    monkeypatch.setattr(jobs, "edition", lambda: "corrected")
    monkeypatch.setattr(rechecking, "check_code", stricter)
    assert term.grade(LATE) == {"ant": "7", "bee": "7", "cod": "7"}
    assert "ant (10 to 7)" in term.said and "bee" not in term.said
    term.grade()
    assert "lowered: An earlier run gave 100%, and this one gives 70%." in term.notes("ant")
    term.grade(overrides="ant,total,+0,The new check is right")
    assert "lowered" not in term.notes("ant")


def test_overrides_that_a_new_file_lacks_are_kept_aside_and_counted(term):
    term.grade(CLASS, overrides="bee,total,9,Talked")
    mine = write(term.folder, {"mine.csv": "student,exercise,score\nant,total,+1\n"}) / "mine.csv"
    said = " ".join(run.grade(term.folder / "1.zip", term.out, run.Options(overrides=mine)))
    assert "no longer apply: 1" in said and "bee (9 to 7)" in said
    assert "Talked" in (term.out / "overrides.before-1.csv").read_text()
    assert term.grade() == {"ant": "11", "bee": "7"}


@pytest.mark.parametrize("what", ["check", "job"])
@pytest.mark.parametrize("kills", [1, 2])
def test_a_killed_check_is_retried_then_flagged_and_never_kept(term, monkeypatch, what, kills):
    check, tally = rechecking.check_code, term.folder / "kills"
    tally.write_text("")

    def unlucky(lab, exercise, *rest):
        if exercise.name != "weights" or len(tally.read_text()) == kills:
            return check(lab, exercise, *rest)
        tally.write_text(tally.read_text() + "x")
        if what == "job":
            os.kill(os.getpid(), signal.SIGKILL)
        marks = failure(exercise, "killed", "It was killed.").marks
        return Result(lab.name, exercise, "failed", marks=marks, stopped_by="killed")

    monkeypatch.setattr(rechecking, "check_code", unlucky)
    assert term.grade({"ant_1_51_a.json": work("ant")}) == {"ant": "10" if kills == 1 else "7"}
    assert ("killed twice" in term.notes("ant")) == (kills == 2)
    assert not any("killed" in f.read_text() for f in term.out.glob(".grading/verdicts/*"))
    assert term.grade() == {"ant": "10"} and term.notes("ant") == ""


def test_two_labs_may_come_in_two_files_and_one_alone_is_flagged(term):
    files = CLASS | {"annant_1_60_a.json": submitted("ant", course="t")}
    assert term.grade(files, setting=USUAL + "[labs.timing]\nsynchronize = 5")["ant"] == "15"
    assert term.notes("ant") == "" and "missing lab: No work on timing" in term.notes("bee")
    assert "No work on timing" in (term.out / "feedback/bee.html").read_text()


def test_work_on_a_handout_that_had_no_seed_grades_as_it_did(term):
    seedless = USUAL.replace('course = "t"', "")
    assert term.grade({"a_1_51_a.json": work("a", course=None)}, setting=seedless) == {"a": "10"}
    assert term.notes("a") == ""
    term.grade({"b_2_52_a.json": work("b", course="any-term")}, setting=seedless)
    assert "no course seed" in term.notes("a") and term.notes("b") == ""


def test_the_command_that_sample_prints_can_be_pasted(labs):
    command = labs("sample", "memory", "--size", "1", "--out", "my class's $HOME").stdout
    assert shlex.split(command.splitlines()[-1])[2] == "my class's $HOME/submissions.zip"


@pytest.fixture
def released(term):
    """A folder of format 1, with overrides of totals and of exercises."""
    shutil.unpack_archive(ROOT / "tests/stored/class-2.zip", term.folder)
    (term.folder / "graded").rename(term.out)
    term.given = {
        "setting": (term.folder / "assignment.toml").read_text(),
        "roster": (term.folder / "roster.csv").read_text(),
    }
    with zipfile.ZipFile(term.folder / "submissions.zip") as download:
        term.uploads = {name: download.read(name) for name in download.namelist()}
    return term


def test_a_folder_of_format_1_takes_a_late_file_and_keeps_the_rest(released):
    before = gradebook(released.out)
    pages = {path: path.read_bytes() for path in released.out.glob("feedback/*")}
    late = {"sample_1009_60000_a.json": work("s0009", course="sample-term")}
    for _ in range(2):
        totals = released.grade(late, **released.given)
        assert totals == {name: row["total"] for name, row in before.items()} | {"s0009": "5"}
        assert "published solution" in released.notes("s0005")
    changed = [path.stem for path, page in pages.items() if path.read_bytes() != page]
    assert (
        changed == ["s0009"] and rows(released.out / "canvas.csv")[2]["Sample assignment"] == "13.5"
    )
    assert len(zipfile.ZipFile(released.out / "feedback-canvas.zip").namelist()) == 11
    assert not list(released.out.glob("*.before-*"))
    assert released.grade(released.uploads, **released.given) == totals
    assert (released.out / "staff/s0001.html").exists()


def test_scores_from_format_1_follow_a_corrected_weight(released):
    released.given["setting"] = released.given["setting"].replace("recompute = 3", "recompute = 6")
    with pytest.raises(UsageError, match="s0003,total,10,Two days late: it was out of 15"):
        released.grade({"sample_1009_60000_a.json": work("s0009")}, **released.given)
    released.given["overrides"] = "s0003,total,10 of 18"
    totals = released.grade({"sample_1009_60000_a.json": work("s0009")}, **released.given)
    assert totals["s0006"] == "18" and "upload not kept" in released.notes("s0006")


def test_a_regrade_counts_on_a_total_that_format_1_overrode(released):
    with (released.out / "overrides.csv").open("a") as file:
        file.write("s0003,weights,2,Regraded\n")
    totals = released.grade(released.uploads, **released.given)
    assert (totals["s0003"], totals["s0011"], totals["s0009"]) == ("11", "16", "")
    assert "lowered" in released.notes("s0009")


def test_a_folder_of_format_1_refuses_another_assignment_and_asks_for_its_roster(released):
    before = released.files()
    with pytest.raises(UsageError, match="its title is 'Sample assignment'"):
        released.grade(LATE, roster=released.given["roster"])
    with pytest.raises(UsageError, match="with --roster"):
        released.grade(LATE, setting="")
    assert released.files() == before


def test_no_verdict_of_format_1_is_trusted(released, monkeypatch):
    monkeypatch.setattr(jobs, "edition", lambda: "0.1.0+1c84caa67f")  # which wrote them
    crash = {
        "marks": [{"name": "values", "earned": False, "text": "Killed."}],
        "stopped_by": "crash",
    }
    for file in released.out.glob(".grading/verdicts/*"):
        file.write_text(f"{file.read_text()}\n{json.dumps(['weights', crash])}")
    assert released.grade(released.uploads, **released.given)["s0006"] == "15"


def test_a_stored_ledger_still_opens_whole(term):
    """It holds each `Work` as JSON, so a change to that class needs a migration."""
    shutil.unpack_archive(ROOT / "tests/stored/ledger-1.zip", term.out)
    assert term.grade(LATE, setting="") == {"ant": "9", "bee": "6", "cod": "9"}
    assert "since the last run" not in term.said and "Lower" not in term.said


def test_a_check_that_really_dies_of_sigkill_is_flagged(term):
    dies = work("ant").replace("# ant", "import os; os.kill(os.getpid(), 9)", 1)
    assert term.grade({"ant_1_51_a.json": dies}) == {"ant": "7"}
    assert "killed twice, the second time alone: weights" in term.notes("ant")
