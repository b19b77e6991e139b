"""The planner's detailed model, against hand figures, the other labs and the book's records."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from labs import context_parallel, fusion
from labs.capstone import plan_training, planning, published
from labs.capstone.clusters import GPUS
from labs.capstone.detailed import memory, plans, step, work
from labs.capstone.detailed.plans import DetailedPlan
from labs.capstone.jobs import HOST_MS, Job
from labs.capstone.sizes import QWEN3_235B, SMOL
from labs.fusion import passes
from labs.kit.errors import UsageError
from labs.kit.measure.records import shipped
from labs.memory import architecture, parameters
from labs.memory.architecture import Architecture
from labs.pipeline.solutions import interleaved
from tools.project import ROOT

DENSE = Architecture(8, 1024, 8, 8, 128, 4096, 1000)
SPARSE = replace(DENSE, mlp_width=512, experts=16, active_experts=2)
ALONE = DetailedPlan(1, 1, 1)
LATENCY = 5e-6


def job_of(gpus=1, batch=1, model=DENSE, **changes):
    return Job(gpus, batch, 4096, model=model, **{"host_ms": 0} | changes)


@pytest.mark.parametrize("model", [DENSE, SPARSE, replace(DENSE, gated=False)])
@pytest.mark.parametrize("recompute", [False, True])
def test_without_its_extra_costs_it_is_the_simple_model(model, recompute, monkeypatch):
    monkeypatch.setattr(work, "ATTENTION_FORWARD", 1)
    monkeypatch.setattr(work, "ATTENTION_BACKWARD", 1)
    model = replace(model, window=512, sliding_layers=frozenset({0, 2, 5}))
    job = job_of(16, 8, model, memory_gbs=1e30)
    plan = DetailedPlan(2, 2, 2, recompute, True, context=2, expert=4 if model.experts else 1)
    simple = planning.step_parts(job, plan)
    detailed = step.step_parts(job, plan)
    for part in {"compute", "tensor all-reduces", "expert all-to-alls"} & set(simple):
        assert detailed[part] == pytest.approx(simple[part])


def test_the_small_kernels_move_what_the_fusion_chapter_counts():
    job = job_of(model=architecture.read(SMOL))
    moved = passes.bytes_moved(passes.SMOL, 4096, passes.FUSED)
    final_norm = 8 * 4096 * 576 * 2
    seconds = step.step_parts(job, ALONE)["memory-bound kernels"]
    assert seconds * 3350e9 == pytest.approx(sum(moved.values()) - final_norm)


def test_the_constants_are_those_of_the_books_records():
    assert work.FUSED == passes.FUSED
    record = shipped(context_parallel.LAB.folder, "shares")
    shares = {"forward": work.ATTENTION_FORWARD, "backward": work.ATTENTION_BACKWARD / 2}
    for direction, share in shares.items():
        run = record.one(direction, name="one device")
        flops = 2 * run.settings["length"] ** 2 * run.settings["heads"] * run.settings["dim"]
        assert flops / run.median == pytest.approx(share * 700e12, rel=0.1)
    run = shipped(fusion.LAB.folder, "step").one("step", name="+ linear_cross_entropy")
    assert run.settings["busy"] < run.median == pytest.approx(30 * HOST_MS / 1000, rel=0.25)


def test_a_short_layer_waits_for_the_host_and_a_larger_microbatch_is_the_cure():
    job = job_of(batch=16, host_ms=3)
    head = sum(work.head_seconds(job, ALONE).values())
    assert step.step_seconds(job, ALONE) == pytest.approx(16 * (8 * 3e-3 + head))
    assert "waiting for the host" not in step.step_parts(job, replace(ALONE, microbatch=8))


def test_experts_with_few_rows_wait_for_their_weights_and_their_gradients():
    job = replace(job_of(model=SPARSE, peak=1e30), length=1)
    weights = parameters.on_rank(SPARSE) - 1000 * 1024
    assert step.step_seconds(job, ALONE) == pytest.approx(12 * weights / 3350e9, rel=0.01)


@pytest.mark.parametrize(("microbatches", "chunks"), [(4, 2), (16, 2), (16, 5)])
def test_a_stage_holds_what_the_pipeline_chapters_schedule_does(microbatches, chunks):
    job = job_of(4, microbatches)
    plan = DetailedPlan(1, 1, 4, chunks=chunks)
    for stage in range(4):
        actions = interleaved.schedule(stage, 4, microbatches, chunks)
        held = itertools.accumulate(1 if kind == "F" else -1 for kind, *_ in actions)
        assert memory.chunks_in_flight(job, plan, stage) == max(held)


def test_two_chunks_halve_the_bubble_and_double_the_sends():
    job = job_of(4, 8)
    for chunks in (1, 2):
        parts = step.step_parts(job, DetailedPlan(1, 1, 4, chunks=chunks))
        bubble = parts.pop("bubble")
        assert bubble / sum(parts.values()) == pytest.approx(3 / 8 / chunks)
        send = LATENCY + 4096 * 1024 * 2 / 450e9
        assert parts["pipeline sends"] == pytest.approx(8 * 2 * chunks * send)


def test_the_embedding_and_the_head_take_a_layers_place_where_that_evens_the_chunks():
    job = job_of(2, 2, replace(DENSE, layers=6))
    plan = DetailedPlan(1, 1, 2, chunks=2)
    assert [plans.stage_layers(job, plan, stage) for stage in (0, 1)] == [[0, 3, 4], [1, 2, 5]]
    run = published.RUNS[0]
    held = [sum(plans.weights_held(run.job, run.plan, stage)) for stage in range(16)]
    assert sum(held) == parameters.on_rank(run.job.model, tensor=8)


def test_higher_zero_stages_trade_memory_for_messages():
    job = job_of(8, 32, inside_gbs=1)
    count = parameters.on_rank(DENSE)
    one, two, three = (DetailedPlan(8, 1, 1, zero=zero) for zero in (1, 2, 3))
    sizes = [memory.memory_bytes(job, plan) for plan in (one, two, three)]
    freed = count * (1 - 1 / 8 - 2 / 8)  # all but a shard, and two layers of the eight
    assert -np.diff(sizes) == pytest.approx([4 * freed, 2 * freed])
    slot = step.step_seconds(job_of(), ALONE)
    for plan, sent in ((one, [6]), (two, [4, 4, 4, 6]), (three, [8] * 4)):
        exposed = sum(7 * LATENCY + 7 / 8 * each * count / 1e9 - slot for each in sent)
        assert step.step_parts(job, plan)["gradients and weights"] == pytest.approx(exposed)


@pytest.mark.parametrize(("model", "hidden", "routed"), [(DENSE, 4096, 0), (SPARSE, 1024, 2048)])
def test_each_step_of_recomputation_saves_memory_and_costs_time(model, hidden, routed):
    job = job_of(model=model)
    ladder = [replace(ALONE, selective=each) for each in (None, "elementwise", "mlp")]
    ladder.append(replace(ALONE, recompute=True))
    saved = -np.diff([memory.memory_bytes(job, plan) for plan in ladder]) / (7 * 4096 * 2)
    assert saved == pytest.approx([2 * 1024 + hidden, 2 * hidden + routed, 5 * 1024])
    assert all(np.diff([step.step_seconds(job, plan) for plan in ladder]) > 0)


def test_a_deduplicated_token_crosses_once_to_each_machine_that_it_needs():
    chosen = np.random.default_rng(0).random((4000, 128)).argsort()[:, :8]
    others = np.mean([len(set(machines) - {0}) for machines in chosen // 32])
    job = job_of(32, 32, replace(QWEN3_235B, layers=1))
    for deduplicate, copies in ((True, others), (False, 6)):
        plan = DetailedPlan(32, 1, 1, expert=32, deduplicate=deduplicate)
        seconds = step.step_parts(job, plan)["expert all-to-alls"]
        assert seconds == pytest.approx(4 * copies * 4096 * 4096 * 2 / 50e9, rel=0.01)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (DetailedPlan(1, 1, 2), "the cluster has 4"),
        (DetailedPlan(1, 1, 4, chunks=0), "chunks must be a whole number"),
        (DetailedPlan(1, 1, 4, chunks=3), "8 layers do not make 12 even chunks"),
        (DetailedPlan(1, 1, 4, chunks=2, microbatch=4), "4 at a time"),
        (DetailedPlan(4, 1, 1, chunks=2), "two stages or more"),
        (DetailedPlan(4, 1, 1, microbatch=4), "2 sequences make no microbatches of 4"),
        (DetailedPlan(4, 1, 1, zero=0), "1, 2 or 3"),
        (DetailedPlan(4, 1, 1, selective="norms"), "'elementwise' or 'mlp'"),
    ],
)
def test_a_plan_that_cannot_be_set_up_says_why(plan, cause):
    for price in (step.step_seconds, memory.memory_bytes):
        with pytest.raises(UsageError, match=cause):
            price(job_of(4, 8), plan)


def test_the_search_gives_each_layout_its_quickest_settings_that_fit():
    job = job_of(4, 16, host_ms=HOST_MS, memory=2e9)
    gpu = replace(GPUS["H100"], memory=job.memory)
    found = plan_training(DENSE, gpu, 4, 16, 4096, detailed=True).fitting
    assert len(found) == 6 and found == sorted(found, key=lambda each: each.seconds)
    settings = itertools.product((1, 2, 4, 8), range(1, 6), (1, 2), plans.SELECTIVE, (False, True))
    names = ("microbatch", "chunks", "zero", "selective", "recompute")
    rivals = [DetailedPlan(2, 1, 2, **dict(zip(names, each, strict=True))) for each in settings]
    rivals = [plan for plan in rivals if plans.obstacle(job, plan) is None]
    fitting = [plan for plan in rivals if memory.memory_bytes(job, plan) <= job.memory]
    best = next(each for each in found if (each.plan.data, each.plan.pipeline) == (2, 2))
    assert best.seconds == min(step.step_seconds(job, plan) for plan in fitting)
    assert best.seconds > min(step.step_seconds(job, plan) for plan in rivals)


def test_what_the_docs_say_of_the_published_runs():
    page = (ROOT / "docs" / "capstone.md").read_text(encoding="utf-8")
    assert published.table() in page and published.table(published.HELD_OUT) in page
    runs = published.RUNS + published.HELD_OUT
    for model, count in ((planning, 5), (memory, 9)):
        assert sum(model.memory_bytes(run.job, run.plan) <= run.job.memory for run in runs) == count

    short = [published.RUNS[each] for each in (7, 3, 4, 5)]
    assert [run.seconds for run in short] == sorted(run.seconds for run in short)
    assert all(np.diff([step.step_seconds(run.job, run.plan) for run in short]) < 0)
    layers = [1000 * sum(work.layer_seconds(run.job, run.plan, 0).values()) for run in short]
    assert "{:.0f}, {:.0f}, {:.0f} and {:.0f} ms".format(*layers) in page
    assert all(np.diff([run.detailed_error for run in short]) < 0)
    slow = [step.step_seconds(replace(run.job, host_ms=9), run.plan) for run in short[1:]]
    assert slow == sorted(slow) and "`--host-ms 9`" in page
