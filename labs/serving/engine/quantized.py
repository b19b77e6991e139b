"""A linear layer with int4 or fp8 weights."""

from functools import partial
from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from labs import kernels
from labs.kernels.quant.formats import from_fp8, to_fp8
from labs.serving.engine.model import Linear


def linear(
    weight: Tensor, bias: Tensor | None, format: Literal["int4", "fp8"], has_kernels: bool
) -> Linear:
    packed = kernels.quantize(weight, format)
    if has_kernels:
        return partial(kernels.quantized_linear, packed=packed, bias=bias)
    # The rounded weights, kept at full width. So it saves neither memory nor time.
    multiply = partial(F.linear, weight=packed.dequantize(), bias=bias)
    if format == "int4":
        return multiply
    return lambda x: multiply(_rounded_to_fp8(x))


def _rounded_to_fp8(x: Tensor) -> Tensor:
    """The tensor cores take both operands in fp8, so the kernel rounds each row of x as well."""
    return from_fp8(*to_fp8(x))[:, : x.shape[1]].to(x.dtype)
