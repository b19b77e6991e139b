import torch
import torch.distributed as dist
from torch import Tensor


def swap(outgoing: Tensor, incoming: Tensor, to: int, source: int) -> None:
    send, receive = dist.P2POp(dist.isend, outgoing, to), dist.P2POp(dist.irecv, incoming, source)
    for request in dist.batch_isend_irecv([send, receive]):
        request.wait()


def all_reduce(x: Tensor) -> None:
    """Replace `x` with its sum over all ranks, whose number is a power of two."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    incoming = torch.empty_like(x)
    distance = 1
    while distance < ranks:
        partner = rank ^ distance
        swap(x, incoming, partner, partner)
        x += incoming
        distance *= 2
