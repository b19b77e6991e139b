"""Timing torch, on a CUDA device or a CPU."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
import torch

from labs.kit.measure.backend import Function, Inputs, Probe, cpu_cache_bytes, cpu_name
from labs.kit.measure.nested import leaves, replaced

GPU_FLUSH_BYTES = 256 * 2**20  # several times any GPU's L2
MAX_HEAD_START = 256
EVENTS = "CUDA events round each call, after flushing L2"


class TorchBackend:
    flushes_cache = True

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.versions = {"cuda": torch.version.cuda} if torch.version.cuda else {}
        if device.type == "cuda":
            properties = torch.cuda.get_device_properties(device)
            self.device_name = properties.name
            self.platform = "gpu"
            self.cache_bytes = properties.L2_cache_size
            self.device_clock_how = EVENTS
            self.loop_how = "a CUDA graph"
        elif device.type == "cpu":
            self.device_name = cpu_name()
            self.platform = "cpu"
            self.cache_bytes = cpu_cache_bytes()
            self.device_clock_how = "the host clock, a CPU having no other, after a cache flush"
            self.loop_how = "a Python loop, a CPU having no graphs"
        else:
            raise ValueError(f"Tensors on {device} cannot be timed: use a CUDA device or the CPU.")

    def wait(self, result: Any = None) -> None:
        if self.platform == "gpu":
            torch.cuda.synchronize(self.device)

    @cached_property
    def _junk(self) -> torch.Tensor:
        size = GPU_FLUSH_BYTES if self.platform == "gpu" else self.cache_bytes
        return torch.zeros(size // 4, dtype=torch.int32, device=self.device)

    def _flush(self, times: int = 1) -> None:
        for _ in range(times):
            # A CPU's memset bypasses the cache, so there the junk is read as well.
            self._junk.zero_() if self.platform == "gpu" else self._junk.add_(1)

    def evict(self) -> None:
        self._flush()
        self.wait()

    def device_seconds(self, fn: Function, pool: Sequence[Inputs], calls: int) -> list[float]:
        if self.platform == "cpu":
            return [self._cold_cpu_call(fn, pool[0]) for _ in range(calls)]
        head_start = 4
        with torch.cuda.device(self.device):
            while True:
                seconds, caught_up = self._between_events(fn, pool[0], calls, head_start)
                if not caught_up:
                    return seconds
                if head_start >= MAX_HEAD_START:  # as when the function waits for the device
                    self.device_clock_how = f"{EVENTS}, with the device's waits for the host"
                    return seconds
                head_start *= 4

    def _cold_cpu_call(self, fn: Function, inputs: Inputs) -> float:
        self._flush()
        start = time.perf_counter()
        fn(*inputs)
        return time.perf_counter() - start

    def _between_events(
        self, fn: Function, inputs: Inputs, calls: int, head_start: int
    ) -> tuple[list[float], bool]:
        """If the GPU catches up with the host, the events also time its wait for the launch."""
        pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
        caught_up = False
        self._flush(head_start)
        for start, end in pairs:
            self._flush()
            start.record()
            fn(*inputs)
            end.record()
            caught_up |= start.query()
        self.wait()
        return [start.elapsed_time(end) / 1000 for start, end in pairs], caught_up

    def looped(self, fn: Function, inputs: Inputs, calls: int) -> Callable[[], Any]:
        def loop() -> None:
            for _ in range(calls):
                fn(*inputs)

        if self.platform == "cpu":
            return loop
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.device(self.device), torch.cuda.graph(graph):
            loop()
        return graph.replay

    def probe(self, fn: Function, old: Inputs, new: Inputs) -> Probe:
        inputs = _refilled(old, old)
        buffers = tensors(inputs)
        values = _matching(old, new)
        before = self._settled(fn, inputs)
        self.wait()
        if self.platform == "gpu":
            self._flush(64)  # holds this stream back, so that work on another one is out of step
        with torch.no_grad():
            for buffer, value in zip(buffers, values, strict=True):
                buffer.copy_(value)
                buffer.grad = None
        outputs = self._outputs(fn, inputs)
        # Last element first: a kernel still running on another stream has not reached it yet.
        reversed_outputs = [output.flatten().flip(0) for output in outputs]
        self.wait()
        timed = [output.flip(0) for output in reversed_outputs]
        return Probe(before, timed, [output.flatten().clone() for output in outputs])

    def settled(self, fn: Function, old: Inputs, new: Inputs) -> list[Any]:
        return self._settled(fn, _refilled(old, new))

    def _settled(self, fn: Function, inputs: Inputs) -> list[torch.Tensor]:
        self.wait()
        outputs = self._outputs(fn, inputs)
        self.wait()
        return [output.flatten().clone() for output in outputs]

    def _outputs(self, fn: Function, inputs: Inputs) -> list[torch.Tensor]:
        """The generators are put back afterwards, so that dropout drops the same entries again."""
        with torch.random.fork_rng([self.device] if self.platform == "gpu" else []):
            result = fn(*inputs)
        kinds = torch.Tensor | np.ndarray | Number  # `loss.item()` is a result too
        return [torch.as_tensor(x).detach() for x in leaves(result) if isinstance(x, kinds)]

    def distance(self, these: list[Any], those: list[Any]) -> float:
        if [each.shape for each in these] != [each.shape for each in those]:
            return math.inf
        return sum(_distance(a, b) for a, b in zip(these, those, strict=True) if a.numel())


def tensors(nested: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(nested) if isinstance(leaf, torch.Tensor)]


def _distance(a: torch.Tensor, b: torch.Tensor) -> float:
    if not a.is_complex() and a.dtype != torch.float64:
        a = a.float()
        b = b.float()
    # −∞ is how a mask hides a score, and −∞ minus −∞ would be NaN.
    return (a - b).masked_fill_(a == b, 0).abs().mean().item()


def _matching(old: Inputs, new: Inputs) -> list[torch.Tensor]:
    if [each.shape for each in tensors(old)] != [each.shape for each in tensors(new)]:
        raise ValueError(
            "`make_inputs` must return the same shapes every time, since a time is for one size."
        )
    return tensors(new)


def _refilled(old: Inputs, new: Inputs) -> Inputs:
    """The old inputs, with copies of the new ones' tensors in place of their own."""
    copies = [x.detach().clone().requires_grad_(x.requires_grad) for x in _matching(old, new)]
    return replaced(old, tensors(old), copies)
