"""The choice of kernels for a product, and their launch."""

from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from labs.kernels.gpus import Gpu, gpu_at
from labs.kernels.interpreter import interpreting
from labs.kernels.launching import Tensors, replay
from labs.kernels.quant import fp8_portable, int4_portable
from labs.kernels.triton_internals import IS_TESTED_TRITON

INTERPRETER = Gpu(capability=0, sms=1)
MOST_ROWS_FOR_A_RING = 16
INPUTS_IN_A_RING_STEP = 512
FEWEST_ROWS_FOR_WGMMA = 17


def is_int4(codes: Tensor) -> bool:
    return codes.dtype == torch.int32


def multiply(x: Tensor, codes: Tensor, scales: Tensor, bias: Tensor | None, outputs: int) -> Tensor:
    rows, inputs = x.shape
    if 0 in (rows, inputs, outputs):
        zeros = x.new_zeros((rows, outputs))
        return zeros if bias is None else zeros + bias
    if x.is_cpu and x.dtype == torch.bfloat16:  # the interpreter gets bf16 wrong
        wide_bias = None if bias is None else bias.float()
        return multiply(x.float(), codes, scales, wide_bias, outputs).bfloat16()
    bias = None if bias is None else bias.contiguous()
    if not is_int4(codes):
        return _run(fp8_product, (x, codes, scales, bias))
    gpu = INTERPRETER if x.is_cpu else gpu_at(x.get_device())
    if rows <= most_fused_rows(gpu, x, codes, scales):
        return _run(int4_product, (x, codes, scales, bias), outputs)
    weight = _run(int4_portable.dequantize, (codes, scales), outputs, inputs, x.dtype)
    return torch.nn.functional.linear(x, weight, bias)


def _run(
    function: Callable[..., Sequence[Tensor]], tensors: Tensors, *settings: Hashable
) -> Tensor:
    assert tensors[0] is not None
    if tensors[0].is_cuda:
        return replay(function, tensors, *settings)[0]
    with interpreting():
        return function(INTERPRETER, *tensors, *settings)[0]


def _has_tensor_cores(gpu: Gpu, x: Tensor) -> bool:
    return IS_TESTED_TRITON and gpu.capability >= 80 and x.dtype != torch.float32


def _are_aligned(*tensors: Tensor) -> bool:
    return all(each.data_ptr() % 16 == 0 for each in tensors)


def _has_copy_engine(gpu: Gpu, x: Tensor, *copied: Tensor) -> bool:
    return gpu.capability == 90 and _has_tensor_cores(gpu, x) and _are_aligned(*copied)


def _suits_a_ring(gpu: Gpu, x: Tensor, words: Tensor, scales: Tensor) -> bool:
    """Its copies take 16 bytes at a time, and its plans are for Hopper's shared memory."""
    return (
        len(x) <= MOST_ROWS_FOR_A_RING
        and _has_copy_engine(gpu, x, x, words, scales)
        and len(words) > 1
        and x.stride(1) == 1
        and x.stride(0) % 8 == 0
        and x.shape[1] % INPUTS_IN_A_RING_STEP == 0
    )


def _suits_wgmma(gpu: Gpu, x: Tensor, words: Tensor, scales: Tensor) -> bool:
    """That kernel does not split k, so it needs a wide layer to fill the GPU."""
    return _has_copy_engine(gpu, x, words, scales) and len(words) >= 4 * gpu.sms


def most_fused_rows(gpu: Gpu, x: Tensor, words: Tensor, scales: Tensor) -> int:
    """With more rows than this, it is quicker to dequantise the weight once, into memory."""
    if _suits_wgmma(gpu, x, words, scales):
        return 256
    return 64 if _has_tensor_cores(gpu, x) else 4


# Gluon differs between Triton's releases, so its kernels are imported only where they will run.


def int4_product(
    gpu: Gpu, x: Tensor, words: Tensor, scales: Tensor, bias: Tensor | None, outputs: int
) -> list[Tensor]:
    out = x.new_empty((len(x), outputs))
    if _suits_a_ring(gpu, x, words, scales):
        from labs.kernels.quant import int4_ring

        ring = int4_ring.choose_plan(len(x), len(words), gpu.sms)
        int4_ring.multiply_into(out, x, words, scales, bias, ring)
    elif len(x) >= FEWEST_ROWS_FOR_WGMMA and _suits_wgmma(gpu, x, words, scales):
        from labs.kernels.quant import int4_hopper

        int4_hopper.multiply_into(out, x, words, scales, bias, int4_hopper.choose_plan(len(x)))
    elif _has_tensor_cores(gpu, x):
        from labs.kernels.quant import int4_mma

        plan = int4_mma.choose_plan(len(x), len(words), gpu.sms)
        int4_mma.multiply_into(out, x, words, scales, bias, plan)
    else:
        int4_portable.multiply_into(out, x, words, scales, bias)
    return [out]


def fp8_product(
    gpu: Gpu, x: Tensor, codes: Tensor, scales: Tensor, bias: Tensor | None
) -> list[Tensor]:
    out = x.new_empty((len(x), len(codes)))
    x_codes, x_scales = fp8_portable.quantize_rows(x, codes.shape[1], gpu)
    multiply_into = fp8_portable.multiply_into
    if _has_copy_engine(gpu, x, codes):
        from labs.kernels.quant import fp8_hopper

        if fp8_hopper.suits(len(x), len(codes), gpu.sms):
            multiply_into = fp8_hopper.multiply_into
    multiply_into(out, x_codes, x_scales, codes, scales, bias, gpu)
    return [out]
