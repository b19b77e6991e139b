"""Files that earlier releases wrote still open whole. Add new archives; never change an old one.

A format-N archive holds a solved work folder with personal numbers, one record for each lab, and a
notebook with that folder's receipts. A class-N archive holds submissions, their assignment and
roster, and the folder that grading them wrote.
"""

import json
import shutil
from pathlib import Path

import pytest

from labs.grading import run
from labs.kit import checking, receipt
from labs.kit.lab import find_lab
from labs.kit.measure import records
from labs.kit.workfolder import Identity, WorkFolder
from tests.grading.classroom import gradebook


@pytest.fixture(
    params=sorted(Path(__file__).parent.glob("format-*.zip")), ids=lambda path: path.stem
)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def receipts(stored):
    return receipt.in_notebook(json.loads((stored / "checked.ipynb").read_text()))


@pytest.mark.parametrize("name", ["timing", "triton_matmul"])
def test_a_work_folder_earns_what_it_did(stored, name):
    work = WorkFolder(stored / "work", find_lab(name))
    assert work.identity() == Identity("sample-17", "autumn")
    (earned,) = (each["exercises"] for each in receipts(stored) if each["lab"] == name)
    results = [checking.check(work, work.lab.exercise(exercise)) for exercise in earned]
    if results[0].status == "unavailable":
        pytest.skip(results[0].note)
    assert [result.points for result in results] == [each["points"] for each in earned.values()]
    assert all(result.status == "passed" for result in results)
    assert results[0].first_prediction != results[0].latest_prediction


@pytest.mark.parametrize("name", ["timing", "triton_matmul"])
def test_receipts_restore_the_same_folder(stored, name):
    work, restored = (WorkFolder(stored / folder, find_lab(name)) for folder in ("work", "again"))
    receipt.restore(receipts(stored), restored)
    assert restored.identity() == work.identity()
    for exercise in work.lab.exercises:
        assert restored.source(exercise) == work.source(exercise)
        assert restored.events(exercise) == work.events(exercise)


def test_records_keep_every_sample(stored):
    paths = list(stored.glob("work/*/records/*.json"))
    assert len(paths) == 2
    for path in paths:
        written = [each["seconds"] for each in json.loads(path.read_text())["series"]]
        assert [series.seconds for series in records.load(path).series] == written


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("class-*.zip")), ids=lambda path: path.stem
)
def test_a_graded_class_is_graded_the_same_again(archive, tmp_path, bubblewrap):
    def totals():
        return {name: row["total"] for name, row in gradebook(tmp_path / "graded").items()}

    shutil.unpack_archive(archive, tmp_path)
    before = totals()
    (tmp_path / "graded/gradebook.csv").unlink()
    options = run.Options(tmp_path / "assignment.toml", tmp_path / "roster.csv")
    run.grade(tmp_path / "submissions.zip", tmp_path / "graded", options)
    # One override of an exercise, with nothing handed in, was wrongly made a total.
    mended = {"s0009": ""} if archive.stem == "class-2" else {}
    assert totals() == before | mended and before["s0003"] in ("7.5", "10")
