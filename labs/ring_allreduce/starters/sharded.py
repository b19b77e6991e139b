import torch
import torch.distributed as dist
from torch import Tensor


def whole(shard: Tensor) -> Tensor:
    """The layer's matrix. Rank r keeps only the r-th block of its rows."""
    shards = [torch.zeros_like(shard) for _ in range(dist.get_world_size())]
    # TODO: fill `shards` from all the ranks (1 line).
    return torch.cat(shards)


def forward(x: Tensor, shard: Tensor) -> Tensor:
    return x @ whole(shard)


def backward(x: Tensor, shard: Tensor, d_out: Tensor) -> tuple[Tensor, Tensor]:
    """The gradient of this rank's own `x`, and that of its shard, averaged over all ranks."""
    ranks = dist.get_world_size()
    d_x, d_whole = d_out @ whole(shard).T, x.T @ d_out
    d_shard = torch.zeros_like(shard)
    # TODO: sum `d_whole` over the ranks, leaving each only its own block (1 line).
    return d_x, d_shard / ranks
