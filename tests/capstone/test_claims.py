"""What the capstone says its models and its measurements show."""

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import LlamaConfig, LlamaForCausalLM

from labs.capstone import LAB, planning, prediction, published, ranking
from labs.capstone.exercises.shared import PARAMETERS
from labs.capstone.figures import charts, drawings
from labs.capstone.planning import Job, Plan
from labs.capstone.sizes import LLAMA_70B
from labs.kit.measure.records import shipped
from labs.memory import count_parameters

GIB, JOB, BY_HAND = 2**30, Job(), Plan(16, 8, 4)
STEP = shipped(LAB.folder, "step")


@pytest.mark.claim("500 times its size", "these weights in 80 µs", "state is 1.1 TB")
def test_the_two_models_sizes():
    assert PARAMETERS == 134_515_008 and round(2 * PARAMETERS / 3.35e12 * 1e6) == 80
    large = count_parameters(LLAMA_70B)
    assert round(large / PARAMETERS, -2) == 500 and round(16 * large / 1e12, 1) == 1.1


@pytest.mark.claim("Most of the gap is the matrix library")
def test_most_of_a_tokens_gap_to_its_floor_is_there_in_one_large_matmul():
    record = shipped(LAB.folder, "token")
    read, large, matmuls, whole = (each.median for each in record.select("token"))
    assert large > 2 * read and large - read > (whole - read) / 2
    assert matmuls == pytest.approx(large, rel=0.15) and 1.1 < whole / matmuls < 1.5
    assert record.extras["bytes"] == 4 * PARAMETERS and record.extras["matmuls"] == 7 * 30 + 1


@pytest.mark.claim("trillion, or 49 ms", "a thirteenth of those pairs")
def test_the_predicted_step():
    short_every_tile, short, every_tile, skipping = drawings.predicted_steps().values()
    kernels = prediction.eager_kernels(drawings.STEP_TOKENS, torch.bfloat16)
    assert sum(each.flops for each in kernels) == pytest.approx(6 * PARAMETERS * 24576, rel=1e-3)
    assert sum(each.moved for each in kernels if not each.flops) == pytest.approx(250e9, rel=0.05)
    assert round(1000 * every_tile["attention"]) == 49
    assert round(every_tile["attention"] / skipping["attention"]) == 13
    assert every_tile["everything else"] > 0.07 > every_tile["matmuls"]
    assert every_tile["attention"] / sum(every_tile.values()) == pytest.approx(1 / 3, abs=0.03)
    assert 0.9 < sum(short.values()) / sum(short_every_tile.values()) < 1
    even = prediction.tiles_visited(np.arange(8192)[None] % 512)
    assert round(prediction.tiles_visited(prediction.packed_positions(3, 8192)) / 3 / even) == 2
    assert sum(short.values()) == pytest.approx(sum(skipping.values()), rel=0.01)


@pytest.mark.claim("long rows cost no more than short ones", "That saves half of the step")
def test_the_measured_steps():
    times = {(each.name, each.settings["length"]): each.median for each in STEP.select("step")}
    for length in (2048, 8192):
        assert times["ours", length] < times["FlexAttention", length] < times["SDPA", length]
    assert times["ours", 8192] == pytest.approx(times["ours", 2048], rel=0.02)
    assert times["SDPA", 8192] == pytest.approx(2 * times["ours", 8192], rel=0.15)
    for each in STEP.select("step"):
        assert each.settings["rows"] * each.settings["length"] == drawings.STEP_TOKENS
        assert each.median > sum(each.settings["predicted"].values())


@pytest.mark.claim("the prediction was 30% too low", "about three quarters of it")
def test_where_the_measured_step_goes():
    predicted, found = charts.predicted_and_found(STEP).values()
    step = STEP.one("step", name="ours", length=8192).median
    assert sum(found.values()) == pytest.approx(step)
    assert sum(predicted.values()) / step == pytest.approx(0.7, abs=0.02)
    assert found["idle"] / step == pytest.approx(1 / 20, abs=0.01)
    assert found["attention"] > predicted["attention"] and found["everything else"] > step / 2
    for part in ("matmuls", "everything else"):
        assert predicted[part] / found[part] == pytest.approx(3 / 4, abs=0.06)
    extra = STEP.one("step", name="FlexAttention", length=8192).median - step
    assert extra > found["attention"]
    assert max(STEP.extras["profile"], key=STEP.extras["profile"].get) == "aten::mul"


@pytest.mark.claim("Compiling gained far more than any choice")
def test_compiling_gains_more_than_the_choice_of_attention():
    ours, flex = (each.median for each in STEP.select("compiled step"))
    eager = STEP.one("step", name="ours", length=8192).median
    assert ours < flex and eager - flex > 3 * (flex - ours)


