from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch import Tensor

from labs.capstone.layers import Columns, Rows


def split(model: Any, all_reduce: Callable[[Tensor], object]) -> None:
    """Leave this rank its share of every layer of a Llama. No head is cut, or copied."""
    ranks, kv_heads = dist.get_world_size(), model.config.num_key_value_heads
    # TODO: if a head would be cut, raise a ValueError that gives both numbers.
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        attention.q_proj = Columns(attention.q_proj)
        # TODO: k_proj, v_proj and o_proj, and the MLP's gate_proj, up_proj and down_proj.
