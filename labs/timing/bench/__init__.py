"""One comparison timed five ways, in torch and in JAX, on whatever device is here."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from labs.kit.measure import methods
from labs.kit.measure.backend import Backend, Function, backend_for
from labs.kit.measure.benchmarking import Part, Run, progress
from labs.kit.measure.methods import MakeInputs, Samples
from labs.kit.measure.records import Series
from labs.kit.quantities import KIB, MIB
from labs.timing.bench import five_ways

ROW_BYTES = 128 * 4
FULL_REPEATS = 100
CONTROL_RACES = 20  # of a kernel against itself: about one should find a winner


def _sizes(backend: Backend, quick: bool) -> list[int]:
    large = 32 * MIB if backend.platform == "cpu" else 256 * MIB
    return [16 * MIB] if quick else [64 * KIB, 16 * MIB, large]


def _repeats(backend: Backend, quick: bool) -> int:
    return 6 if quick or backend.platform == "cpu" else FULL_REPEATS


def _five_ways(
    contenders: dict[str, Function], maker: Callable[[int], MakeInputs], run: Run, quick: bool
) -> Iterator[Series]:
    repeats = _repeats(run.backend, quick)
    sizes = _sizes(run.backend, quick)
    rounds, calls = five_ways.rounds_and_calls(repeats)
    for nbytes in sizes:
        (x,) = maker(nbytes)()
        for fn in contenders.values():
            np.testing.assert_allclose(_numpy(fn(x)), 2 * _numpy(x) + 1, rtol=0, atol=1e-5)
    yield from five_ways.in_turns(contenders, maker, sizes, repeats)
    twins = {"B": contenders["B"], "B again": contenders["B"]}
    for race in range(CONTROL_RACES if repeats == FULL_REPEATS else 1):
        for name, samples in methods.alternating(twins, maker(16 * MIB), rounds, calls).items():
            yield samples.series("control", name, bytes=16 * MIB, race=race)
    yield from five_ways.one_by_one(contenders, maker, sizes, repeats)


def _numpy(array: Any) -> np.ndarray:
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def _stopwatch(backend: Backend, call: Callable[[], Any], calls: int, wait: bool) -> Samples:
    """No warm-up, and perhaps no wait: the two mistakes that the library refuses to make."""
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        result = call()
        if wait:
            backend.wait(result)
        seconds.append(time.perf_counter() - start)
        backend.wait(result)
    how = f"the host clock, {'with' if wait else 'without'} a wait, and no warm-up"
    return Samples("stopwatch", how, seconds)


def torch_part(quick: bool) -> Run:
    import torch

    from labs.timing.bench.comparison import one_kernel, two_kernels

    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"

    def maker(nbytes: int) -> MakeInputs:
        return lambda: (torch.rand(nbytes // ROW_BYTES, 128, device=device),)

    side, dtype = (8192, torch.float16) if on_gpu else (512, torch.float32)
    a = torch.randn(side, side, device=device, dtype=dtype)
    run = Run(backend_for((a,)))
    run.backend.wait(a)
    for name, calls, wait in (("first calls", 200, True), ("no wait", 20, False)):
        samples = _stopwatch(run.backend, lambda: a @ a, calls, wait)
        run.series.append(samples.series("matmul", name, side=side, dtype=str(dtype)))

    noise = methods.host_clock(one_kernel, maker(16 * MIB), 10 * _repeats(run.backend, quick))
    run.series.append(noise.series("noise", "B", bytes=16 * MIB))
    run.series += _five_ways({"A": two_kernels, "B": one_kernel}, maker, run, quick)
    largest = _sizes(run.backend, quick)[-1]
    for nbytes in progress(
        [MIB << power for power in range(9) if MIB << power <= largest], "cache"
    ):
        for method in (methods.loop_difference, methods.device_clock):
            samples = method(one_kernel, maker(nbytes), min(_repeats(run.backend, quick), 20))
            run.series.append(samples.series("cache", "B", bytes=nbytes))
    run.extras["cache_bytes"] = run.backend.cache_bytes
    if on_gpu:
        run.extras["trace"] = _trace(partial(two_kernels, *maker(16 * MIB)()))
    return run


def _trace(call: Callable[[], Any]) -> list[dict[str, Any]]:
    """What the profiler saw during one call and its wait: the middle one of 21, by length."""
    import torch

    with torch.profiler.profile(acc_events=True) as profiler:
        for _ in range(21):
            with torch.profiler.record_function("call"):
                call()
                torch.cuda.synchronize()
    spans = [
        {
            "lane": "gpu" if event.device_type == torch.autograd.DeviceType.CUDA else "host",
            "what": event.name,
            "start": event.time_range.start,
            "end": event.time_range.end,
        }
        for event in profiler.events()
    ]
    calls = [span for span in spans if (span["lane"], span["what"]) == ("host", "call")]
    chosen = sorted(calls, key=lambda span: span["end"] - span["start"])[len(calls) // 2]
    return [
        span | {edge: round(span[edge] - chosen["start"], 2) for edge in ("start", "end")}
        for span in spans
        if chosen["start"] <= span["start"] <= chosen["end"] and span["what"] != "call"
    ]


def jax_part(quick: bool) -> Run:
    import jax

    from labs.timing.bench.jax_comparison import one_kernel, two_kernels

    rng = np.random.default_rng(0)

    def maker(nbytes: int) -> MakeInputs:
        return lambda: (jax.device_put(rng.random((nbytes // ROW_BYTES, 128), dtype=np.float32)),)

    (x,) = maker(16 * MIB)()
    run = Run(backend_for((x,)))
    run.backend.wait(x)
    first = _stopwatch(run.backend, partial(one_kernel, x), 20, wait=True)
    run.series.append(first.series("compile", "B", bytes=16 * MIB))
    run.series += _five_ways({"A": two_kernels, "B": one_kernel}, maker, run, quick)
    return run


def launch_part(quick: bool) -> Run:
    from labs.timing.bench import launch_cost  # imports torch and Triton

    return launch_cost.run(quick)


PARTS = {
    "torch": Part(torch_part, needs=("torch",), timed_code=("timing/bench/comparison.py",)),
    "jax": Part(jax_part, needs=("jax",), timed_code=("timing/bench/jax_comparison.py",)),
    "launch": Part(launch_part, needs=("torch", "triton")),
}
