import torch
from torch import Tensor


def take_in(
    peak: Tensor, total: Tensor, sums: Tensor, scores: Tensor, v: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Add one block of keys to the running state, which starts as -inf, 0 and 0.

    peak and total are [queries] and sums is [queries, dim].
    The block's scores are [queries, block], and its v is [block, dim].
    """
    new_peak = torch.maximum(peak, scores.amax(dim=1))
    shrink = torch.exp(peak - new_peak)
    weights = torch.exp(scores - new_peak[:, None])
    total = total * shrink + weights.sum(dim=1)
    sums = sums * shrink[:, None] + weights @ v
    return new_peak, total, sums
