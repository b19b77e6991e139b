"""The training benchmark's own logic, on a model that is small enough to interpret."""

from dataclasses import replace

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from labs.capstone import LAB, small_llama
from labs.capstone.bench import timed_model, training
from labs.capstone.figures import charts
from labs.capstone.solutions import documents
from labs.kit.measure.backend import MisleadingBenchmark
from labs.kit.measure.records import shipped

POSITIONS = np.concatenate([np.arange(length) for length in (5, 9, 2)])[None]


@pytest.fixture
def race(monkeypatch):
    monkeypatch.setattr(timed_model, "SMOL", small_llama.CONFIG | {"num_hidden_layers": 1})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    chip, _ = training.ceilings("cpu", torch.float32, side=64)
    trainers = {name: training.Trainer(name) for name in ("ours", "SDPA")}
    return lambda: training.check_and_time(trainers, POSITIONS, chip, 2, {})


def test_our_gradients_are_those_of_transformers_own_packing_and_the_race_is_drawn(race):
    series = race()
    assert [each.name for each in series] == ["ours", "SDPA"]
    assert series[0].settings["error"] < 1e-5
    chart = charts.training_step([replace(shipped(LAB.folder, "token"), series=series)])
    assert "ours, 16" in chart._repr_html_()


def test_a_contender_that_drops_the_mask_is_not_timed(race, monkeypatch):
    monkeypatch.setattr(documents, "document_mask", lambda ids: None)
    with pytest.raises(MisleadingBenchmark, match="gradients of ours and SDPA differ"):
        race()


def test_a_learners_record_with_no_profile_is_left_out_of_that_chart():
    book = shipped(LAB.folder, "step")
    own = replace(book, extras={}, is_own=True, device="NVIDIA T4")
    assert "T4" not in charts.step_profile([book, own])._repr_html_()
    assert "T4" in charts.training_step([book, own])._repr_html_()
