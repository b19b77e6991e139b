"""Starting, predicting, checking, hints and receipts, through what a learner calls."""

import sys

import pytest

from labs.kit import checking, doctor, machine
from labs.kit.errors import UsageError
from labs.kit.files import write_whole
from labs.kit.report import summary
from labs.kit.storage import starting
from labs.kit.storage.identity import Identity
from labs.kit.workspace import Workspace
from labs.timing import LAB

SYNC, POOL = LAB.exercise("synchronize"), LAB.exercise("fresh_inputs")


@pytest.fixture
def workspace(work):
    return Workspace(LAB, work.root)


def solve(work, exercise=SYNC):
    work.file(exercise).write_text(LAB.solution(exercise))


def test_a_point_each_for_the_prediction_the_values_and_the_budget(work, workspace):
    wasteful = LAB.solution(POOL).replace("math.ceil(2 * cache_bytes / x.nbytes)", "repeats")
    work.file(POOL).write_text(wasteful)
    assert workspace.check("fresh_inputs").points == 1
    solve(work, POOL)
    report = workspace.check("fresh_inputs")
    assert (report.points, report.passed) == (2, False)
    assert "No prediction for `pool_size`" in str(report)
    workspace.predict("pool_size", 7)
    assert workspace.check("fresh_inputs").passed


def test_an_unchanged_starter_earns_nothing_whatever_its_comments(work, workspace):
    workspace.predict("stopwatch_reading", "704 µs")
    work.file(SYNC).write_text(f"# mine\n\n{LAB.starter(SYNC)}")
    result = checking.check(work, SYNC)
    assert (result.status, result.points) == ("not_attempted", 0)


def test_the_latest_prediction_is_graded_and_the_first_is_kept(work, workspace):
    solve(work)
    workspace.predict("stopwatch_reading", "210 µs")
    assert "cannot start until" in str(workspace.check("synchronize"))
    for _ in range(2):
        workspace.predict("stopwatch_reading", "0.704 ms")
    result = checking.check(work, SYNC)
    assert result.status == "passed"
    assert (result.first_prediction, result.latest_prediction) == ("210 µs", "0.704 ms")
    assert [event["kind"] for event in work.events(SYNC)] == ["predict", "check"] * 2


def test_any_empirical_prediction_earns_its_point_and_meets_the_measurement(work, workspace):
    exercise = LAB.exercise("device_clock")
    solve(work, exercise)
    workspace.predict("host_over_device", "50x")
    mark = checking.check(work, exercise).marks[0]
    assert mark.earned and "You said 50×. Modelled: 1.89×. The kernel reads" in mark.text
    assert "Measured on H" in mark.text


@pytest.mark.parametrize("blank", [None, ..., "", "?"])
def test_a_blank_prediction_shows_the_question_and_saves_nothing(work, workspace, blank):
    assert "What does the clock read?" in str(workspace.predict("stopwatch_reading", blank))
    assert work.events(SYNC) == []


def test_the_rule_for_rounding_comes_with_a_question_that_it_marks(workspace):
    for typed in (None, "700 µs", "3 ms"):
        assert "two significant figures" in str(workspace.predict("stopwatch_reading", typed))
    assert "must be exact" in str(workspace.predict("pool_size"))
    assert "figures" not in str(workspace.predict("host_over_device", "2x"))


def test_an_unclear_prediction_leaves_the_last_one_standing(work, workspace):
    workspace.predict("stopwatch_reading", "704 µs")
    with pytest.raises(UsageError, match="Add the unit"):
        workspace.predict("stopwatch_reading", 500)
    assert len(work.events(SYNC)) == 1


def test_a_students_numbers_are_fixed_by_their_id_and_the_course():
    def answers(*who):
        return [Identity(*who).pose(exercise).text for exercise in LAB.exercises]

    assert answers("ada") == answers(" ADA ") != answers("bob") != answers()
    assert answers("ada", "spring") != answers("ada")
    assert answers(None, "spring") == answers()
    # Stored predictions depend on this never changing.
    assert Identity("ada", "spring").pose(SYNC).answer == pytest.approx(754e-6)


def test_a_prediction_made_under_another_id_is_not_called_wrong(work, workspace):
    solve(work)
    workspace.predict("stopwatch_reading", "704 µs")
    starting.start(work, student="ada", course="spring")
    assert "changed since you predicted" in checking.check(work, SYNC).message


def test_a_course_seed_withholds_the_answers(work, workspace):
    starting.start(work, course="spring")
    solve(work)
    workspace.predict("stopwatch_reading", "210 µs")
    report = str(workspace.check("synchronize"))
    assert "cannot start until" in report and "704" not in report
    assert "Worked answer" not in workspace.walkthrough("synchronize")._repr_html_()
    with pytest.raises(UsageError, match="course seed"):
        starting.start(work, solved=True)


def test_starting_again_keeps_work_and_identity(work):
    starting.start(work, student="ada")
    work.file(SYNC).write_text("mine = 1\n")
    starting.predict(work, SYNC, "1 ms")
    assert starting.start(work, solved=True) == [SYNC]
    assert work.source(SYNC) == "mine = 1\n"
    assert work.source(POOL) == LAB.solution(POOL)
    assert [event["typed"] for event in work.events(SYNC)] == ["1 ms"]
    assert work.identity() == Identity("ada")


