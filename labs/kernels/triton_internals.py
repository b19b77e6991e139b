"""Pack a launch for the driver, as Triton's own launcher would.

How Triton passes arguments to a kernel is not documented, and only this file depends on it.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import triton
from torch import Tensor

from labs.kernels import driver

# On other releases every launch goes through Triton, and attention does without Gluon.
IS_TESTED_TRITON = triton.__version__.split(".")[:2] in (["3", "6"], ["3", "7"])


class Variable(int):
    """An integer that is not worth compiling a kernel for.

    Triton compiles one kernel for 1, one for multiples of 16 and one for the rest. Its own
    `do_not_specialize` does not reach inside a tuple.
    """


class Launch(NamedTuple):
    """`kernel[(programs,)](*arguments, **options)`."""

    kernel: Any
    programs: int
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def run(self) -> None:
        self.kernel[(self.programs,)](*_with_variables(self.arguments, int), **self.options)

    def compile(self) -> Any:
        # Stand-ins that are neither 1 nor multiples of 16, and that need as many bits.
        arguments = _with_variables(self.arguments, lambda value: 3 if value < 2**31 else 2**31 + 1)
        return self.kernel.warmup(*arguments, grid=(self.programs,), **self.options)


class Place(NamedTuple):
    """Where a tensor starts, whatever the call."""

    buffer: int  # among the inputs, and then the tensors that are allocated
    offset: int  # in bytes


class Parameter(NamedTuple):
    """One of a compiled kernel's, which has no tuples and no constants among them."""

    kind: str  # Triton's name for a number's type, or "pointer", or "descriptor"
    value: Any


def parameters(compiled: Any, arguments: Sequence[Any]) -> list[Parameter]:
    if compiled.metadata.global_scratch_size or compiled.metadata.profile_scratch_size:
        raise NotImplementedError(f"{compiled.name} needs scratch memory from Triton's launcher")
    no_scratch = [Parameter("i64", 0)] * 2
    return [*_flattened(tuple(compiled.src.signature.values()), arguments), *no_scratch]


def _flattened(kind: Any, value: Any) -> Iterator[Parameter]:
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _flattened(*pair)
    elif kind.startswith("tensordesc"):
        yield Parameter("descriptor", value)
        yield from (Parameter("i32", size) for size in value.shape)
        yield from (Parameter("i64", stride) for stride in value.strides)
    elif kind != "constexpr":
        yield Parameter("pointer" if kind.startswith("*") else kind, value)


class PackedLaunch:
    """A launch as the driver takes it, with the tensors' addresses left open."""

    def __init__(self, noted: Launch, place_of: Callable[[Tensor], Place]) -> None:
        self._compiled = noted.compile()
        self._compiled._init_handles()  # loads it onto the GPU
        metadata = self._compiled.metadata
        self.programs = noted.programs
        self._cuda = driver.library()
        threads = 32 * metadata.num_warps
        self._config = driver.LaunchConfig((noted.programs, 1, 1), (threads, 1, 1), metadata.shared)

        # The driver takes the location of each parameter, and reads as many bytes as it needs.
        flat = parameters(self._compiled, noted.arguments)
        self._cells = (ctypes.c_int64 * len(flat))()
        start = ctypes.addressof(self._cells)
        self._locations = (ctypes.c_void_p * len(flat))(*range(start, start + 8 * len(flat), 8))
        self._pointers: list[tuple[int, int, int]] = []
        self._descriptors: list[tuple[ctypes.Array[ctypes.c_char], int, int]] = []
        layouts = iter(metadata.tensordesc_meta or ())
        for index, (kind, value) in enumerate(flat):
            if kind == "pointer":
                self._pointers.append((index, *place_of(value)))
            elif kind == "descriptor":
                layout = next(layouts)
                tensor_map = driver.tensor_map(
                    value.base.dtype,
                    value.shape,
                    value.strides,
                    layout["block_size"],
                    layout["swizzle"],
                )
                self._locations[index] = ctypes.addressof(tensor_map)
                self._descriptors.append((tensor_map, *place_of(value.base)))
            elif kind == "fp32":
                ctypes.c_float.from_buffer(self._cells, 8 * index).value = value
            else:
                self._cells[index] = value
        function = ctypes.c_void_p(self._compiled.function)
        self._arguments = ctypes.byref(self._config), function, self._locations, None

    def run(self, addresses: list[int], stream: int) -> None:
        for index, buffer, offset in self._pointers:
            self._cells[index] = addresses[buffer] + offset
        for tensor_map, buffer, offset in self._descriptors:
            address = addresses[buffer] + offset
            if status := self._cuda.cuTensorMapReplaceAddress(tensor_map, address):
                raise driver.error(status)
        self._config.stream = stream
        if status := self._cuda.cuLaunchKernelEx(*self._arguments):
            raise driver.error(status)


def _with_variables(value: Any, change: Callable[[int], int]) -> Any:
    if isinstance(value, Variable):
        return change(value)
    if not isinstance(value, tuple):
        return value
    parts = [_with_variables(part, change) for part in value]
    return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
