import torch.distributed as dist
from torch import Tensor


def backward(layers: list, d_out: Tensor) -> None:
    """Leave in each `layer.grad` the average, over all ranks, of its weights' gradient."""
    for layer in reversed(layers):
        d_out = layer.backward(d_out)  # also fills layer.grad
    for layer in layers:
        dist.all_reduce(layer.grad)  # TODO: the link was idle until now, and now the chip is.
        layer.grad /= dist.get_world_size()
