"""The weights and the caches that one rank holds, when tensor ranks and stages share a model."""

import math
from dataclasses import replace

from labs.kit.errors import UsageError
from labs.memory import parameters
from labs.memory.any_model.inventory import Inventory, LayerCache, Weight
from labs.memory.formats import HEAD

# How servers cut each matrix, by its name. Keys and values are cut no finer than a head.
KEYS_OR_VALUES = {"k_proj", "v_proj"}
FUSED = {"qkv_proj", "query_key_value", "c_attn", "Wqkv"}
BY_COLUMNS = {"q_proj", "q_b_proj", "kv_b_proj", "gate_proj", "up_proj", "gate_up_proj"}
BY_COLUMNS |= {"fc1", "c_fc", "fc_in", "dense_h_to_4h", "w1", "w3"}
BY_ROWS = {"o_proj", "out_proj", "dense", "down_proj"}
BY_ROWS |= {"fc2", "c_proj", "fc_out", "dense_4h_to_h", "w2"}
COPIED = {"q_a_proj", "kv_a_proj_with_mqa"}  # they make the latent vectors, which every head reads


def weights_on_rank(model: Inventory, tensor: int, pipeline: int, stage: int) -> list[Weight]:
    _require_possible(model, tensor, pipeline)
    layers = parameters.stage_layers(model.layers, pipeline, stage)
    is_last = stage == pipeline - 1
    held = [each for each in model.weights if each.place == "layer" and each.layer in layers]
    if stage == 0:
        held += [each for each in model.weights if each.place in ("start", "tower")]
    if is_last:
        held += [each for each in model.weights if each.place == "end"]
    if is_last and model.tied and pipeline > 1:  # it is needed at both ends
        held.append(next(each for each in model.weights if each.place == "start"))
    return [_slice(weight, model, tensor) for weight in held] if tensor > 1 else held


def caches_on_rank(model: Inventory, tensor: int, pipeline: int, stage: int) -> list[LayerCache]:
    """With more ranks than heads, the heads are copied. So every rank has all of a latent cache."""
    caches = list(model.caches)
    if pipeline > 1:
        caches = [caches[at] for at in parameters.stage_layers(model.layers, pipeline, stage)]
    return [replace(each, heads=math.ceil(each.heads / tensor)) for each in caches]


def _require_possible(model: Inventory, tensor: int, pipeline: int) -> None:
    if tensor == pipeline == 1:
        return
    flag = "--tensor" if tensor > 1 else "--pipeline"
    if model.why_no_cache:
        raise UsageError(f"{flag} cannot count here: {model.why_no_cache}.")
    if len(model.caches) > model.layers or model.shares_layers:
        raise UsageError(f"{flag} cannot count here: this model uses a layer more than once.")
    if pipeline > 1 and _borrows_a_cache(model):
        raise UsageError(
            "--pipeline cannot count here: some layers read an earlier layer's keys and values."
        )
    if tensor == 1:
        return
    if any(cache.has_state for cache in model.caches):
        raise UsageError(
            "--tensor cannot count here: how state-space, linear and convolution layers are cut "
            "is not modelled. --pipeline can share them out."
        )
    if model.heads % tensor:
        raise UsageError(
            f"{tensor} tensor ranks do not divide the model's {model.heads} query heads."
        )
    for heads in {cache.heads for cache in model.caches}:
        if heads % tensor and tensor % heads:
            raise UsageError(f"{tensor} tensor ranks cannot share {heads} key/value heads.")


def _borrows_a_cache(model: Inventory) -> bool:
    return any(
        weight.name in ("q_proj", "q_b_proj") and not model.caches[weight.layer].heads
        for weight in model.weights
        if weight.place == "layer"
    )


def _slice(weight: Weight, model: Inventory, ranks: int) -> Weight:
    is_small = weight.kind in ("norm", "router", "vector")
    is_whole = weight.place == "tower" or weight.name in COPIED or ".indexer" in weight.module
    if is_small or is_whole or weight.is_positions:
        return weight
    if weight.kind == "embedding" or weight.module == HEAD:
        return _resized(weight, weight.inputs, math.ceil(weight.outputs / ranks))
    if weight.kind == "matrix" and weight.name in BY_ROWS:
        return _resized(weight, _share(weight, weight.inputs, ranks), weight.outputs)
    if weight.kind == "matrix" and weight.name in BY_COLUMNS | KEYS_OR_VALUES | FUSED:
        cache = model.caches[weight.layer]
        shared = weight.outputs if weight.name in KEYS_OR_VALUES else 0
        if weight.name in FUSED:
            shared = cache.for_a_token
        outputs = _share(weight, weight.outputs - shared, ranks)
        outputs += shared // min(ranks, cache.heads or ranks)
        return _resized(weight, weight.inputs, outputs)
    raise UsageError(f"--tensor cannot count here: how `{weight.module}` is cut is not modelled.")


def _share(weight: Weight, side: int, ranks: int) -> int:
    if side % ranks:
        raise UsageError(f"{ranks} tensor ranks do not divide `{weight.name}`'s side of {side}.")
    return side // ranks


def _resized(weight: Weight, inputs: int, outputs: int) -> Weight:
    count = inputs * outputs * max(weight.experts, 1)
    return replace(weight, inputs=inputs, outputs=outputs, count=count)
