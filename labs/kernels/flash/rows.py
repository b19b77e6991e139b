"""Address one head's rows of a [batch, seq, heads, dim] tensor, whatever its strides."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from labs.kernels.triton_internals import Variable


class Strided(NamedTuple):
    """A tensor as a kernel sees it. An axis of size 1 has stride 0, and so it broadcasts."""

    data: torch.Tensor
    strides: tuple[int, ...]


def strided(tensor: torch.Tensor) -> Strided:
    """Most strides follow from a length, so none is compiled into the kernel."""
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    return Strided(tensor, tuple(Variable(0 if size == 1 else stride) for size, stride in axes))


def strided_rows(tensor: torch.Tensor) -> Strided:
    """The compiler may learn that rows are aligned, if that will hold at any length."""
    *outer, inner = strided(tensor).strides
    if all(each % 16 == 0 for each in (*outer, tensor.shape[3])):
        outer = list(map(int, outer))
    return Strided(tensor, (*outer, int(inner)))


@triton.jit
def wide(index):
    """An index times a stride can pass 2³¹."""
    return tl.cast(index, tl.int64)


@triton.jit
def load_rows(x, batch, head, rows, length, DIM: tl.constexpr):
    """With zeros past the last row, and past DIM up to a power of two."""
    pointers, inside = _locate(x, batch, head, rows, length, DIM)
    return tl.load(pointers, mask=inside, other=0.0)


@triton.jit
def store_rows(x, block, batch, head, rows, length, DIM: tl.constexpr):
    pointers, inside = _locate(x, batch, head, rows, length, DIM)
    tl.store(pointers, block.to(x.data.dtype.element_ty), mask=inside)


@triton.jit
def _locate(x, batch, head, rows, length, DIM: tl.constexpr):
    dims = tl.arange(0, triton.next_power_of_2(DIM) if DIM > 16 else 16)[None, :]
    pointers = x.data + wide(batch) * x.strides[0] + wide(head) * x.strides[2]
    pointers += wide(rows[:, None]) * x.strides[1] + wide(dims) * x.strides[3]
    return pointers, (rows[:, None] < length) & (dims < DIM)
