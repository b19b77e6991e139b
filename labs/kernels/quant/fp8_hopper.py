"""The persistent fp8 kernel for Hopper.

An fp8 wgmma keeps its running sum in fewer bits than float32. So each pair of steps, or 256 inputs,
starts from zero, and is added to a float32 accumulator outside the tensor cores. Two consumers take
turns at them: while one adds, the other multiplies. A producer keeps the loads a few steps ahead.
"""

from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from labs.kernels.flash.hopper import dialect, rings
from labs.kernels.flash.hopper.dialect import TensorDescriptor, gl, jit, mbarrier
from labs.kernels.flash.hopper.rings import CONSUMERS, ROWS
from labs.kernels.gemm.order import tile_corner
from labs.kernels.gpus import Gpu
from labs.kernels.launching import launch
from labs.kernels.quant.shared_memory import viewed_as

# Each consumer has two blocks of 64 × 128 outputs. With one pair's sums, they fill its registers.
HEIGHT = gl.constexpr(2 * CONSUMERS.value * ROWS.value)
COLS = gl.constexpr(128)
DEPTH = gl.constexpr(128)
SLOTS = gl.constexpr(4)
GROUP_ROWS = gl.constexpr(2048)  # so that the tiles in flight cover a square
ACC = gl.constexpr(gl.NVMMADistributedLayout([3, 0], [4, 1], [16, COLS.value, 32]))
_SWIZZLED = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=2)


class Ring(NamedTuple):
    x: Any  # a block for each slot
    weights: Any
    full: Any  # a barrier for each slot
    empty: Any


class Output(NamedTuple):
    matrix: Any  # a descriptor
    x_scales: Any
    scales: Any
    staging: Any  # for each consumer, a block on its way out
    by_column: Any  # for each consumer, its tile's scales and then its bias


def suits(m: int, n: int, sms: int) -> bool:
    """Its tiles must be worth their height and fill the GPU, and out's rows start on 16 bytes."""
    return m > HEIGHT.value // 2 and _count_tiles(m, n) >= sms // 2 and n % 8 == 0


def _count_tiles(m: int, n: int) -> int:
    return triton.cdiv(m, HEIGHT.value) * triton.cdiv(n, COLS.value)


def multiply_into(
    out: Tensor,
    x_codes: Tensor,
    x_scales: Tensor,
    codes: Tensor,
    scales: Tensor,
    bias: Tensor | None,
    gpu: Gpu,
) -> None:
    tiles = _count_tiles(*out.shape)
    steps = 2 * triton.cdiv(codes.shape[1], 2 * DEPTH.value)  # beyond the edge, loads give zeros
    launch(
        fp8_kernel,
        min(tiles, gpu.sms),
        *(_blocks(x_codes, HEIGHT.value), _blocks(codes, COLS.value)),
        TensorDescriptor.from_tensor(out, [ROWS.value, COLS.value], _SWIZZLED),
        *(x_scales, scales, bias, tiles, steps),
    )


