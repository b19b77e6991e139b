"""What the two int4 kernels for a few rows share: which thread holds what, and their product.

Blocks have a leading axis of groups. The weights are the left operand, so that 8 rows of x are
enough to fill an mma.
"""

from labs.kernels.flash.hopper.dialect import constexpr_function, gl, jit
from labs.kernels.quant import nibbles
from labs.kernels.quant.int4_portable import GROUP


@jit
def product(packed, values, zeros):
    """Each group's levels times its part of x. Nothing leaves a thread on the way.

    A thread holds 8 neighbouring inputs of each 32, which an mma takes for a pair from each 8. That
    does no harm, since it does so with both operands.
    """
    GROUPS: gl.constexpr = packed.shape[0]
    COLS: gl.constexpr = packed.shape[1]
    ROWS: gl.constexpr = values.shape[2]
    ACC: gl.constexpr = zeros.type.layout
    left = nibbles.spread(packed).reshape([GROUPS, COLS, 4, 16, 2]).permute(0, 1, 3, 2, 4)
    right = values.reshape([GROUPS, 4, 4, 4, 2 * ROWS]).permute(0, 1, 3, 2, 4)
    left = _as_operand(left.reshape([GROUPS, COLS, GROUP]), 0, ACC)
    right = _as_operand(right.reshape([GROUPS, GROUP, ROWS]), 1, ACC)
    return gl.nvidia.hopper.mma_v2(nibbles.to_levels(left, values.dtype), right, zeros)


@jit
def _as_operand(block, INDEX: gl.constexpr, ACC: gl.constexpr):
    return gl.convert_layout(block, gl.DotOperandLayout(INDEX, ACC, 2), assert_trivial=True)


@jit
def indices(SHAPE: gl.constexpr, LAYOUT: gl.constexpr):
    """An `arange` along each of three axes."""
    first = gl.arange(0, SHAPE[0], gl.SliceLayout(1, gl.SliceLayout(2, LAYOUT)))
    second = gl.arange(0, SHAPE[1], gl.SliceLayout(0, gl.SliceLayout(2, LAYOUT)))
    third = gl.arange(0, SHAPE[2], gl.SliceLayout(0, gl.SliceLayout(1, LAYOUT)))
    return first[:, None, None], second[None, :, None], third[None, None, :]


@constexpr_function
def words_layout(groups, tiles):
    """A warp has one tile of one group, and in it a thread has four words of two outputs."""
    registers = [[0, 0, 1], [0, 0, 2], [0, 8, 0]]
    lanes = [[0, 0, 4], [0, 0, 8], [0, 1, 0], [0, 2, 0], [0, 4, 0]]
    by_tile = [[0, 16 << bit, 0] for bit in range(tiles.bit_length() - 1)]
    by_group = [[1 << bit, 0, 0] for bit in range(groups.bit_length() - 1)]
    shape = [groups, 16 * tiles, 16]
    return gl.DistributedLinearLayout(registers, lanes, by_tile + by_group, [], shape)


@jit
def store_outputs(total, bias, out, top, left, m, end, n):
    """Write `total`, [outputs, rows], to an `out` of n columns, as far as column `end`."""
    cols = left + gl.arange(0, total.shape[0], gl.SliceLayout(1, total.type.layout))[:, None]
    rows = top + gl.arange(0, total.shape[1], gl.SliceLayout(0, total.type.layout))[None, :]
    if bias is not None:
        total += gl.load(bias + cols, cols < end, 0.0).to(gl.float32)
    gl.store(out + rows * n + cols, total.to(out.dtype.element_ty), (rows < m) & (cols < end))
