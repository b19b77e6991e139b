"""Refuse a function whose time would mislead: change its inputs, and see whether it keeps up."""

import math
from collections.abc import Callable

from labs.kit.measure.backend import Backend, Function, Inputs, MisleadingBenchmark

# An honest function can fail one trial by chance: two batches may have the same loss. A cached
# or a late result fails them all.
TRIALS = 32
SAME_RESULT = (
    "Two random inputs gave the same result. Is the result cached? "
    "Does `make_inputs` return new values each time?"
)
STALE_RESULT = (
    "The result was not ready, or not new, when the timer would have stopped. Either it "
    "is cached, or the work runs on another stream that this one does not wait for."
)


def audit(backend: Backend, fn: Function, make_inputs: Callable[[], Inputs]) -> None:
    for _ in range(TRIALS):
        doubt = _trial(backend, fn, make_inputs(), make_inputs())
        if doubt is None:
            return
    raise MisleadingBenchmark(doubt)


def _trial(backend: Backend, fn: Function, old: Inputs, new: Inputs) -> str | None:
    """What looks wrong, if anything. What cannot be chance is raised at once."""
    before, timed, finished = backend.probe(fn, old, new)
    after = backend.settled(fn, old, new)
    if not after:
        raise MisleadingBenchmark(
            "The function must return its result, so that it can be checked. A training step "
            "can return its loss."
        )
    change = backend.distance(before, after)
    if math.isnan(change):
        raise MisleadingBenchmark("The result has a NaN in it, so it cannot be checked.")
    if backend.distance(timed, finished) != 0:
        raise MisleadingBenchmark(STALE_RESULT)
    if change == 0:
        return SAME_RESULT
    error = backend.distance(timed, after)
    if error < change / 100:
        return None
    # A training step never gives the same result twice. So allow as much as the function varies
    # on one input, as long as the timed result has moved that far from the old one too.
    variation = backend.distance(after, backend.settled(fn, old, new))
    moved = backend.distance(timed, before)
    return None if error <= 4 * min(variation, moved) else STALE_RESULT
