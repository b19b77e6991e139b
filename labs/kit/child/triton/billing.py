"""Run a project's code, which may launch any kernels and make any tensors, and add up its costs.

`trace` keeps every access, for an exercise's diagnoses. This keeps only each line's totals.
"""

import contextlib
import gc
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_array
from labs.kit.child.triton import operators, runtime
from labs.kit.child.triton.errors import KernelError
from labs.kit.child.triton.ir import Operation, Type
from labs.kit.child.triton.memory import Access
from labs.kit.child.triton.observed import Bill, LineBill
from labs.kit.child.triton.programs import POISON
from labs.kit.child.triton.races import Race
from labs.kit.child.triton.trace import line_of, stops_for_faults
from labs.kit.child.worker import MODULE_NAME

LARGEST_PRODUCT = 128 * 256  # in fp32, half of an SM's registers


class Biller:
    """An observer for `runtime.emulating`, and an account for `operators.counting`."""

    undefined: Sequence[float] = POISON

    def __init__(self, **inputs: np.ndarray) -> None:
        self.tensors = {name: torch.tensor(values) for name, values in inputs.items()}
        self._inputs = inputs
        self._lines: dict[int, LineBill] = {}
        self._moved: Counter[int] = Counter()  # bytes, by the storage's address
        self._made: dict[int, tuple[StorageWeakRef, int]] = {}  # and each one's size

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with stops_for_faults(), runtime.emulating(self), operators.counting(self):
            yield
        for name, tensor in self.tensors.items():
            if not np.array_equal(tensor.detach().numpy(), self._inputs[name]):
                raise Stop(f"Your code changes `{name}`, which belongs to its caller.")

    def bill(self) -> Bill:
        return {"lines": list(self._lines.values())}

    def bytes_moved_in(self, *tensors: Tensor) -> int:
        return sum(self._moved[address] for address in set(map(operators.address_of, tensors)))

    def bytes_held(self) -> int:
        """Of the tensors that the code has made, however it keeps hold of them."""
        gc.collect()
        return sum(size for storage, size in self._made.values() if not storage.expired())

    def calling(self, operator: str) -> None:
        if operators.PRODUCTS.search(operator):
            raise Stop(
                f"This runs PyTorch's `{operator}`. The products must be done by your own kernels, "
                "with `tl.dot`."
            )

    def allocated(self, tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        self._made[storage.data_ptr()] = StorageWeakRef(storage), storage.nbytes()
        del self._moved[storage.data_ptr()]  # a tensor that has been freed may have been here

    def charge(self, line: int | None, address: int, loaded: int, stored: int) -> None:
        self._line(line)["loaded"] += loaded
        self._line(line)["stored"] += stored
        self._moved[address] += loaded + stored

    def started(self, launch: runtime.Launch) -> None:
        if launch.kernel.python_module != MODULE_NAME:
            raise Stop("This launches a kernel from a library. Launch only those in your file.")
        for operation in launch.kernel.module.operations:
            if operation.name == "tt.dot":
                _require_room(operation)

    def access(self, access: Access) -> None:
        if access.outside is not None:
            raise KernelError("out_of_bounds", _out_of_bounds(access), access.places)
        loaded = 0 if access.kind == "store" else access.bytes
        stored = 0 if access.kind == "load" else access.bytes
        self.charge(line_of(access.places), access.buffer.address, loaded, stored)

    def race(self, race: Race) -> None:
        element = f"offset {race.index:,} of `{race.later.buffer.name}`"
        raise KernelError("race", race.describe(element, ""), race.later.places)

    def multiplied(self, flops: int, operation: Operation) -> None:
        self._line(line_of(operation.places))["flops"] += flops

    def wants_trial(self) -> bool:
        """Nothing is timed, so an autotuner goes straight to its first config."""
        return False

    def worked(self, seconds: float, programs_done: int) -> None:
        """The supervisor keeps the time."""

    def finished(self) -> None:
        """Each access has been charged already."""

    def _line(self, line: int | None) -> LineBill:
        number = line or 0
        return self._lines.setdefault(number, LineBill(line=number, loaded=0, stored=0, flops=0))


def as_float16(value: Any, name: str, shape: Sequence[int]) -> np.ndarray:
    """A result, which should be an fp16 tensor of this shape."""
    if isinstance(value, Tensor) and value.dtype != torch.float16:
        raise Stop(f"{name} should be of torch.float16, and it is of {value.dtype}.")
    return as_array(value, name, shape)


def _require_room(product: Operation) -> None:
    """Without a limit, one enormous tile would load everything just once."""
    left, right = map(Type.of, re.findall(r"tensor<\w+>", product.text)[:2])
    shared = (math.prod(left.shape) + math.prod(right.shape)) * left.element.itemsize
    if math.prod(product.type.shape) > LARGEST_PRODUCT:
        message = (
            f"This `tl.dot` makes a block of {'×'.join(map(str, product.type.shape))}. The most "
            f"is {LARGEST_PRODUCT:,} entries, which take half of an SM's registers."
        )
        raise KernelError("bad_launch", message, product.places)
    if shared > runtime.H100_PROPERTIES["max_shared_mem"]:
        message = f"The operands of this `tl.dot` take {shared:,} bytes, and an SM has 227 KiB."
        raise KernelError("bad_launch", message, product.places)


def _out_of_bounds(access: Access) -> str:
    verb = "updates" if access.kind == "atomic" else f"{access.kind}s"
    start = f"Out of bounds: program {access.program} {verb}"
    buffer = access.buffer
    if not buffer.name:
        return f"{start} far from any tensor."
    offset = access.indices[access.outside][0] - buffer.start // access.dtype.itemsize
    return f"{start} offset {offset:,} of `{buffer.name}`, of shape {list(buffer.tensor.shape)}."
