"""A pipeline's time and its bubble, in closed form."""

from dataclasses import dataclass

from labs.kit.errors import require_amounts, require_counts


@dataclass(frozen=True)
class Cost:
    total_ms: float
    utilization: float  # the share of that time for which a stage works, from 0 to 1


def pipeline_cost(stages: int, microbatches: int, stage_ms: float = 2.0) -> Cost:
    """`stage_ms` is one stage's time for one microbatch: both passes together, when training."""
    require_counts(stages=stages, microbatches=microbatches)
    require_amounts(stage_ms=stage_ms, zero=False)
    slots = microbatches + stages - 1
    return Cost(slots * stage_ms, microbatches / slots)


def bubble_over_ideal(stages: int, microbatches: int, chunks: int = 1) -> float:
    return (stages - 1) / (chunks * microbatches)


def bubble_over_total(stages: int, microbatches: int, chunks: int = 1) -> float:
    return (stages - 1) / (chunks * microbatches + stages - 1)
