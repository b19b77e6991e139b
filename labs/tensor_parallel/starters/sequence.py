import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn.functional import layer_norm


def block(x: Tensor, w1: Tensor, w2: Tensor) -> Tensor:
    """x + mlp(norm(x)), for this rank's share of the tokens. Rank 0 has the first of them."""
    ranks = dist.get_world_size()
    normed = layer_norm(x, x.shape[1:])
    # TODO: each rank's hidden units must see every token, and each token needs every rank's sum.
    y = (normed @ w1).relu() @ w2
    dist.all_reduce(y)
    return x + y
