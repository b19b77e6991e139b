import torch.distributed as dist
from torch import Tensor


def swap(outgoing: Tensor, incoming: Tensor) -> None:
    """Send to the next rank, and meanwhile fill `incoming` from the one before."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    send = dist.P2POp(dist.isend, outgoing, (rank + 1) % ranks)
    receive = dist.P2POp(dist.irecv, incoming, (rank - 1) % ranks)
    for request in dist.batch_isend_irecv([send, receive]):
        request.wait()


def all_gather(chunks: Tensor) -> None:
    """On rank r, only `chunks[r]` is right. Afterwards, every rank has all the right chunks."""
    rank, ranks = dist.get_rank(), dist.get_world_size()
    for step in range(ranks - 1):
        pass  # TODO: pass on the newest right chunk, and receive another (1 line).
