"""What Canvas and Moodle send, and what goes back to them."""

import zipfile

import pytest

from tests.grading.classroom import rows
from tests.grading.term import work

CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Set 1 (77),Midterm (78)\n"
    "    Points Possible,,,,,100.00,50.00\n"
    '"Ant, Ann",1001,,ant,A,{},40\n"Bee, Bob",1002,,bee,A,{},40\n"Cod, Cy",1003,,cod,B,{},40\n'
)
UNGRADED = CANVAS.format("", "", "")
FROM_CANVAS = {
    "antann_1001_51_a.json": work("ant"),
    "beebob_1002_52_a.json": work("bee", ["weights"]),
}
FROM_MOODLE = {
    "Ann Ant_31_assignsubmission_file/a.json": work("ant"),
    "Bob Bee_32_assignsubmission_file/a.json": work("bee", ["weights"]),
}
WORKSHEET = (
    "Identifier,Full name,Email address,Status,Grade,Maximum grade,Grade can be changed,"
    "Last modified (submission),Last modified (grade)\n"
    'Participant 31,Ann Ant,ant@x.edu,Submitted,,25.00,Yes,"Monday, 1 February 2027, 9:00 AM",-\n'
    'Participant 32,Bob Bee,bee@x.edu,Submitted,,25.00,Yes,"Monday, 1 February 2027, 9:00 PM",-\n'
    "Participant 33,Cy Cod,cod@x.edu,No submission,12.00,25.00,Yes,-,-\n"
)
GERMAN = (
    "ID,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Bewertung kann geändert "
    "werden,Zuletzt geändert (Abgabe),Zuletzt geändert (Bewertung),Feedback als Kommentar\n"
    'Teilnehmer/in31,Ann Ant,ant@x.edu,Abgegeben,,"25,00",Ja,"Montag, 1. Februar 2027, 09:00",-,\n'
    'Teilnehmer/in32,Bob Bee,bee@x.edu,Abgegeben,,"25,00",Ja,"Montag, 1. Februar 2027, 21:00",-,\n'
    'Teilnehmer/in33,Cy Cod,cod@x.edu,Keine Abgabe,"12,00","25,00",Ja,-,-,\n'
)
RULE = "due = 2027-02-01T12:00:00+01:00\n[late]\npercent_per_day = 20"


def for_canvas(term):
    return term.column("canvas.csv", "Set 1 (77)")


def names_in(term, file):
    return zipfile.ZipFile(term.out / file).namelist()


def test_totals_are_scaled_to_canvass_maximum(term):
    assert term.grade(FROM_CANVAS, roster=UNGRADED)["bee"] == "7"
    assert for_canvas(term) == ["100", "100", "70", ""] and "out of 100" in term.said


def test_a_roster_that_has_lost_the_maximum_says_so(term):
    term.grade(FROM_CANVAS, roster=UNGRADED.replace("    Points Possible,,,,,100.00,50.00\n", ""))
    assert for_canvas(term) == ["10", "10", "7", ""] and "gives no maximum" in term.said


def test_grades_that_canvas_already_has_are_kept(term):
    term.grade(FROM_CANVAS, roster=CANVAS.format("EX", "85.00", "40.00"))
    assert for_canvas(term)[1:] == ["EX", "85.00", "40.00"]
    assert "excused" in term.notes("ant") and "has 85.00" in term.notes("bee")
    term.grade(roster=CANVAS.format("0.00", "85.00", ""), overrides="bee,total,7\ncod,total,EX")
    assert for_canvas(term)[1:] == ["100", "70", "EX"] and "has 0.00" in term.notes("ant")


def test_a_grade_that_came_from_this_folder_is_replaced(term):
    term.grade(FROM_CANVAS, roster=UNGRADED)
    term.grade(roster=CANVAS.format("100.00", "70.00", ""), overrides="bee,total,-1")
    assert for_canvas(term)[1:] == ["100", "60", ""] and "roster" not in term.notes("bee")


def test_a_remembered_roster_writes_no_old_grade_back(term):
    term.grade(FROM_CANVAS, roster=CANVAS.format("", "", "40.00"))
    term.grade()
    assert term.column("canvas.csv", "ID") == ["", "1001", "1002"]


