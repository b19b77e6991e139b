"""Watch a learner's plain PyTorch code: what it calls, and the largest tensor that it makes."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_observed import LargestTensor
from labs.kit.child.worker import learners_line


def preload() -> None:
    """The first backward pass that is handed a gradient imports this, and SymPy with it."""
    importlib.import_module("torch.fx.experimental.symbolic_shapes")


class Watcher(TorchFunctionMode):
    """Stops a call whose name contains one of `refused`. A view counts as the memory behind it."""

    def __init__(self, refused: Sequence[str] = ()) -> None:
        super().__init__()
        self._refused = refused
        self.largest = LargestTensor(elements=0, shape=[], line=None)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__"):
            raise Stop("Keep to PyTorch here: the check cannot see what NumPy does.")
        if any(part in name for part in self._refused):
            raise Stop(f"`{name}` is the library's answer to this exercise. Write your own.")
        result = func(*args, **(kwargs or {}))
        outputs = result if isinstance(result, tuple | list) else [result]
        for output in outputs:
            if isinstance(output, torch.Tensor):
                self._note(output)
        return result

    def _note(self, tensor: torch.Tensor) -> None:
        tensor = torch.func.debug_unwrap(tensor)  # under `vmap`, the whole batch
        elements = tensor.untyped_storage().nbytes() // tensor.element_size()
        if elements > self.largest["elements"]:
            self.largest = LargestTensor(
                elements=elements, shape=list(tensor.shape), line=learners_line()
            )


def as_array(value: Any, name: str, shape: Sequence[int]) -> np.ndarray:
    """Something that the learner's code returned, which should be a tensor of this shape."""
    if not isinstance(value, torch.Tensor):
        kind = f"of type `{type(value).__name__}`."
        got = "None. Is a `return` missing?" if value is None else kind
        raise Stop(f"{name} should be a tensor, and it is {got}")
    if list(value.shape) != list(shape):
        raise Stop(f"{name} should have shape {list(shape)}, and it has {list(value.shape)}.")
    if is_freed(value):
        raise Stop(f"{name} has no numbers in it: its storage is resized to 0.")
    if value.dtype == torch.bfloat16:  # which NumPy lacks
        value = value.float()
    return value.detach().numpy()


def is_freed(tensor: torch.Tensor) -> bool:
    return not tensor.is_sparse and tensor.numel() > 0 and not tensor.untyped_storage().nbytes()


def as_arrays(
    values: Any, function: str, shapes: Mapping[str, Sequence[int]]
) -> dict[str, np.ndarray]:
    """The same for a function that returns several."""
    if not isinstance(values, tuple | list) or len(values) != len(shapes):
        raise Stop(f"`{function}` should return {len(shapes)} tensors: {', '.join(shapes)}.")
    pairs = zip(values, shapes.items(), strict=True)
    return {name: as_array(value, f"`{name}`", shape) for value, (name, shape) in pairs}


def as_named_arrays(values: Any, function: str) -> dict[str, np.ndarray]:
    """The same for a function that returns a dict of them."""
    if not isinstance(values, Mapping):
        raise Stop(f"`{function}` should return a dict of tensors, and not {values!r:.60}.")
    return {
        str(name): as_array(value, f"`{name}`", getattr(value, "shape", ()))
        for name, value in values.items()
    }
