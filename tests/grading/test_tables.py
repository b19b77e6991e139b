"""Rosters and overrides as people save them, and ids as people and spreadsheets write them."""

import io
import sys
from datetime import date
from types import SimpleNamespace

import openpyxl
import pytest

from labs.grading import roster as rosters
from labs.grading import run
from labs.kit import files
from labs.kit.errors import UsageError
from tests.grading.classroom import gradebook, identified, kinds, submitted, write, zipped
from tests.grading.term import work

NAMES = {
    "cp932": ["山田太郎", "佐藤花子", "鈴木一郎"],
    "cp949": ["김민준", "이서연", "박지훈"],
    "cp1251": ["Иванов Иван", "Петрова Анна", "Сидоров Олег"],
    "big5": ["陳大文", "林美玲", "黃志明"],
    "gbk": ["王芳", "李伟", "计算机A班"],
    "mac_roman": ["Conceição", "José García", "Müller"],
}


def roster(tmp_path, data):
    return rosters.load(write(tmp_path, {"roster": data}) / "roster")


def owners(tmp_path, listed, uploads):
    made = {name: submitted(student) for name, student in uploads.items()}
    return identified(write(tmp_path / "uploads", made), listed and roster(tmp_path, listed))


def workbook(styles=None, **sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell, style in (styles or {}).items():
            sheet[cell].number_format = style
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", NAMES)
def test_a_roster_in_a_legacy_encoding_is_read_and_the_encoding_named(tmp_path, encoding):
    text = "student,name\n" + "".join(f"s{n},{name}\n" for n, name in enumerate(NAMES[encoding]))
    with files.noting_encodings(None) as encodings:
        listed = roster(tmp_path, text.encode(encoding))
    assert [listed.name(at) for at in range(3)] == NAMES[encoding]
    assert "--encoding" in encodings.remarks()[0]


@pytest.mark.parametrize("encoding", ["cp932", "cp949", "cp1251", "big5", "gbk"])
def test_names_in_a_zip_in_a_legacy_encoding(tmp_path, encoding):
    names = [name.encode(encoding) for name in NAMES[encoding]]
    blanks = [
        "#" * len(name) + f"_{n}_assignsubmission_file/a.json" for n, name in enumerate(names)
    ]
    data = zipped(dict.fromkeys(blanks, submitted(None)))
    for name, blank in sorted(zip(names, blanks, strict=True), key=lambda pair: -len(pair[0])):
        data = data.replace(blank.encode(), name + blank.lstrip("#").encode())
    assert set(identified(write(tmp_path, {"a.zip": data}) / "a.zip")) == set(NAMES[encoding])


def test_the_flag_overrides_the_encoding_of_what_is_not_unicode(term):
    uploads, listed = {"a_1_51_a.json": work("a")}, "student,name\na,Şahin\n".encode("cp1254")
    term.grade(uploads, roster=listed, overrides="a,total,9,Geç teslim", encoding="cp1254")
    assert term.column("gradebook.csv", "name") == ["Şahin"] and "Geç teslim" in term.notes("a")
    assert term.said.count("as cp1254") == 1
    with pytest.raises(UsageError, match="no encoding 'ansi2'"):
        term.grade(encoding="ansi2")


@pytest.mark.parametrize("text", ["", 'x = "µ"', "a" * 300_000 + "é", "~{ab~}", "a +ZeVnLIqe- b"])
def test_utf_8_comes_back_as_it_was_written(text):
    assert files.decode(text.encode()) == text


def test_an_old_chardet_that_the_kernel_had_imported_is_not_used(monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", SimpleNamespace(__version__="5.2.0"))
    files._chardet.cache_clear()
    assert files.decode("µ".encode()) == "µ"


def test_a_roster_and_overrides_in_workbooks(term):
    listed = [["Spring term"], [], ["Student ID", "Name"], [123, "Ann"], [123456789012, "王芳"]]
    mine = [
        ["Student", "Exercise", "Score", "Reason"],
        [123, "total", 0.85, "Talked"],
        ["王芳", "total", -1.5, None],
        [123, "due", date(2027, 2, 14)],
    ]
    term.grade(
        {"a.json": work("00123"), "b.json": work("123456789012")},
        roster=workbook({"A4": "00000"}, Notes=[["Room 2"]], List=listed),
        more="due = 2027-02-12T17:00:00Z",
    )
    given = write(term.folder, {"mine.xlsx": workbook({"C2": "0%"}, Mine=mine)}) / "mine.xlsx"
    run.grade(term.folder / "1.zip", term.out, run.Options(overrides=given))
    run.grade(term.folder / "1.zip", term.out, run.Options())
    totals = {student: row["total"] for student, row in gradebook(term.out).items()}
    assert totals == {"00123": "8.5", "123456789012": "8.5"}
    assert "2027-02-14 23:59 UTC" in term.notes("00123")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("student\n1.23E+11\n1.23E+11\n1.23E+11\n", "rounded the id 1.23E"),
        ("student;name\n1,23E+11;Ann\n", "rounded"),
        (workbook(A=[["student"], [1234567890123456789]]), "rounded"),
        (workbook(A=[["student"], ["a"]], B=[["student"], ["b"]]), "each of A, B"),
        ("student,name\ns1,Ann\ns1,Bob\n", "Ann and Bob have the same id"),
        ("ann,ann@x.edu\nbob,bob@x.edu\n", "needs a header"),
    ],
    ids=range(6),
)
def test_a_roster_that_has_lost_something_is_refused(tmp_path, data, message):
    with pytest.raises(UsageError, match=message):
        roster(tmp_path, data)


@pytest.mark.parametrize(
    ("listed", "typed"),
    [
        ("123", "00123"),
        ("00123", "123"),
        ("123.0", "123"),
        ("ana", "ana@x.edu"),
        ("ana@x.edu", "ANA"),
    ],
)
def test_one_id_in_two_spellings(tmp_path, listed, typed):
    (learner,) = owners(tmp_path, f"student\n{listed}\n", {"a.json": typed}).values()
    assert learner.works and kinds(learner) == []


def test_ids_that_are_alike_but_two_peoples_stay_apart(tmp_path):
    listed = "student\n123\n00123\nana@x.edu\nana@y.edu\n"
    people = owners(tmp_path, listed, {"a.json": "00123", "b.json": "ana"})
    assert [bool(each.works) for each in people.values()] == [False, True, False, False, True]
    assert "fits 2 rows" in people["ana"].flags[0].text


def test_with_no_roster_ids_that_are_alike_are_flagged(tmp_path):
    people = owners(tmp_path, None, {"123.json": "123", "00123.json": "00123"})
    assert "the same person as 00123" in people["123"].flags[0].text


@pytest.mark.parametrize("last", ["Total,2", ",Total", "TOTAL: 2 students,", "Average,7.5"])
def test_a_row_of_sums_is_nobody(tmp_path, last):
    assert len(roster(tmp_path, f"student,name\nann,Ann\nsum,Su Min\n{last}\n").rows) == 2


def test_a_running_id_does_not_outrank_the_one_in_the_file(tmp_path):
    listed = "ID,name,email\n1,Ann,ann@x.edu\n2,Bob,bob@x.edu\n3,Cy,cy@x.edu\n"
    people = owners(tmp_path, listed, {"1.json": "bob", "3/a.json": "ann"})
    assert [each.works["timing"].student for each in people.values() if each.works] == [
        "ann",
        "bob",
    ]
    assert list(people) == ["ann@x.edu", "bob@x.edu", "cy@x.edu"]
