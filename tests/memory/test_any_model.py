"""Families that transformers has to build, against their makers' figures and real small models."""

import json
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from labs.kit.errors import UsageError
from labs.memory import any_model, architecture, count_parameters, footprint
from labs.memory.any_model import plain, sizing
from labs.memory.calculator import estimates
from labs.memory.footprint import Plan
from tests.memory.test_counting import SIZES


def config(family, *sizes, **more):
    return {"model_type": family, **dict(zip(SIZES, sizes, strict=True)), **more}


QWEN3_30B = config("qwen3_moe", 48, 2048, 32, 4, 6144, 151936, head_dim=128, num_experts=128)
QWEN3_30B |= {"num_experts_per_tok": 8, "moe_intermediate_size": 768}
GEMMA3_1B = config("gemma3_text", 26, 1152, 4, 1, 6912, 262144, head_dim=256, sliding_window=512)
GPT_OSS_20B = config("gpt_oss", 24, 2880, 64, 8, 2880, 201088, head_dim=64, num_local_experts=32)
PHI3_MINI = config("phi3", 32, 3072, 32, 32, 8192, 32064)
PHI2 = config("phi", 32, 2560, 32, 32, 10240, 51200)
DEEPSEEK_V3 = {"model_type": "deepseek_v3"}  # transformers' defaults are the released model's


def estimate(config, train=False, length=None, **plan):
    return estimates.from_a_config(config, Plan(**plan), train, length, None)


@pytest.mark.parametrize(
    ("config", "billions"),
    [(QWEN3_30B, 30.5), (GEMMA3_1B, 1.0), (GPT_OSS_20B, 20.9), (PHI3_MINI, 3.8), (PHI2, 2.8)],
    ids=lambda each: each["model_type"] if isinstance(each, dict) else "",
)
def test_the_count_is_the_one_on_the_models_card(config, billions):
    assert round(count_parameters(config) / 1e9, 1) == billions


def test_a_token_uses_only_its_experts():
    assert round(any_model.read(QWEN3_30B).active / 1e9, 2) == 3.35  # "3.3B activated"


def test_deepseek_caches_its_latent_vector_on_every_rank():
    model = any_model.read(DEEPSEEK_V3)
    assert round(model.count / 1e9) == 671
    for tensor in (1, 8):
        assert sizing.serving(model, Plan(length=10, tensor=tensor))["KV cache"] == 10 * 70_272


def test_five_layers_in_six_of_gemma_keep_only_their_window():
    cached = estimate(GEMMA3_1B, length=32768).parts["KV cache"]
    assert cached == (22 * 512 + 4 * 32768) * 2 * 256 * 2


def test_a_nested_text_config_is_counted_with_its_tower_named():
    small = GEMMA3_1B | {"num_hidden_layers": 6}
    tower = {"num_hidden_layers": 1, "hidden_size": 48, "intermediate_size": 64}
    both = estimate({"model_type": "gemma3", "text_config": small, "vision_config": tower})
    assert both.parts["KV cache"] == estimate(small).parts["KV cache"]
    assert f"alone has {count_parameters(small):,}" in " ".join(both.assumed)


def test_gpt_oss_is_as_large_as_its_checkpoint():
    shipped = GPT_OSS_20B | {"quantization_config": {"quant_method": "mxfp4"}}
    assert round(estimate(shipped).parts["weights"] / 2**30, 1) == 12.8


@pytest.mark.parametrize("family", ["gemma2", "olmo2", "phi3", "gpt_oss", "gpt_neox"])
def test_the_cache_is_what_a_real_model_fills(family):
    small = config(family, 4, 64, 4, 2, 96, 99, pad_token_id=0, num_local_experts=4)
    small |= {"sliding_window": 16} if family in ("gemma2", "gpt_oss") else {}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**small))
    with torch.no_grad():
        cache = model(torch.zeros(1, 15, dtype=torch.long), use_cache=True).past_key_values
    values = sum(layer.keys.numel() + layer.values.numel() for layer in cache.layers)
    assert estimate(small, length=15).parts["KV cache"] == 2 * values


@pytest.mark.parametrize("plan", [Plan(), Plan(tensor=4, pipeline=2)])
def test_building_a_llama_agrees_with_the_formulas(plan):
    llama = config("llama", 4, 256, 8, 2, 512, 1000)
    built = any_model.read(llama)
    formulas = architecture.read(llama)
    for train, part in ((True, "activations"), (True, "weights"), (False, "KV cache")):
        ours = sizing.fullest_rank(built, plan, train)
        assert ours[part] == footprint.fullest_rank(formulas, plan, train)[part]
    assert plain.as_variant(built).mlp_width == 512


def test_a_part_that_cannot_be_sized_is_named_and_nothing_is_said_to_fit(capsys):
    trained = estimate(DEEPSEEK_V3 | {"num_hidden_layers": 1}, train=True)
    estimates.report(trained, 0, 1e15, is_whole=True)
    said = " ".join(capsys.readouterr().out.split())
    assert "activations and the workspace are not counted" in said and "It fits" not in said


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "no_such_thing"}, "has no `model_type`"),
        ({"model_type": "bert"}, "is an encoder"),
        ({"model_type": "vit"}, "no causal language model"),
        (PHI2 | {"hidden_size": -3}, "hidden_size"),
        (PHI2 | {"num_hidden_layers": 10**6}, "too many to build"),
        (PHI2 | {"auto_map": {"AutoModelForCausalLM": "mine.Mine"}}, "never run"),
    ],
)
def test_what_cannot_be_counted_is_refused_with_the_cause(config, cause):
    with pytest.raises(UsageError, match=cause):
        count_parameters(config)


def test_without_transformers_the_error_says_how_to_get_it():
    code = "import sys; sys.modules['transformers'] = None\nfrom labs.memory import *\n"
    code += f"count_parameters({json.dumps(PHI2)})"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs transformers" in ran.stderr and "pip install" in ran.stderr
