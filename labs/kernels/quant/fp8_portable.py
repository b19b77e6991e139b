"""Rounding x to fp8, and the plain fp8 product: for any GPU from sm_75, and for a CPU.

Before sm_89 there are no fp8 instructions. The same codes are then made and read with integer
arithmetic, and multiplied as float16, which holds each of them exactly.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from labs.kernels.gemm.epilogue import add_bias
from labs.kernels.gemm.order import tile_corner
from labs.kernels.gemm.portable import INTERPRETER, SCALAR_CORES, Config
from labs.kernels.gpus import Gpu
from labs.kernels.launching import launch
from labs.kernels.quant import formats

FP8_MAX = tl.constexpr(formats.FP8_MAX)
SMALLEST_SCALE = tl.constexpr(formats.SMALLEST_SCALE)
_FIRST_WITH_FP8 = 89
_LONGEST_HELD_ROW = 16384  # a longer one does not fit in registers, and is read twice
_FEW_ROWS = Config(16, 64, 256, warps=4, stages=3)
_MANY_ROWS = Config(64, 128, 128, warps=4, stages=3)
# Those tiles leave most SMs idle on a narrow layer. These are from a sweep on Hopper, narrowest
# first, each with the most programs that it should give an SM.
_NARROW = (
    (Config(16, 16, 512, warps=2, stages=4), 2),
    (Config(16, 32, 512, warps=2, stages=4), 2),
    (Config(64, 16, 256, warps=4, stages=4), 1),
    (Config(64, 32, 256, warps=4, stages=4), 1),
    (Config(64, 64, 256, warps=4, stages=4), 1),
    (Config(64, 64, 256, warps=4, stages=3), 2),
)


def quantize_rows(x: Tensor, width: int, gpu: Gpu) -> tuple[Tensor, Tensor]:
    """What `formats.to_fp8` makes of x, in one pass over memory."""
    m, k = x.shape
    codes = x.new_empty((m, width), dtype=torch.uint8)
    scales = x.new_empty(m, dtype=torch.float32)
    block = min(triton.next_power_of_2(width), _LONGEST_HELD_ROW)
    launch(
        quantize_kernel,
        m,
        *(x, codes, scales, k, width, *x.stride()),
        *(block, block >= width, gpu.capability >= _FIRST_WITH_FP8),
        num_warps=max(block // 1024, 1),
    )
    return codes, scales


def choose_config(m: int, n: int, gpu: Gpu) -> Config:
    """On Hopper, the narrowest tiles whose programs can all run at once."""
    if gpu.capability < 80:
        return SCALAR_CORES
    wide = _FEW_ROWS if m <= _FEW_ROWS.rows else _MANY_ROWS
    if gpu.capability == 90:
        for config, per_sm in _NARROW:
            if config.rows == wide.rows and count_tiles(m, n, config) <= per_sm * gpu.sms:
                return config
    return wide


def count_tiles(m: int, n: int, config: Config) -> int:
    return triton.cdiv(m, config.rows) * triton.cdiv(n, config.cols)


def multiply_into(
    out: Tensor,
    x_codes: Tensor,
    x_scales: Tensor,
    codes: Tensor,
    scales: Tensor,
    bias: Tensor | None,
    gpu: Gpu,
) -> None:
    m, n = out.shape
    if gpu.capability >= _FIRST_WITH_FP8:
        x_codes = x_codes.view(torch.float8_e4m3fn)
        codes = codes.view(torch.float8_e4m3fn)
    config = INTERPRETER if out.is_cpu else choose_config(m, n, gpu)
    launch(
        product_kernel,
        count_tiles(m, n, config),
        *(x_codes, x_scales, codes, scales, bias, out, m, n, codes.shape[1]),
        *(config.rows, config.cols, config.depth),
        num_warps=config.warps,
        num_stages=config.stages,
    )


@triton.jit
def encode(values, HAS_FP8: tl.constexpr):
    """The byte of the nearest e4m3 value, with ties to even."""
    if HAS_FP8:
        return values.to(tl.float8e4nv).to(tl.uint8, bitcast=True)
    else:
        # Adding 2²⁰ times a number's power of two pushes out all but three bits of its mantissa.
        size = tl.abs(values)
        power = (size.to(tl.int32, bitcast=True) & 0x7F800000).to(tl.float32, bitcast=True)
        large = tl.maximum(power, 2.0**-6) * 2.0**20
        rounded = (size + large) - large
        bits = (rounded * 2.0**-8).to(tl.float16).to(tl.uint16, bitcast=True)
        return ((bits >> 7) & 0x7F | tl.where(values < 0, 0x80, 0)).to(tl.uint8)


@triton.jit
def decode(codes):
    if codes.dtype.is_fp8():
        return codes
    else:
        wide = codes.to(tl.uint16)
        bits = (wide & 0x80) << 8 | (wide & 0x7F) << 7
        return bits.to(tl.float16, bitcast=True) * 256.0  # the exponents' biases differ by 8


@triton.jit
def _load_part(row, inputs, k, stride):
    """x gives way in the cache to its codes, which the product is about to read."""
    places = row + inputs.to(tl.int64) * stride
    return tl.load(places, mask=inputs < k, other=0.0, eviction_policy="evict_first").to(tl.float32)


@triton.jit
def _largest_bits(values):
    """Sizes are ordered as their bits are, and a NaN then wins, where `tl.max` would drop it."""
    return tl.max(values.to(tl.int32, bitcast=True) & 0x7FFFFFFF, 0)


@triton.jit
def quantize_kernel(
    x,
    codes,
    scales,
    k,
    width,
    x_row_stride,
    x_col_stride,
    BLOCK: tl.constexpr,
    IS_WHOLE: tl.constexpr,
    HAS_FP8: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64)
    x += row * x_row_stride
    codes += row * width
    inputs = tl.arange(0, BLOCK)
    head = _load_part(x, inputs, k, x_col_stride)
    largest = _largest_bits(head)
    if not IS_WHOLE:
        for start in range(BLOCK, width, BLOCK):
            part = _load_part(x, start + inputs, k, x_col_stride)
            largest = tl.maximum(largest, _largest_bits(part))

    scale = tl.div_rn(largest.to(tl.float32, bitcast=True), FP8_MAX)
    scale = tl.where(scale < SMALLEST_SCALE, SMALLEST_SCALE, scale)
    inverse = tl.div_rn(1.0, scale)
    tl.store(scales + row, scale)
    tl.store(codes + inputs, encode(head * inverse, HAS_FP8), mask=inputs < width)
    if not IS_WHOLE:
        for start in range(BLOCK, width, BLOCK):
            part = _load_part(x, start + inputs, k, x_col_stride)
            inside = start + inputs < width
            tl.store(codes + start + inputs, encode(part * inverse, HAS_FP8), mask=inside)


@triton.jit(do_not_specialize=["m"])
def product_kernel(
    x_codes,
    x_scales,
    codes,
    scales,
    bias,
    out,
    m,
    n,
    width,
    ROWS: tl.constexpr,
    COLS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    top, left = tile_corner(tl.program_id(0), m, n, ROWS, COLS)
    rows = top + tl.arange(0, ROWS).to(tl.int64)[:, None]
    cols = left + tl.arange(0, COLS).to(tl.int64)[None, :]
    acc = tl.zeros((ROWS, COLS), tl.float32)
    for start in range(0, width, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        across = inner[None, :]
        down = inner[:, None]
        a = tl.load(x_codes + rows * width + across, mask=(rows < m) & (across < width), other=0.0)
        b = tl.load(codes + cols * width + down, mask=(cols < n) & (down < width), other=0.0)
        # Hopper's fp8 sums keep fewer bits than float32, so each step's is added outside them.
        acc = tl.dot(decode(a), decode(b), acc, max_num_imprecise_acc=DEPTH)
    acc *= tl.load(x_scales + rows, mask=rows < m, other=0.0)
    acc *= tl.load(scales + cols, mask=cols < n, other=0.0)
    tl.store(out + rows * n + cols, add_bias(acc, bias, left, n), mask=(rows < m) & (cols < n))
