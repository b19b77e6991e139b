"""`python -m labs.memory`: each number is right or refused, and each assumption is printed."""

import json

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from labs.kit.errors import UsageError
from labs.kit.quantities import GIB
from labs.memory import architecture, count_parameters, footprint
from labs.memory.__main__ import main
from labs.memory.calculator import precision
from labs.memory.footprint import Plan
from tests.memory.test_counting import GPT2, LLAMA_70B, MIXTRAL, SIZES

MISTRAL = dict(zip(SIZES, (32, 4096, 32, 8, 14336, 32000), strict=True))
MISTRAL |= {"model_type": "mistral", "sliding_window": 4096}
SMALL = dict(zip(SIZES, (2, 256, 4, 2, 512, 512), strict=True))
SMALL |= {"model_type": "llama", "dtype": "bfloat16"}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True, "version": "gemm"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}
NF4 = {"quant_method": "bitsandbytes", "load_in_4bit": True}
# SMALL's 14 matrices have these weights, inputs and outputs in all. The rest are tables and norms.
IN_LAYERS, INPUTS, OUTPUTS, TABLE, NORMS = 1_179_648, 4096, 4096, 512 * 256, 5 * 256


def quantized(config, quantization):
    return config | {"quantization_config": quantization}


def served(config, stage=0, **plan):
    model = architecture.read(config)
    return footprint.serving(model, precision.as_configured(Plan(**plan), config, model), stage)


@pytest.fixture
def said(tmp_path):
    app = typer.Typer()
    app.command()(main)

    def run(flags, config=None):
        (tmp_path / "config.json").write_text(json.dumps(config))
        arguments = [str(tmp_path)] * bool(config) + flags.split()
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    return run


@pytest.mark.parametrize("typed", ["70e9", "70B", "70b", "0.07T", "70000M", "70,000,000,000"])
def test_a_bare_count_is_on_one_rank(said, typed):
    text = said(f"--parameters {typed}")
    assert "One rank" in text and "total 130.39 GiB" in text and "does not fit" in text


def test_a_bare_count_does_not_promise_room_for_what_it_cannot_size(said):
    assert "It fits" not in said("--parameters 7B")
    assert "reserved 4.00 GiB" in said("--parameters 7B --reserve 4GiB")
    assert "split over 4 ranks" in said("")


@pytest.mark.parametrize(
    ("flags", "config", "cause"),
    [
        *(
            (f"{count} {flag}", None, f"{flag.split()[0]} cannot count")
            for count in ("", "--parameters 7B")
            for flag in ("--batch 1", "--length 2048", "--cache-bytes 1", "--recompute --train")
        ),
        ("--data 8", MISTRAL, "Add --train"),
        ("--zero 1 --data 8", MISTRAL, "Add --train"),
        ("--recompute", MISTRAL, "Add --train"),
        ("--train --zero 3", MISTRAL, "Add --data"),
        ("--train --cache-bytes 1", MISTRAL, "no KV cache"),
        ("--train --bytes 0.5", MISTRAL, "cannot update quantised"),
        ("--train --bytes 1 --parameters 7B", None, "cannot update quantised"),
        ("--train", quantized(MISTRAL, AWQ), "cannot update quantised"),
        ("--bytes 1", quantized(MISTRAL, AWQ), "already quantised"),
        ("--length 2048", GPT2, "1,024 positions"),
        ("--parameters 7B", MISTRAL, "not both"),
        ("--parameters 70", None, "like 70B"),
        ("--parameters 8x7B", None, "Cannot read"),
        ("--bytes nan", None, "finite"),
        ("", MISTRAL | {"dtype": "int4"}, "'int4'"),
        ("", MISTRAL | {"layer_types": ["linear_attention"] * 32}, "'linear_attention'"),
        ("", MISTRAL | {"layer_types": ["full_attention"]}, "each of 32 layers"),
        ("", MISTRAL | {"quantization": {"bits": 4}}, "not known"),
        ("", quantized(MISTRAL, {"quant_method": "hqq"}), "'hqq'"),
        ("", quantized(MISTRAL, {"bits": 4}), "`quant_method` is None"),
        ("", quantized(MISTRAL, "awq"), "not a table"),
        ("", quantized(MISTRAL, {"quant_method": "gptq"}), "`bits` is None"),
        ("", quantized(MISTRAL, GPTQ | {"dynamic": {"-:.*": {}}}), "`dynamic`"),
        ("", quantized(MISTRAL, AWQ | {"group_size": 0}), "`group_size` must be"),
        ("", quantized(MISTRAL, AWQ | {"modules_to_not_convert": ["*.gate"]}), "regular"),
        ("", quantized(MISTRAL, {"quant_method": "bitsandbytes"}), "exactly one"),
        ("", quantized(MISTRAL, {"quant_method": "compressed-tensors"}), "`config_groups`"),
        ("", quantized(MIXTRAL, NF4), "experts"),
        ("", quantized(GPT2, GPTQ), "GPT-2"),
    ],
)
def test_what_cannot_count_is_refused(said, flags, config, cause):
    with pytest.raises(UsageError, match=cause):
        said(flags, config)


