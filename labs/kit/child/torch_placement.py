"""Every tensor in a check is on the CPU. This follows where each would be if there were a GPU.

The answer's arguments are on the GPU, and their `.device` is a second name for the CPU. That is how
`.to(x.device)` is told from `.to("cpu")`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from labs.kit.child.torch_trees import tensors_in

GPU = torch.device("cpu", 0)
HOST = torch.device("cpu")

_MOVES = ("to", "cpu", "type", "type_as")
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray")
# For each call that copies values, which of its arguments has them.
_SOURCES = dict.fromkeys(_MOVES + _CONSTRUCTORS, 0) | {
    "copy_": 1,
    "new_tensor": 1,
    "__setitem__": 2,
}


@dataclass(frozen=True)
class TorchCall:
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def operands(self) -> list[Tensor]:
        return tensors_in([self.args, self.kwargs])

    def argument(self, place: int, name: str, default: Any = None) -> Any:
        return self.args[place] if len(self.args) > place else self.kwargs.get(name, default)


class Devices:
    """`source` is the answer's. Tensors to which `key` gives one number are in one place."""

    def __init__(self, source: str, key: Callable[[Tensor], int] = id) -> None:
        # An answer that asks what it is running on is told "cpu", and may mean the GPU by that.
        self._cpu_is_the_host = not re.search(r"is_available|\bdevice\.type", source)
        self._key = key
        self._on_host: dict[int, Tensor] = {}  # kept, so that no key is used again

    def of(self, tensor: Tensor) -> torch.device:
        return HOST if self._key(tensor) in self._on_host else GPU

    def placed(self, call: TorchCall, result: Any) -> Any:
        """Notes where the call's result is, and returns what the answer should be given."""
        device = self.of_result(call)
        is_moved = isinstance(result, Tensor) and self.of(result) != device
        if is_moved and call.name in (*_MOVES, "as_tensor", "asarray"):
            result = result.clone()  # here it is the same tensor, which must stay where it was
        if device == HOST:
            self._on_host |= {self._key(tensor): tensor for tensor in tensors_in(result)}
        return result

    def any_on_gpu(self, nested: Any) -> bool:
        return GPU in map(self.of, tensors_in(nested))

    def of_result(self, call: TorchCall) -> torch.device:
        if named := self._named_by(call):
            return named
        if call.name in ("copy_", "__setitem__"):
            return self.of(call.args[0])
        is_from_python = call.name in _CONSTRUCTORS and not isinstance(_source(call), Tensor)
        if is_from_python or not call.operands:
            return GPU if torch.get_default_device() == GPU else HOST
        return GPU if self.any_on_gpu(call.operands) else HOST

    def _named_by(self, call: TorchCall) -> torch.device | None:
        target = call.kwargs.get("device")
        if call.name in _MOVES and len(call.args) > 1:
            target = target or call.args[1]
        if call.name == "cpu" or isinstance(target, type(torch.IntTensor)):
            return HOST
        if isinstance(target, Tensor):
            return self.of(target)
        if isinstance(target, str | torch.device) and call.name != "type":
            return HOST if self._cpu_is_the_host and torch.device(target) == HOST else GPU
        return None

    def copies_to_the_host(self, call: TorchCall) -> bool:
        return self.any_on_gpu(_source(call)) and self.of_result(call) == HOST

    def copies_to_the_gpu(self, call: TorchCall) -> bool:
        """From the host's tensors, or from Python. An index is copied to its tensor's device."""
        if self.of_result(call) == HOST:
            return False
        if call.name in ("__getitem__", "__setitem__"):
            index = call.args[1] if isinstance(call.args[1], tuple) else call.args[1:2]
            has_a_list = any(isinstance(each, list) for each in index)
            return has_a_list or self._has_a_host_array(call)
        source = _source(call)
        return self.of(source) == HOST if isinstance(source, Tensor) else source is not None

    def mixes_devices(self, call: TorchCall) -> bool:
        """PyTorch refuses that, but in a copy, an index, or a call that wants only sizes."""
        if call.name == "__getitem__":
            return self.of(call.args[0]) == HOST and self.any_on_gpu(_arrays(call))
        if call.name in (*_SOURCES, "tensor_split") or call.name.endswith("_as"):
            return False
        return self._has_a_host_array(call) and self.any_on_gpu(call.operands)

    def _has_a_host_array(self, call: TorchCall) -> bool:
        return HOST in map(self.of, _arrays(call))


def _arrays(call: TorchCall) -> list[Tensor]:
    """A tensor with no dimensions can go with a launch, as a number does."""
    return [tensor for tensor in call.operands if tensor.dim()]


def _source(call: TorchCall) -> Any:
    return call.argument(_SOURCES[call.name], "data") if call.name in _SOURCES else None
