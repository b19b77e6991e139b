"""List the kernels that eager PyTorch would launch, and what each would cost.

It watches the dispatcher, below Python, through a class that torch documents but keeps private.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from labs.kit.child.worker import learners_line
from labs.roofline.observed import Kernel

_NO_KERNEL = ("empty", "new_empty", "_unsafe_view", "detach", "lift_fresh")
_OVERWRITES = ("copy_", "fill_", "zero_")  # these do not read their first argument
_MATMULS = ("mm", "bmm", "addmm", "baddbmm")


class Traffic(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call spends seconds on importing the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        name = func.overloadpacket.__name__
        if func.is_view or name.startswith(_NO_KERNEL):
            return result
        operands = list(_tensors([args, [x for key, x in kwargs.items() if key != "out"]]))
        # An operator on lists, such as `_foreach_add_`, writes its first and returns None.
        written = list(_tensors(args[0] if result is None else result))
        ignores_first = name in _OVERWRITES or name.endswith("_like")
        inputs = operands[1:] if ignores_first else operands
        read = {id(x): x for x in inputs}  # `x * x` reads it once
        flops = 2 * result.numel() * operands[-1].shape[-2] if name in _MATMULS else 0
        tensors = [*read.values(), *written]
        self.kernels.append(
            {
                "name": name,
                "line": learners_line(),
                "read": sum(map(_bytes, read.values())),
                "written": sum(map(_bytes, written)),
                "flops": flops,
                "element_bytes": max((x.element_size() for x in tensors), default=0),
                "devices": sorted({x.device.type for x in tensors if x.ndim}),
            }
        )
        return result


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _tensors(each)


def _bytes(x: torch.Tensor) -> int:
    """A broadcast tensor is no larger than its memory, and a scalar travels with the launch."""
    return min(x.nbytes, x.untyped_storage().nbytes()) if x.ndim else 0
