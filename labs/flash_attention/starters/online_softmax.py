import torch
from torch import Tensor


def take_in(
    peak: Tensor, total: Tensor, sums: Tensor, scores: Tensor, v: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Add one block of keys to the running state, which starts as -inf, 0 and 0.

    peak and total are [queries] and sums is [queries, dim].
    The block's scores are [queries, block], and its v is [block, dim].
    """
    new_peak = scores.amax(dim=1)  # TODO: the largest so far, not the largest in this block.
    weights = torch.exp(scores - new_peak[:, None])
    total = total + weights.sum(dim=1)  # TODO: the old total is relative to the old peak.
    sums = sums + weights @ v  # TODO: and so are the old sums.
    return new_peak, total, sums
