import torch
import torch.distributed as dist
from torch import Tensor


def whole(shard: Tensor) -> Tensor:
    """The layer's matrix. Rank r keeps only the r-th block of its rows."""
    shards = [torch.zeros_like(shard) for _ in range(dist.get_world_size())]
    dist.all_gather(shards, shard)
    return torch.cat(shards)


def forward(x: Tensor, shard: Tensor) -> Tensor:
    return x @ whole(shard)


def backward(x: Tensor, shard: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of this rank's own `x`, and that of its shard, averaged over all ranks."""
    ranks = dist.get_world_size()
    d_x, d_whole = d_out @ whole(shard).T, x.T @ d_out
    d_shard = torch.zeros_like(shard)
    dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))
    return d_x, d_shard / ranks
