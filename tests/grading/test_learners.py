"""Whose each upload is, with and without a roster. Nobody is dropped, and nobody is replaced."""

import pytest

from labs.grading import accounts
from labs.grading import roster as rosters
from labs.kit.errors import UsageError
from labs.timing import LAB
from tests.grading.classroom import FIRST, RIGHT, WRONG, identified, kinds, submitted, write, zipped

CANVAS = (
    "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (77),Current Score\n"
    ",,,,,Manual Posting,\n    Points Possible,,,,,10,(read only)\n"
    '"Ant, Ána",11,900,ant1,A,9,90\n"Bee, B",12,901,bee2,A,8,80\n王芳,13,902,wang3,B,,\n'
)
LATER = "2027-02-02T12:00:00+00:00"


def roster(tmp_path, text):
    return rosters.load(write(tmp_path, {"roster.csv": text}) / "roster.csv")


def download(tmp_path, files):
    return write(tmp_path, {"download.zip": zipped(files)}) / "download.zip"


def source(learner):
    return learner.works["timing"].load().attempts["synchronize"].source


@pytest.mark.parametrize(
    ("name", "number", "rest"),
    [
        ("antana_11_501_a_1_2_b.json", "11", "a_1_2_b.json"),
        ("antana_LATE_11_501_01_timing (1).ipynb", "11", "01_timing (1).ipynb"),
        ("antann2_LATE_11_501_a.json", "11", "a.json"),
        ("20271234_11_501_a.json", "11", "a.json"),
        ("o2b_11_501_hw_2027_11_12.ipynb", "11", "hw_2027_11_12.ipynb"),
        ("LATE_anon_Zq9Lm_502_a_1_2_b.json", "anon_Zq9Lm", "a_1_2_b.json"),
        ("anon_12345_502_a.json", "anon_12345", "a.json"),
        ("s01_2027_11_12_a.json", None, "s01_2027_11_12_a.json"),
        ("王芳_13_text.html", "13", "text.html"),
        ("Ána de Ant_31_assignsubmission_file_", "31", ""),
        ("Ána de Ant_31_assignsubmission_file", "31", ""),
        ("Ána de Ant_31_assignsubmission_file_a_b.json", "31", "a_b.json"),
        ("ant_2027_02_12.ipynb", None, "ant_2027_02_12.ipynb"),
        ("ant_01_timing.ipynb", None, "ant_01_timing.ipynb"),
    ],
)
def test_the_services_file_names(name, number, rest):
    account, own = accounts.split(name)
    assert (account and account.number, own) == (number, rest)
    assert (account is not None and account.late) == ("LATE" in name)


@pytest.mark.parametrize(
    "data",
    [
        CANVAS.encode(),
        CANVAS.replace("\n", "\r\n").encode("utf-8-sig"),
        CANVAS.replace(",", "\t").replace("\t ", ", ").encode("utf-16"),
        ("sep=;\nSpring term;;\n\n" + CANVAS.replace(",", ";").replace("; ", ", ")).encode(),
    ],
    ids=["plain", "BOM", "UTF-16 and tabs", "semicolons and a title"],
)
def test_a_roster_as_spreadsheets_save_it(tmp_path, data):
    found = roster(tmp_path, data)
    assert [found.name(at) for at in range(len(found.rows))] == ["Ant, Ána", "Bee, B", "王芳"]
    assert [found.find(text) for text in (" ANT1 ", "901", "Ana Ant", "nobody")] == [0, 1, 0, None]


@pytest.mark.parametrize(("name", "encoding"), [("王芳", "gbk"), ("Conceição", "cp1252")])
def test_a_roster_in_windows_own_encoding(tmp_path, name, encoding):
    assert roster(tmp_path, f"student,name\ns1,{name}\n".encode(encoding)).name(0) == name


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a,b\n1,2\n", "needs a header"),
        ("student\n", "lists nobody"),
        (b"PK\3\4", "Save it as CSV"),
    ],
)
def test_an_unusable_roster_is_refused(tmp_path, data, message):
    with pytest.raises(UsageError, match=message):
        roster(tmp_path, data)


