"""The memory chapter's arithmetic, and what it says its measurements show."""

import pytest

from labs.kit.measure.records import shipped
from labs.kit.quantities import GIB
from labs.memory import LAB, footprint, parameters
from labs.memory.architecture import Architecture
from labs.memory.figures.charts import error, largest, missed, modelled
from labs.memory.figures.drawings import LLAMA_8B
from labs.memory.footprint import Plan

RECORD = shipped(LAB.folder, "torch")


def gib(parts):
    return {name: round(size / GIB) for name, size in parts.items()} | {
        "total": round(sum(parts.values()) / GIB)
    }


@pytest.mark.claim("Our formulas are never more than {{worst_error}} out, which is closer than")
def test_the_model_is_within_five_per_cent_of_every_measured_peak():
    assert all(abs(error(step)) < 0.05 for step in RECORD.select("step"))


@pytest.mark.claim("It spikes at the loss, and comes down again")
def test_the_peak_comes_as_the_backward_pass_begins():
    for recompute in (False, True):
        step = largest(RECORD, recompute).settings
        backward = step["allocated"]["backward"]
        assert backward.index(step["peak_bytes"]) < len(backward) / 20
        assert backward[-1] < 1.05 * 4 * modelled(largest(RECORD, recompute))["weights"]


@pytest.mark.claim("at every batch size", "It is there before the step begins")
def test_what_the_model_misses_is_there_from_the_start_and_does_not_grow_with_the_batch():
    for step in RECORD.select("step"):
        floor = step.settings["allocated"]["forward"][0] - 4 * modelled(step)["weights"]
        assert 75 * 2**20 < missed(step) < 100 * 2**20
        assert 0.8 < floor / missed(step) < 1.25


@pytest.mark.claim("is now the largest thing that depends on the batch")
def test_with_recomputation_the_logits_outweigh_the_activations():
    parts = modelled(largest(RECORD, recompute=True))
    assert parts["workspace"] > 3 * parts["activations"]


@pytest.mark.claim("For Llama the factor is about 12", "8,192 tokens costs it 41 GiB")
def test_the_figures_for_llama_3_8b():
    assert parameters.on_rank(LLAMA_8B) == 8_030_261_248
    plain = gib(footprint.training(LLAMA_8B, Plan(length=8192)))
    assert [plain[name] for name in ("weights", "activations", "workspace", "total")] == [
        15,
        41,
        12,
        173,
    ]
    assert round(plain["total"] / plain["weights"]) == 12
    stages = [
        gib(footprint.training(LLAMA_8B, Plan(length=8192, data=8, zero=n))) for n in range(4)
    ]
    assert [each["total"] <= 80 for each in stages] == [False, False, False, True]


@pytest.mark.claim("**236**")
def test_the_model_that_is_counted_by_hand():
    assert parameters.on_rank(Architecture(1, 4, 2, 1, 2, 8, 10)) == 236
