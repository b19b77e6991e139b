"""The operations of plain_ops.py as Triton kernels. Two are needed nowhere else, and are here."""

# mypy: allow-untyped-defs, allow-incomplete-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from labs import kernels

decode_attention = kernels.decode_attention
rms_norm = kernels.rms_norm
rope = kernels.rope
swiglu = kernels.swiglu

RANDOM_BLOCK = 1024


@triton.jit
def store_kernel(
    k, v, k_pages, v_pages, slots, k_stride, v_stride, WIDTH: tl.constexpr, BLOCK: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    inside = columns < WIDTH
    key = tl.load(k + row * k_stride + columns, inside)
    value = tl.load(v + row * v_stride + columns, inside)
    place = tl.load(slots + row).to(tl.int64) * WIDTH + columns
    tl.store(k_pages + place, key, inside)
    tl.store(v_pages + place, value, inside)


def store(k: Tensor, v: Tensor, k_pages: Tensor, v_pages: Tensor, slots: Tensor) -> None:
    """It is only ever launched while a graph is made, so Triton's own launcher will do."""
    rows, kv_heads, dim = k.shape
    width = kv_heads * dim
    k = k.view(rows, width)
    v = v.view(rows, width)
    block = triton.next_power_of_2(width)
    store_kernel[(rows,)](k, v, k_pages, v_pages, slots, k.stride(0), v.stride(0), width, block)


@triton.jit
def uniform_kernel(out, seeds, count, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + row * count + columns, tl.rand(tl.load(seeds + row), columns), columns < count)


def uniform(seeds: list[int], count: int, device: torch.device) -> Tensor:
    out = torch.empty(len(seeds), count, dtype=torch.float32, device=device)
    grid = (len(seeds), triton.cdiv(count, RANDOM_BLOCK))
    on_device = torch.tensor(seeds, device="cpu").to(device, non_blocking=True)
    uniform_kernel[grid](out, on_device, count, RANDOM_BLOCK)
    return out
