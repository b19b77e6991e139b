import torch
import torch.nn.functional as F
from torch import Tensor


def activation(gate: Tensor, up: Tensor, is_real: Tensor, limit: float) -> tuple[Tensor, Tensor]:
    """SwiGLU, scaled down if any entry is over `limit`, and its size on the tokens that are real.

    `gate` and `up` are [tokens, hidden units]. `is_real` is [tokens], and False for padding.
    """
    hidden = F.silu(gate) * up
    largest = hidden.abs().max()
    hidden = hidden * (limit / torch.where(largest > limit, largest, limit))
    mean_squares = torch.where(is_real, hidden.square().mean(1), 0.0)
    size = (mean_squares.sum() / is_real.sum()).sqrt()
    return hidden, size
