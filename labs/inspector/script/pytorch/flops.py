"""The flops of products, convolutions and attention, at 2 for a multiply-add.

They come from the arguments alone, so that an operator can be refused before it runs.
"""

import math

import torch
from torch import Tensor

from labs.inspector.script.pytorch import internals
from labs.inspector.script.pytorch.call import Call

# The arguments that are the two factors.
PRODUCTS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "_int_mm": ("self", "mat2"),
    "_scaled_mm": ("self", "mat2"),
    "_scaled_mm_v2": ("self", "mat2"),
    "addmm": ("mat1", "mat2"),
    "_addmm_activation": ("mat1", "mat2"),
    "_sparse_addmm": ("mat1", "mat2"),
    "baddbmm": ("batch1", "batch2"),
    "addbmm": ("batch1", "batch2"),
    "mv": ("self", "vec"),
    "addmv": ("mat", "vec"),
    "dot": ("self", "tensor"),
    "vdot": ("self", "other"),
}
CONVOLUTIONS = ("convolution", "_convolution", "convolution_backward")
CPU_ATTENTION = "_scaled_dot_product_flash_attention_for_cpu"
ATTENTION_BACKWARD = 2.5  # five products, for the forward pass's two


def count(call: Call) -> int:
    if call.family in PRODUCTS:
        left, right = call.tensors(*PRODUCTS[call.family])
        if right.layout != torch.strided:
            return 2 * left.shape[0] * _stored(right)
        return 2 * _stored(left) * (right.shape[-1] if right.ndim > 1 else 1)
    if call.name in CONVOLUTIONS:
        # Every weight is used once at each position of the side that is not strided.
        positions = call["input"].shape[2:] if call["transposed"] else convolved_sides(call)
        passes = sum(call.get("output_mask", [True])[:2])
        return 2 * passes * len(call["input"]) * math.prod(positions) * call["weight"].numel()
    if call.name.startswith(CPU_ATTENTION):
        forward = attention(call["query"], call["key"], call["value"])
        return int(forward * ATTENTION_BACKWARD) if "backward" in call.name else forward
    if call.name == "_grouped_mm":
        left, right = call.tensors("self", "mat2")
        if left.ndim > right.ndim:
            return 2 * left.shape[1] * right.numel()
        return 2 * left.numel() * right.shape[-1]
    if call.name == "_euclidean_dist":
        return 2 * call["x1"].numel() * call["x2"].shape[-2]
    if call.name == "_trilinear":
        return 2 * _trilinear_terms(call)
    return 0


def attention(query: Tensor, key: Tensor, value: Tensor) -> int:
    """Masked scores are counted too, as PyTorch's own counter does."""
    scores = math.prod(query.shape[:-1]) * key.shape[-2]
    return 2 * scores * (query.shape[-1] + value.shape[-1])


def convolved_sides(call: Call) -> list[int]:
    sides = []
    for axis, side in enumerate(call["input"].shape[2:]):
        stride, padding, dilation, extra = (
            call[name][axis % len(call[name])]  # one number may stand for all
            for name in ("stride", "padding", "dilation", "output_padding")
        )
        reach = dilation * (call["weight"].shape[2 + axis] - 1) + 1
        if call["transposed"]:
            sides.append((side - 1) * stride - 2 * padding + reach + extra)
        else:
            sides.append((side + 2 * padding - reach) // stride + 1)
    return sides


def _stored(x: Tensor) -> int:
    """A sparse matrix's zeros are not multiplied."""
    return internals.parts(x)[0].numel()


def _trilinear_terms(call: Call) -> int:
    shapes = []
    for number in "123":
        shape = list(call[f"i{number}"].shape)
        for axis in sorted(call[f"expand{number}"]):
            shape.insert(axis, 1)
        shapes.append(shape)
    return math.prod(map(max, *shapes))
