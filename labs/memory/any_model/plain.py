"""Recognise a model whose every layer is attention and then an MLP, as in the chapter.

Only for such a layer do we know what training saves, or how many operations it takes.
"""

import re
from dataclasses import replace

from labs.kit.errors import UsageError
from labs.memory import parameters
from labs.memory.any_model.inventory import Inventory, Weight
from labs.memory.formats import HEAD
from labs.memory.variant import Variant

HEAD_NORMS = ("q_norm", "k_norm", "q_layernorm", "k_layernorm", "query_layernorm", "key_layernorm")


def as_variant(model: Inventory) -> Variant:
    """The language model, without any tower. Raises UsageError with what stands in the way."""
    _require_plain_attention(model)
    _require_layers_alike(model)
    table, positions = _tables(model)
    cache = model.caches[0]
    matrices = _matrices(model, 0)
    down = _down(matrices, table.inputs)
    attention = 2 * table.inputs * (model.heads + cache.heads) * cache.key_size
    mlp = sum(each.count for each in matrices) - attention
    one_matrix = table.inputs * down.inputs * max(down.experts, 1)
    if mlp not in (2 * one_matrix, 3 * one_matrix):
        names = ", ".join(dict.fromkeys(each.name for each in matrices))
        raise UsageError(f"a layer's matrices ({names}) are not those of attention and one MLP")
    if down.experts and not model.active_experts:
        raise UsageError("the config does not fix how many experts a token uses")
    norms = [name for name in model.norms if not set(name.split(".")) & set(HEAD_NORMS)]
    for weight in model.in_layer(0):
        is_other_norm = weight.kind == "norm" and weight.module.endswith(tuple(norms))
        if is_other_norm and weight.count != table.inputs:
            raise UsageError(f"a layer has a norm of its own kind, `{weight.name}`")
    variant = Variant(
        layers=model.layers,
        width=table.inputs,
        heads=model.heads,
        kv_heads=cache.heads,
        head_size=cache.key_size,
        mlp_width=down.inputs,
        vocabulary=table.outputs,
        tied=model.tied,
        positions=positions,
        gated=mlp == 3 * one_matrix,
        experts=down.experts,
        active_experts=model.active_experts if down.experts else 0,
        head_norms=len(norms) < len(model.norms),
        window=max(each.window for each in model.caches),
        sliding_layers=frozenset(at for at, each in enumerate(model.caches) if each.window),
        norms=len(norms),
        caps_logits=model.caps_logits,
    )
    return _with_every_parameter(variant, model)


def _require_plain_attention(model: Inventory) -> None:
    if model.why_no_cache:
        raise UsageError(model.why_no_cache)
    caches = model.caches
    causes = {
        "it has state-space, linear or convolution layers": any(c.has_state for c in caches),
        "its attention is latent": any(c.is_latent for c in caches),
        "its attention is sparse": any(c.index_size for c in caches),
        "its attention is chunked": any(c.is_chunked for c in caches),
        "some layers have no keys and values of their own": not all(c.heads for c in caches),
        "a layer attends more than once": len(caches) > model.layers,
        "its keys and values differ in size": any(c.key_size != c.value_size for c in caches),
        "its windows differ in size": len({c.window for c in caches} - {0}) > 1,
        "its layers share weights": model.shares_layers,
    }
    for cause, applies in causes.items():
        if applies:
            raise UsageError(cause)


def _require_layers_alike(model: Inventory) -> None:
    shapes = {
        tuple((each.inputs, each.outputs, each.experts) for each in _matrices(model, layer))
        for layer in range(model.layers)
    }
    if len(shapes) > 1:
        raise UsageError("its layers are not all alike")
    for weight in model.weights:
        is_stray = weight.kind == "matrix" and weight.place != "layer" and weight.module != HEAD
        if weight.place != "tower" and (is_stray or weight.kind == "unknown"):
            raise UsageError(f"it has `{weight.module}`, which the chapter's models lack")


def _tables(model: Inventory) -> tuple[Weight, int]:
    """The embedding of the tokens, and how many positions are learned."""
    tables = [each for each in model.weights if each.kind == "embedding" and each.place != "tower"]
    if len(tables) != (2 if model.positions else 1):
        raise UsageError(f"it has {len(tables)} embeddings")
    return tables[0], tables[1].outputs if model.positions else 0


def _matrices(model: Inventory, layer: int) -> list[Weight]:
    return [each for each in model.in_layer(layer) if each.kind == "matrix"]


def _down(matrices: list[Weight], width: int) -> Weight:
    """The MLP's last matrix, whose inputs are its hidden units."""
    for each in reversed(matrices):
        if each.outputs == width and not re.search("attn|attention", each.module):
            return each
    raise UsageError("a layer has no MLP")


def _with_every_parameter(variant: Variant, model: Inventory) -> Variant:
    """Add the biases and norms that the formulas do not know of."""
    one_layer = parameters.on_rank(replace(variant, layers=2))
    one_layer -= parameters.on_rank(replace(variant, layers=1))
    more = sum(each.count for each in model.in_layer(0)) - one_layer
    variant = replace(variant, more_in_a_layer=more)
    language = sum(each.count for each in model.weights if each.place != "tower")
    return replace(variant, more_at_the_end=language - parameters.on_rank(variant))
