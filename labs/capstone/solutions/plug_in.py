from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, LlamaForCausalLM
from transformers.masking_utils import sdpa_mask

from labs.kernels import attention


def attend(
    layer: torch.nn.Module, query: Tensor, key: Tensor, value: Tensor,
    attention_mask: Tensor | None, scaling: float, **others: Any,
) -> tuple[Tensor, None]:
    """Takes [batch, heads, seq, dim], and returns [batch, seq, heads, dim]."""
    if others.get("dropout") or others.get("is_causal") is False:
        raise NotImplementedError("This attention is for a causal model with no attention dropout.")
    q, k, v = (each.transpose(1, 2) for each in (query, key, value))
    queries = q.shape[1]
    if attention_mask is None and queries > 1:  # a prompt: any keys past it are empty slots
        k = k[:, :queries]
        v = v[:, :queries]
    out = attention(q, k, v, attention_mask, causal=attention_mask is None, scale=scaling)
    return out, None  # the None stands for the attention weights, which we never had


def plug_in(model: LlamaForCausalLM) -> None:
    AttentionInterface.register("course", attend)
    AttentionMaskInterface.register("course", sdpa_mask)  # or padding would never reach `attend`
    model.set_attn_implementation("course")
