"""On a CPU, find the learner's calls for which the host would have to wait for a GPU.

It must wait whenever it needs a tensor's values: as Python numbers, or to size a result. PyTorch
tags such operators. It also waits for a copy between itself and the GPU. `TorchDispatchMode` is
private to torch.
"""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from labs.experts.observed import Wait
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_placement import Devices, TorchCall
from labs.kit.child.worker import MODULE_NAME

_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_ASSIGNMENTS = ("index_put", "index_put_")
_NAMES = {"_local_scalar_dense": "item"} | dict.fromkeys(
    ("index", *_ASSIGNMENTS), "a boolean index"
)
# These read a tensor directly, with no operator.
_READS = {"tolist": "tolist"}
_READS |= dict.fromkeys(("numpy", "__array__", "__dlpack__"), "NumPy")
_READS |= dict.fromkeys(("__repr__", "__format__"), "printing")

_TO_THE_HOST = "this copies a tensor from the GPU to the CPU"
_TO_THE_GPU = (
    "this copies values from the CPU to the GPU, and PyTorch waits for that too. Make them on the "
    "GPU, with a call such as `torch.arange(..., device=x.device)`"
)
_TWO_DEVICES = (
    "On a GPU this would fail: one of these tensors would be on the CPU, and another on the GPU. A "
    "new tensor is on the CPU unless it is given `device=x.device`."
)


@contextlib.contextmanager
def noting_waits(answer: ModuleType) -> Iterator[list[Wait]]:
    waits: list[Wait] = []
    with _Functions(waits, Devices(inspect.getsource(answer))), _Operators(waits):
        yield waits


def _line_that_called() -> int | None:
    """None unless the learner's own code made the call, and not the harness or the emulator."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("torch", __name__)):
        frame = frame.f_back
    return frame.f_lineno if frame and frame.f_globals.get("__name__") == MODULE_NAME else None


def _for_values(use: str) -> str:
    return f"it needs a tensor's values, for {use}"


class _Operators(TorchDispatchMode):
    def __init__(self, waits: list[Wait]) -> None:
        super().__init__()
        self._waits = waits

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the guard against compiling it would import the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _needs_values(func, args, kwargs) and (line := _line_that_called()):
            name = _NAMES.get(func._opname, func._opname.strip("_2"))
            self._waits.append({"why": _for_values(name), "line": line})
        return func(*args, **kwargs)


def _needs_values(operator: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    if operator is torch.ops.aten.index.Tensor:
        return _has_a_mask(args[1])
    if operator._opname in _ASSIGNMENTS:
        return _has_a_mask(args[1]) and not _is_a_masked_fill(*args[1:])
    return not _NEEDS_VALUES.isdisjoint(operator.tags) and kwargs.get("output_size") is None


def _has_a_mask(indices: list[Tensor | None]) -> bool:
    return any(index is not None and index.dtype == torch.bool for index in indices)


def _is_a_masked_fill(indices: list[Tensor | None], values: Tensor, add: bool = False) -> bool:
    """`x[mask] = 0` has no need to know how many entries the mask picks."""
    return sum(index is not None for index in indices) == 1 and values.dim() == 0 and not add


class _Functions(TorchFunctionMode):
    """Sees what the dispatcher cannot: on a CPU, a copy to the CPU runs no operator."""

    def __init__(self, waits: list[Wait], devices: Devices) -> None:
        super().__init__()
        self._waits = waits
        self._devices = devices

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        line = _line_that_called()
        if line is None:
            return func(*args, **kwargs)
        if getattr(func, "__self__", None) is Tensor.device:
            return self._devices.of(args[0])
        call = TorchCall(getattr(func, "__name__", ""), args, kwargs)
        before = len(self._waits)
        result = func(*args, **kwargs)
        if self._devices.mixes_devices(call):
            raise Stop(_TWO_DEVICES, line)
        if not self._devices.any_on_gpu(call.operands) or _only_checks_values(call):
            del self._waits[before:]
        if why := self._why_it_waits(call):
            self._waits[before:] = [{"why": why, "line": line}]
        return self._devices.placed(call, result)

    def _why_it_waits(self, call: TorchCall) -> str | None:
        devices = self._devices
        if call.name in _READS and devices.any_on_gpu(call.args[0]):
            return _for_values(_READS[call.name])
        if call.name == "tensor_split" and devices.any_on_gpu([call.args[1:], call.kwargs]):
            return _for_values(call.name)
        if devices.copies_to_the_host(call):
            return _TO_THE_HOST
        if devices.copies_to_the_gpu(call) and not call.kwargs.get("non_blocking"):
            return _TO_THE_GPU
        return None


def _only_checks_values(call: TorchCall) -> bool:
    """Given its classes, `one_hot` reads the values only to check them, and only on a CPU."""
    return call.name == "one_hot" and call.argument(1, "num_classes", -1) != -1
