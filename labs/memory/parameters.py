"""How many parameters a model has, how many a token uses, and how many one rank holds."""

import math
from dataclasses import replace

from labs.kit.errors import UsageError
from labs.memory import architecture
from labs.memory.architecture import Architecture, Config


def count_parameters(config: Config) -> int:
    """The exact count for a Hugging Face config.json, as a causal language model.

    It takes the GPT-2, Llama, Mistral, Mixtral, Qwen2 and Qwen3 families, and counts a tied matrix
    once. For anything else it raises ValueError, and names the cause.
    """
    return on_rank(architecture.read(config))


def active(model: Architecture) -> int:
    """All but the experts that the router passes over."""
    return on_rank(model) - model.layers * (model.experts - model.active_experts) * _mlp(model)


def on_rank(model: Architecture, tensor: int = 1, pipeline: int = 1, stage: int = 0) -> int:
    """For one of the `tensor` ranks that share this stage of the pipeline."""
    part = tensor_slice(model, tensor)
    count = layers_in_stage(model, pipeline, stage) * _layer(part)
    if stage == 0:
        count += (part.vocabulary + part.positions) * part.width
    if stage == pipeline - 1:
        count += _norm(part)
        # A tied matrix is needed at both ends of a pipeline, so there it is held twice.
        if not part.tied or pipeline > 1:
            count += part.vocabulary * part.width
    return count


def tensor_slice(model: Architecture, ranks: int) -> Architecture:
    """One rank's share is a model with fewer heads, a narrower MLP and fewer words."""
    for name, size in (("query heads", model.heads), ("MLP columns", model.mlp_width)):
        if size % ranks:
            raise UsageError(f"{ranks} tensor ranks do not divide the model's {size} {name}.")
    if model.kv_heads % ranks and ranks % model.kv_heads:
        raise UsageError(f"{ranks} tensor ranks cannot share {model.kv_heads} key/value heads.")
    return replace(
        model,
        heads=model.heads // ranks,
        kv_heads=max(model.kv_heads // ranks, 1),  # with more ranks than heads, they are copied
        mlp_width=model.mlp_width // ranks,
        vocabulary=math.ceil(model.vocabulary / ranks),
    )


def layers_in_stage(model: Architecture, pipeline: int, stage: int) -> int:
    """If they do not divide, the first stages take one more."""
    if pipeline > model.layers:
        raise UsageError(f"{pipeline} stages are more than the model's {model.layers} layers.")
    return model.layers // pipeline + (stage < model.layers % pipeline)


def stage_layers(model: Architecture, pipeline: int, stage: int) -> range:
    first = sum(layers_in_stage(model, pipeline, earlier) for earlier in range(stage))
    return range(first, first + layers_in_stage(model, pipeline, stage))


def _layer(model: Architecture) -> int:
    router = model.experts * model.width
    return 2 * _norm(model) + _attention(model) + router + max(model.experts, 1) * _mlp(model)


def _norm(model: Architecture) -> int:
    return model.width * (2 if model.norm_bias else 1)


def _attention(model: Architecture) -> int:
    queries = model.heads * model.head_size
    keys = model.kv_heads * model.head_size
    inward = _linear(model.width, queries + 2 * keys, model.qkv_bias)
    norms = 2 * model.head_size if model.head_norms else 0
    return inward + norms + _linear(queries, model.width, model.output_bias)


def _mlp(model: Architecture) -> int:
    inward = _linear(model.width, model.mlp_width, model.mlp_bias) * (2 if model.gated else 1)
    return inward + _linear(model.mlp_width, model.width, model.mlp_bias)


def _linear(inputs: int, outputs: int, bias: bool) -> int:
    return inputs * outputs + (outputs if bias else 0)