def test_canvas_says_whose_a_file_is_whatever_id_it_holds(tmp_path):
    files = {
        "antana_11_501_a.json": submitted(" ANT1 "),
        "beeb_12_502_a.json": submitted("ant1", WRONG, time=LATER),
        "newcomer_99_503_a.json": submitted("wang3"),
    }
    people = identified(download(tmp_path, files), roster(tmp_path, CANVAS))
    assert list(people) == ["ant1", "bee2", "wang3", "newcomer"]
    assert (source(people["ant1"]), source(people["bee2"])) == (RIGHT, WRONG)
    assert [kinds(people[name]) for name in ("ant1", "bee2")] == [[], ["id differs"]]
    assert people["bee2"].works["timing"].load().identity.student == "ant1"
    assert not people["wang3"].uploaded and "not on the roster" in kinds(people["newcomer"])


def test_a_learners_zip_cannot_speak_for_another_account(tmp_path):
    files = {"beeb_12_502_a.zip": zipped({"antana_11_501_a.json": submitted("ant1")})}
    people = identified(download(tmp_path, files), roster(tmp_path, CANVAS))
    assert people["bee2"].works and not people["ant1"].uploaded


def test_without_a_roster_two_accounts_stay_two_rows(tmp_path):
    files = {
        "antana_11_501_a.json": submitted("ant1"),
        "beeb_12_502_a.json": submitted("ant1"),
        "beeb_12_503_essay.pdf": "%PDF",
        "cod_14_504_a.json": "",
    }
    people = identified(download(tmp_path, files))
    assert {name: kinds(learner) for name, learner in people.items()} == {
        "ant1": [],
        "beeb": ["unreadable", "id differs"],
        "cod": ["unreadable"],
    }


def test_ids_that_are_student_numbers_do_not_flag_the_whole_class(tmp_path):
    files = {f"{name}_{n}_50{n}_a.json": submitted(f"s90{n}") for n, name in enumerate("abc")}
    assert not any(learner.flags for learner in identified(download(tmp_path, files)).values())


@pytest.mark.parametrize("joint", ["_/", "/", "_"])
@pytest.mark.parametrize(
    "text",
    [
        "First name,Last name,ID number,Email address\nÁna,Ant,900,ant1@example.edu\n",
        "Identifier,Full name,Email address,Grade\nParticipant 31,Ána Ant,ant1@example.edu,\n",
    ],
    ids=["grade export", "worksheet"],
)
def test_moodle(tmp_path, joint, text):
    files = {
        f"Ána Ant_31_assignsubmission_file{joint}a.json": submitted("ant1"),
        "B Bee_900_assignsubmission_onlinetext_/onlinetext.html": "<p>Sorry</p>",
    }
    ant, bee = identified(download(tmp_path, files), roster(tmp_path, text)).values()
    assert (ant.row, kinds(ant), source(ant)) == (0, [], RIGHT)
    assert (bee.student, kinds(bee)) == ("B Bee", ["unreadable", "not on the roster"])


def test_the_newest_of_one_learners_files_counts(tmp_path):
    files = {
        "ant1.json": submitted("ant1", time=LATER),
        "ant1 (1).json": submitted(" Ant1", WRONG),
        "ant1/notes.txt": "hello",
        "bee2/01_timing.ipynb": "",
        "cod3/01_timing.ipynb": "",
        "dab4.json": submitted(None),
    }
    people = identified(write(tmp_path / "uploads", files))
    assert list(people) == ["ant1", "bee2", "cod3", "dab4"]
    assert source(people["ant1"]) == RIGHT and kinds(people["ant1"]) == ["unreadable"]
    assert [each.upload.label for each in people["ant1"].passed_over] == ["ant1 (1).json"]


