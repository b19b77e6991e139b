import torch.distributed as dist
from torch import Tensor


def forward(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """relu(x @ w1 + b1) @ w2 + b2. w1 and w2 are this rank's shards, and both biases are whole."""
    rank, size = dist.get_rank(), w1.shape[1]
    hidden = (x @ w1).relu()  # TODO: add b1 and b2, each in its right place.
    y = hidden @ w2
    dist.all_reduce(y)
    return y
