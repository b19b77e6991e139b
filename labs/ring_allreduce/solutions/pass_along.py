import torch
import torch.distributed as dist
from torch import Tensor


def pass_along(outgoing: Tensor) -> Tensor:
    """Send `outgoing` to the next rank of the ring. Return what the one before sends to us."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    incoming = torch.empty_like(outgoing)
    send = dist.P2POp(dist.isend, outgoing, (rank + 1) % ranks)
    receive = dist.P2POp(dist.irecv, incoming, (rank - 1) % ranks)
    for request in dist.batch_isend_irecv([send, receive]):
        request.wait()
    return incoming