@pytest.mark.parametrize(
    ("flags", "dtype", "weights", "cache", "assumed"),
    [
        ("", {}, "131.42", "0.62", "2 bytes (the config names no dtype)"),
        ("", {"torch_dtype": "float32"}, "262.83", "1.25", "4 bytes (the config's float32)"),
        ("", {"dtype": "float8_e4m3fn"}, "65.71", "0.62", "1 byte (the config's float8_e4m3fn)"),
        ("--bytes 2", {"dtype": "float32"}, "131.42", "0.62", "2 bytes (--bytes)"),
        ("--bytes 0.5", {}, "32.85", "0.62", "2 bytes for each value in the KV cache"),
        ("--cache-bytes 1", {}, "131.42", "0.31", "1 byte for each value in the KV cache"),
        ("", quantized({"torch_dtype": "float16"}, AWQ), "37.04", "0.62", "in 4.16 bits each"),
    ],
)
def test_the_weights_and_the_cache_each_have_their_own_dtype(
    said, flags, dtype, weights, cache, assumed
):
    text = said(flags, LLAMA_70B | dtype)
    assert f"weights {weights} GiB" in text and f"KV cache {cache} GiB" in text and assumed in text


@pytest.mark.parametrize(
    ("quantization", "in_layers"),
    [
        (AWQ, IN_LAYERS * (0.5 + 2.5 / 128)),
        (GPTQ, IN_LAYERS * (0.5 + 2.5 / 128) + 4 * INPUTS),
        (GPTQ | {"bits": 8, "group_size": -1}, IN_LAYERS + 3 * OUTPUTS + 4 * INPUTS),
        (NF4, IN_LAYERS * (0.5 + 4 / 64)),
        (NF4 | {"bnb_4bit_use_double_quant": True}, IN_LAYERS * (0.5 + 1 / 64 + 4 / 64 / 256)),
        ({"load_in_8bit": True}, IN_LAYERS + 4 * OUTPUTS),
        ({"quant_method": "fp8"}, IN_LAYERS + 4 * 14),
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, IN_LAYERS * (1 + 4 / 128**2)),
        ({"quant_method": "fbgemm_fp8"}, IN_LAYERS + 4 * OUTPUTS),
        (AWQ | {"modules_to_not_convert": ["self_attn", "mlp"]}, 2 * IN_LAYERS),
        (AWQ | {"modules_to_not_convert": ["gate"]}, IN_LAYERS * (0.5 + 2.5 / 128)),
        (NF4 | {"llm_int8_skip_modules": ["lm_head", "model.layers.1"]}, IN_LAYERS * 1.28125),
    ],
)
def test_each_method_stores_its_scales_too(quantization, in_layers):
    config = quantized(SMALL, quantization)
    assert served(config)["weights"] == in_layers + 2 * (2 * TABLE + NORMS)
    assert count_parameters(config) == count_parameters(SMALL)


def compressed(layout, **weights):
    return {
        "quant_method": "compressed-tensors",
        "format": layout,
        "config_groups": {"group_0": {"targets": ["Linear"], "weights": weights}},
        "ignore": ["lm_head", "re:.*1.mlp.down_proj"],
    }


