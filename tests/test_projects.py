"""What makes a project done, for every project of every lab."""

import runpy
from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from labs.kit import checking, machine
from labs.kit.child import wire
from labs.kit.figures import tier_times
from labs.kit.lab import all_labs, find_lab
from labs.kit.project import TIERS
from labs.kit.report import summary
from tools import project_answers

PROJECTS = [
    (lab, project) for lab in all_labs() if machine.is_supported(lab) for project in lab.projects
]


def for_each(pairs):
    cases = [pytest.param(lab, each, id=f"{lab.name}-{each.name}") for lab, each in pairs]
    return pytest.mark.parametrize(("lab", "project"), cases)


every_project = for_each(PROJECTS)
every_kernel = for_each((lab, each) for lab, each in PROJECTS if each.has_kernel)
every_record = for_each(
    (lab, each) for lab, each in PROJECTS if tier_times.record_of(lab, each.name)
)


def wrong_answers(lab, project):
    file = project_answers.folder(lab, project) / "wrong.py"
    return runpy.run_path(str(file))["WRONG"] if file.exists() else []


@cache
def checked(lab, project, answer):
    """The tiers get the learners' seed, and the other gold a different one, as from a grader."""
    seed = checking.CHECK_SEED if answer in TIERS else 1
    return checking.check_code(lab, project, project_answers.source(lab, project, answer), seed)


@every_project
@pytest.mark.parametrize("answer", project_answers.RIGHT_ANSWERS)
def test_an_answer_earns_its_tier_and_no_more(lab, project, answer):
    result = checked(lab, project, answer)
    tier = answer.removeprefix("other_")
    assert result.tier == tier, summary.result_text(result)
    assert result.points == 2 + TIERS.index(tier)
    assert bool(result.lines) == (project.by_line is not None)
    assert f"{project.name}: {tier}" in summary.result_html(result, True, answer == "gold")


@pytest.mark.parametrize(
    ("name", "detail"),
    [
        ("benchmark", "µs on the device, and you return"),
        ("streamed_matmul", "cycles before the first product"),
        ("lean_step", "The weights and moments take 6,310,272 bytes"),
    ],
)
def test_a_missed_tier_says_what_made_the_count(name, detail):
    ((lab, project),) = [(lab, each) for lab, each in PROJECTS if each.name == name]
    assert detail in checked(lab, project, "silver").lost.text


@every_project
def test_the_ranking_follows_the_tiers_and_nothing_beats_the_least(lab, project):
    bronze, silver, gold = (checked(lab, project, tier).cost for tier in TIERS)
    assert bronze > silver > gold >= 1


@pytest.mark.parametrize(
    ("lab", "project", "answer"),
    [
        pytest.param(lab, project, answer, id=f"{lab.name}-{project.name}-{answer.name}")
        for lab, project in PROJECTS
        for answer in wrong_answers(lab, project)
    ],
)
def test_a_wrong_answer_gets_its_diagnosis(lab, project, answer):
    source = answer.source(project_answers.source(lab, project, answer.of))
    if answer.cases is not None:  # too few cases to count on
        cases = checking.cases_of(project, checking.CHECK_SEED)[: answer.cases]
        project = replace(project, cases=lambda rng: cases, count=lambda *_: pytest.fail("Right."))
    result = checking.check_code(lab, project, source)
    assert result.status == "failed"
    assert answer.diagnosis in result.message


@every_project
def test_there_are_three_diagnoses(lab, project):
    assert len({answer.diagnosis for answer in wrong_answers(lab, project)} - {""}) >= 3


@every_project
def test_each_tier_asks_for_more_and_the_name_is_its_own(lab, project):
    for lower, higher in pairwise(TIERS):
        assert all(cost.limit(higher) <= cost.limit(lower) for cost in project.costs)
    taken = [name for each in lab.exercises for name in (each.name, each.question_name)]
    assert project.name not in taken


@every_project
def test_the_seed_changes_the_inputs_and_not_the_cases(lab, project):
    first, second = (checking.cases_of(project, seed) for seed in (1, 2))
    assert [case.label for case in first] == [case.label for case in second]
    assert wire.encode([c.inputs for c in first]) != wire.encode([c.inputs for c in second])


@every_kernel
def test_the_run_on_a_gpu_can_be_rehearsed(lab, project):
    source = project_answers.source(lab, project, "gold")
    said = checking.run_on_device(lab, project, source, device="cpu")
    assert said.startswith("Right on"), said


@every_record
def test_the_record_is_of_these_answers_and_their_times_follow_the_tiers(lab, project):
    record = tier_times.record_of(lab, project.name)
    assert record.platform == "gpu"
    assert record.code == project_answers.timed_hashes(lab, project), "Run tools.record_projects."
    costs = {tier: checked(lab, project, tier).costs for tier in TIERS}
    assert record.extras.get("costs") == costs, "Run tools.record_projects --recount."
    bronze, silver, gold = (record.one(tier, name="answer").median for tier in TIERS)
    assert bronze > silver > gold


def test_the_tiers_chart_keeps_its_legend_off_the_grid():
    lab = find_lab("tiling")
    figure = Figure(layout="constrained")
    tier_times.charts_of(lab)["softmax_tiers"]().draw(figure)
    figure.draw_without_rendering()
    (legend,) = figure.findobj(Legend)
    assert not legend.get_window_extent().overlaps(figure.axes[0].get_window_extent())
