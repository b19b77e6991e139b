"""Refuse, before it runs, an operator that is too large for a CPU."""

import functools
import math

import psutil
import torch

from labs.inspector.script.program import Program
from labs.inspector.script.pytorch import flops
from labs.inspector.script.pytorch.call import Call
from labs.inspector.script.pytorch.placement import usage
from labs.kit.quantities import BYTES, MIB, power_of_two_from, show

MOST_FLOPS = 2 * 10**12  # about a minute on one core
MOST_TENSOR_BYTES = 4096 * MIB


@functools.cache
def most_bytes() -> int:
    """For all of the GPU's tensors together."""
    return psutil.virtual_memory().available // 2


def require_few_flops(program: Program, name: str, count: int, shapes: list[torch.Size]) -> None:
    if count > MOST_FLOPS:
        factor = power_of_two_from(count / MOST_FLOPS)
        side = power_of_two_from((count / MOST_FLOPS) ** (1 / 3))
        sides = f", or every side by {side}" if name in flops.PRODUCTS else ""
        program.refuse(
            f"`{name}` of {' and '.join(str(list(shape)) for shape in shapes)} is {count:.1e} "
            f"flops, which is too many for a CPU: the limit is {MOST_FLOPS:.0e}. Divide its batch "
            f"or its rows by {factor:,}{sides}."
        )


def require_room(program: Program, call: Call, is_pointwise: bool) -> None:
    shape = _result_shape(call, is_pointwise)
    if shape is None or (call.changed and not call.outputs):
        return
    dtype = call.get("dtype") or next((x.dtype for x in call.tensors()), torch.get_default_dtype())
    size = math.prod(shape) * dtype.itemsize
    most = min(MOST_TENSOR_BYTES, most_bytes() // 2)
    if size > most:
        fitting = list(shape)
        while math.prod(fitting) * dtype.itemsize > most // 4:  # others will be made from it
            fitting[fitting.index(max(fitting))] //= 2
        program.refuse(
            f"`{call.name}` would make a tensor of shape {list(shape)}, which is "
            f"{show(size, BYTES)}. The most that can be emulated here is {show(most, BYTES)}. "
            f"A shape of {fitting} would do."
        )
    if usage.now + size > most_bytes():
        program.refuse(
            f"The script's tensors would take {show(usage.now + size, BYTES)} by this line, and "
            f"this machine has room for {show(most_bytes(), BYTES)}. Use fewer layers or a "
            "smaller batch."
        )


def _result_shape(call: Call, is_pointwise: bool) -> list[int] | None:
    """For the operators whose result can be far larger than the memory of their arguments."""
    name = call.name
    if is_pointwise or name in ("_to_copy", "clone"):
        shapes = [x.shape[::-1] for x in call.tensors()]
        axes = range(max(map(len, shapes), default=0))
        return [max(shape[axis] for shape in shapes if axis < len(shape)) for axis in axes][::-1]
    if call.family in flops.PRODUCTS:
        left, right = call.tensors(*flops.PRODUCTS[call.family])
        return [*left.shape[:-1], *right.shape[1:][-1:]]
    if name == "convolution":
        weight = call["weight"]
        channels = weight.shape[1] * call["groups"] if call["transposed"] else len(weight)
        return [len(call["input"]), channels, *flops.convolved_sides(call)]
    if name == "embedding":
        return [*call["indices"].shape, call["weight"].shape[-1]]
    if name == "repeat":
        sides = [1] * (len(call["repeats"]) - call["self"].ndim) + list(call["self"].shape)
        return [side * times for side, times in zip(sides, call["repeats"], strict=False)]
    if name == "arange" and call.get("step", 1):
        return [max(0, math.ceil((call["end"] - call.get("start", 0)) / call.get("step", 1)))]
    if name == "eye":
        return [call["n"], call.get("m", call["n"])]
    if name in ("randperm", "linspace"):
        return [call.get("n", call.get("steps"))]
    makes_one = not call.tensors() or name.startswith("new_")
    return list(call["size"]) if makes_one and "size" in call.arguments else None
