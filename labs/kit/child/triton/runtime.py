"""Stand in for a GPU under Triton's own launcher. This and `compiler` use its private API.

Triton still binds the arguments, caches by specialisation, and runs autotuners, heuristics and
hooks. Only its driver and its `compile` are replaced. A kernel keeps what it compiled here, so
this is for a process that will not go on to use a real GPU.
"""

import contextlib
import math
import operator
import re
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any, Protocol
from unittest.mock import patch

import numpy as np
import torch
import triton
from torch.utils._python_dispatch import _disable_current_modes
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import _allocation
from triton.runtime.autotuner import Autotuner

from labs.kit.child.triton import ir
from labs.kit.child.triton.compiler import H100, front_end
from labs.kit.child.triton.errors import KernelError, Unsupported
from labs.kit.child.triton.memory import Descriptor, Memory, ProgramId
from labs.kit.child.triton.numbers import Value
from labs.kit.child.triton.programs import Grid, Meter

MOST_PROGRAMS = (2**31 - 1, 65535, 65535)  # along each axis of a grid
MOST_WARPS = 32
H100_PROPERTIES = {
    "max_shared_mem": 227 * 1024,
    "max_num_regs": 65536,
    "multiprocessor_count": 132,
    "warpSize": 32,
    "sm_clock_rate": 1_980_000,  # kHz
    "mem_clock_rate": 2_619_000,
    "mem_bus_width": 5120,
}


@dataclass(frozen=True)
class Launch:
    """One `kernel[grid](...)`."""

    kernel: "Kernel"
    arguments: dict[str, Any]  # by name, with `num_warps` and `num_stages`
    grid: ProgramId
    tuning: bool  # whether it is one of an autotuner's trials


class Observer(Meter, Protocol):
    def started(self, launch: Launch) -> None: ...
    def finished(self) -> None: ...
    def wants_trial(self) -> bool:
        """Whether an autotuner should run its next config, or take it to have lost."""


@dataclass
class _Session:
    observer: Observer
    tuning: bool = False


_sessions: list[_Session] = []


@contextlib.contextmanager
def emulating(observer: Observer) -> Iterator[None]:
    """Inside this block, every Triton launch is compiled for an H100 and run on the CPU."""
    ignore_interpreter_switch()
    warnings.filterwarnings("ignore", module="triton.knobs")  # about code that is never generated
    with (
        patch.object(type(triton.runtime.driver), "active", H100Driver()),
        patch.object(triton.compiler, "compile", Kernel),
        patch.object(Autotuner, "do_bench", property(lambda _: _try_config)),
        patch.object(Autotuner, "check_disk_cache", lambda _, key, configs, tune: tune()),
    ):
        _sessions.append(_Session(observer))
        try:
            yield
        finally:
            _sessions.pop()


def ignore_interpreter_switch() -> None:
    """With TRITON_INTERPRET set, `triton.jit` would make kernels that go round the emulator."""
    vars(triton.knobs.runtime)["interpret"] = False


class H100Driver:
    """What `triton.runtime.driver.active` answers."""

    utils = SimpleNamespace(get_device_properties=lambda device: dict(H100_PROPERTIES))

    def get_current_target(self) -> Any:
        return H100

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(H100.arch, 10)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        return torch.cuda

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Unsupported(f"`triton.runtime.driver.active.{name}`")


