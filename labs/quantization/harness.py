"""Runs the learner's code: PyTorch as it is, and Triton in the emulator."""

from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_array, as_arrays
from labs.kit.child.triton.billing import Biller, as_float16
from labs.kit.child.triton.ir import Operation
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.worker import as_number, defined, learners_line
from labs.quantization.observed import (
    Multiplied,
    Packed,
    Quantized,
    Smoothed,
    Stepped,
    Trained,
    Values,
)


def decode_each(
    answer: ModuleType, codes: np.ndarray, exponent_bits: int, mantissa_bits: int
) -> Values:
    decode = defined(answer, "decode")
    values = [decode(code, exponent_bits, mantissa_bits) for code in codes.tolist()]
    return {"values": np.array([as_number(value, "decode") for value in values])}


def round_all(
    answer: ModuleType, x: np.ndarray, mantissa_bits: int, lowest_power: int, largest: float
) -> Values:
    result = defined(answer, "round_to")(torch.tensor(x), mantissa_bits, lowest_power, largest)
    _require_dtype(result, "The result", torch.float32)
    return {"values": as_array(result, "The result", x.shape)}


def train(
    answer: ModuleType, weight: np.ndarray, target: np.ndarray, lr: float, steps: int
) -> Trained:
    """The loss is half the squared distance from `target`."""
    calls = 0

    def gradient(current: Tensor) -> Tensor:
        nonlocal calls
        calls += 1
        if current.dtype != torch.bfloat16:
            message = f"The model runs in bf16, and you give `gradient` weights of {current.dtype}."
            raise Stop(message, learners_line())
        return (current.float() - torch.from_numpy(target)).bfloat16()

    result = defined(answer, "train")(torch.tensor(weight).bfloat16(), gradient, lr, steps)
    _require_dtype(result, "The result", torch.bfloat16)
    return {"weight": as_array(result, "The result", weight.shape), "calls": calls}


def take_step(
    answer: ModuleType, master: np.ndarray, slopes: np.ndarray, lr: float, scale: float
) -> Stepped:
    """The loss uses the weights once for each row of `slopes`, so their gradient is its sum."""

    def loss_of(weight: Tensor) -> Tensor:
        if weight.dtype != torch.float16:
            message = f"The model runs in fp16, and you give `loss_of` weights of {weight.dtype}."
            raise Stop(message, learners_line())
        return torch.stack([weight.float() @ row for row in torch.from_numpy(slopes)]).sum()

    updated = torch.tensor(master)
    next_scale = defined(answer, "step")(updated, loss_of, lr, scale)
    return {"master": updated.detach().numpy(), "scale": as_number(next_scale, "step")}


def quantize(answer: ModuleType, weight: np.ndarray, group: int) -> Quantized:
    result = defined(answer, "quantize")(torch.tensor(weight), group)
    outputs, inputs = weight.shape
    shapes = {"codes": [outputs, inputs], "scales": [outputs, inputs // group]}
    arrays = as_arrays(result, "quantize", shapes)
    _require_dtype(result[0], "`codes`", torch.int8)
    return {"codes": arrays["codes"], "scales": arrays["scales"]}


def smooth(answer: ModuleType, gain: np.ndarray, weight: np.ndarray, x_max: np.ndarray) -> Smoothed:
    result = defined(answer, "smooth")(*map(torch.tensor, (gain, weight, x_max)))
    arrays = as_arrays(result, "smooth", {"gain": gain.shape, "weight": weight.shape})
    return {"gain": arrays["gain"], "weight": arrays["weight"]}


def pack_and_unpack(answer: ModuleType, codes: np.ndarray, packed: np.ndarray) -> Packed:
    own_bytes = _leaving_intact(answer, "pack", codes)
    _require_dtype(own_bytes, "The result of `pack`", torch.uint8)
    own_codes = _leaving_intact(answer, "unpack", packed)
    _require_dtype(own_codes, "The result of `unpack`", torch.int8)
    return {
        "packed": as_array(own_bytes, "The result of `pack`", packed.shape),
        "unpacked": as_array(own_codes, "The result of `unpack`", codes.shape),
    }


def _leaving_intact(answer: ModuleType, name: str, array: np.ndarray) -> Any:
    argument = torch.tensor(array)
    result = defined(answer, name)(argument)
    if not np.array_equal(argument.numpy(), array):
        raise Stop(
            f"`{name}` changes the tensor that it is given, and its caller still needs that. "
            "An operator such as `+=` or `>>=` works in place."
        )
    return result


class _ProductBiller(Biller):
    fp8_flops = 0

    def multiplied(self, flops: int, operation: Operation) -> None:
        super().multiplied(flops, operation)
        if "f8E" in operation.text:  # as the IR names its operands' type
            self.fp8_flops += flops


def multiply(
    answer: ModuleType, shape: list[int], in_fp8: tuple[str, ...] = (), **arrays: np.ndarray
) -> Multiplied:
    """`shape` is the result's. The arrays that `in_fp8` names arrive as their bits."""
    biller = _ProductBiller(**arrays)
    tensors = [
        tensor.view(torch.float8_e4m3fn) if name in in_fp8 else tensor
        for name, tensor in biller.tensors.items()
    ]
    with biller.running():
        out = defined(answer, "linear")(*tensors)
    values = as_float16(out, "The result", shape)
    named = {**biller.tensors, "out": out}
    return {
        **biller.bill(),
        "out": values,
        "bytes_by_tensor": {name: biller.bytes_moved_in(each) for name, each in named.items()},
        "fp8_flops": biller.fp8_flops,
    }


def _require_dtype(value: Any, name: str, dtype: torch.dtype) -> None:
    if isinstance(value, Tensor) and value.dtype != dtype:
        raise Stop(f"{name} should be of {dtype}, and it is of {value.dtype}.")


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.quantization.bench.on_device import summary  # a graded run has no use for it

    return {"summary": summary(answer, exercise)}
