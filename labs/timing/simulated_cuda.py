"""Point `time` and `torch.cuda` at the simulator, so that a learner's file can be real code."""

import itertools
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary, WeakSet

import torch

from labs.kit.child.outcome import Stop
from labs.timing.simulator import SimulatedGPU

COPY_US = 300.0
gpu = SimulatedGPU()


class Buffer(NamedTuple):
    number: int
    nbytes: int


# What only the device knows is kept here, and not on the objects that the learner holds.
_numbers = itertools.count()
buffers: WeakKeyDictionary["Tensor", Buffer] = WeakKeyDictionary()
_stamps: WeakKeyDictionary["Event", float] = WeakKeyDictionary()
_queues: WeakKeyDictionary["Stream", str] = WeakKeyDictionary()
_entered: list[str] = []  # the streams to go back to
_captured: WeakKeyDictionary["CUDAGraph", list[float]] = WeakKeyDictionary()
_replayed: WeakSet["CUDAGraph"] = WeakSet()


def new_gpu(cache_bytes: int = 0) -> SimulatedGPU:
    """Each case starts on an idle device."""
    global gpu
    gpu = SimulatedGPU(cache_bytes)
    return gpu


class Tensor:
    """A tensor on the simulated device. It has a size and no values."""

    device = torch.device("cuda")
    is_cuda = True

    def __init__(self, nbytes: int = 2**20) -> None:
        buffers[self] = Buffer(next(_numbers), nbytes)

    @property
    def nbytes(self) -> int:
        return buffers[self].nbytes

    def numel(self) -> int:
        return self.nbytes // self.element_size()

    def element_size(self) -> int:
        return 4

    def clone(self) -> "Tensor":
        copy = Tensor(self.nbytes)
        gpu.launch("make input", 20.0)
        gpu.touch(*buffers[copy])  # what was just written is in the cache
        return copy

    def __copy__(self) -> "Tensor":
        return self  # a shallow copy has the same memory

    def __deepcopy__(self, memo: Any) -> "Tensor":
        return self.clone()

    def cpu(self) -> "Tensor":
        gpu.launch("copy to host", COPY_US)
        _current_stream().synchronize()
        return self

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Stop(f"A simulated tensor has no `{name}`. It has `nbytes`, and `fn` takes it.")

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any, kwargs: Any = None) -> "Tensor":
        if function.__name__ in ("clone", "rand_like", "randn_like"):
            return args[0].clone()
        raise Stop(f"`{function.__name__}` cannot take a simulated tensor: it holds no values.")


class Stream:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _queues[self] = f"stream {next(_numbers)}"

    def __enter__(self) -> "Stream":
        _entered.append(gpu.stream)
        gpu.stream = _queues[self]
        return self

    def __exit__(self, *error: object) -> None:
        gpu.stream = _entered.pop()

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        gpu.hold_until(_stamps.get(event, 0.0), _queues[self])

    def wait_stream(self, other: "Stream") -> None:
        gpu.hold_until(gpu.busy_until[_queues[other]], _queues[self])

    def query(self) -> bool:
        gpu.host("query", 1.0)
        return gpu.busy_until[_queues[self]] <= gpu.now

    def synchronize(self) -> None:
        _not_while_capturing()
        gpu.wait_until(gpu.busy_until[_queues[self]])


def _stream_named(name: str) -> Stream:
    stream = Stream()
    _queues[stream] = name
    return stream


def _current_stream(device: Any = None) -> Stream:
    return _stream_named(gpu.stream)


class Event:
    def __init__(self, enable_timing: bool = False, **_: Any) -> None:
        self._enable_timing = enable_timing

    def record(self, stream: Stream | None = None) -> None:
        _stamps[self] = gpu.record_event(_queues[stream or _current_stream()])

    def wait(self, stream: Stream | None = None) -> None:
        (stream or _current_stream()).wait_event(self)

    def query(self) -> bool:
        gpu.host("query", 1.0)
        return _stamps.get(self, 0.0) <= gpu.now

    def synchronize(self) -> None:
        gpu.wait_until(_stamps.get(self, 0.0))

    def elapsed_time(self, end: "Event") -> float:
        if not (self._enable_timing and end._enable_timing):
            raise Stop("An event keeps the time only if it is made with `enable_timing=True`.")
        if self not in _stamps or end not in _stamps:
            raise Stop("One of these events was never recorded. Call `record()` on both.")
        if max(_stamps[self], _stamps[end]) > gpu.now:
            raise Stop(
                "The GPU has not reached these events yet, so they hold no time. Synchronize "
                "before you call `elapsed_time`."
            )
        return (_stamps[end] - _stamps[self]) / 1000


class CUDAGraph:
    def replay(self) -> None:
        if self not in _captured:
            raise Stop("This graph has captured nothing. Fill it with `torch.cuda.graph(graph)`.")
        gpu.replay(_captured[self], first_time=self not in _replayed)
        _replayed.add(self)


@contextmanager
def _capture(graph: CUDAGraph, **_: Any) -> Iterator[None]:
    _synchronize()
    kernels = gpu.capturing = []
    try:
        yield
    finally:
        _captured[graph] = kernels
        gpu.capturing = None


def _not_while_capturing() -> None:
    if gpu.capturing is not None:
        raise Stop("Nothing runs while a graph is captured, so CUDA forbids waiting for it there.")


def _synchronize(device: Any = None) -> None:
    _not_while_capturing()
    gpu.synchronize()


def install() -> None:
    """For the rest of this process, which is one check's child."""
    replacements: dict[tuple[Any, str], Callable[..., Any]] = {
        (time, "sleep"): lambda seconds: gpu.host("sleep", seconds * 1e6),
        (timeit, "default_timer"): lambda: gpu.read_clock(),
        (torch.accelerator, "synchronize"): _synchronize,
        (torch.cuda, "synchronize"): _synchronize,
        (torch.cuda, "is_available"): lambda: True,
        (torch.cuda, "current_stream"): _current_stream,
        (torch.cuda, "default_stream"): lambda device=None: _stream_named("main"),
        (torch.cuda, "stream"): lambda stream: stream or _current_stream(),
        (torch.cuda, "Stream"): Stream,
        (torch.cuda, "Event"): Event,
        (torch.cuda, "CUDAGraph"): CUDAGraph,
        (torch.cuda, "graph"): _capture,
    }
    for clock in ("perf_counter", "monotonic", "time"):
        replacements[time, clock] = lambda: gpu.read_clock()
        replacements[time, f"{clock}_ns"] = lambda: round(gpu.read_clock() * 1e9)
    for (module, name), replacement in replacements.items():
        setattr(module, name, replacement)
