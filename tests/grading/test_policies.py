"""Overrides, excusals, the late rule and groups."""

from zoneinfo import ZoneInfo

import pytest

from labs.grading import times
from labs.kit.errors import UsageError
from tests.grading.term import LATER, work

ROSTER = "student,name,Team\nant,Ann Ant,red\nbee,Bob Bee,\ncod,Cy Cod,Red\n"
CLASS = {"ant.json": work("ant"), "bee.json": work("bee", ["weights"])}
DUE = 'due = 2027-02-12T17:00:00\ntimezone = "America/New_York"\n'
RULE = DUE + "[late]\npercent_per_day = 10\nmax_days = 3\n"


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("bee,total,-2\nbee,total,add 0.5", ["10", "5.5", ""]),
        ("bee,total,-10%\nant,total,85%", ["8.5", "6", ""]),
        ('bee,total,"7,5"\nant,total,9/10', ["9", "7.5", ""]),
        ("bee,total,-9\nant,total,20,Extra credit", ["20", "0", ""]),
        ("*,total,+1", ["11", "8", ""]),
        ("*,weights,+1", ["10", "8", ""]),
        ("*,weights,6\nant,weights,5", ["9", "10", ""]),
        ("bee,weights,excused", ["10", "10", ""]),
        ("*,kv_cache,EX", ["10", "5", ""]),
        ("cod,total,Excused\nBob Bee,total,EX", ["10", "EX", "EX"]),
        ("bee,total,5,Late\nbee,weights,6,Regraded", ["10", "8", ""]),
        ("bee,weights,6,Regraded\nbee,total,5,Late", ["10", "5", ""]),
        ("bee,total,0,Copied\n*,weights,6", ["10", "0", ""]),
        ("bee,total,10,Ill\n*,weights,6", ["10", "10", ""]),
        ("ant,group,a\ncod,group,A\ncod,total,-1", ["10", "7", "9"]),
    ],
)
def test_what_overrides_do(term, rows, totals):
    for _ in range(2):
        assert list(term.grade(CLASS, roster=ROSTER, overrides=rows).values()) == totals


def test_a_total_for_lateness_and_a_later_regrade_both_count_in_either_order(term):
    assert term.grade(CLASS, overrides="bee,total,5,Late")["bee"] == "5"
    for _ in range(2):
        assert term.grade(overrides="bee,weights,5,Regraded\nbee,total,5,Late")["bee"] == "7"
    assert "from 7 to 9" in (term.out / "feedback/bee.html").read_text()
    assert term.grade(overrides="bee,weights,5,Regraded\nbee,total,6,Late")["bee"] == "6"


@pytest.mark.parametrize(
    ("row", "question"),
    [
        ("ant,total,7,5", "Did you mean 7.5?"),
        ("ant,weights,-0,25", "Did you mean -0.25?"),
        ("ant,total,7,5,Late", "write 7,5 as 7.5"),
        ("ant,total,85", "Did you mean 85%?"),
        ("ant,total,-20", "Did you mean -20%?"),
        ("ant,total,85/100", "out of 10"),
        ("ant,total,,Late", "must be a number"),
        ("everyone,total,+1", "write *"),
        ("1.23E+11,total,1", "rounded"),
        ("ant,due,2", "2 days, or 2 hours?"),
        ("ant,due,2027-02-10", "before the deadline, 2027-02-12 17:00"),
        ("*,due,2027-02-12 09:00", "before the deadline"),
        ("ant,due,03/02/2027", "more than one date"),
        ('ant,total,7,"Late\nbee,total,3,Ill', "open quote"),
    ],
)
def test_a_doubtful_row_gets_a_question_back(term, row, question):
    with pytest.raises(UsageError) as error:
        term.grade(CLASS, more=DUE, overrides=row)
    assert question in str(error.value) and not (term.out / "gradebook.csv").exists()


def test_a_sign_that_a_spreadsheet_dropped_is_noticed(term):
    term.grade(CLASS, overrides="bee,total,+2")
    with pytest.raises(UsageError, match="add 2"):
        term.grade(overrides="bee,total,2")


