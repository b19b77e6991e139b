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
    chunks = flat.tensor_split(ranks)
    for step in range(ranks - 1):
        target = chunks[(rank - step - 2) % ranks]
        incoming = torch.empty_like(target)
        swap(chunks[(rank - step - 1) % ranks], incoming)
        target += incoming
    for step in range(ranks - 1):
        swap(chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks])
