"""The PyTorch operators round a project's kernels: each is counted or refused.

It watches the dispatcher, through a class that torch documents but keeps private.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trees import tensors_in
from labs.kit.child.worker import learners_line

PRODUCTS = re.compile(r"mm(_|$)|mv_?$|dot$|matmul|linear|einsum|conv(?!ert)|attention|fft")
ALLOCATIONS = ("empty", "new_empty")
FILLS = re.compile(r"^(copy_|fill_|zero_|new_\w+|\w+_like)$")  # these never read their `self`
WAYS_OUT = ("numpy", "tolist", "__dlpack__")
GARBAGE = 0x55  # what a new tensor of integers holds


class Account(Protocol):
    def calling(self, operator: str) -> None: ...
    def allocated(self, tensor: Tensor) -> None: ...
    def charge(self, line: int | None, address: int, loaded: int, stored: int) -> None: ...


def address_of(tensor: Tensor) -> int:
    """Its storage's, and so the same for all of its views."""
    return tensor.untyped_storage().data_ptr()


@contextlib.contextmanager
def counting(account: Account) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in WAYS_OUT:
            stack.enter_context(patch.object(Tensor, name, _refused(name)))
        stack.enter_context(_Operators(account))
        yield


def _refused(name: str) -> Callable[..., Any]:
    real = getattr(Tensor, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        if _get_current_dispatch_mode() is None:  # as it is while a tensor is printed
            return real(*args, **kwargs)
        raise Stop(
            f"`{name}` takes a tensor's data out of PyTorch, where the work cannot be counted. "
            "On a GPU it would also wait for the device. Keep to tensors."
        )

    return method


class _Operators(TorchDispatchMode):
    """An operator loads each operand once, and stores each result once."""

    def __init__(self, account: Account) -> None:
        super().__init__()
        self._account = account

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # importing the compiler would take longer than the check

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.overloadpacket.__name__
        self._account.calling(name)
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        results = tensors_in(result)
        # `torch.tensor` shows itself only as `lift_fresh`, when it has made the tensor.
        operands = [] if name == "lift_fresh" else tensors_in([args, kwargs])
        known = set(map(address_of, operands))
        fresh = [tensor for tensor in results if address_of(tensor) not in known]
        for tensor in fresh:
            self._account.allocated(tensor)
        if name.startswith(ALLOCATIONS):
            return result.fill_(torch.nan if result.is_floating_point() else GARBAGE)
        writes = func._schema.is_mutable and torch.Tag.inplace_view not in func.tags
        if results and not fresh and not writes:  # a view
            return result
        if writes and not results:  # an operator on lists, such as `_foreach_add_`
            results = tensors_in(args[0])
        read = operands[1:] if FILLS.match(name) else operands
        line = learners_line()
        for tensor in {id(x): x for x in read if x is not kwargs.get("out")}.values():
            self._account.charge(line, address_of(tensor), _distinct_bytes(tensor), 0)
        for tensor in results:
            self._account.charge(line, address_of(tensor), 0, _distinct_bytes(tensor))
        return result


def _distinct_bytes(tensor: Tensor) -> int:
    """A view that repeats its elements is no larger than the memory behind it."""
    return min(tensor.nbytes, tensor.untyped_storage().nbytes())