def _blocks(codes: Tensor, rows: int) -> TensorDescriptor:
    """TMA only moves the bytes, so it may take them two at a time."""
    pairs = codes.view(torch.float16)
    return TensorDescriptor.from_tensor(pairs, [rows, DEPTH.value // 2], _SWIZZLED)


@jit
def _as_fp8(block):
    LAYOUT: gl.constexpr = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=8, rank=2)
    SHAPE: gl.constexpr = [block.shape[0], DEPTH]
    return viewed_as(block, gl.float8e4nv, SHAPE, LAYOUT)


@jit(do_not_specialize=["tiles", "steps"])
def fp8_kernel(x, weights, out, x_scales, scales, bias, tiles, steps):
    ring = Ring(
        gl.allocate_shared_memory(x.dtype, [SLOTS, HEIGHT, DEPTH // 2], x.layout),
        gl.allocate_shared_memory(x.dtype, [SLOTS, COLS, DEPTH // 2], x.layout),
        gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout()),
        gl.allocate_shared_memory(gl.int64, [SLOTS, 1], mbarrier.MBarrierLayout()),
    )
    staging = gl.allocate_shared_memory(out.dtype, [CONSUMERS, ROWS, COLS], out.layout)
    PLAIN: gl.constexpr = gl.SwizzledSharedLayout(1, 1, 1, [0])
    by_column = gl.allocate_shared_memory(gl.float32, [2 * CONSUMERS, COLS], PLAIN)
    output = Output(out, x_scales, scales, staging, by_column)
    for slot in gl.static_range(SLOTS):
        mbarrier.init(ring.full.index(slot), count=1)
        mbarrier.init(ring.empty.index(slot), count=CONSUMERS)
    gl.warp_specialize(
        [
            (produce, (ring, x, weights, tiles, steps)),
            (consume, (ring, output, bias, tiles, steps, rings.UPPER)),
            (consume, (ring, output, bias, tiles, steps, rings.LOWER)),
        ],
        worker_num_warps=[4, 4],
        worker_num_regs=[240, 240],
    )


@jit
def produce(ring, x, weights, tiles, steps):
    turn = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        top, left = tile_corner(tile, x.shape[0], weights.shape[0], HEIGHT, COLS, GROUP_ROWS)
        for step in range(steps):
            rings.wait_empty(ring, turn)
            slot = rings.slot_of(ring, turn)
            full = ring.full.index(slot)
            mbarrier.expect(full, (HEIGHT + COLS) * DEPTH)
            dialect.copy_in(x, [top, step * (DEPTH // 2)], full, ring.x.index(slot))
            dialect.copy_in(weights, [left, step * (DEPTH // 2)], full, ring.weights.index(slot))
            turn += 1


@jit
def consume(ring, output, bias, tiles, steps, CONSUMER: gl.constexpr):
    FIRST: gl.constexpr = 2 * ROWS * CONSUMER
    m = output.matrix.shape[0]
    n = output.matrix.shape[1]
    turn = 0
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        top, left = tile_corner(tile, m, n, HEIGHT, COLS, GROUP_ROWS)
        top += FIRST
        # Loaded now, the scales have arrived by the time that the sums are done.
        rows = top + gl.arange(0, ROWS, gl.SliceLayout(1, ACC))
        cols = left + gl.arange(0, COLS, gl.BlockedLayout([1], [32], [4], [0]))
        upper_scales = gl.load(output.x_scales + rows, rows < m)
        lower_scales = gl.load(output.x_scales + rows + ROWS, rows + ROWS < m)
        col_scales = gl.load(output.scales + cols, cols < n)
        if bias is not None:
            col_bias = gl.load(bias + cols, cols < n)

        upper = gl.zeros([ROWS, COLS], gl.float32, ACC)
        lower = gl.zeros_like(upper)
        for _ in range(steps // 2):
            rings.wait_full(ring, turn)
            sums = _start(ring, turn, FIRST, None)
            rings.wait_full(ring, turn + 1)
            sums = _start(ring, turn + 1, FIRST, sums)
            upper = _add(upper, dialect.mma_wait(0, [sums]))

            sums = _start(ring, turn, FIRST + ROWS, None)
            sums = _start(ring, turn + 1, FIRST + ROWS, sums)
            sums = dialect.mma_wait(0, [sums])
            rings.hand_back(ring, turn)
            rings.hand_back(ring, turn + 1)
            lower = _add(lower, sums)
            turn += 2

        factors = _to_every_row(col_scales, output.by_column.index(2 * CONSUMER))
        upper = upper * upper_scales[:, None] * factors
        lower = lower * lower_scales[:, None] * factors
        if bias is not None:
            terms = _to_every_row(col_bias, output.by_column.index(2 * CONSUMER + 1))
            upper += terms
            lower += terms
        _send(upper, output.staging.index(CONSUMER), output.matrix, top, left)
        _send(lower, output.staging.index(CONSUMER), output.matrix, top + ROWS, left)
    dialect.wait_for_copies_out(0)


@jit
def _start(ring, turn, FIRST: gl.constexpr, sums):
    """A step's product for one block of rows, on top of `sums` if there are any."""
    slot = rings.slot_of(ring, turn)
    x = _as_fp8(ring.x.index(slot)).slice(FIRST, ROWS)
    weights = _as_fp8(ring.weights.index(slot)).permute((1, 0))
    if sums is None:
        unused = gl.zeros([ROWS, COLS], gl.float32, ACC)
        return dialect.mma(x, weights, unused, use_acc=False, is_async=True)
    else:
        return dialect.mma(x, weights, sums, is_async=True)


@jit
def _add(acc, sums):
    """The compiler would put off a plain `+` until after the next wgmma, and spill."""
    return gl.inline_asm_elementwise(
        "add.f32 $0, $1, $2;", "=f,f,f", [acc, sums], gl.float32, False, 1
    )


@jit
def _to_every_row(values, room):
    """Each thread has loaded one column's value, and needs those of 32."""
    room.store(values.to(gl.float32))
    dialect.sync_threads()
    return room.load(gl.SliceLayout(0, ACC))[None, :]


@jit
def _send(block, staged, out, top, left):
    dialect.wait_for_copies_out(0)
    dialect.sync_threads()
    staged.store(block.to(out.dtype))
    dialect.fence()
    dialect.sync_threads()
    dialect.copy_out(out, [top, left], staged)
