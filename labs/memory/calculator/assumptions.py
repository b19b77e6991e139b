"""Everything that a verdict on memory rests on, in sentences."""

from labs.memory import footprint, parameters
from labs.memory.architecture import Architecture
from labs.memory.footprint import Plan

OVERHEAD = "The driver, buffers for communication and fragmentation take only what --reserve gives."


def of_a_config(model: Architecture, plan: Plan, train: bool, dtype_source: str) -> list[str]:
    tokens = f"{_counted(plan.batch, 'sequence')} of {_counted(plan.length, 'token')}"
    job = _training(plan, tokens) if train else _serving(model, plan, tokens)
    return [
        _ranks(plan),
        _weights(model, plan, dtype_source),
        *job,
        f"An activation takes {_counted(plan.value_bytes, 'byte')}, and attention keeps no score "
        "matrix.",
        OVERHEAD,
    ]


def of_a_count(plan: Plan, train: bool, source: str) -> list[str]:
    missing = "The activations" if train else "The KV cache"
    return [
        _ranks(plan),
        _plain_weights(plan, source),
        *(_optimiser(plan) if train else []),
        f"{missing} and the workspace take only what is reserved. To size them, give a config.",
        OVERHEAD,
    ]


def _ranks(plan: Plan) -> str:
    if plan.tensor == plan.pipeline == 1:
        return "One rank holds the whole model." if plan.zero < 3 else "Each rank runs every layer."
    return (
        f"The model is split over {plan.tensor * plan.pipeline} ranks, each with its own device: "
        f"{plan.tensor} tensor × {plan.pipeline} pipeline."
    )


def _weights(model: Architecture, plan: Plan, dtype_source: str) -> str:
    if plan.quantization is None:
        return _plain_weights(plan, dtype_source)
    count, nbytes = footprint.quantized(model, Plan(quantization=plan.quantization))
    if not count:
        return _plain_weights(plan, dtype_source)
    return (
        f"{plan.quantization.method} stores {count:,} weights in {8 * nbytes / count:.2f} bits "
        f"each, scales included, and they stay packed. The other "
        f"{parameters.on_rank(model) - count:,} take {_counted(plan.value_bytes, 'byte')} each "
        f"({dtype_source})."
    )


def _plain_weights(plan: Plan, source: str) -> str:
    scales = ", and there are no scales beside them" if plan.bytes_in_a_weight < 2 else ""
    return f"Every weight takes {_counted(plan.bytes_in_a_weight, 'byte')} ({source}){scales}."


def _serving(model: Architecture, plan: Plan, tokens: str) -> list[str]:
    size = _counted(plan.bytes_in_a_cached_value, "byte")
    lines = [f"It serves {tokens}, with {size} for each value in the KV cache."]
    if model.sliding_layers and model.window < plan.length:
        lines.append(
            f"{len(model.sliding_layers)} of the {model.layers} layers have a sliding window, and "
            f"cache only the last {model.window:,} tokens."
        )
    return [*lines, "Prompts are read one at a time, and only their last token gets logits."]


def _training(plan: Plan, tokens: str) -> list[str]:
    kept = "only its input" if plan.recompute else "what its backward pass needs, with no dropout"
    lines = [f"It trains on {tokens} at a time, and each layer keeps {kept}.", *_optimiser(plan)]
    if plan.pipeline > 1:
        lines.append(f"The schedule is 1F1B, with at most {plan.pipeline} such batches under way.")
    return lines


def _optimiser(plan: Plan) -> list[str]:
    state = "two fp32 averages" + ("" if plan.value_bytes == 4 else " and an fp32 copy")
    lines = [f"Every weight is trained, by a fused Adam that keeps {state} of it."]
    if plan.zero:
        shared = ("optimiser's state", "gradients", "weights")[: plan.zero]
        lines.append(f"ZeRO shards these over {plan.data} ranks: the {', the '.join(shared)}.")
    elif plan.data > 1:
        lines.append(f"Without ZeRO, the {plan.data} data ranks share nothing.")
    if plan.zero >= 2:
        lines.append("A layer that ZeRO holds whole for a moment takes only what --reserve gives.")
    return lines


def _counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"
