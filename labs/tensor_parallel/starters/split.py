from torch import Tensor


def shard(w1: Tensor, w2: Tensor, rank: int, ranks: int) -> tuple[Tensor, Tensor]:
    """This rank's part of relu(x @ w1) @ w2, where w1 is [width, hidden] and w2 [hidden, width]."""
    hidden = w1.shape[1]
    # TODO: raise a ValueError that gives both numbers, if `ranks` does not divide `hidden`.
    return w1, w2  # TODO: keep only this rank's share of the hidden units.