def test_running_a_starter_cell_over_work_destroys_nothing(work, workspace):
    work.file(SYNC).write_text("checked = 1\n")
    workspace.check("synchronize")
    work.file(SYNC).write_text("never_checked = 1\n")
    starting.start(work)
    work.file(SYNC).write_text(LAB.starter(SYNC))
    kept = work.backups(SYNC)
    assert [path.read_text() for path in kept] == ["checked = 1\n", "never_checked = 1\n"]
    assert kept[-1].name in str(workspace.check("synchronize"))


def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_whole(tmp_path / "file", "new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


def test_a_torn_journal_line_costs_only_itself(work, workspace):
    workspace.predict("stopwatch_reading", "1 ms")
    with work.journal.open("a") as journal:
        journal.write('\n[1]\n{"kind": "predict", "exerc')
    workspace.predict("stopwatch_reading", "2 ms")
    assert [event["typed"] for event in work.events(SYNC)] == ["1 ms", "2 ms"]


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "newer version"), ("{", "damaged"), ("[]", "no format")],
)
def test_a_folder_that_cannot_be_read_is_left_alone(work, content, message):
    (work.root / "folder.json").write_text(content)
    with pytest.raises(UsageError, match=message):
        starting.start(work)
    assert (work.root / "folder.json").read_text() == content


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_grades_the_same(work, encoding):
    text = f"# 6 µs\n{LAB.solution(SYNC)}".replace("\n", "\r\n")
    work.file(SYNC).write_bytes(text.encode(encoding))
    assert checking.check(work, SYNC).points == 1


def test_a_chapter_calls_the_learners_answer_only_if_it_passes(work, workspace, capsys):
    assert "solutions" in workspace.answer("synchronize").time_one_call.__code__.co_filename
    work.file(SYNC).write_text("raise SystemExit('never run here')")
    assert workspace.answer("synchronize").time_one_call
    assert capsys.readouterr().out == 2 * "Using the worked answer to `synchronize`.\n"
    work.file(SYNC).write_text(f"{LAB.solution(SYNC)}\nMINE = True\n")
    assert workspace.answer("synchronize").MINE and "your answer" in capsys.readouterr().out
    assert workspace.answer("all_reduce", lab="ring_allreduce").swap
    with pytest.raises(UsageError, match="not Python"):
        workspace.answer("register_tiles", lab="tiling")


def test_hints_come_one_at_a_time(workspace):
    shown = [str(workspace.hint("warm_up")).count("Hint") for _ in range(4)]
    assert shown == [1, 2, 3, 3]


def test_debug_shows_the_inputs_and_both_ends_of_the_traceback(work, workspace):
    work.file(SYNC).write_text("import json\ndef time_one_call(fn, x):\n    json.loads('{')\n")
    text = str(workspace.debug("synchronize"))
    assert "an idle GPU" in text and "kernel_us = " in text
    assert "→ synchronize.py, line 3" in text and "decoder.py" in text
    solve(work)
    assert "Nothing to debug" in str(workspace.debug("synchronize"))


def test_debug_folds_a_long_run_of_a_librarys_frames(work, workspace):
    body = "    copy.deepcopy([[[[(each for each in x)]]]])\n"
    work.file(SYNC).write_text("import copy\ndef time_one_call(fn, x):\n    x = []\n" + body)
    text = str(workspace.debug("synchronize"))
    assert text.count("copy.py, line") == 2 and "more calls, none in your file" in text


def test_line_numbers_match_the_cell_and_markup_stays_text(work):
    work.file(SYNC).write_text("print('<b>hi')\nraise ValueError('<script>')\n")
    result = checking.check(work, SYNC)
    page = summary.result_html(result, in_cell=True, with_picture=True)
    assert "line 3 of the cell" in page and "synchronize.py, line 2" in summary.result_text(result)
    assert "<script>" not in page and "<b>hi" not in page


def test_a_missing_package_makes_the_lab_unavailable(work, monkeypatch):
    monkeypatch.setattr("labs.kit.lab.is_installed", lambda package: False)
    result = checking.check(work, SYNC)
    assert result.status == "unavailable" and "pip install" in result.message


def test_a_failure_on_the_device_does_not_change_the_grade(work, monkeypatch):
    starting.start(work, solved=True)
    monkeypatch.setattr(machine, "has_gpu", lambda: True)
    work.file(SYNC).write_text(
        f"import time\nassert '<lambda>' in repr(time.time)\n{LAB.solution(SYNC)}"
    )
    result = checking.check(work, SYNC)
    assert result.status == "passed" and "did not run on this GPU" in result.device


@pytest.mark.parametrize(
    ("platform", "lack"), [("darwin", "no build for macOS"), ("win32", "no fork")]
)
def test_doctor_names_what_a_system_lacks(platform, lack, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr("labs.kit.lab.is_installed", lambda package: package != "triton")
    rows = {what: (fine, details) for fine, what, details in doctor.findings()}
    assert not rows["lab triton_matmul"][0] and lack in rows["lab triton_matmul"][1]
    assert rows["lab timing"][0] == (platform == "darwin")
