import torch.distributed as dist
from torch import Tensor


def backward(layers: list, d_out: Tensor) -> None:
    """Leave in each `layer.grad` the average, over all ranks, of its weights' gradient."""
    requests = []
    for layer in reversed(layers):
        d_out = layer.backward(d_out)  # also fills layer.grad
        requests.append(dist.all_reduce(layer.grad, async_op=True))
    for request in requests:
        request.wait()
    for layer in layers:
        layer.grad /= dist.get_world_size()