@pytest.mark.claim("A kernel that skips the empty tiles visits")
def test_the_tiles_visited_are_those_with_anything_in_them():
    positions = prediction.packed_positions(3, 2048)
    ids = (positions == 0).cumsum(1)
    mask = np.tril(ids[:, :, None] == ids[:, None])
    assert (
        prediction.tiles_visited(positions) == mask.reshape(3, 16, 128, 16, 128).any((2, 4)).sum()
    )


@pytest.mark.claim("counted as half of the pairs and three times its forward pass")
def test_the_planner_counts_the_operations_that_pytorch_does():
    job = Job(gpus=1, batch=1, length=64, peak=1.0)
    with torch.device("meta"):
        model = LlamaForCausalLM(LlamaConfig(**LLAMA_70B, attn_implementation="eager"))
        ids = torch.zeros(1, 64, dtype=torch.long)
    with FlopCounterMode(display=False) as counter:
        model(ids, labels=ids).loss.backward()
    masked_half = 3 * 80 * 2 * 64**2 * 8192  # eager attention works out what a causal mask hides
    assert planning.step_seconds(job, Plan(1, 1, 1)) == pytest.approx(
        counter.get_total_flops() - masked_half, rel=1e-6
    )


@pytest.mark.claim("**5.48 s**", "**1.52 s**", "the fullest GPU 70.5 GiB")
def test_the_plan_that_is_priced_by_hand_is_the_best():
    parts = planning.step_parts(JOB, BY_HAND)
    assert [round(each, 2) for each in parts.values()] == [5.48, 1.52, 0.66, 0.17]
    assert round(parts["compute"] / 32 * 700) == 120 and round(parts["compute"] / 32, 3) == 0.171
    weights = (20 * 8192 * (2 * 8192 + 2 * 1024 + 3 * 28672) + 128256 * 8192) / 8
    assert round(weights / 1e9, 2) == 2.27 and round(6 * weights * 8192 / 1e12) == 112
    each = 7 / 4 * 2 * 8192**2 / 450e9 + 14 * 5e-6
    assert round(each, 6) == 0.000592 and parts["tensor all-reduces"] == pytest.approx(2560 * each)
    assert parts["gradient all-reduce"] == pytest.approx(15 / 8 * 4.5e9 / 50e9, rel=0.02)
    assert round(planning.memory_bytes(JOB, BY_HAND) / GIB, 1) == 70.5
    assert ranking.fitting(JOB)[0] == BY_HAND == drawings.COMPARED[0]


@pytest.mark.claim("three plans of the 86", "over 6 times", "almost a quarter more arithmetic")
def test_what_is_said_of_the_other_plans():
    fitting = ranking.fitting(JOB)
    assert len(ranking.possible(JOB)) == 86 and set(drawings.COMPARED) <= set(fitting)
    assert all(plan.recompute for plan in fitting if plan.tensor < 8)
    assert planning.step_seconds(JOB, fitting[-1]) > 6 * planning.step_seconds(JOB, fitting[0])
    deep = planning.step_parts(JOB, drawings.COMPARED[1])
    assert deep["compute"] > 1.15 * planning.step_parts(JOB, BY_HAND)["compute"]
    last, first = (planning._slot(JOB, drawings.COMPARED[1], stage)[0] for stage in (15, 0))
    assert 1.2 < last / first < 1.25
    assert ranking.fitting(Job(inside_gbs=32, between_gbs=25))[0].tensor == 1


@pytest.mark.claim("for 400 GB/s", "only its own link to the network")
def test_a_ring_that_leaves_a_machine_has_the_links_of_its_ranks_there():
    assert planning.ring_gbs(JOB, ranks=8, stride=1) == 450
    assert planning.ring_gbs(JOB, ranks=16, stride=1) == 400
    assert planning.ring_gbs(JOB, ranks=16, stride=8) == 50
    assert planning.ring_gbs(JOB, ranks=32, stride=4) == 100
    assert planning.ring_gbs(Job(inside_gbs=10), ranks=16, stride=1) == 10


@pytest.mark.claim("needs 35.5 GiB", "32 × 4 × 4, at 7.4 seconds")
def test_sequence_parallelism_halves_the_memory_and_changes_the_winner():
    shared = Plan(16, 8, 4, sequence_parallel=True)
    assert round(planning.memory_bytes(JOB, shared) / GIB, 1) == 35.5
    best = ranking.fitting(JOB, sequence_parallel=True)[0]
    assert best == Plan(32, 4, 4, sequence_parallel=True)
    assert round(planning.step_seconds(JOB, best), 1) == 7.4


@pytest.mark.claim("7%, 33% and 19% too long", "all 16% to 19% too short")
def test_the_errors_on_llama_3():
    errors = [round(100 * run.error) for run in published.RUNS if run.name == "Llama 3 405B"]
    assert errors == [7, 33, 19]
    assert [round(100 * run.detailed_error) for run in published.RUNS[:3]] == [-18, -19, -16]
