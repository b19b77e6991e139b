from torch import Tensor


def shard(w1: Tensor, w2: Tensor, rank: int, ranks: int) -> tuple[Tensor, Tensor]:
    """This rank's part of relu(x @ w1) @ w2, where w1 is [width, hidden] and w2 [hidden, width]."""
    hidden = w1.shape[1]
    if hidden % ranks:
        raise ValueError(f"{ranks} ranks cannot share {hidden} hidden units evenly")
    size = hidden // ranks
    mine = slice(rank * size, (rank + 1) * size)
    return w1[:, mine], w2[mine]
