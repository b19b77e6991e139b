from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, LlamaForCausalLM

from labs.kernels import CompiledMask, attention, document_mask


def attend(
    layer: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor,
    attention_mask: None, scaling: float, documents: CompiledMask | None, **others: Any,
) -> tuple[Tensor, None]:
    if others.get("dropout") or others.get("is_causal") is False:
        raise NotImplementedError("This attention is for a causal model with no attention dropout.")
    q, k, v = (each.transpose(1, 2) for each in (query, key, value))
    return attention(q, k, v, documents, causal=True, scale=scaling), None


def plug_in(model: LlamaForCausalLM) -> None:
    AttentionInterface.register("packed", attend)  # with no mask function, so no matrix is made
    model.set_attn_implementation("packed")


def run(model: LlamaForCausalLM, batch: dict[str, Tensor]) -> Any:
    """`batch` has input_ids, position_ids and labels, each [rows, seq]."""
    ids = (batch["position_ids"] == 0).cumsum(1)
    mask = document_mask(ids)
    return model(**batch, use_cache=False, documents=mask)  # every `attend` gets `documents`
