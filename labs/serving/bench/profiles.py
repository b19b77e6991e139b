"""Where a decode step's time goes."""

import statistics
import timeit
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from labs.serving.bench.traffic import Workload
from labs.serving.engine.api import Engine

STEPS = 10
CUBLAS = ("gemm", "gemv", "nvjet", "cutlass", "splitk")
INT4 = ("ring_kernel", "mma_kernel", "reorder_kernel", "vector_kernel", "dequantize_kernel")
KINDS = {
    "GEMMs": CUBLAS + INT4,
    "attention": ("attend_kernel", "merge_kernel"),
}


def decode_steps(
    engines: Mapping[str, Engine], batches: Sequence[int], context: int
) -> list[dict[str, Any]]:
    """Seconds: the step by the host clock, and then, in other steps, its kernels by kind."""
    # Every batch is timed before any is profiled, since a profiler can slow the launches after it.
    steps = {
        (name, batch): _step_seconds(engine, batch, context)
        for batch in batches
        for name, engine in engines.items()
    }
    return [
        {"engine": name, "batch": batch, "context": context, "step": step}
        | _kernel_seconds(engines[name], batch, context)
        for (name, batch), step in steps.items()
    ]


@contextmanager
def _decoding(engine: Engine, batch: int, context: int) -> Iterator[None]:
    asked = Workload(batch, (context, context), (1, 1)).draw()
    requests = [engine.add_request(each.prompt, context) for each in asked]
    while not requests[-1].output:
        engine.step()
    engine.step()  # the first of this size captures its graph
    yield
    for request in requests:
        engine.cancel(request)


def _step_seconds(engine: Engine, batch: int, context: int) -> float:
    with _decoding(engine, batch, context):
        return statistics.median(timeit.repeat(engine.step, number=1, repeat=STEPS))


def _kernel_seconds(engine: Engine, batch: int, context: int) -> dict[str, float]:
    profiler = profile(activities=[ProfilerActivity.CUDA], acc_events=True)
    with _decoding(engine, batch, context), profiler:
        for _ in range(STEPS):
            engine.step()
    microseconds: Counter[str] = Counter()
    for event in profiler.events():
        if event.device_type == DeviceType.CUDA:
            microseconds[_kind(event.name)] += event.device_time
    return {kind: total / STEPS / 1e6 for kind, total in microseconds.items()}


def _kind(kernel: str) -> str:
    for kind, words in KINDS.items():
        if any(word in kernel.lower() for word in words):
            return kind
    return "other kernels"
