"""Watch a learner's plain PyTorch code: what it calls, and the largest tensor that it makes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from labs.kit.child.outcome import Stop
from labs.kit.child.worker import learners_line


class Watcher(TorchFunctionMode):
    """Stops a call whose name contains one of `refused`. A view counts as the memory behind it."""

    def __init__(self, refused: Sequence[str] = ()) -> None:
        super().__init__()
        self._refused = refused
        self.largest: dict[str, Any] = {"elements": 0, "shape": [], "line": None}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("numpy", "__array__"):
            raise Stop("Keep to PyTorch here: the check cannot see what NumPy does.")
        if any(part in name for part in self._refused):
            raise Stop(f"`{name}` is the library's answer to this exercise. Write your own.")
        result = func(*args, **(kwargs or {}))
        for each in result if isinstance(result, tuple | list) else [result]:
            if isinstance(each, torch.Tensor):
                each = torch.func.debug_unwrap(each)  # under `vmap`, the whole batch
                elements = each.untyped_storage().nbytes() // each.element_size()
                if elements > self.largest["elements"]:
                    shape, line = list(each.shape), learners_line()
                    self.largest = {"elements": elements, "shape": shape, "line": line}
        return result


def as_array(value: Any, name: str, shape: Sequence[int]) -> np.ndarray:
    """Something that the learner's code returned, which should be a tensor of this shape."""
    if not isinstance(value, torch.Tensor):
        kind = f"of type `{type(value).__name__}`."
        got = "None. Is a `return` missing?" if value is None else kind
        raise Stop(f"{name} should be a tensor, and it is {got}")
    if list(value.shape) != list(shape):
        raise Stop(f"{name} should have shape {list(shape)}, and it has {list(value.shape)}.")
    return value.detach().numpy()


def as_arrays(values: Any, function: str, shapes: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """The same for a function that returns several."""
    if not isinstance(values, tuple | list) or len(values) != len(shapes):
        raise Stop(f"`{function}` should return {len(shapes)} tensors: {', '.join(shapes)}.")
    pairs = zip(values, shapes.items(), strict=True)
    return {name: as_array(value, f"`{name}`", shape) for value, (name, shape) in pairs}