def test_a_plain_file_named_for_a_learner_on_the_roster_is_theirs(tmp_path):
    files = {"ant1.json": submitted("ant1"), "bee2.json": submitted("ant1", WRONG, time=LATER)}
    people = identified(write(tmp_path / "uploads", files), roster(tmp_path, CANVAS))
    assert source(people["ant1"]) == RIGHT and kinds(people["bee2"]) == ["id differs"]


@pytest.mark.parametrize("name", ["hw_1_2_{}.json", "{}_1_2_hw.json", "hw_12_02_2027_{}.json"])
def test_names_that_only_look_like_canvass_do_not_merge_the_class(tmp_path, name):
    files = {name.format(each): submitted(each) for each in ("ant", "bee")}
    assert list(identified(write(tmp_path / "uploads", files))) == ["ant", "bee"]


def test_a_download_may_have_any_name(tmp_path):
    files = {"antana_11_501_a.json": submitted("ant1"), "beeb_12_502_a.json": submitted("bee2")}
    path = download(tmp_path, files).rename(tmp_path / "set_1_2_all.zip")
    assert list(identified(path)) == ["ant1", "bee2"]


def test_a_stray_exercise_file_hides_none_of_its_neighbours(tmp_path):
    files = {"timing/ant.json": submitted("ant"), "timing/synchronize.py": RIGHT}
    people = identified(write(tmp_path / "uploads", files))
    assert len(people) == 2 and people["ant"].works


def test_two_accounts_of_one_name_keep_their_own_rows(tmp_path):
    files = {"wang_21_91_a.json": submitted("ant"), "wang_22_92_a.json": submitted("bee", WRONG)}
    listed = roster(tmp_path, "student,name\nant,Wang\nbee,Wang (B)\n")
    ant, bee = identified(download(tmp_path, files), listed).values()
    assert (source(ant), kinds(ant), source(bee), kinds(bee)) == (RIGHT, [], WRONG, ["id differs"])


def test_someone_listed_in_two_sections_has_one_row(tmp_path):
    listed = roster(tmp_path, "student,section\nant,Lecture\nANT,Lab\n")
    (ant,) = identified(write(tmp_path / "uploads", {"a.json": submitted("ant")}), listed).values()
    assert ant.row == 0 and ant.works


def test_a_zip_of_a_whole_clone_is_graded_on_the_learners_own_folder(tmp_path):
    files = {
        "work/folder.json": '{"format": 1, "student": "ant"}',
        "work/timing/synchronize.py": WRONG,
        "work/timing (1)/synchronize.py": LAB.starter(FIRST),
        "labs/kit/workspace.py": "",
        "labs/timing/solutions/synchronize.py": RIGHT,
        "notes.txt": "hello",
        **{f".venv/{number}": "" for number in range(5001)},
    }
    path = download(tmp_path, {"ant_1_2_all.zip": zipped(files), "bee_3_4_a.whl": zipped(files)})
    ant, bee = identified(path).values()
    assert (source(ant), kinds(ant), kinds(bee)) == (WRONG, [], ["unreadable"])
    assert ant.works["timing"].upload.label == "ant_1_2_all.zip/work"


def test_one_account_may_send_two_files_of_one_name(tmp_path):
    files = {
        "ant_1_8_a.json": submitted("ant", WRONG),
        "ant_1_9_a.json": submitted("ant", time=LATER),
    }
    (ant,) = identified(download(tmp_path, files)).values()
    assert (source(ant), len(ant.passed_over), ant.account.file) == (RIGHT, 1, "9")


def test_a_wrong_file_in_a_classs_zip_keeps_its_row(tmp_path):
    files = {"ant.json": submitted("ant"), "bee.json": submitted("bee"), "cod.pdf": "%PDF"}
    people = identified(write(tmp_path / "uploads", {"class.zip": zipped(files)}))
    assert [kinds(learner) for learner in people.values()] == [[], [], ["unreadable"]]
