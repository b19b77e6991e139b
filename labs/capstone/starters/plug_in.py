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
    out = torch.zeros_like(query)  # TODO: call `attention`. About six lines.
    return out, None  # the None stands for the attention weights, which we never had


def plug_in(model: LlamaForCausalLM) -> None:
    AttentionInterface.register("course", attend)
    AttentionMaskInterface.register("course", sdpa_mask)  # or padding would never reach `attend`
    model.set_attn_implementation("course")
