import torch
import torch.distributed as dist
from torch import Tensor


def pass_along(outgoing: Tensor) -> Tensor:
    """Send `outgoing` to the next rank of the ring. Return what the one before sends to us."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    incoming = torch.empty_like(outgoing)
    dist.send(outgoing, (rank + 1) % ranks)  # TODO: every rank is stuck on this line.
    dist.recv(incoming, (rank - 1) % ranks)
    return incoming
