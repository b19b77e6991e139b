"""Random durations for the cases, and what any reading of a clock must satisfy."""

import statistics

from numpy.random import Generator

from labs.kit.exercise import Case, Mistake
from labs.kit.quantities import TIME, show
from labs.timing.observed import CacheRun, Reading, spans
from labs.timing.simulator import LAUNCH_US, SYNC_US

US = 1e-6
OVERHEAD_US = LAUNCH_US + SYNC_US


def between(rng: Generator, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 1)


def warm_and_cold(rng: Generator) -> dict[str, float]:
    return {"warm_us": between(rng, 5, 8), "cold_us": between(rng, 22, 30)}


def us(microseconds: float) -> str:
    return show(microseconds / 1e6, TIME)


def covers(seconds: float, work_us: float, overhead_us: float = OVERHEAD_US) -> bool:
    """Whether a reading is this work, with at most the launch and the wait on top."""
    return work_us - 0.01 <= seconds * 1e6 <= work_us + overhead_us + 0.01


def require_seconds(value: float, work_us: float, overhead_us: float = OVERHEAD_US) -> None:
    for scale, unit in ((1e3, "milliseconds"), (1e6, "microseconds"), (1e9, "nanoseconds")):
        if covers(value / scale, work_us, overhead_us):
            raise Mistake(f"You return {value:.4g}, which is in {unit}. Return seconds.")


def require_samples(samples: list[float], calls: int, repeats: int) -> None:
    if len(samples) != repeats:
        raise Mistake(f"You return {len(samples)} samples, and {repeats} were asked for.")
    if calls < repeats:
        raise Mistake(f"You return {repeats} samples from {calls} calls. Time a call for each.")


def count_reading(case: Case, reading: Reading) -> dict[str, str]:
    return {
        "simulated kernel": us(case.inputs["kernel_us"]),
        "reported": us(reading["seconds"] * 1e6),
        "kernels run": str(len(spans(reading, "kernel"))),
    }


def count_cache_hits(case: Case, run: CacheRun) -> dict[str, str]:
    timed = run["calls"][-case.inputs["repeats"] :]
    return {
        "timed calls": str(len(timed)),
        "cache hits": str(sum(call["cached"] for call in timed)),
        "simulated cold kernel": us(statistics.median(call["cold_us"] for call in timed)),
        "median reported": us(statistics.median(run["samples"]) * 1e6),
    }
