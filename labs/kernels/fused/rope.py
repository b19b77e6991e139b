"""`rope` itself: its argument checks and its gradients."""

from typing import Any

import torch
from torch import Tensor

from labs.kernels.arguments import check_floats
from labs.kernels.fused import rope_kernels
from labs.kernels.fused.passes import is_trained, refuse_second_derivative

MAX_ROWS = 2**30  # the kernel numbers every head of every token in 32 bits


def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    """Return q and k with each head's entries i and i + dim / 2 rotated as a pair.

    `q` is [batch, seq, heads, dim] and `k` is [batch, seq, kv_heads, dim]. `cos` and `sin` are as
    transformers makes them: [batch, seq, dim], where the batch may be 1 or left out. Each result
    has its input's dtype.
    """
    check_floats("rope", {"q": q, "k": k, "cos": cos, "sin": sin})
    if cos.ndim == 2 and sin.ndim == 2:
        cos = cos[None]
        sin = sin[None]
    _check_heads(q, k)
    _check_angles(q, cos, sin)
    if is_trained(q, k):
        return Rope.apply(q, k, cos, sin)
    q, k = rope_kernels.rotate(q, k, cos, sin, False)
    return q, k


def _check_heads(q: Tensor, k: Tensor) -> None:
    is_alike = q.ndim == k.ndim == 4 and q.shape[:2] == k.shape[:2] and q.shape[3] == k.shape[3]
    if not is_alike or q.shape[2] == 0 or k.shape[2] == 0:
        raise ValueError(
            f"q is {list(q.shape)} and k is {list(k.shape)}, but as [batch, seq, heads, dim] they "
            "must have heads, and differ in nothing else. From SDPA's layout, pass "
            "`x.transpose(1, 2)`."
        )
    if max(q.numel(), k.numel()) > MAX_ROWS * q.shape[3]:
        raise ValueError(f"batch × seq × heads must be at most {MAX_ROWS:,}")


def _check_angles(q: Tensor, cos: Tensor, sin: Tensor) -> None:
    batch, seq, _, dim = q.shape
    if dim % 2:
        raise ValueError(f"dim must be even, since entries are rotated in pairs, not {dim}")
    for name, angles in (("cos", cos), ("sin", sin)):
        if angles.shape[1:] != (seq, dim) or (len(angles) != 1 and len(angles) != batch):
            or_shared = "" if batch == 1 else f" or {[1, seq, dim]}"
            raise ValueError(
                f"q is {list(q.shape)}, so as [batch, seq, dim] {name} must be "
                f"{[batch, seq, dim]}{or_shared}, not {list(angles.shape)}"
            )
    if is_trained(cos, sin):
        raise NotImplementedError("rope has no gradient for cos and sin: detach them")


class Rope(torch.autograd.Function):
    """It saves only the angles."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(cos, sin)
        return tuple(rope_kernels.rotate(q, k, cos, sin, False))

    @staticmethod
    def backward(ctx: Any, d_q: Tensor, d_k: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("rope")
        return *rope_kernels.rotate(d_q, d_k, *ctx.saved_tensors, True), None, None
