"""List a built model's weights: what each is, and where in the model it lies."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from labs.memory.any_model.inventory import Inventory, Kind, Place, Weight
from labs.memory.formats import HEAD

TOWER = re.compile(r"vision|visual|image|audio|multi_modal")
ROUTER = re.compile(r"\.(gate|router|shared_expert_gate)(\.|$)")
ROUTED = re.compile(r"\.(experts|routed_experts)(\.|$)")
ONE_EXPERT = re.compile(r"(.*\.experts)\.(?:expert_)?\d+\.")
ACTIVE_EXPERTS = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k", "moe_top_k")


def take_inventory(model: Any, notes: list[str]) -> Inventory:
    text = model.config.get_text_config()
    sizes = text.to_dict()
    sizes |= {alias: sizes[own] for alias, own in text.attribute_map.items() if own in sizes}
    layers_name, layers = _layers(model)
    weights = tuple(_weights(model, layers_name))
    head = model.get_output_embeddings()
    in_each_layer = sum(_count(layer) for layer in layers)
    has_positions = any(each.is_positions and each.place == "start" for each in weights)
    return Inventory(
        weights=weights,
        layers=len(layers),
        heads=_whole(sizes.get("num_attention_heads")),
        tied=head is not None and not any(each.module == HEAD and each.inputs for each in weights),
        positions=_whole(sizes.get("max_position_embeddings")) if has_positions else 0,
        active_experts=_active_experts(sizes),
        norms=tuple(name for name, module in layers[0].named_modules() if _is_norm(module)),
        caps_logits=bool(sizes.get("final_logit_softcapping")),
        shares_layers=in_each_layer != _count(layers),
        notes=tuple(notes),
    )


def _layers(model: Any) -> tuple[str, nn.ModuleList]:
    """The language model's largest list of modules."""
    language = _language_parameters(model)
    lists = [
        (name, module)
        for name, module in model.named_modules()
        if isinstance(module, nn.ModuleList) and not TOWER.search(name)
        if language & set(map(id, module.parameters()))
    ]
    return max(lists, key=lambda named: _count(named[1]))


def _language_parameters(model: Any) -> set[int]:
    if model.config.get_text_config() is model.config:
        return set(map(id, model.parameters()))
    parts = (model.get_decoder(), model.get_output_embeddings())
    return {id(each) for part in parts if part is not None for each in part.parameters()}


def _weights(model: Any, layers_name: str) -> Iterator[Weight]:
    language = _language_parameters(model)
    head = model.get_output_embeddings()
    for path, parameter in model.named_parameters():  # a tied tensor comes once
        owner, _, leaf = path.rpartition(".")
        module = model.get_submodule(owner)
        layer = 0
        place: Place = "start" if isinstance(module, nn.Embedding) else "end"
        if path.startswith(f"{layers_name}."):
            place = "layer"
            layer = int(path.removeprefix(f"{layers_name}.").partition(".")[0])
        elif id(parameter) not in language or TOWER.search(path):
            place = "tower"
        name = HEAD if module is head else owner
        weight = Weight(name, "vector", parameter.numel(), place, layer, is_bias="bias" in leaf)
        if place == "layer" and (one := ONE_EXPERT.match(path)):
            weight = replace(weight, experts=len(model.get_submodule(one[1])))
        elif place == "layer" and ROUTED.search(path) and parameter.ndim > 1:
            yield from _stacked_experts(weight, leaf, parameter, model)
            continue
        yield _described(weight, module, leaf, parameter)


def _described(weight: Weight, module: nn.Module, leaf: str, parameter: nn.Parameter) -> Weight:
    kind: Kind = "vector" if parameter.squeeze().ndim < 2 else "unknown"
    if _is_norm(module):
        kind = "norm"
    elif ROUTER.search(weight.module):
        kind = "router"
    elif leaf == "weight" and isinstance(module, nn.Embedding | nn.Linear | Conv1D):
        kind = "embedding" if isinstance(module, nn.Embedding) else "matrix"
        outputs, inputs = parameter.shape
        if isinstance(module, Conv1D):  # GPT-2's linear layer, stored the other way round
            inputs, outputs = parameter.shape
        weight = replace(weight, inputs=inputs, outputs=outputs)
    return replace(weight, kind=kind)


def _stacked_experts(
    weight: Weight, leaf: str, parameter: nn.Parameter, model: Any
) -> Iterator[Weight]:
    """transformers keeps all the experts in one tensor, where a checkpoint has each by itself."""
    projection = leaf.removesuffix("_bias")
    is_known = projection in ("gate_up_proj", "gate_proj", "up_proj", "down_proj")
    if not is_known or parameter.ndim != (2 if weight.is_bias else 3):
        name = f"{weight.module}.{leaf}"
        yield replace(weight, module=name, kind="unknown", experts=len(parameter))
        return
    names = ["gate_proj", "up_proj"] if projection == "gate_up_proj" else [projection]
    experts = len(parameter)
    count = weight.count // len(names)
    for name in names:
        part = replace(weight, module=f"{weight.module}.0.{name}", count=count, experts=experts)
        if weight.is_bias:
            yield part
            continue
        # Models differ in which axis comes first.
        width = model.config.get_text_config().hidden_size
        is_transposed = getattr(model.get_submodule(weight.module), "is_transposed", None)
        if is_transposed is None:
            is_transposed = parameter.shape[2 if name == "down_proj" else 1] == width
        inputs = parameter.shape[1 if is_transposed else 2]
        yield replace(part, kind="matrix", inputs=inputs, outputs=count // experts // inputs)


def _active_experts(sizes: dict[str, Any]) -> int:
    if sizes.get("zero_expert_num"):  # a token may choose experts that do nothing
        return 0
    return next((_whole(sizes[key]) for key in ACTIVE_EXPERTS if sizes.get(key)), 0)


def _whole(size: object) -> int:
    """0 for a size that is missing, or is a list with an entry for each layer."""
    return size if isinstance(size, int) else 0


def _is_norm(module: nn.Module) -> bool:
    return "Norm" in type(module).__name__


def _count(module: nn.Module) -> int:
    return sum(each.numel() for each in module.parameters())
