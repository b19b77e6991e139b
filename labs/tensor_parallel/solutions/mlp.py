import torch.distributed as dist
from torch import Tensor


def forward(x: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    """All ranks have the whole of x, and a shard of w1 and w2. All return the whole output."""
    y = (x @ w1).relu() @ w2
    dist.all_reduce(y)
    return y
