"""Everything that a verdict on memory rests on, in sentences."""

from collections import Counter

from labs.memory import footprint, parameters
from labs.memory.any_model import sizing
from labs.memory.any_model.inventory import Inventory, LayerCache
from labs.memory.architecture import Architecture
from labs.memory.footprint import Plan

OVERHEAD = "The driver, buffers for communication and fragmentation take only what --reserve gives."


def of_a_config(model: Architecture, plan: Plan, train: bool, dtype_source: str) -> list[str]:
    packed = footprint.quantized(model, Plan(quantization=plan.quantization))
    return [
        _ranks(plan),
        _weights(parameters.on_rank(model), packed, plan, dtype_source),
        *(_training(plan) if train else _serving(plan, _windows(model, plan))),
        _activations(plan),
        OVERHEAD,
    ]


def of_a_built_model(model: Inventory, plan: Plan, train: bool, dtype_source: str) -> list[str]:
    packed = sizing.quantized(list(model.weights), plan)
    lines = [*model.notes, *_tower(model, plan), _ranks(plan)]
    if plan.tensor > 1:
        lines.append(
            "Tensor ranks cut every matrix, each expert's too, and no key/value head. Each keeps "
            "all of the norms, biases and routers, and of any latent cache and what makes it."
        )
    lines.append(_weights(model.count, packed, plan, dtype_source))
    if not train:
        workspace = "The workspace is all that one layer's matrices read and write for a prompt."
        lines += [*_serving(plan, _caches(model, plan)), workspace, _activations(plan)]
    elif sizing.uncounted(model, train):
        lines += _optimiser(plan)
    else:
        layer = "Norms, activation functions and rotary positions are fused, as in the chapter."
        lines += [*_training(plan), layer, _activations(plan)]
    return [*lines, OVERHEAD]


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


def _tower(model: Inventory, plan: Plan) -> list[str]:
    count = sum(weight.count for weight in model.weights if weight.place == "tower")
    if not count:
        return []
    how = ", unquantised" if plan.quantization else ""
    if plan.tensor * plan.pipeline > 1:
        how += ", whole on each rank of the first stage"
    return [
        f"The vision or audio tower's {count:,} parameters are counted{how}. The language model "
        f"alone has {model.count - count:,}. The input is text, so the tower never runs."
    ]


def _weights(total: int, packed: tuple[int, float], plan: Plan, dtype_source: str) -> str:
    count, nbytes = packed
    if plan.quantization is None or not count:
        return _plain_weights(plan, dtype_source)
    return (
        f"{plan.quantization.method} stores {count:,} weights in {8 * nbytes / count:.2f} bits "
        f"each, scales included, and they stay packed. The other "
        f"{total - count:,} take {_counted(plan.value_bytes, 'byte')} each "
        f"({dtype_source})."
    )


def _plain_weights(plan: Plan, source: str) -> str:
    scales = ", and there are no scales beside them" if plan.bytes_in_a_weight < 2 else ""
    return f"Every weight takes {_counted(plan.bytes_in_a_weight, 'byte')} ({source}){scales}."


def _serving(plan: Plan, caches: list[str]) -> list[str]:
    size = _counted(plan.bytes_in_a_cached_value, "byte")
    return [
        f"It serves {_tokens(plan)}, with {size} for each value in the KV cache.",
        *caches,
        "Prompts are read one at a time, and only their last token gets logits.",
    ]


def _windows(model: Architecture, plan: Plan) -> list[str]:
    if not model.sliding_layers or model.window >= plan.length:
        return []
    return [
        f"{len(model.sliding_layers)} of the {model.layers} layers have a sliding window, and "
        f"cache only the last {model.window:,} tokens."
    ]


def _caches(model: Inventory, plan: Plan) -> list[str]:
    """A line for each kind of layer."""
    lines = [
        f"In {count} of the {len(model.caches)} layers, {_cache(cache, plan)}."
        for cache, count in Counter(model.caches).items()
    ]
    if values := sum(cache.for_a_token for cache in model.caches):
        size = _counted(values * plan.bytes_in_a_cached_value, "byte")
        until = ", until a window is full" if any(each.window for each in model.caches) else ""
        lines.append(f"So the whole model caches {size} a token{until}.")
    return lines


def _cache(cache: LayerCache, plan: Plan) -> str:
    kept = []
    if cache.is_latent:
        kept.append(f"a latent vector of {cache.key_size} + {cache.value_size} values")
    elif cache.heads:
        heads = _counted(cache.heads, "key/value head")
        kept.append(f"{heads} of {cache.key_size} + {cache.value_size} values")
    if cache.index_size:
        kept.append(f"an index key of {cache.index_size}")
    tokens = f"only the last {cache.window:,} tokens" if cache.window else "every token"
    if cache.is_chunked:
        tokens = f"at most one chunk of {cache.window:,} tokens"
    clauses = [f"the cache has {' and '.join(kept)} for {tokens}"] if kept else []
    if cache.has_state:
        size = _counted(cache.state * plan.value_bytes + 4 * cache.fp32_state, "byte")
        clauses.append(f"a sequence of any length has a state of {size}, as in transformers")
    return (
        ", and ".join(clauses) or "nothing is cached: they read another's cache, or do not attend"
    )


def _activations(plan: Plan) -> str:
    size = _counted(plan.value_bytes, "byte")
    return f"An activation takes {size}, and attention keeps no score matrix."


def _tokens(plan: Plan) -> str:
    return f"{_counted(plan.batch, 'sequence')} of {_counted(plan.length, 'token')}"


def _training(plan: Plan) -> list[str]:
    tokens = _tokens(plan)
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