@pytest.mark.parametrize(
    ("submitted", "rows", "total"),
    [
        ("2027-02-12 17:00", "", "10"),
        ("2027-02-12 17:01", "", "9"),
        ("2027-02-12T22:00:00Z", "", "10"),
        ("2027-02-13 14:01:00 -0800", "", "8"),
        ("Monday, 15 February 2027, 5:00 PM", "", "7"),
        ("2027-02-15 17:01", "", "0"),
        ("2027-02-14 12:00", "ant,due,+1 day", "9"),
        ("2027-02-14 12:00", "ant,due,+1 day\n*,due,+3 days", "10"),
        ("2027-02-14 12:00", "ant,due,+3 days\n*,due,+1 day", "10"),
        ("2027-02-14 23:00", "ant,due,2027-02-14", "10"),
        ("2027-02-14 12:00", "*,due,48 hours", "10"),
        ("2027-02-14 12:00", "ant,submitted,2027-02-12 12:00,By email", "10"),
        ("2027-02-14 12:00", "ant,weights,5", "7"),
        ("2027-02-14 12:00", "ant,total,9", "9"),
    ],
)
def test_the_late_rule_goes_by_the_services_time(term, submitted, rows, total):
    roster = f'student,Submission Time\nant,"{submitted}"\nbee,\n'
    assert term.grade(CLASS, more=RULE, roster=roster, overrides=rows) == {"ant": total, "bee": "7"}
    assert "time unknown" in term.notes("bee") and "America/New_York" in term.said


def test_minutes_of_grace(term):
    roster = "student,submitted\nant,2027-02-12 17:15\nbee,2027-02-12 17:16\n"
    totals = term.grade(CLASS, more=RULE + "grace_minutes = 15", roster=roster)
    assert totals == {"ant": "10", "bee": "6"}


def test_a_learners_clock_costs_nothing_and_canvass_mark_costs_one_day(term):
    files = {
        "ant_1_51_a.json": work("ant", time="2027-02-14T12:00:00+00:00"),
        "bee_LATE_2_52_a.json": work("bee"),
        "cod_LATE_3_53_a.json": work("cod"),
        "dab_4_54_a.json": work("dab"),
    }
    totals = term.grade(files, more=RULE, overrides="cod,due,+2 days")
    assert list(totals.values()) == ["10", "9", "10", "10"]
    assert "2027-02-14 07:00 UTC-05:00, by the learner's own clock" in term.notes("ant")
    assert "does not say how late" in term.notes("bee") and "extension" in term.notes("cod")
    assert term.notes("dab") == ""


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2027-07-01 09:00", "2027-07-01T09:00:00-04:00"),
        ("2027-02-01 09:00 UTC-05:00", "2027-02-01T09:00:00-05:00"),
        ("13/02/2027 9:00", "2027-02-13T09:00:00-05:00"),
        ("2027-02-01 09:00 CST", None),
        ("Friday 17:00", None),
        ("12 February 17:00", None),
        ("2027-02-01", None),
    ],
)
def test_a_time_is_read_one_way_or_refused(text, meant):
    if meant is None:
        with pytest.raises(UsageError, match="Write it like"):
            times.read(text, ZoneInfo("America/New_York"))
    else:
        assert times.read(text, ZoneInfo("America/New_York")).isoformat() == meant


def test_a_group_shares_its_upload_and_is_not_suspected_for_it(term):
    files = CLASS | {"ant.json": work("cod")}
    assert term.grade(files, roster=ROSTER)["cod"] == ""  # a column's name alone makes no groups
    assert term.grade(more='groups = "team"', roster=ROSTER) == {
        "ant": "10",
        "bee": "7",
        "cod": "10",
    }
    assert (term.notes("ant"), term.notes("cod")) == ("With cod.", "With ant.")
    assert "10 of 10" in (term.out / "feedback/cod.html").read_text()