@pytest.mark.parametrize(
    ("quantization", "stored"),
    [
        (compressed("pack-quantized", num_bits=4, group_size=128), 1_329_872),
        (compressed("pack-quantized", num_bits=4, group_size=128, symmetric=False), 1_333_968),
        (compressed("int-quantized", num_bits=8, strategy="channel"), 1_845_248),
        (compressed("float-quantized", strategy="block", block_structure=[128, 128]), 1_837_696),
        (compressed("float-quantized", strategy="tensor"), 1_837_620),
        (compressed("nvfp4-pack-quantized", num_bits=4, group_size=16), 1_378_868),
        (compressed("mxfp4-pack-quantized", num_bits=4, group_size=32), 1_346_048),
    ],
)
def test_compressed_tensors_are_the_size_that_the_library_made(quantization, stored):
    """`stored` is SMALL's state dict from compressed-tensors 0.21, which also notes each shape."""
    assert 0 <= stored - served(quantized(SMALL, quantization))["weights"] <= 16 * 13


def test_a_config_may_quantise_the_cache_and_the_output_layer():
    eight_bits = compressed("int-quantized", strategy="channel")
    plain = served(quantized(SMALL, eight_bits))
    more = {"kv_cache_scheme": {"num_bits": 8}, "ignore": eight_bits["ignore"][1:]}
    smaller = served(quantized(SMALL, eight_bits | more))
    assert smaller["KV cache"] == plain["KV cache"] / 2
    assert smaller["weights"] == plain["weights"] - TABLE + 2 * 512


def test_the_ranks_between_them_hold_every_quantised_expert():
    config = quantized(MIXTRAL, AWQ)
    whole = served(config)["weights"]
    shares = [served(config, stage, tensor=2, pipeline=3)["weights"] for stage in range(3)]
    assert round(whole / 1e9, 1) == 24.7
    assert 2 * sum(shares) == whole + 2 * (65 + 32 * 8) * 4096  # norms and routers are copied


def test_a_window_bounds_the_cache(said):
    text = said("--length 32768 --batch 4", MISTRAL)
    assert "KV cache 2.00 GiB" in text and "only the last 4,096 tokens" in text
    no_window = MISTRAL | {"sliding_window": None}
    assert served(no_window, batch=4, length=32768)["KV cache"] == 16 * GIB


def test_each_stage_caches_for_its_own_layers():
    config = MISTRAL | {"layer_types": ["sliding_attention"] * 16 + ["full_attention"] * 16}
    first, second = (served(config, at, length=8192, pipeline=2)["KV cache"] for at in range(2))
    assert (first, second) == (GIB / 4, GIB / 2)


@pytest.mark.parametrize("family", [name for name in architecture.FAMILIES if name != "gpt2"])
@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "sliding_window": st.sampled_from([None, 16, 9000]),
            "use_sliding_window": st.booleans(),
            "max_window_layers": st.integers(0, 2),
        },
    ),
    st.booleans(),
)
def test_the_cache_is_the_one_that_transformers_allocates(family, windows, alternates):
    import torch
    from transformers import AutoConfig, StaticCache

    config = SMALL | windows | {"model_type": family, "head_dim": 64, "num_local_experts": 2}
    if alternates and architecture.read(config).window:
        config["layer_types"] = ["sliding_attention", "full_attention"]
    cache = StaticCache(AutoConfig.for_model(**config), max_cache_len=5000)
    cache.early_initialization(3, 2, 64, torch.bfloat16, "meta")
    allocated = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
    assert served(config, batch=3, length=5000)["KV cache"] == allocated


@pytest.mark.parametrize(
    ("flags", "question"),
    [
        ("--memory 24", "24 GiB or 24 GB"),
        ("--reserve 1.5", "--reserve 1.5 GiB or 1.5 GB"),
        ("--memory 81920", "81920 MiB or 81920 MB"),
        ("--length 128k", "128,000 or 131,072"),
        ("--length 1M", "1,000,000 or 1,048,576"),
        ("--batch 1K", "1,000 or 1,024"),
        ("--length 128.000", "whole number"),
        ("--batch 0", "1 or more"),
    ],
)
def test_a_number_that_could_mean_two_things_gets_a_question_back(said, flags, question):
    with pytest.raises(UsageError, match=question):
        said(flags, SMALL)


def test_numbers_may_be_written_in_full(said):
    in_full = said("--length 131,072 --memory 25769803776 --reserve 0", SMALL)
    assert in_full == said("--length 131072 --memory 24GiB", SMALL) and "131,072" in in_full
