"""Enough of CuPy to feed a raw kernel and check its result. NumPy does the work, uncounted."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from labs.inspector.script.cupy_kernels import DeviceArray, RawKernel
from labs.inspector.script.program import CPU_TIMES, Program

UNCOUNTED = "Only CuPy's raw kernels are counted, and not its own operations on arrays."


def module(program: Program) -> ModuleType:
    program.note(UNCOUNTED)

    def raw_kernel(code: str, name: str, options: Sequence[str] = (), **settings: Any) -> RawKernel:
        return RawKernel(program, code, name, options)

    def raw_module(*, code: str = "", options: Sequence[str] = (), **settings: Any) -> Any:
        if not code:
            program.refuse("A `RawModule` that is loaded from a file is not covered.")
        module = _namespace(program, "RawModule", None)
        vars(module)["get_function"] = lambda name: raw_kernel(code, name, options)
        return module

    cupy = _namespace(program, "cupy", np)
    cuda = _namespace(program, "cupy.cuda", None)
    random = _namespace(program, "cupy.random", np.random)
    vars(cuda).update(_streams(program))
    for name in ("rand", "randn", "random", "uniform", "normal", "standard_normal"):
        vars(random)[name] = _on_the_device(_with_a_dtype(getattr(np.random, name)))
    vars(random)["default_rng"] = lambda *seed: _namespace(
        program, "Generator", np.random.default_rng(*seed)
    )
    vars(cupy).update(
        RawKernel=raw_kernel,
        RawModule=raw_module,
        ndarray=DeviceArray,
        asnumpy=np.array,
        asarray=_on_the_device(_copied),
        cuda=cuda,
        random=random,
        testing=np.testing,
        linalg=_namespace(program, "cupy.linalg", np.linalg),
    )
    sys.modules.update({"cupy.cuda": cuda, "cupy.random": random})
    return cupy


def _namespace(program: Program, name: str, numpys: object) -> ModuleType:
    """What it lacks is NumPy's, or else is refused."""

    def find(attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        if not hasattr(numpys, attribute):
            program.refuse(f"`{name}.{attribute}` is not covered.")
        found = getattr(numpys, attribute)
        return _on_the_device(found) if callable(found) and not isinstance(found, type) else found

    namespace = ModuleType(name)
    vars(namespace)["__getattr__"] = find
    return namespace


def _on_the_device(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        is_array = isinstance(result, np.ndarray | np.generic)
        return np.asarray(result).view(DeviceArray) if is_array else result

    return call


def _copied(x: Any, *args: Any, **options: Any) -> np.ndarray:
    """An array from the host gets memory of its own."""
    return (np.asanyarray if isinstance(x, DeviceArray) else np.array)(x, *args, **options)


def _with_a_dtype(draw: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, dtype=float, **kwargs: np.asarray(draw(*args, **kwargs), dtype)


def _streams(program: Program) -> dict[str, Any]:
    """All work is over once it is launched."""

    class Stream(contextlib.nullcontext):
        null: "Stream"

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(self)

        def synchronize(self) -> None:
            pass

        use = synchronize

    class Event(Stream):
        def record(self, stream: Any = None) -> None:
            self.recorded = time.perf_counter()

    def elapsed(start: Event, end: Event) -> float:
        program.note(CPU_TIMES)
        return 1000 * (end.recorded - start.recorded)

    Stream.null = Stream()
    return {
        "Stream": Stream,
        "Device": Stream,
        "Event": Event,
        "get_current_stream": Stream,
        "get_elapsed_time": elapsed,
        "runtime": SimpleNamespace(deviceSynchronize=lambda: None, getDeviceCount=lambda: 1),
    }
