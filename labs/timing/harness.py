"""Runs the learner's benchmarks against the simulated GPU, and reports what they did."""

import random
import statistics
from collections.abc import Callable, Iterable
from numbers import Real
from types import ModuleType
from typing import Any

import torch

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_device import require_torch_can_use
from labs.kit.child.worker import defined
from labs.kit.quantities import GIB, RATIO, TIME, show
from labs.timing import simulated_cuda
from labs.timing.observed import CacheRun, KernelCall, Reading, Rounds, Verdict, WarmUpRun
from labs.timing.simulated_cuda import Tensor, new_gpu
from labs.timing.simulator import SimulatedGPU

FLUSH_US = 80.0
DIFFERENCES = 9  # on a device, one stall in the shorter loop makes a single difference negative


def prepare(on_device: bool) -> None:
    if not on_device:
        simulated_cuda.install()
        random.seed(0)


def synchronize(answer: ModuleType, kernel_us: float, backlog_us: float, stream: str) -> Reading:
    gpu = new_gpu()
    if backlog_us:
        gpu.enqueue("earlier work", backlog_us)

    def fn(x: Tensor) -> Tensor:
        gpu.launch("kernel", kernel_us, gpu.stream if stream == "main" else stream)
        return x

    seconds = _number(defined(answer, "time_one_call")(fn, Tensor()), "the time")
    return {"seconds": seconds, "timeline": gpu.timeline}


def warm_up(
    answer: ModuleType, kernel_us: list[float], stall_us: list[float], repeats: int
) -> WarmUpRun:
    gpu = new_gpu()
    calls: list[float] = []

    def fn(x: Tensor) -> Tensor:
        turn = min(len(calls), len(kernel_us) - 1)
        if stall_us[turn]:
            gpu.host("stall", stall_us[turn])
        gpu.launch("kernel", kernel_us[turn])
        calls.append(stall_us[turn] + kernel_us[turn])
        return x

    returned = defined(answer, "typical_time")(fn, Tensor(), repeats)
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise Stop("`typical_time` must return two things: the typical time, and the samples.")
    typical = _number(returned[0], "the typical time")
    return {"typical": typical, "samples": _numbers(returned[1]), "calls_us": calls}


def fresh_inputs(
    answer: ModuleType, nbytes: int, cache_bytes: int, warm_us: float, cold_us: float, repeats: int
) -> CacheRun:
    gpu = new_gpu(cache_bytes)
    calls: list[KernelCall] = []
    fn = _cached_kernel(gpu, warm_us, cold_us, calls)
    samples = defined(answer, "cold_samples")(fn, Tensor(nbytes).clone, cache_bytes, repeats)
    return {"samples": _numbers(samples), "calls": calls, "timeline": gpu.timeline}


def device_clock(
    answer: ModuleType, warm_us: float, cold_us: float, creep_us: float, repeats: int
) -> CacheRun:
    gpu = new_gpu(cache_bytes=GIB)
    calls: list[KernelCall] = []
    fn = _cached_kernel(gpu, warm_us, cold_us, calls, creep_us)
    samples = defined(answer, "device_samples")(fn, Tensor(), lambda: gpu.flush(FLUSH_US), repeats)
    return {"samples": _numbers(samples), "calls": calls, "timeline": gpu.timeline}


def loop_difference(answer: ModuleType, kernel_us: float) -> Reading:
    gpu = new_gpu()
    fn = _cached_kernel(gpu, kernel_us, kernel_us, [])
    seconds = _number(defined(answer, "time_per_call")(fn, Tensor()), "the time")
    return {"seconds": seconds, "timeline": gpu.timeline}


def alternate(answer: ModuleType, a_us: float, b_us: float, heating: float, rounds: int) -> Rounds:
    order: list[str] = []
    seconds: list[float] = []

    def measure(name: str, microseconds: float) -> float:
        seconds.append(microseconds * (1 + heating * len(order)) / 1e6)
        order.append(name)
        return seconds[-1]

    ratios = defined(answer, "ratios")(
        lambda: measure("A", a_us), lambda: measure("B", b_us), rounds
    )
    return {"ratios": _numbers(ratios), "order": "".join(order), "seconds": seconds}


def verdict(answer: ModuleType, ratios: list[float]) -> Verdict:
    return {"verdict": str(defined(answer, "verdict")(list(ratios)))}


def _cached_kernel(
    gpu: SimulatedGPU,
    warm_us: float,
    cold_us: float,
    calls: list[KernelCall],
    creep_us: float = 0.0,
) -> Callable[[Tensor], Tensor]:
    def fn(x: Tensor) -> Tensor:
        if not isinstance(x, Tensor):
            raise Stop(f"`fn` takes one input tensor, and was given a {type(x).__name__}.")
        buffer = simulated_cuda.buffers[x]
        cached = gpu.touch(*buffer)
        cold = cold_us + creep_us * len(calls)
        calls.append({"input": buffer.number, "cached": cached, "cold_us": cold})
        gpu.launch("kernel", warm_us if cached else cold)
        return x

    return fn


def _number(value: Any, what: str) -> float:
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()
    if not isinstance(value, Real):
        raise Stop(f"Your function returned {value!r:.60} where {what} should be: a number.")
    return float(value)


def _numbers(values: Any) -> list[float]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise Stop(f"Your function returned {values!r:.60} where a list of numbers should be.")
    return [_number(value, "a sample") for value in values]


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    """The same file, with the real `time` and `torch.cuda`, on the chapter's kernel."""
    from labs.timing.bench.comparison import one_kernel, two_kernels

    require_torch_can_use("cuda")

    def make_input() -> torch.Tensor:
        return torch.randn(32768, 128, device="cuda")

    x = make_input()
    junk = torch.empty(2**28, dtype=torch.int8, device="cuda")
    cache_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    where = torch.cuda.get_device_name()

    def timer(fn: Any) -> Any:
        from labs.kit.measure.methods import host_clock

        return lambda: host_clock(fn, lambda: (make_input(),), repeats=10).median

    if exercise == "verdict":
        ratios = [timer(one_kernel)() / timer(one_kernel)() for _ in range(12)]
        return {"summary": f"One kernel against itself on {where}: {answer.verdict(ratios)}."}
    if exercise == "alternate":
        ratio = statistics.median(answer.ratios(timer(two_kernels), timer(one_kernel), 10))
        return {"summary": f"Two kernels over one on {where}: {show(ratio, RATIO)}."}
    for _ in range(3):
        one_kernel(x)
        torch.cuda.synchronize()
    timings = {
        "synchronize": lambda: answer.time_one_call(one_kernel, x),
        "warm_up": lambda: answer.typical_time(one_kernel, x, 50)[0],
        "fresh_inputs": lambda: statistics.median(
            answer.cold_samples(one_kernel, make_input, cache_bytes, 50)
        ),
        "device_clock": lambda: statistics.median(
            answer.device_samples(one_kernel, x, junk.zero_, 50)
        ),
        "loop_difference": lambda: statistics.median(
            answer.time_per_call(one_kernel, x) for _ in range(DIFFERENCES)
        ),
    }
    if exercise not in timings:
        return {"summary": "This exercise is not run on a device."}
    return {"summary": reading_in_words(timings[exercise](), where)}


def reading_in_words(seconds: float, where: str) -> str:
    if seconds > 0:
        return f"Your code times 2x + 1 on 16 MiB at {show(seconds, TIME)} on {where}."
    return (
        f"Your code's time for 2x + 1 on {where} was not above zero, so it is no measurement. "
        "Noise can do that to a difference of two times. Check again when the machine is quiet."
    )