def _try_config(launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
    """An emulated time means nothing, so every config that runs ties, and the first one wins."""
    session = _sessions[-1]
    lost = [math.inf] * len(quantiles)
    if not session.observer.wants_trial():
        return lost
    try:
        with patch.object(session, "tuning", True), _disable_current_modes():
            launch()
    except KernelError as error:
        if isinstance(error.__cause__, CompileTimeAssertionFailure | triton.OutOfResources):
            return lost
        raise
    return [0.0] * len(quantiles)


class Kernel:
    """One specialisation of a jit function, in place of Triton's `CompiledKernel`."""

    function = None
    packed_metadata = None

    def __init__(self, source: Any, target: Any, options: dict[str, Any], **more: Any) -> None:
        self.name: str = source.name
        self.python_module: str = source.fn.__module__
        self.constants = [each.name for each in source.fn.params if each.is_constexpr]
        self.module = front_end(source, options)
        self.options = options
        self.src = source

    def launch_metadata(self, *arguments: Any) -> None:
        """Only a profiler reads it."""

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        return lambda *arguments, stream=None: self._launch((*grid, 1, 1)[:3], arguments)

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        self._launch((x, y, z), rest[6:])  # after the stream, handles and hooks

    def _launch(self, sizes: tuple[Any, ...], values: tuple[Any, ...]) -> None:
        session = _sessions[-1]
        arguments = dict(zip(self.src.fn.arg_names, values, strict=True))
        settings = {name: self.options[name] for name in ("num_warps", "num_stages")}
        grid = _checked_grid(sizes)
        self._require_launchable()
        with _disable_current_modes():
            memory = Memory()
            flat = [
                value
                for name, argument in arguments.items()
                for value in _flattened(name, self.src.signature[name], argument, memory)
            ]
            session.observer.started(Launch(self, settings | arguments, grid, session.tuning))
            Grid(self.module, grid, memory, session.observer).run(flat)
            session.observer.finished()

    def _require_launchable(self) -> None:
        if self.options["num_warps"] > MOST_WARPS:
            threads = triton.OutOfResources(32 * self.options["num_warps"], 1024, "threads")
            message = f"`num_warps` is {self.options['num_warps']}, and the most is {MOST_WARPS}."
            raise KernelError("exception", message) from threads
        for operation in self.module.operations:
            if operation.name == "tt.make_tensor_descriptor" and not _has_allocator():
                raise KernelError(
                    "exception",
                    "A kernel that makes a descriptor needs memory for it. Call "
                    "`triton.set_allocator` before the launch, or make it on the host.",
                    operation.places,
                )

    # What follows takes the whole compiler, and so seconds. Only some scripts ask for it.

    @cached_property
    def _compiled(self) -> Any:
        with _disable_current_modes():
            return triton.compile(self.src, target=H100, options=self.options)

    @cached_property
    def _usage(self) -> dict[str, int]:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
            cubin.write(self.asm["cubin"])
            cubin.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin.name]
            listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return {name: int(count) for name, count in re.findall(r"(\w+):(\d+)", listing)}

    @property
    def asm(self) -> Any:
        return self._compiled.asm

    @property
    def metadata(self) -> Any:
        return self._compiled.metadata

    @property
    def n_regs(self) -> int:
        return self._usage["REG"]

    @property
    def n_spills(self) -> int:
        return self._usage["STACK"] // 4

    def _init_handles(self) -> None:
        """Scripts call this before they read `n_regs`."""


def _has_allocator() -> bool:
    return not isinstance(_allocation._allocator.get(), _allocation.NullAllocator)


def _checked_grid(sizes: tuple[Any, ...]) -> ProgramId:
    x, y, z = map(operator.index, sizes)
    for axis, (size, most) in enumerate(zip((x, y, z), MOST_PROGRAMS, strict=True)):
        if size > most:
            message = f"The grid has {size:,} programs along axis {axis}, and the most is {most:,}."
            raise KernelError("exception", message)
    return max(x, 0), max(y, 0), max(z, 0)


def _flattened(name: str, kind: Any, value: Any, memory: Memory) -> Iterator[Value]:
    """The arguments of the IR's function that stand for one of Python's."""
    pointer_to = partial(memory.pointer_to, name)
    if isinstance(kind, tuple):
        for index, (own_kind, item) in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", own_kind, item, memory)
    elif kind.startswith("*") and isinstance(value, int):
        yield memory.from_addresses(np.int64(value))
    elif kind.startswith("*"):
        yield pointer_to(value.base if isinstance(value, triton.TensorWrapper) else value)
    elif kind.startswith("tensordesc"):
        block_shape = tuple(value.block_shape)
        pads_with_nan = value.padding == "nan"
        pointer = pointer_to(value.base)
        yield Descriptor(pointer, value.shape, value.strides, block_shape, pads_with_nan)
        yield from map(np.int32, value.shape)
        yield from map(np.int64, value.strides)
    elif kind != "constexpr":
        dtype = ir.DTYPES[kind.replace("fp", "f").replace("u", "i")]
        yield np.array(value).astype(dtype)[()]
