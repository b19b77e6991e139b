"""What a launcher is given, on either path."""

from typing import NamedTuple

import torch

from labs.kernels.flash.walk import Mask


class Call(NamedTuple):
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    out: torch.Tensor
    lse: torch.Tensor  # [batch, heads, queries]: each row's log-sum-exp, in base 2
    by_query: Mask
    causal: bool
    scale: float  # positive, and with log₂e in it

    @property
    def heads(self) -> tuple[int, int]:
        """How many query heads there are, and how many share each head of k and v."""
        return self.q.shape[2], self.q.shape[2] // self.k.shape[2]

    @property
    def lengths(self) -> tuple[int, int]:
        return self.q.shape[1], self.k.shape[1]


class Gradients(NamedTuple):
    d_out: torch.Tensor
    d_q: torch.Tensor
    d_k: torch.Tensor  # these two have one head for each team
    d_v: torch.Tensor
    delta: torch.Tensor  # like `lse`: each row's out · d_out
    by_key: Mask
    team: int  # how many query heads one program sums over


def count_bands(tensor: torch.Tensor, rows: int) -> int:
    batch, length, heads, _ = tensor.shape
    return batch * heads * -(-length // rows)
