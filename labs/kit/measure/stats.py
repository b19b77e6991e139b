"""From noisy rounds to a verdict, assuming nothing about the shape of the noise."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass


def ends_to_drop(count: int) -> int | None:
    """How many sorted samples can go from each end, leaving a 95% interval for the median.

    Each sample falls below the true median like a fair coin falls heads. The interval misses
    only if all but the dropped ones fall on one side. None: there are too few samples.
    """
    dropped = None
    ways = 0
    for heads in range(count // 2):
        ways += math.comb(count, heads)
        if 40 * ways > 2**count:  # more than 2.5% on this side
            break
        dropped = heads
    return dropped


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    dropped = ends_to_drop(len(samples))
    if dropped is None:
        return -math.inf, math.inf
    ordered = sorted(samples)
    return ordered[dropped], ordered[-1 - dropped]


@dataclass(frozen=True)
class Comparison:
    """A's time over B's: the median of the rounds, and its 95% interval."""

    ratio: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        if self.low > 1:
            return "B is faster"
        return "A is faster" if self.high < 1 else "too close to call"


def compare(a_seconds: Sequence[float], b_seconds: Sequence[float]) -> Comparison:
    """Pairs the samples round by round, so that whatever slowed a whole round cancels."""
    ratios = [a / b for a, b in zip(a_seconds, b_seconds, strict=True)]
    return Comparison(statistics.median(ratios), *median_interval(ratios))
