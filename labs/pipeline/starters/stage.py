import torch
import torch.distributed as dist
from torch import Tensor, nn


def step(layers: nn.Module, batch: Tensor, target: Tensor) -> None:
    """One forward and backward pass, which leaves the gradients in this rank's `layers`.

    Only the first rank has the real batch, and only the last has the real target. The others get
    zeros of the same shape, which is also the shape of every activation.
    """
    rank, last = dist.get_rank(), dist.get_world_size() - 1
    x = batch.clone()
    if rank > 0:
        dist.recv(x, rank - 1)
    x.requires_grad_()
    y = layers(x)
    if rank == last:
        nn.functional.mse_loss(y, target).backward()
    else:
        dist.send(y.detach(), rank + 1)
        # TODO: receive the gradient of y, and go back through these layers with it (3 lines).
    # TODO: send the gradient of x to the rank that needs it (2 lines).
