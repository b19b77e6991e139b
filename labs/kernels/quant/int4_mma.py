"""int4 on the tensor cores, for a few rows of x. The time is that of reading the weights.

They go from memory straight into the registers in which the tensor cores want them, one step ahead
of their use. A program's warps take different groups of the same outputs, so k is split with no
second kernel.
"""

from typing import NamedTuple

import triton
from torch import Tensor

from labs.kernels.flash.hopper.dialect import gl, jit, sync_threads
from labs.kernels.launching import launch
from labs.kernels.quant import fragments
from labs.kernels.quant.int4_portable import GROUP, TILE, WORDS


class Plan(NamedTuple):
    rows: int  # of x
    tiles: int  # of 16 outputs
    groups: int  # in a step, and a warp has one tile of one group


WIDE = Plan(8, 1, 2)  # the quickest of a sweep at 28672 × 8192


def choose_plan(m: int, tiles: int, sms: int) -> Plan:
    """A narrow layer has too few tiles to fill the GPU, so more warps share the groups of each."""
    if m <= 8 and tiles >= 8 * sms:
        return WIDE
    return Plan(8 if m <= 8 else 16, 1, 4 if tiles >= 2 * sms else 8)


def multiply_into(
    out: Tensor, x: Tensor, words: Tensor, scales: Tensor, bias: Tensor | None, plan: Plan
) -> None:
    (m, k), n = x.shape, out.shape[1]
    launch(
        mma_kernel,
        triton.cdiv(m, plan.rows) * triton.cdiv(len(words), plan.tiles),
        *(x, words, scales, bias, out, m, n, k, *x.stride(), *plan),
        num_warps=plan.tiles * plan.groups,
        maxnreg=72 if plan.rows == 8 else 128,  # so that 28 or 16 warps can be waiting for memory
    )


@jit(do_not_specialize=["m"])
def mma_kernel(
    x,
    words,
    scales,
    bias,
    out,
    m,
    n,
    k,
    x_row_stride,
    x_col_stride,
    ROWS: gl.constexpr,
    TILES: gl.constexpr,
    GROUPS: gl.constexpr,
):
    COLS: gl.constexpr = TILES * TILE
    ACC: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [GROUPS, TILES, 1], [1, 16, 8])
    PACKED: gl.constexpr = fragments.words_layout(GROUPS, TILES)
    top = (gl.program_id(0) % gl.cdiv(m, ROWS) * ROWS).to(gl.int64)
    tile = gl.program_id(0) // gl.cdiv(m, ROWS) * TILES
    groups = gl.cdiv(k, GROUP)
    last_tile = gl.cdiv(n, TILE) - 1 - tile
    words += tile.to(gl.int64) * groups * TILE * WORDS
    scales += tile.to(gl.int64) * groups * TILE

    w_group, w_col, word = fragments.indices([GROUPS, COLS, WORDS], PACKED)
    words += _place(w_group, w_col, last_tile, groups) * WORDS + word
    s_group, s_col, _ = fragments.indices([GROUPS, COLS, 1], ACC)
    scales += _place(s_group, s_col, last_tile, groups)
    x_group, x_input, x_row = fragments.indices(
        [GROUPS, GROUP, ROWS], gl.DotOperandLayout(1, ACC, 8)
    )
    x_input += x_group * GROUP
    x += (top + x_row) * x_row_stride + x_input.to(gl.int64) * x_col_stride

    packed = gl.load(words, w_group < groups, eviction_policy="evict_first")
    scale = gl.load(scales, s_group < groups, 0.0).to(gl.float32)
    zeros = gl.zeros([GROUPS, COLS, ROWS], gl.float32, ACC)
    acc = zeros
    for first in range(0, groups, GROUPS):
        ahead = first + GROUPS
        words += GROUPS * TILE * WORDS
        scales += GROUPS * TILE
        next_packed = gl.load(words, ahead + w_group < groups, eviction_policy="evict_first")
        next_scale = gl.load(scales, ahead + s_group < groups, 0.0)
        values = gl.load(x, (top + x_row < m) & (first * GROUP + x_input < k), 0.0)
        sync_threads()  # or the assembler would put the loads off until they are needed
        acc += fragments.product(packed, values, zeros) * scale
        x += GROUPS * GROUP * gl.cast(x_col_stride, gl.int64)
        packed = next_packed
        scale = next_scale.to(gl.float32)
    fragments.store_outputs(gl.sum(acc, 0), bias, out, top, tile * TILE, m, n, n)


@jit
def _place(group, col, last_tile, groups):
    """Of an output's group, among the scales. Tiles beyond the edge read the last one again."""
    return (gl.minimum(col // TILE, last_tile) * groups + group) * TILE + col % TILE
