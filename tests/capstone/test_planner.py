"""The planner, on anyone's config and chip."""

import json

import pytest

from labs.capstone import Gpu, plan_training, planning
from labs.capstone.planning import Job, Plan
from labs.capstone.sizes import LLAMA_70B
from labs.kit.errors import UsageError

SMALL = LLAMA_70B | {"num_hidden_layers": 4, "hidden_size": 1024, "intermediate_size": 2048}
SMALL |= {"num_attention_heads": 8}


def test_by_default_it_prices_the_chapters_job():
    best = plan_training(LLAMA_70B, sequence_parallel=False).fitting[0]
    assert best.plan == Plan(16, 8, 4) and best.seconds == planning.step_seconds(Job(), best.plan)


def test_a_slower_chip_computes_for_longer_in_proportion(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SMALL))
    seconds = [
        plan_training(tmp_path, chip, gpus=1, batch=1).fitting[0].seconds
        for chip in ("a100", "H100", Gpu(80e9, 70e12, 1, 1))
    ]
    assert seconds[0] / seconds[1] == pytest.approx(989 / 312, rel=0.01)
    assert seconds[2] / seconds[1] == pytest.approx(10)


def test_a_family_that_transformers_builds_costs_what_a_llama_of_its_sizes_does():
    phi, llama = (
        plan_training(SMALL | {"model_type": family, "pad_token_id": 0}, gpus=8, batch=8)
        for family in ("phi3", "llama")
    )
    assert phi.fitting == llama.fitting


@pytest.mark.parametrize(
    ("config", "options", "cause"),
    [
        (SMALL | {"model_type": "mixtral", "num_local_experts": 4}, {}, "mixture of experts"),
        (SMALL | {"quantization_config": {"quant_method": "awq"}}, {}, "quantised"),
        (SMALL, {"chip": "TPU v5e"}, "torus"),
        (SMALL, {"chip": "H10"}, "H100"),
        (LLAMA_70B, {"gpus": 1}, "No plan fits in 72 GiB"),
        (SMALL, {"gpus": 7, "batch": 1}, "No plan uses exactly 7"),
    ],
)
def test_what_cannot_be_priced_is_refused_with_the_cause(config, options, cause):
    with pytest.raises(UsageError, match=cause):
        plan_training(config, **options)
