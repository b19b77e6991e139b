"""The planner's context and expert parallelism, against figures that are worked out by hand."""

from dataclasses import replace

import pytest

from labs.capstone import LAB, plan_training, planning, published, ranking
from labs.capstone.planning import Job, Plan
from labs.capstone.sizes import QWEN3_235B
from labs.kit import checking
from labs.memory import parameters
from labs.memory.architecture import Architecture
from tools.project import ROOT

LATENCY = 5e-6
LONG = Job(gpus=16, batch=1, length=16 * 1024)
SPARSE = Architecture(2, 1024, 8, 8, 128, 512, 1000, experts=16, active_experts=2)
EXPERT = 3 * 1024 * 512


def sparse_job(gpus, length=4096, **changes):
    return Job(gpus, gpus, length, model=replace(SPARSE, **changes))


def test_context_ranks_share_the_arithmetic_and_hold_what_a_shorter_sequence_would():
    ring = Plan(1, 1, 1, context=16)
    alone = planning.step_seconds(replace(LONG, gpus=1), Plan(1, 1, 1))
    assert planning.step_parts(LONG, ring)["compute"] == pytest.approx(alone / 16)
    short = Job(gpus=16, batch=16, length=1024)
    assert planning.memory_bytes(LONG, ring) == planning.memory_bytes(short, Plan(16, 1, 1))


@pytest.mark.parametrize(("recompute", "passes"), [(False, 3), (True, 4)])
def test_only_what_outlasts_a_blocks_attention_takes_time(recompute, passes):
    plan = Plan(1, 1, 1, recompute, context=16)
    send = LATENCY + 2 * 1024 * 8 * 128 * 2 / 50e9
    attention = 4 * 1024**2 * 8192 / 2 / 700e12
    exposed = planning.step_parts(LONG, plan)["context ring"]
    assert exposed == pytest.approx(80 * passes * 15 * (send - attention))
    assert planning.step_parts(replace(LONG, gpus_in_a_machine=16), plan)["context ring"] == 0


@pytest.mark.parametrize(("ranks", "share", "speed"), [(8, 7 / 8, 450e9), (16, 8 / 16, 50e9)])
def test_an_all_to_all_waits_for_its_slower_kind_of_link(ranks, share, speed):
    parts = planning.step_parts(sparse_job(16), Plan(16, 1, 1, expert=ranks))
    each = LATENCY + 4096 * 2 * 1024 * 2 * share / speed
    assert parts["expert all-to-alls"] == pytest.approx(2 * 4 * each)


def test_a_token_pays_for_its_active_experts_and_the_router():
    dense = sparse_job(1, experts=0, active_experts=0, mlp_width=2 * 512)
    extra = published.model_flops(sparse_job(1)) - published.model_flops(dense)
    assert extra == pytest.approx(2 * 6 * 4096 * 1024 * 16)


def test_below_the_critical_batch_the_experts_take_one_read_in_each_pass():
    job = sparse_job(1, length=8)
    seconds = planning.step_seconds(replace(job, peak=1e30), Plan(1, 1, 1))
    assert seconds == pytest.approx(2 * 3 * 16 * EXPERT * 2 / 3350e9)


def test_expert_ranks_share_the_weights_and_gradients_that_zero_1_would_copy():
    job = sparse_job(16)
    copied, shared = (Plan(16, 1, 1, expert=ranks) for ranks in (1, 16))
    saved = planning.memory_bytes(job, copied) - planning.memory_bytes(job, shared)
    assert saved == pytest.approx(2 * 15 * EXPERT * 4)
    others = 2 * (parameters.on_rank(SPARSE) - 2 * 16 * EXPERT)
    seconds = planning.step_parts(job, shared)["gradient all-reduce"]
    assert seconds == pytest.approx(30 * LATENCY + 30 / 16 * others / 400e9)


@pytest.mark.parametrize(
    ("job", "plan", "cause"),
    [
        (LONG, Plan(1, 1, 1, context=8), "1 × 1 × 1 × 8 is 8 GPUs"),
        (LONG, Plan(16, 1, 1, context=0), "context must be a whole number"),
        (replace(LONG, length=16 * 3), Plan(1, 1, 1, context=16), "two even chunks"),
        (LONG, Plan(1, 1, 1, context=16, expert=2), "no experts"),
        (sparse_job(6), Plan(6, 1, 1, expert=3), "cannot share 16 experts"),
        (sparse_job(8), Plan(4, 1, 2, expert=8), "4 GPUs do not make groups of 8"),
        (sparse_job(8), Plan(4, 2, 1, expert=8), "use sequence parallelism"),
    ],
)
def test_a_plan_that_cannot_be_set_up_says_why(job, plan, cause):
    assert cause in planning.obstacle(job, plan)


def test_context_parallelism_only_adds_plans():
    job = Job(gpus=64, batch=8)
    more = ranking.possible(job, True, context_parallel=True)
    assert [plan for plan in more if plan.context == 1] == ranking.possible(job, True) != more


def test_qwen3s_config_is_planned_as_its_sizes_are():
    config = {
        "model_type": "qwen3_moe",
        "num_hidden_layers": 2,
        "hidden_size": 4096,
        "num_attention_heads": 64,
        "num_key_value_heads": 4,
        "head_dim": 128,
        "moe_intermediate_size": 1536,
        "num_experts": 128,
        "num_experts_per_tok": 8,
    }
    built, given = (
        plan_training(model, gpus=8, batch=8) for model in (config, replace(QWEN3_235B, layers=2))
    )
    assert built.fitting == given.fitting
    assert round(parameters.on_rank(QWEN3_235B) / 1e9) == 235
    assert round(parameters.active(QWEN3_235B) / 1e9) == 22


def test_the_exercise_accepts_a_plan_with_context_ranks():
    exercise = LAB.exercise("plan")
    source = LAB.solution(exercise).replace("(tensor * pipeline)", "(tensor * pipeline * context)")
    source = source.replace("recompute)\n", "recompute, True, context)\n for context in (1, 2)\n")
    result = checking.check_code(LAB, exercise, source)
    assert result.status == "passed" and "context 2" in result.counts["data × tensor × pipeline"]


def test_our_count_of_flops_gives_the_speeds_that_were_published_beside_the_steps():
    for run, teraflops in zip(published.RUNS[3:6], (245, 200, 167), strict=True):
        ours = published.model_flops(run.job) / run.job.gpus / run.seconds
        assert ours == pytest.approx(teraflops * 1e12, rel=0.01)


def test_the_docs_have_the_errors_if_llama_3s_flops_include_the_masked_pairs():
    page = (ROOT / "docs" / "capstone.md").read_text(encoding="utf-8")
    long = published.RUNS[2]
    masked_pairs = 6 * 126 * 16384 * 131_072 * 2**24
    seconds = long.seconds * (1 + masked_pairs / published.model_flops(long.job))
    error = long.modelled_seconds / seconds - 1
    assert f"step is {seconds:.1f} s, and the error is {error:.0%}" in page
    error = (1 + long.detailed_error) * long.seconds / seconds - 1
    assert f"{error:.0%} by the detailed one" in page