def test_an_extension_that_the_deadline_has_overtaken_makes_nobody_late(term):
    roster = "student,submitted\nant,2027-02-15 12:00\n"
    term.grade(CLASS, more=RULE, roster=roster, overrides="ant,due,2027-02-13")
    assert term.grade(more=RULE.replace("02-12", "02-16"), roster=roster)["ant"] == "10"


@pytest.mark.parametrize(
    ("rows", "is_flagged"),
    [
        ("ant,total,8,Two days late\nant,due,+3 days", True),
        ("ant,total,8\n*,due,+3 days", True),
        ("ant,total,8\nant,submitted,2027-02-12 12:00", True),
        ("ant,total,-2,Late\nant,due,+3 days", True),
        ("ant,total,-2,No write-up\nant,due,+3 days", False),
        ("ant,total,8,Late\nbee,due,+3 days", False),
    ],
)
def test_an_extension_says_when_it_leaves_a_penalty_standing(term, rows, is_flagged):
    assert term.grade(CLASS, more=RULE, overrides=rows)["ant"] == "8"
    assert ("does not undo the `total` row" in term.notes("ant")) == is_flagged


ON_TIME = "2027-02-12 12:00"
A_DAY_LATE = "2027-02-13 12:00"


@pytest.mark.parametrize(
    ("ants", "bees", "bees_file", "rows", "total"),
    [
        (A_DAY_LATE, "", None, "", "9"),
        (ON_TIME, A_DAY_LATE, None, "", "10"),
        (ON_TIME, A_DAY_LATE, work("bee", time=LATER), "", "9"),
        (ON_TIME, A_DAY_LATE, work("bee", time=LATER), f"ant,submitted,{ON_TIME}", "9"),
        (ON_TIME, A_DAY_LATE, work("ant"), "", "10"),
        (A_DAY_LATE, "", None, f"bee,submitted,{ON_TIME}", "10"),
        (A_DAY_LATE, "", None, "bee,due,+1 day", "10"),
    ],
    ids=["one time", "no upload", "newer", "told of older", "same file", "told", "extension"],
)
def test_a_group_is_as_late_as_the_upload_that_is_graded(term, ants, bees, bees_file, rows, total):
    roster = f"student,Team,submitted\nant,red,{ants}\nbee,red,{bees}\n"
    files = {"ant.json": work("ant")} | ({"bee.json": bees_file} if bees_file else {})
    totals = term.grade(files, more='groups = "Team"\n' + RULE, roster=roster, overrides=rows)
    assert totals == {"ant": total, "bee": total}


def test_groups_are_told_apart_and_placeholders_are_none(term):
    apart = [("1.1", "11"), ("2 3", "23"), ("A-1", "A1"), ("C", "C++"), ("🦊", "🐝")]
    apart += [(name, name) for name in ("TBD", "t.b.a.", "?", "#N/A", "Unassigned", "No team")]
    together = [("Team 7", "team7"), ("4.2", "4.2"), ("🐟", "🐟")]
    pairs = list(enumerate(apart + together))
    roster = "student,Team\n" + "".join(f"a{n},{a}\nb{n},{b}\n" for n, (a, b) in pairs)
    files = {f"a{n}.json": work(f"a{n}") for n, _ in pairs}
    totals = term.grade(files, more='groups = "Team"', roster=roster)
    assert [pair for n, pair in pairs if totals[f"b{n}"]] == together
    assert "no group: '#N/A', 'No team', 'TBD'" in term.said


def test_a_moodle_folder_goes_to_the_team_of_exactly_its_name(term):
    files = {"1.1_71_assignsubmission_file/a.json": work("ant")}
    roster = "student,Team\nant,1.1\nbee,11\n"
    assert term.grade(files, more='groups = "Team"', roster=roster) == {"ant": "10", "bee": ""}


@pytest.mark.parametrize("folder", ["", "Ann Ant_31_assignsubmission_file/"])
def test_moodle_is_mentioned_only_to_those_who_use_it(term, folder):
    term.grade({f"{folder}ant.json": work("ant")}, roster=ROSTER, overrides="cod,total,excused")
    assert ("Moodle cannot import" in term.said) == bool(folder)
