"""What the harness returns. The child and the judges both import this."""

from typing import TypedDict

from labs.timing.simulator import Span


class Simulation(TypedDict):
    timeline: list[Span]


def spans(simulation: Simulation, what: str) -> list[Span]:
    return [span for span in simulation["timeline"] if span["what"] == what]


class Reading(Simulation):
    seconds: float  # what the learner's function returned


class WarmUpRun(TypedDict):
    typical: float
    samples: list[float]
    calls_us: list[float]  # what each call really took, timed or not


class KernelCall(TypedDict):
    input: int  # the number of its buffer
    cached: bool  # whether it found that in the cache
    cold_us: float  # what it takes if not


class CacheRun(Simulation):
    samples: list[float]
    calls: list[KernelCall]


class Rounds(TypedDict):
    ratios: list[float]
    order: str  # of the measurements, such as "ABBA"
    seconds: list[float]  # what each gave


class Verdict(TypedDict):
    verdict: str
