from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch import Tensor

from labs.capstone.layers import Columns, Rows


def split(model: Any, all_reduce: Callable[[Tensor], object]) -> None:
    """Leave this rank its share of every layer of a Llama. No head is cut, or copied."""
    ranks, kv_heads = dist.get_world_size(), model.config.num_key_value_heads
    if kv_heads % ranks:
        raise ValueError(f"{ranks} ranks cannot share {kv_heads} key/value heads")
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        attention.q_proj = Columns(attention.q_proj)
        attention.k_proj = Columns(attention.k_proj)
        attention.v_proj = Columns(attention.v_proj)
        attention.o_proj = Rows(attention.o_proj, all_reduce)
        mlp.gate_proj = Columns(mlp.gate_proj)
        mlp.up_proj = Columns(mlp.up_proj)
        mlp.down_proj = Rows(mlp.down_proj, all_reduce)
