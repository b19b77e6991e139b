"""`quantize`, and the weight that it returns."""

from dataclasses import dataclass, field, replace
from typing import Literal

import torch
from torch import Tensor

from labs.kernels.arguments import check_floats
from labs.kernels.quant import formats

Format = Literal["int4", "fp8"]
_WEIGHTS_AT_ONCE = 2**24  # rounding takes several float32 copies of whatever it is given


@dataclass(frozen=True, eq=False)
class QuantizedWeight:
    """`shape` and `dtype` are those of the weight that it was made from."""

    format: Format
    shape: tuple[int, int]
    dtype: torch.dtype
    codes: Tensor = field(repr=False)
    scales: Tensor = field(repr=False)

    def __post_init__(self) -> None:
        """The kernels trust these layouts, so tensors from elsewhere are checked here."""
        for name, (shape, dtype) in _layouts(self.format, *self.shape).items():
            tensor = getattr(self, name)
            if tensor.shape != shape or tensor.dtype != dtype or not tensor.is_contiguous():
                raise ValueError(
                    f"{name} of an {self.format} weight of {list(self.shape)} must be a contiguous "
                    f"{dtype} tensor of {list(shape)}, not {tensor.dtype} of {list(tensor.shape)}"
                )
        if self.codes.device != self.scales.device:
            raise ValueError("codes and scales must be on one device")

    @property
    def device(self) -> torch.device:
        return self.codes.device

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + self.scales.nbytes

    def to(self, device: torch.device | str | int) -> "QuantizedWeight":
        if isinstance(device, torch.dtype):
            raise TypeError("to() takes a device. For values in a dtype, call dequantize(dtype).")
        return replace(self, codes=self.codes.to(device), scales=self.scales.to(device))

    def dequantize(self, dtype: torch.dtype | None = None) -> Tensor:
        """The values that the codes stand for, rounded to `dtype` or else to the weight's own."""
        if dtype is not None and not (isinstance(dtype, torch.dtype) and dtype.is_floating_point):
            raise TypeError(f"dtype must be a floating-point dtype or None, not {dtype!r}")
        decode = formats.from_int4 if self.format == "int4" else formats.from_fp8
        outputs, inputs = self.shape
        values = decode(self.codes, self.scales)[:outputs, :inputs]
        return values.to(dtype or self.dtype).contiguous()


def quantize(weight: Tensor, format: Format) -> QuantizedWeight:
    """Round a linear layer's weight, [outputs, inputs], to the nearest values of a format.

    "int4" has a bfloat16 scale for each group of 128 inputs, and "fp8" (e4m3) has a float32 scale
    for each output. The weight must be finite. The result is on its device, and has no gradient.
    """
    check_floats("quantize", {"weight": weight})
    if weight.ndim != 2:
        raise ValueError(f"weight must be [outputs, inputs], not {list(weight.shape)}")
    outputs, inputs = weight.shape
    _layouts(format, outputs, inputs)
    if not weight.isfinite().all():
        raise ValueError(
            "weight has a NaN or an infinity, which would spoil all that share its scale"
        )
    encode = formats.to_int4 if format == "int4" else formats.to_fp8
    tiles_at_once = _WEIGHTS_AT_ONCE // (formats.TILE * max(inputs, 1)) + 1
    parts = [encode(rows) for rows in weight.detach().split(tiles_at_once * formats.TILE)]
    codes, scales = (torch.cat(each) for each in zip(*parts, strict=True))
    return QuantizedWeight(format, (outputs, inputs), weight.dtype, codes, scales)


def _layouts(
    format: str, outputs: int, inputs: int
) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
    if format == "int4":
        rows = -(-outputs // formats.TILE), -(-inputs // formats.GROUP), formats.TILE
        return {"codes": ((*rows, formats.WORDS), torch.int32), "scales": (rows, torch.bfloat16)}
    if format == "fp8":
        width = inputs + -inputs % formats.FP8_ALIGNMENT
        return {"codes": ((outputs, width), torch.uint8), "scales": ((outputs,), torch.float32)}
    raise ValueError(f"format must be 'int4' or 'fp8', not {format!r}")


torch.serialization.add_safe_globals([QuantizedWeight])
