"""Which values of a prediction are right, as plain data: intervals in the base unit.

Marking only looks a value up here, so anything that is given `asdict(key)` can mark alike.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Context, Decimal

from labs.kit.quantities import BYTES, COUNT, Unit

Interval = tuple[float, float]  # both ends are in it

NEAR = 0.01  # what is not a count may be this far off, however it was rounded
FLOAT_ERROR = 1.001e-9
EXACT_BELOW = 1000  # a whole count under this is not rounded
MIXED_UP = "A kB is 1000 bytes and a KiB is 1024. So it goes for MB and MiB, and GB and GiB."


@dataclass(frozen=True)
class KnownMistake:
    intervals: list[Interval]
    text: str


@dataclass(frozen=True)
class AnswerKey:
    """The first of these that holds a value decides. A value in none is simply wrong."""

    right: list[Interval]
    too_rough: list[Interval]  # the answer rounds to these, and so does a mistake
    mistakes: list[KnownMistake]
    one_figure: list[Interval]  # the answer so rounded, which is wrong


def holds(intervals: Iterable[Interval], value: float) -> bool:
    return any(low <= value <= high for low, high in intervals)


def make(answer: float, unit: Unit, mistakes: Sequence[tuple[float, str]]) -> AnswerKey:
    wrong = [value for value, _ in mistakes]
    # A mistake can be within 1% of the answer. Each has the values that are nearer to it.
    low = max(((value + answer) / 2 for value in wrong if value < answer), default=0)
    high = min(((value + answer) / 2 for value in wrong if value > answer), default=math.inf)
    close = [(max(start, low), min(end, high)) for start, end in _close_to(answer, unit)]
    close = _merged((start, end) for start, end in close if start <= end)

    rough = [_points(_roundings(value, unit)) for value in wrong]
    ours = [value for value in _roundings(answer, unit) if not holds(close, value)]
    shared = {value for value in ours if any(holds(theirs, value) for theirs in rough)}

    known = []
    for value, text in mistakes:
        others = [each for each, other in zip(rough, wrong, strict=True) if other != value]
        its_own = [x for x in _roundings(value, unit) if not any(holds(o, x) for o in others)]
        known.append(KnownMistake(_merged([*_close_to(value, unit), *_points(its_own)]), text))
    if unit is BYTES:
        known.append(KnownMistake(_points(_in_the_other_prefix(answer)), MIXED_UP))
    right = _merged([*close, *_points(set(ours) - shared)])
    one_figure = _roundings(answer, unit, fewest=1) - _roundings(answer, unit)
    return AnswerKey(right, _points(shared), known, _points(one_figure))


def _close_to(value: float, unit: Unit) -> list[Interval]:
    """A count that is off by one is wrong, so it must be correctly rounded."""
    if unit is not COUNT:
        return [(value * (1 - NEAR), value / (1 - NEAR))]
    return [(x, x) for figures in range(3, 18) for x in _rounded(value, figures)]


def _roundings(value: float, unit: Unit, fewest: int = 2) -> set[float]:
    """To `fewest` figures or more, in whichever unit it is written: 1.5 MiB is also 1.6 MB."""
    if unit is COUNT and value < EXACT_BELOW and value == round(value):
        return {value}
    scales = [1024**power for power in range(5 if unit is BYTES else 1)]
    lengths = range(fewest, 13 if unit is COUNT else 4)  # any more are well within 1%
    return {x * scale for scale in scales for n in lengths for x in _rounded(value / scale, n)}


def _in_the_other_prefix(size: float) -> set[float]:
    """The right figures in MiB with MB after them, the other way round, and so on."""
    return {
        x * written**power
        for meant, written in ((1000, 1024), (1024, 1000))
        for power in (1, 2, 3)
        for figures in range(2, 7)
        for x in _rounded(size / meant**power, figures)
    }


def _rounded(value: float, figures: int) -> set[float]:
    """A tie may go either way: 12.5 is 12 or 13."""
    exact = Decimal(f"{value:.13g}")  # less the error of the floats that made it
    return {float(Context(figures, way).plus(exact)) for way in (ROUND_HALF_UP, ROUND_HALF_DOWN)}


def _points(values: Iterable[float]) -> list[Interval]:
    return _merged((value, value) for value in values)


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    """In order, and each a hair wider: 0.1 + 0.2 is not 0.3."""
    merged: list[Interval] = []
    for low, high in sorted(intervals):
        start = low * (1 - FLOAT_ERROR)
        end = high * (1 + FLOAT_ERROR)
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
