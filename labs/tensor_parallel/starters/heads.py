import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def shard(weights: list[Tensor], dim: int, rank: int, ranks: int) -> list[Tensor]:
    """wq, wk and wv have `dim` columns for each of their heads, and wo has `dim` rows for each."""
    wq, wk, wv, wo = weights
    kv_heads = wk.shape[1] // dim
    return [
        wq.chunk(ranks, dim=1)[rank],
        wk,  # TODO: keep only the key heads that this rank's query heads use,
        wv,  # TODO: and the same value heads.
        wo.chunk(ranks, dim=0)[rank],
    ]


def forward(x: Tensor, weights: list[Tensor], dim: int) -> Tensor:
    """This is ordinary attention, on however many heads it is given."""
    wq, wk, wv, wo = weights
    q, k, v = ((x @ w).unflatten(1, (-1, dim)).transpose(0, 1) for w in (wq, wk, wv))
    mixed = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    y = mixed.transpose(0, 1).flatten(1) @ wo
    dist.all_reduce(y)
    return y
