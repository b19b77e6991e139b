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


def reduce_scatter(chunks: Tensor) -> None:
    """`chunks` is [ranks, size]. Afterwards, on rank r, `chunks[r]` is the sum over all ranks."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    incoming = torch.empty_like(chunks[0])
    for step in range(ranks - 1):
        pass  # TODO: pass one chunk on, and add the one that arrives to ours (2 lines).
