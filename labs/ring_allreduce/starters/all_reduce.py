import torch
import torch.distributed as dist
from torch import Tensor


def swap(outgoing: Tensor, incoming: Tensor) -> None:
    """Send to the next rank, and meanwhile fill `incoming` from the one before."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    send = dist.P2POp(dist.isend, outgoing, (rank + 1) % ranks)
    receive = dist.P2POp(dist.irecv, incoming, (rank - 1) % ranks)
    for request in dist.batch_isend_irecv([send, receive]):
        request.wait()


def all_reduce(x: Tensor) -> None:
    """Replace `x`, which is contiguous and of any shape, with its sum over all ranks."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    flat = x.view(-1)
    size = len(flat) // ranks  # TODO: what becomes of the remainder?
    chunks = tuple(flat[index * size : (index + 1) * size] for index in range(ranks))
    for step in range(ranks - 1):
        target = chunks[(rank - step - 2) % ranks]
        incoming = x.new_empty(size)  # TODO: it must be the size of the chunk that is coming.
        swap(chunks[(rank - step - 1) % ranks], incoming)
        target += incoming
    for step in range(ranks - 1):
        swap(chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks])
