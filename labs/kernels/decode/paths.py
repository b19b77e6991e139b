"""The choice of tiles and of a budget of splits, and the launches."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2
from triton.language import constexpr

from labs.kernels.decode.attend import Shape, Strided, attend_kernel
from labs.kernels.decode.merge import merge_kernel
from labs.kernels.decode.shares import Sequences
from labs.kernels.gpus import Gpu
from labs.kernels.interpreter import interpreting
from labs.kernels.launching import launch, replay
from labs.kernels.triton_internals import Variable

_BATCH_BLOCKS = (32, 256, 2048)  # few, since each is compiled; a larger batch is never split
_MAX_CAPACITY = 2**30  # keys are numbered in 32 bits
_MAX_PAGES = 2**31 - 1  # and so are pages
_MERGED_AT_ONCE = 32  # splits
_MOST_MERGED_COLUMNS = 128


class Plan(NamedTuple):
    rows: int  # of a tile
    step: int  # keys loaded at a time
    programs: int  # that would fill the GPU
    shortest_split: int = 128  # in keys: a shorter one would be mostly start-up and merging
    warps: int = 4
    stages: int = 3


def attend(
    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, lengths: Tensor, scale: float
) -> Tensor:
    if q.is_cuda:
        return replay(on_gpu, (q, k_pages, v_pages, page_table, lengths), scale)[0]
    if q.dtype == torch.bfloat16:  # the interpreter gets bf16 wrong, and widening is exact
        wide = q.float(), k_pages.float(), v_pages.float()
        return attend(*wide, page_table, lengths, scale).bfloat16()
    # The interpreter's time goes by programs and steps, whatever their size.
    plan = Plan(rows=min(_padded_rows(q, k_pages), 256), step=128, programs=8)
    with interpreting():
        return run(plan, q, k_pages, v_pages, page_table, lengths, scale)


def on_gpu(
    gpu: Gpu, q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, scale: float
) -> list[Tensor]:
    return [run(choose_plan(gpu, q, k), q, k, v, table, lengths, scale)]


def choose_plan(gpu: Gpu, q: Tensor, k: Tensor) -> Plan:
    """Each fits the least shared memory among its GPUs."""
    rows = _padded_rows(q, k)
    dim = _padded_dim(q)
    if q.dtype == torch.float32 or gpu.capability < 80:  # no tensor cores, so a dot is unrolled
        step = 32 if dim <= 128 else 16
        return Plan(min(rows, 16, 2048 // dim), step, 8 * gpu.sms, stages=1)
    side = min(64, 8192 // dim)  # so that a block of queries, keys or values is 16 KiB at most
    rows = min(max(rows, 4), side)
    # The splits should make one wave, of just enough programs to keep the memory busy.
    if rows <= 16 and dim <= 64:
        return Plan(rows, side, 4 * gpu.sms, shortest_split=64)
    return Plan(rows, side, 2 * gpu.sms)


def _padded_rows(q: Tensor, k: Tensor) -> int:
    """The queries and heads of a sequence that read one KV head."""
    return next_power_of_2(max(q.shape[1] * q.shape[2] // k.shape[2], 1))


def _padded_dim(q: Tensor) -> int:
    return max(next_power_of_2(q.shape[3]), 16)  # the shortest sum that `tl.dot` takes


def choose_budget(wanted: int, batch: int, most: int) -> int:
    """The splits to share among the batch, or 0 if none is worth a second launch.

    `most` is how many the longest possible sequence could use.
    """
    if wanted < 2 or most < 2 or batch > min(16 * wanted, _BATCH_BLOCKS[-1]):
        return 0
    return min(wanted, batch * most)


def run(
    plan: Plan, q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, scale: float
) -> Tensor:
    batch, queries, heads, dim = q.shape
    pages, page_size, kv_heads, _ = k.shape
    out = q.new_empty(q.shape)
    if out.numel() == 0:
        return out

    group = heads // kv_heads
    programs_per_split = kv_heads * cdiv(queries * group, plan.rows)
    capacity = min(table.shape[1] * page_size, _MAX_CAPACITY)
    wanted = plan.programs // programs_per_split
    budget = choose_budget(wanted, batch, cdiv(capacity, plan.shortest_split))
    sizes = map(Variable, (lengths.stride(0), batch, capacity, budget))
    sequences = Sequences._make((lengths, *sizes, constexpr(plan.shortest_split)))
    block = min(size for size in _BATCH_BLOCKS if size >= batch) if budget else 0
    most_splits = batch + budget
    partials = lse = None
    if budget:
        partials = q.new_empty((most_splits, queries, heads, dim), dtype=torch.float32)
        lse = q.new_empty((most_splits, queries, heads), dtype=torch.float32)

    launch(
        attend_kernel,
        most_splits * programs_per_split,
        Strided(q, q.stride()),
        # A pool keeps its layout, and constant strides save most of the loop's address arithmetic.
        *(Strided(pool, tuple(map(constexpr, pool.stride()))) for pool in (k, v)),
        Strided(table, (Variable(table.stride(0)), table.stride(1))),
        *(sequences, out, partials, lse, scale * math.log2(math.e), queries),
        min(pages, _MAX_PAGES),
        Shape(kv_heads, group, dim, _padded_dim(q), page_size, plan.rows, plan.step, block),
        num_warps=plan.warps,
        num_stages=plan.stages,
    )
    if budget:
        split_sequences = min(batch, budget // 2)  # at most
        columns = min(_padded_dim(q), _MOST_MERGED_COLUMNS)
        launch(
            merge_kernel,
            split_sequences * queries * heads * cdiv(dim, columns),
            *(partials, lse, out, sequences, queries * heads),
            *(dim, columns, _MERGED_AT_ONCE, block),
            num_warps=1,
        )
    return out
