import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import layer_norm


def block(x: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    """x + mlp(norm(x)), for this rank's share of the tokens. Rank 0 has the first of them."""
    ranks = dist.get_world_size()
    normed = layer_norm(x, x.shape[1:])
    everyones = [torch.zeros_like(x) for _ in range(ranks)]
    dist.all_gather(everyones, normed)
    partial = (torch.cat(everyones) @ w1).relu() @ w2
    y = torch.zeros_like(x)
    dist.reduce_scatter(y, list(partial.chunk(ranks)))
    return x + y
