"""Random layers on ranks, and the verdict on a run of one, for the exercise and the project."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator

from labs.experts.observed import BothPasses
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare

CLEAR_MARGIN = 1e-3  # between a score that is chosen and one that is not: far above any rounding


def random_weights(rng: Generator, experts: int, width: int, hidden: int) -> dict[str, np.ndarray]:
    return {
        "router": normal(rng, experts, width, scale=width**-0.5),
        "gate_up": normal(rng, experts, 2 * hidden, width, scale=width**-0.5),
        "down": normal(rng, experts, width, hidden, scale=hidden**-0.5),
    }


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """Each row's highest, by their places, from the very highest down."""
    return np.argsort(-scores, axis=-1)[..., :count]


def as_mask(places: np.ndarray, width: int) -> np.ndarray:
    """Rows of this width, which are True at each row's `places`."""
    return (places[:, :, None] == np.arange(width)).any(1)


def is_clear(scores: np.ndarray, count: int) -> np.ndarray:
    """For each row, whether rounding could not change which are its `count` highest."""
    if count == scores.shape[1]:
        return np.ones(len(scores), bool)
    ordered = -np.sort(-scores)
    return ordered[:, count - 1] - ordered[:, count] > CLEAR_MARGIN


def clear_rows(
    draw: Callable[[int], np.ndarray], are_clear: Callable[[np.ndarray], np.ndarray], count: int
) -> np.ndarray:
    """Random rows with no near tie, which a right answer might break either way."""
    rows = draw(0)
    while len(rows) < count:
        more = draw(count)
        rows = np.concatenate([rows, more[are_clear(more)]])
    return rows[:count]


def by_rank(rows: np.ndarray, tokens: Sequence[int]) -> list[np.ndarray]:
    return np.split(rows, np.cumsum(tokens)[:-1])


def require_outputs(case: Case, results: Sequence[BothPasses], whole: BothPasses) -> None:
    tokens = list(map(len, case.inputs["x"]))
    for rank, want in enumerate(by_rank(whole["y"], tokens)):
        compare("y", results[rank]["y"], want, {}, rank)


def require_gradients(case: Case, results: Sequence[BothPasses], whole: BothPasses) -> None:
    """In the order in which the backward pass reaches them, so that the first wrong one is told."""
    wanted = whole["gradients"]
    tokens = list(map(len, case.inputs["x"]))
    try:
        for name in ("down", "gate_up"):
            got = np.concatenate([result["gradients"][name] for result in results])
            _compare_gradient(name, got, wanted[name], len(results))
        for name in sorted(wanted.keys() - {"down", "gate_up", "x"}):
            got = np.sum([result["gradients"][name] for result in results], 0)
            _compare_gradient(name, got, wanted[name], len(results))
        for rank, want in enumerate(by_rank(wanted["x"], tokens)):
            compare("d_x", results[rank]["gradients"]["x"], want, {}, rank)
    except Mistake as mistake:
        raise Mistake(f"The outputs are right, but a gradient is not. {mistake}") from None


def _compare_gradient(name: str, got: np.ndarray, want: np.ndarray, ranks: int) -> None:
    if abs(want).max() < 1e-5 and abs(got).max() < 1e-4:  # a lone gate is 1, whatever its logit
        return
    wrong_outputs = {
        f"None reaches `{name}`. Autograd cannot follow a tensor that is detached, or that a "
        "collective fills outside an `autograd.Function`.": 0 * want,
        f"That of `{name}` is {ranks} times too large.": ranks * want,
    }
    compare(f"d_{name}", got, want, wrong_outputs, None)
