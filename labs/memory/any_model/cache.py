"""Run a short prompt through a model on the meta device, and see what it keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import torch
from transformers import Cache

from labs.kit.errors import UsageError
from labs.memory.any_model import building
from labs.memory.any_model.inventory import Inventory, LayerCache

TOKENS = 7  # a prime, and unlike any model's own sizes, so that its axis can be told


def with_caches(inventory: Inventory, model: Any) -> Inventory:
    """A cache that cannot be sized leaves the weights as good as they were."""
    text = model.config.get_text_config()
    try:
        layers = _after_a_prompt(model).layers
        kinds = getattr(text, "layer_types", None) or []
        chunked = {number for number, kind in enumerate(kinds) if kind == "chunked_attention"}
        caches = [_sized(layer, number in chunked) for number, layer in enumerate(layers)]
    except UsageError as error:
        return replace(inventory, why_no_cache=str(error))
    if not any(each.for_a_token or each.has_state for each in caches):
        return replace(inventory, why_no_cache="the model left transformers' cache empty")
    caches += [LayerCache()] * (inventory.layers - len(caches))
    return _with_latents(replace(inventory, caches=tuple(caches)))


def _after_a_prompt(model: Any) -> Any:
    prompt = torch.zeros(1, TOKENS, dtype=torch.long, device="meta")
    if model.config.get_text_config() is not model.config:
        model = model.get_decoder()  # the rest would search the prompt for images
    try:
        with building.offline_and_quiet(), torch.no_grad(), torch.device("meta"):
            output = model(input_ids=prompt, use_cache=True, return_dict=True)
    except Exception as error:  # most often, a branch on a tensor's values
        raise UsageError(f"the model does not run without data ({building.why(error)})") from None
    cache = next((each for each in output.values() if isinstance(each, Cache)), None)
    if cache is None:
        raise UsageError("the model returns none of transformers' caches")
    cache = getattr(cache, "self_attention_cache", cache)
    for name, value in vars(cache).items():
        if any(_tensors(value)):
            raise UsageError(f"its cache holds `{name}` beside its layers")
    return cache


def _sized(layer: Any, is_chunked: bool) -> LayerCache:
    window = getattr(layer, "sliding_window", None) or 0
    sized = LayerCache(window=window, is_chunked=is_chunked)
    for name, value in vars(layer).items():
        for shape, dtype in _tensors(value):
            # A dynamic cache keeps one token less than its window, and takes the new one in later.
            is_by_head = len(shape) == 4 and shape[2] in (TOKENS, window - 1)
            if name == "keys" and is_by_head:
                sized = replace(sized, heads=shape[1], key_size=shape[3])
            elif name == "values" and is_by_head and shape[1] == sized.heads:
                sized = replace(sized, value_size=shape[3])
            elif name in ("conv_states", "recurrent_states") and dtype == torch.float32:
                sized = replace(sized, fp32_state=sized.fp32_state + shape.numel())
            elif name in ("conv_states", "recurrent_states"):
                sized = replace(sized, state=sized.state + shape.numel())
            elif len(shape) == 3 and shape[1] == TOKENS:
                sized = replace(sized, index_size=sized.index_size + shape[2])
            else:
                raise UsageError(f"its layers keep `{name}`, whose growth is not modelled")
    return sized


def _tensors(value: object) -> Iterator[tuple[torch.Size, torch.dtype]]:
    """Counters and empty places are left out."""
    if isinstance(value, torch.Tensor) and value.numel() > 1:
        yield value.shape, value.dtype
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(each)


def _with_latents(inventory: Inventory) -> Inventory:
    """Latent attention needs one short vector for a token, whatever transformers makes of it."""
    caches = tuple(_as_latent(each, inventory, at) for at, each in enumerate(inventory.caches))
    needed = sum(each.for_a_token for each in caches)
    kept = sum(each.for_a_token for each in inventory.caches)
    notes = inventory.notes
    if kept != needed:
        notes += (
            f"transformers' own cache expands the latent vectors into keys and values, and takes "
            f"{kept / needed:.1f} times the room that is counted here.",
        )
    return replace(inventory, caches=caches, notes=notes)


def _as_latent(cache: LayerCache, inventory: Inventory, number: int) -> LayerCache:
    layer = number * inventory.layers // len(inventory.caches)  # a layer may attend twice
    matrices = {each.name: each for each in inventory.in_layer(layer) if each.kind == "matrix"}
    if not cache.heads or not {"kv_a_proj_with_mqa", "kv_b_proj"} <= matrices.keys():
        return cache
    rank = matrices["kv_b_proj"].inputs
    rotary = matrices["kv_a_proj_with_mqa"].outputs - rank
    return replace(cache, heads=1, key_size=rank, value_size=rotary, is_latent=True)