def test_a_title_that_canvas_does_not_have_is_pointed_out(term):
    term.grade(FROM_CANVAS, roster=UNGRADED.replace("Set 1", "Problem set 1"))
    assert "If it is called 'Problem set 1'" in term.said


def test_the_account_decides_when_a_name_has_a_digit(term):
    totals = term.grade({"antann2_LATE_1001_51_bee.json": work("bee")}, roster=UNGRADED)
    assert totals == {"ant": "10", "bee": "", "cod": ""} and "id differs" in term.notes("ant")


def test_a_canvas_group_is_pointed_out_and_shares_once_it_is_named(term):
    files = {"team2_1001_51_a.json": work("bee")}
    assert list(term.grade(files, roster=UNGRADED).values()) == ["10", "", ""]
    assert "looks like a group" in term.notes("ant") and "`group` rows" in term.said
    totals = term.grade(roster=UNGRADED, overrides="ant,group,2\nbee,group,2")
    assert list(totals.values()) == ["10", "10", ""] and term.notes("ant") == "With bee."


def test_an_anonymous_download_goes_by_typed_ids_and_gets_its_feedback_back(term):
    files = {
        "LATE_anon_aB3xY_51_a.json": work("ant"),
        "anon_7Rtt2_52_a.json": work("bee"),
        "anon_12345_53_a.json": work("bee", ["weights"]),
    }
    totals = term.grade(files, roster=UNGRADED)
    assert (totals["ant"], totals["bee"], len(totals)) == ("10", "", 5)  # two claim to be bee
    assert "anonymously" in term.said and "late" in term.notes("ant")
    assert "anon_aB3xY_51_feedback.html" in names_in(term, "feedback-canvas.zip")


def test_a_worksheet_is_scaled_keeps_its_grades_and_gives_the_times(term):
    term.grade(FROM_MOODLE, roster=WORKSHEET, more=RULE)
    assert term.column("moodle.csv", "Grade") == ["25", "12.5", "12.00"]
    assert "UTC+01:00" in term.said and "out of 25" in term.said
    assert "learner_32_assignsubmission_file_feedback.html" in names_in(term, "feedback-moodle.zip")


@pytest.mark.parametrize("first", ["ID", "Kennung"])
def test_a_translated_worksheet_is_filled_in_and_its_times_are_asked_for(term, first):
    roster = GERMAN.replace("ID", first, 1)
    term.grade(FROM_MOODLE, roster=roster, more=RULE)
    assert term.column("moodle.csv", "Bewertung") == ["25", "17,5", "12,00"]
    assert ",".join(rows(term.out / "moodle.csv")[0]) == roster.partition("\n")[0]
    assert "cannot be read as a time" in term.notes("bee@x.edu")


def test_a_grade_export_keeps_its_grades_and_touches_no_other(term):
    export = (
        "First name,Last name,Email address,Assignment: Set 1 (Real),Course total (Real)\n"
        "Ann,Ant,ant@x.edu,-,80.00\nBob,Bee,bee@x.edu,-,80.00\nCy,Cod,cod@x.edu,12.00,92.00\n"
    )
    term.grade(FROM_MOODLE, roster=export)
    assert "set `out_of`" in term.said
    term.grade(roster=export, more="out_of = 20")
    assert term.column("moodle.csv", "Assignment: Set 1 (Real)") == ["20", "14", "12.00"]
    assert len(rows(term.out / "moodle.csv")[0]) == 4


def test_a_moodle_teams_number_is_not_taken_for_a_participants(term):
    files = {"Team red_32_assignsubmission_file/a.json": work("cod")}
    assert list(term.grade(files, roster=WORKSHEET).values()) == ["", "", "10"]
    assert "looks like a group" in term.notes("cod@x.edu")
    teams = WORKSHEET.replace("Status,", "Status,Group,").replace("Submitted,", "x,Default group,")
    teams = teams.replace("Default group", "Team red", 1).replace("No submission,", "x,Team red,")
    assert list(term.grade(roster=teams).values()) == ["10", "", "10"]
    assert term.notes("ant@x.edu") == "With cod@x.edu."
