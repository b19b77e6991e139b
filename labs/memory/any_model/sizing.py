"""The bytes on one rank, part by part, for a model that transformers built."""

from labs.kit.errors import UsageError
from labs.memory import footprint, parameters
from labs.memory.any_model import plain, sharing
from labs.memory.any_model.inventory import Inventory, Weight
from labs.memory.footprint import Parts, Plan
from labs.memory.formats import HEAD


def fullest_rank(model: Inventory, plan: Plan, train: bool) -> Parts:
    """A part that cannot be sized is missing, and `uncounted` says why."""
    on_stage = training if train else serving
    stages = [on_stage(model, plan, stage) for stage in range(plan.pipeline)]
    return max(stages, key=lambda parts: sum(parts.values()))


def uncounted(model: Inventory, train: bool) -> str:
    """A sentence, or nothing if every part is counted."""
    if not train:
        return model.why_no_cache and f"The KV cache is not counted: {model.why_no_cache}."
    try:
        plain.as_variant(model)
    except UsageError as error:
        return f"The activations and the workspace are not counted: {error}."
    return ""


def serving(model: Inventory, plan: Plan, stage: int = 0) -> Parts:
    """With every sequence at full length, while one more prompt of that length is read."""
    weights = sharing.weights_on_rank(model, plan.tensor, plan.pipeline, stage)
    packed_count, packed_bytes = quantized(weights, plan)
    count = sum(weight.count for weight in weights)
    parts = {"weights": packed_bytes + (count - packed_count) * plan.bytes_in_a_weight}
    caches = sharing.caches_on_rank(model, plan.tensor, plan.pipeline, stage)
    if caches:
        cached = sum(c.for_a_token * min(c.window or plan.length, plan.length) for c in caches)
        parts["KV cache"] = plan.batch * cached * plan.bytes_in_a_cached_value
    if any(cache.has_state for cache in caches):
        state = sum(cache.state * plan.value_bytes + cache.fp32_state * 4 for cache in caches)
        parts["recurrent state"] = plan.batch * state
    layers = parameters.stage_layers(model.layers, plan.pipeline, stage)
    passing = max(_passing_values(weights, layer, model.active_experts) for layer in layers)
    return parts | {"workspace": plan.length * passing * plan.value_bytes}


def training(model: Inventory, plan: Plan, stage: int = 0) -> Parts:
    weights = sharing.weights_on_rank(model, plan.tensor, plan.pipeline, stage)
    state = footprint.training_state(sum(weight.count for weight in weights), plan)
    try:
        variant = plain.as_variant(model)
    except UsageError:
        return state
    return footprint.training(variant, plan, stage) | state


def quantized(weights: list[Weight], plan: Plan) -> tuple[int, float]:
    """How many of these weights are quantised, and the bytes that they take."""
    if plan.quantization is None:
        return 0, 0
    count = 0
    nbytes = 0.0
    for weight in weights:
        if weight.kind != "matrix" or (weight.place != "layer" and weight.module != HEAD):
            continue
        if stored := plan.quantization.format_of(weight.module):
            count += weight.count
            nbytes += max(weight.experts, 1) * stored.nbytes(weight.inputs, weight.outputs)
    return count, nbytes


def _passing_values(weights: list[Weight], layer: int, active_experts: int) -> int:
    """What a layer's matrices read and write for one token."""
    return sum(
        (weight.inputs + weight.outputs) * (max(active_experts, 1) if weight.experts else 1)
        for weight in weights
        if weight.kind == "matrix" and weight.place == "layer" and weight.layer == layer
    )
