"""From an assignment file to a learner's notebook, their submission, and Gradescope's results."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nbclient
import nbformat
import pytest
from markdown_it import MarkdownIt

from labs.grading import assignment, autograding, chapters, handouts, uploads, wheel
from labs.kit.edition import edition
from labs.kit.errors import UsageError
from labs.kit.lab import all_labs
from labs.kit.storage.identity import Identity
from labs.kit.workspace import Workspace
from labs.timing import LAB
from tests.grading.classroom import FIRST, RIGHT, submitted, write
from tools.project import ROOT

SETTING = """
title = "Set 1"
course = "spring"
due = 2027-02-12
[labs.timing]
synchronize = 5
verdict = 2.5
"""


def load(tmp_path, text):
    return assignment.load(write(tmp_path, {"set.toml": text}) / "set.toml")


@pytest.fixture
def handed_out(tmp_path):
    handouts.assign(load(tmp_path, SETTING), tmp_path / "out")
    return tmp_path / "out"


def test_an_assignment_survives_being_written_and_saved_by_notepad(tmp_path):
    first = load(tmp_path, SETTING.replace("\n", "\r\n").encode("utf-16"))
    assert (first.total, first.due.hour) == (7.5, 23)
    assert load(tmp_path, first.as_toml()) == first
    assert load(tmp_path, 'labs = ["timing"]') == load(tmp_path, "[labs.timing]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Name at least one lab"),
        ("title = Set 1", "line 1"),
        ('cours = "x"', "Did you mean 'course'"),
        ("[labs.timming]", "Did you mean 'timing'"),
        ("[labs.timing]\nwarmup = 1", "Did you mean 'warm_up'"),
        ("[labs.timing]\nwarm_up = -1", "from 0 up"),
        ("[labs.timing]\nwarm_up = nan", "from 0 up"),
        ('[labs.timing]\ncourse = "x"', "Move `course` above"),
        ('due = "Friday"\n[labs.timing]', "without quotes"),
        ("format = 2", "has format 2"),
        ("title = “Set 1”", "straight quotes"),
        ('timezone = "EST5"\n[labs.timing]', "no time zone 'EST5'"),
        ("[late]\npercent_per_day = 10\n[labs.timing]", "needs a `due`"),
        ("due = 2027-02-12\n[late]\npercent_per_day = 10\n[labs.timing]", "needs a time zone"),
        ("[late]\npercent_per_day = 0.1\n[labs.timing]", "Did you mean 10"),
        ("[late]\nper_day = 10\n[labs.timing]", "Did you mean 'percent_per_day'"),
    ],
)
def test_a_mistake_in_the_assignment_is_named(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("lab", all_labs(), ids=lambda lab: lab.name)
def test_a_handout_has_hints_for_what_was_set_and_no_answers(lab, tmp_path):
    chosen, others = lab.exercises[1], (lab.exercises[0], *lab.exercises[2:])
    handouts.assign(load(tmp_path, f"[labs.{lab.name}]\n{chosen.name} = 1"), tmp_path)
    notebook = nbformat.read(next(tmp_path.glob("*.ipynb")), 4)
    nbformat.validate(notebook)
    text = "\n".join(cell.source for cell in notebook.cells)
    assert all(hint in text for hint in chosen.hints) and edition() in notebook.cells[0].source
    assert "walkthrough" not in text and text.count("%%writefile") == 1
    assert not [each for each in others if f'"{each.question_name}"' in text]


def handout(tmp_path, text):
    handouts.assign(load(tmp_path, text), tmp_path / "out")
    return nbformat.read(tmp_path / "out/01_timing.ipynb", 4).cells


def test_an_assignment_with_no_seed_is_given_one_that_no_edit_moves(tmp_path):
    for text in ("[labs.timing]", 'title = "B"\ncourse = " "\n[labs.timing]\nverdict = 1'):
        assert 'course="any-term"' in handout(tmp_path, text)[0].source


def test_a_title_stays_text(tmp_path):
    title = r"<img src=x> $5 or $6 **b** _i_ `c` [l](u) \(x\) &amp;"
    welcome = handout(tmp_path, f"title = '{title}'\n[labs.timing]")[1].source
    shown = re.search("<b>(.*)</b>", MarkdownIt().render(welcome))[1]
    assert set(re.findall(r"<(\w+)", shown)) == {"span"} and shown.count("<span>$</span>") == 2
    assert html.unescape(re.sub("</?span>", "", shown)) == f"{title}."


def test_a_handout_states_the_late_rule_and_how_to_hand_in_two_labs(tmp_path):
    text = (
        'due = 2027-07-02T17:00:00\ntimezone = "America/New_York"\n[labs.timing]\n[labs.memory]\n'
    )
    text += "[late]\npercent_per_day = 10\ngrace_minutes = 15\nmax_days = 3"
    cells = handout(tmp_path, text)
    for said in ("Friday 02 July 2027 at 17:00 (UTC-0400)", "10% of full", "15 min", "3 days late"):
        assert said in cells[1].source
    assert "attach both files to the same submission" in cells[-2].source
    assert load(tmp_path, load(tmp_path, text).as_toml()) == load(tmp_path, text)


def test_the_wheel_carries_the_templates_and_asks_for_all_that_it_imports(handed_out):
    with zipfile.ZipFile(handed_out / "gradescope.zip") as autograder:
        packed = zipfile.ZipFile(autograder.open(wheel.filename()))
        (about,) = (packed.read(n).decode() for n in packed.namelist() if n.endswith("METADATA"))
    for template in (ROOT / "labs/grading/templates").iterdir():
        assert f"labs/grading/templates/{template.name}" in packed.namelist()
    for package in ("chardet", "jinja2", "openpyxl", "python-dateutil", "tzdata"):
        assert about.count(f"Requires-Dist: {package}") == 1
    assert 'extra == "torch"' in about


@pytest.mark.parametrize(("own_due", "score"), [("12", 4.25), ("14", 5)], ids=["late", "extended"])
def test_gradescopes_own_times_decide_lateness(tmp_path, bubblewrap, own_due, score):
    setting = SETTING.replace("02-12", "02-12T17:00:00-05:00") + "[late]\npercent_per_day = 10"
    metadata = {
        "created_at": "2027-02-12T14:30:00.000000-08:00",
        "assignment": {"due_date": "2027-02-12T14:00:00.000000-08:00"},
        "users": [{"sid": "ant", "assignment": {"due_date": f"2027-02-{own_due}T14:00:00-08:00"}}],
    }
    files = {"submission/a.json": submitted("ant", course="spring"), "state/seed": "1"}
    files |= {"source/assignment.toml": setting, "submission_metadata.json": json.dumps(metadata)}
    autograding.main(write(tmp_path, files))
    assert json.loads((tmp_path / "results/results.json").read_text())["score"] == score


def test_an_instructors_own_answers_are_not_handed_out(handed_out, tmp_path, monkeypatch):
    text = chapters.chapter_file(LAB).read_text().replace('\\"?\\"', '\\"my answer\\"')
    text = text.replace("TODO: ", "my answer")
    text = text.replace('STUDENT = \\"\\"', 'STUDENT = \\"my answer\\"')
    worked = write(tmp_path, {"01_timing.ipynb": text}) / "01_timing.ipynb"
    find = chapters.chapter_file
    monkeypatch.setattr(chapters, "chapter_file", lambda lab: worked if lab == LAB else find(lab))
    handouts.assign(load(tmp_path, SETTING), tmp_path / "again")
    assert text.count("my answer") > 14
    for name in ("01_timing.ipynb", wheel.filename()):
        assert (tmp_path / "again" / name).read_bytes() == (handed_out / name).read_bytes()


def test_a_learner_works_through_a_handout_and_hands_it_in(handed_out):
    notebook = nbformat.read(handed_out / "01_timing.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if "lab.figure" not in cell.source]

    def run_all():
        nbclient.NotebookClient(notebook, resources={"metadata": {"path": handed_out}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return " ".join(" ".join(o.get("data", {}).get("text/plain", "") for o in outputs).split())

    untouched = run_all()
    assert "You have not given your id" in untouched and "0 of 4 points" in untouched
    for cell in notebook.cells:
        cell.source = cell.source.replace('STUDENT = ""', 'STUDENT = "ant"').replace(
            "HAND_IN = False", "HAND_IN = True"
        )
        cell.source = cell.source.replace('"stopwatch_reading", "?"', '"stopwatch_reading", "9 ms"')
        if cell.source.startswith("%%writefile work/timing/synchronize.py"):
            cell.source = cell.source.partition("\n")[0] + "\n" + RIGHT
    shown, question = run_all(), Identity("ant", "spring").pose(FIRST)
    assert question.text in shown and "9 ms is not right" in shown and question.working not in shown
    nbformat.write(notebook, handed_out / "saved.ipynb")
    works = [
        next(uploads.find(handed_out / name)).works[0]
        for name in ("ant.json", "saved.ipynb", "work")
    ]
    assert len({work.digest() for work in works}) == 1 and not any(work.notes for work in works)


def test_another_edition_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(UsageError, match=r"made for edition 0\.0\.1\+abc"):
        Workspace(LAB, tmp_path / "work").setup(edition="0.0.1+abc")
    assert not (tmp_path / "work").exists()


def test_the_wheel_installs_as_the_same_edition_and_can_assign_in_its_turn(handed_out, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, handed_out / wheel.filename()], check=True, capture_output=True)
    # Our own packages come last, and without their .pth files, so that the wheel is what runs.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "rest.pth").write_text(
        sysconfig.get_path("purelib")
    )
    command = [python.with_name("labs"), "assign", "set.toml", "--out", "again"]
    subprocess.run(command, cwd=tmp_path, check=True, env={"PATH": os.defpath})
    assert (tmp_path / "again/01_timing.ipynb").read_bytes() == (
        handed_out / "01_timing.ipynb"
    ).read_bytes()


def test_assigning_again_keeps_a_notebook_that_was_edited(handed_out, tmp_path):
    (handed_out / "01_timing.ipynb").write_text("my edits")
    handouts.assign(load(tmp_path, SETTING), handed_out)
    assert (handed_out / "01_timing.before-1.ipynb").read_text() == "my edits"


def test_submit_includes_timings_downloads_in_colab_and_spares_other_files(
    work, tmp_path, monkeypatch
):
    downloads = []
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    monkeypatch.setitem(
        sys.modules, "google.colab.files", SimpleNamespace(download=downloads.append)
    )
    shutil.copytree(LAB.folder / "records", work.records)
    for _ in range(2):
        Workspace(LAB, work.root).submit(tmp_path / "a.json")
    assert downloads == [str(tmp_path / "a.json")] * 2
    sent = json.loads((tmp_path / "a.json").read_text())["labs"]["timing"]["records"]
    assert len(sent) == len(list(work.records.glob("*.json"))) > 0
    with pytest.raises(UsageError, match="is not a submission"):
        Workspace(LAB, work.root).submit(work.file(FIRST))
    with pytest.raises(UsageError, match="There is no work"):
        Workspace(LAB, tmp_path / "nowhere").submit(tmp_path / "b.json")


@pytest.mark.parametrize(
    ("upload", "score", "said"),
    [(submitted("ant", course="spring", factors=(9,)), 2.5, ""), (b"", 0, "The file is empty.")],
    ids=["graded", "empty"],
)
def test_run_autograder_writes_gradescopes_results(
    handed_out, tmp_path, bubblewrap, upload, score, said
):
    """`make test-gradescope` runs setup.sh too. Here our own environment stands in for its work."""
    users = json.dumps({"users": [{"email": "bee@example.edu", "sid": "2", "name": "Bee"}]})
    files = {"submission/a.json": upload, "state/seed": "1", "submission_metadata.json": users}
    root = write(tmp_path / "autograder", files)
    with zipfile.ZipFile(handed_out / "gradescope.zip") as archive:
        assert archive.getinfo("run_autograder").external_attr >> 16 & 0o111
        archive.extractall(root / "source")
    (root / "venv").symlink_to(Path(sys.prefix))
    script = shutil.copy(root / "source/run_autograder", root)
    done = subprocess.run(["bash", script], cwd=root, check=True, capture_output=True, text=True)
    results = json.loads((root / "results/results.json").read_text())
    visible = results["tests"]
    assert {test["visibility"] for test in visible} == {"visible"}
    assert [(test["score"], test["max_score"]) for test in visible] == [(score, 5), (0, 2.5)]
    assert results["score"] == score and said in results["output"]
    assert ("id differs" in done.stdout) == bool(upload) and "account" not in str(results)
    assert results["stdout_visibility"] == "hidden"
    assert Identity("ant", "spring").pose(FIRST).working not in " ".join(
        visible[0]["output"].split()
    )
