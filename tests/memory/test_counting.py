"""Parameter counts against transformers itself, and the byte counts against published values."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labs.kit.quantities import GIB
from labs.memory import architecture, count_parameters, footprint, parameters
from labs.memory.figures.drawings import LLAMA_8B
from labs.memory.footprint import Plan

SIZES = ("num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads")
SIZES += ("intermediate_size", "vocab_size")
LLAMA_70B = {
    "model_type": "llama",
    **dict(zip(SIZES, (80, 8192, 64, 8, 28672, 128256), strict=True)),
}
MIXTRAL = dict(zip(SIZES, (32, 4096, 32, 8, 14336, 32000), strict=True))
MIXTRAL |= {"model_type": "mixtral", "num_local_experts": 8}
GPT2 = {"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12}
GPT2 |= {"vocab_size": 50257, "n_positions": 1024}


def configs(family):
    """Optional keys may be missing, so that each family's own defaults are compared too."""
    required = {"model_type": st.just(family), "vocab_size": st.integers(10, 99)}
    optional = {"tie_word_embeddings": st.booleans()}
    layers, width, heads = st.integers(1, 3), st.sampled_from([128, 384]), st.sampled_from([32, 64])
    if family == "gpt2":
        required |= {"n_layer": layers, "n_embd": width, "n_head": heads, "n_positions": layers}
        optional |= {"n_inner": st.none() | st.integers(1, 99)}
    else:
        required |= {
            "num_hidden_layers": layers,
            "hidden_size": width,
            "num_attention_heads": heads,
        }
        required |= {
            "intermediate_size": st.integers(1, 99),
            "num_local_experts": st.integers(2, 5),
        }
        optional |= {"num_key_value_heads": st.sampled_from([1, 4]), "head_dim": st.just(10)}
        optional |= {"attention_bias": st.booleans(), "mlp_bias": st.booleans()}
    return st.fixed_dictionaries(required, optional=optional)


@pytest.mark.parametrize("family", architecture.FAMILIES)
@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(st.data())
def test_the_count_is_what_transformers_builds(family, data):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    config = data.draw(configs(family))
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config))
    assert count_parameters(config) == sum(each.numel() for each in model.parameters())
    assert count_parameters(json.loads(model.config.to_json_string())) == count_parameters(config)


def test_published_counts():
    assert count_parameters(LLAMA_70B) == 70_553_706_496
    assert count_parameters(GPT2) == 124_439_808
    mixtral = architecture.read(MIXTRAL)
    assert [
        round(count(mixtral) / 1e9, 1) for count in (parameters.on_rank, parameters.active)
    ] == [46.7, 12.9]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "'bert'"),
        ({"model_type": None}, "no `model_type`"),
        ({"hidden_size": None}, "no `hidden_size`"),
        ({"vocab_size": "32000"}, "`vocab_size` must be"),
        ({"num_hidden_layers": 0}, "from 1 up"),
        ({"tie_word_embeddings": "no"}, "true or false"),
        ({"auto_map": {"AutoModel": "a.B"}}, "its own code"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "not a language model's head"),
    ],
)
def test_what_cannot_be_counted_says_why(change, cause):
    with pytest.raises(ValueError, match=cause):
        count_parameters(LLAMA_70B | change)


def test_zero_gives_the_papers_figures():
    totals = [
        sum(footprint.training_state(7.5e9, Plan(data=64, zero=n)).values()) for n in range(4)
    ]
    assert [round(total / 1e9, 1) for total in totals] == [120, 31.4, 16.6, 1.9]


def test_activations_give_the_published_formula():
    """Korthikanti et al. count 34 bytes for each column, two of them for dropout masks."""
    model = architecture.read(GPT2)
    assert 2 * footprint.saved_values(model) == (34 - 2) * model.width


@pytest.mark.parametrize(("tensor", "pipeline"), [(1, 7), (8, 1), (4, 3)])
def test_the_ranks_hold_every_parameter_and_copy_only_the_norms(tensor, pipeline):
    model = architecture.read(LLAMA_70B)
    held = sum(tensor * parameters.on_rank(model, tensor, pipeline, at) for at in range(pipeline))
    assert held == 70_553_706_496 + (tensor - 1) * (2 * 80 + 1) * 8192


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"tensor": 3}, "32 query heads"),
        ({"pipeline": 33}, "32 layers"),
        ({"batch": 0}, "at least 1"),
    ],
)
def test_an_impossible_plan_says_why(plan, cause):
    with pytest.raises(ValueError, match=cause):
        footprint.fullest_rank(LLAMA_8B, Plan(**plan), train=True)


def test_the_cache_of_llama_3_8b_is_one_gib_for_8192_tokens():
    assert footprint.serving(LLAMA_8B, Plan(length=8192))["KV cache"] == GIB


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("", 0, "29.80 GiB"),
        ("", 0, "41.80 GiB"),
        ("config.json", 0, "does not fit"),
        (". --tensor 2 --memory 80GB", 0, "It fits in 74.51 GiB"),
        ("config.json --train --tensor 8 --data 8 --zero 3 --recompute", 0, "It fits"),
        ("--ranks 0", 2, "0"),
        ("missing.json", 2, "Cannot read missing.json"),
        ("--memory 80", 2, "Add the unit"),
    ],
)
def test_does_it_fit_needs_no_torch(tmp_path, arguments, code, said):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_70B), encoding="utf-8-sig")
    (tmp_path / "torch.py").write_text("raise ImportError")
    command = [sys.executable, "-m", "labs.memory", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == code and said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
