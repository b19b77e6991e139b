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
    # TODO: this hears from every other rank in turn. Trade running sums with a few partners.
    own = x.clone()
    for distance in range(1, ranks):
        swap(own, incoming, (rank + distance) % ranks, (rank - distance) % ranks)
        x += incoming
