"""Compile each path of `quantized_linear` for a GPU that takes it, and see that it fits."""

import re

import pytest
import torch

from labs.kernels.gpus import Gpu
from labs.kernels.quant import fp8_portable, int4_portable, paths
from labs.kernels.triton_internals import IS_TESTED_TRITON
from tests.kernels.compiling import MAX_SHARED_BYTES, compile_launches

OUTPUTS = 16384
INPUTS = 1024
needs_gluon = pytest.mark.skipif(not IS_TESTED_TRITON, reason="this Triton takes plain kernels")


def empty(*shape, dtype):
    return torch.empty(shape, dtype=dtype, device="meta")


WORDS = empty(OUTPUTS // 16, INPUTS // 128, 16, 16, dtype=torch.int32)
SCALES = empty(*WORDS.shape[:3], dtype=torch.bfloat16)


def product_ptx(capability, function, tensors, *settings):
    kernels = compile_launches(capability, function, tensors, *settings)
    assert all(kernel.metadata.shared <= MAX_SHARED_BYTES[capability] for kernel in kernels)
    return kernels[-1].asm["ptx"]


@pytest.mark.parametrize(
    ("capability", "rows", "dtype", "instruction"),
    [
        (75, 1, torch.float16, "fma.rn.f32"),
        pytest.param(80, 1, torch.bfloat16, "mma.sync", marks=needs_gluon),
        pytest.param(90, 16, torch.bfloat16, "cp.async.cg", marks=needs_gluon),
        pytest.param(90, 50, torch.float16, "wgmma.mma_async", marks=needs_gluon),
    ],
    ids=str,
)
def test_int4(capability, rows, dtype, instruction):
    tensors = empty(rows, INPUTS, dtype=dtype), WORDS, SCALES, empty(OUTPUTS, dtype=dtype)
    assert instruction in product_ptx(capability, paths.int4_product, tensors, OUTPUTS)


@needs_gluon
@pytest.mark.parametrize(("rows", "outputs"), [(1, 32), (16, 4096), (16, 28672)])
def test_the_rings_fit_and_their_copies_are_legal(rows, outputs):
    from labs.kernels.quant import int4_ring

    words = empty(outputs // 16, INPUTS // 128, 16, 16, dtype=torch.int32)
    scales = empty(*words.shape[:3], dtype=torch.bfloat16)
    tensors = empty(rows, INPUTS, dtype=torch.bfloat16), words, scales, None
    (kernel,) = compile_launches(90, paths.int4_product, tensors, outputs)
    plan = int4_ring.choose_plan(rows, len(words), sms=132)
    assert int4_ring.ring_bytes(*plan) <= kernel.metadata.shared <= MAX_SHARED_BYTES[90]
    # A descriptor takes a pair of registers. ptxas has been known to start one at an odd number.
    descriptors = re.findall(r"LDGSTS.*desc\[UR(\d+)\]", kernel.asm["sass"])
    assert {int(number) % 2 for number in descriptors} == {0}


@needs_gluon
def test_a_ring_is_given_whole_steps_and_a_whole_program():
    from labs.kernels.quant import int4_ring

    assert paths.INPUTS_IN_A_RING_STEP == int4_ring.INPUTS_IN_A_STEP
    for sms in (78, 132):
        for tiles in range(2, 5000):
            assert int4_ring.choose_plan(1, tiles, sms).turns * int4_ring.TILES.value <= tiles


def test_int4_is_dequantised_on_a_t4():
    settings = OUTPUTS, INPUTS, torch.float16
    assert "st.global" in product_ptx(75, int4_portable.dequantize, (WORDS, SCALES), *settings)


@pytest.mark.parametrize(
    ("capability", "rows", "instruction"),
    [
        (75, 1, "fma.rn.f32"),
        (89, 1, ".f32.e4m3.e4m3"),
        pytest.param(90, 1024, "cp.async.bulk.tensor", marks=needs_gluon),
    ],
)
def test_fp8(capability, rows, instruction):
    x = empty(rows, INPUTS, dtype=torch.float16)
    codes = empty(OUTPUTS, INPUTS, dtype=torch.uint8)
    tensors = x, codes, empty(OUTPUTS, dtype=torch.float32), empty(OUTPUTS, dtype=x.dtype)
    assert instruction in product_ptx(capability, paths.fp8_product, tensors)


@pytest.mark.parametrize(
    ("rows", "outputs", "cols", "per_sm"),
    [(1, 2048, 16, 2), (16, 8192, 32, 2), (64, 2048, 16, 1), (64, 8192, 64, 1), (128, 8192, 64, 2)],
)
def test_a_narrow_fp8_layer_fills_hopper_in_one_wave(rows, outputs, cols, per_sm):
    config = fp8_portable.choose_config(rows, outputs, Gpu(capability=90, sms=132))
    assert config.cols == cols
    assert 120 <= fp8_portable.count_tiles(rows, outputs, config) <= per_sm * 132
    x = empty(rows, INPUTS, dtype=torch.bfloat16)
    tensors = (
        x,
        empty(outputs, INPUTS, dtype=torch.uint8),
        empty(outputs, dtype=torch.float32),
        None,
    )
    _, kernel = compile_launches(90, paths.fp8_product, tensors)
    assert per_sm * kernel.metadata.shared <= MAX_SHARED_BYTES[90]


@needs_gluon
def test_codes_that_the_copy_engine_cannot_read_take_another_kernel():
    x = empty(50, INPUTS, dtype=torch.float16)
    shifted = empty(WORDS.numel() + 1, dtype=torch.int32)[1:].view_as(WORDS)
    hopper = Gpu(capability=90, sms=132)
    assert paths.most_fused_rows(hopper, x, shifted, SCALES) == 64
    assert paths.most_fused_rows(hopper, x, WORDS, SCALES) > 64
