"""An exercise's kernel on a real GPU, for the line beside the grade."""

from types import ModuleType

import torch
from torch import Tensor

from labs.flash_attention.bench.contenders import one_head, small_tile, try_on_gpu


def summary(answer: ModuleType, exercise: str) -> str:
    if exercise == "backward":
        return _backward(answer)
    if exercise in ("tiled_forward", "traffic", "grouped_heads", "log_sum_exp"):
        return _forward(answer, exercise)
    return "Not run on a device."


def _forward(answer: ModuleType, exercise: str) -> str:
    def forward(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        out = torch.empty_like(q)
        tile = small_tile()
        if exercise == "traffic":
            answer.attention(q, k, v, out, tile["BLOCK_Q"] * (16 + q.shape[1]))
        elif exercise == "log_sum_exp":
            answer.attention(q, k, v, out, q.new_empty(len(q), dtype=torch.float32), tile)
        elif exercise == "grouped_heads":
            answer.attention(*(each[None, :, None] for each in (q, k, v, out)), tile)
        else:
            answer.attention(q, k, v, out, tile)
        return out

    return try_on_gpu(forward)


def _backward(answer: ModuleType) -> str:
    """The forward pass's results are made by PyTorch, so there is no time worth giving."""

    def ours(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        lse = (q.float() @ k.float().T / q.shape[1] ** 0.5).logsumexp(1)
        d_q = torch.empty_like(q)
        answer.backward(q, k, v, one_head(q, k, v), lse, q.flip(0), d_q, small_tile())
        return d_q

    def theirs(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q = q.detach().requires_grad_()
        return torch.autograd.grad(one_head(q, k, v), q, q.detach().flip(0))[0]

    return try_on_gpu(ours, theirs, timed=False)
