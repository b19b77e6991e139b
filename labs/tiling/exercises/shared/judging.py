"""Is a product right, and if not, which of the usual mistakes gives these values?"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from labs.kit.child.cuda.report import Report
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import diagnose
from labs.tiling.exercises.shared.outputs import require_numbers
from labs.tiling.exercises.shared.products import (
    operands,
    shape,
    wrong_in_product,
)

WrongProduct = tuple[np.ndarray, str]  # the product that a mistake gives, and its diagnosis


def judge_product(case: Case, report: Report, own_mistakes: Iterable[WrongProduct] = ()) -> None:
    c = report["outputs"]["c"]
    a, b = operands(case)
    wrong = wrong_in_product(case, c)
    if not wrong.any():
        return
    if report["loads"]["c"].any() and np.isnan(c).any():
        raise Mistake(
            "The kernel reads `c`, which does not start at zero. Store with `=`, not `+=`."
        )
    if report["barriers"] and not report["shared_bytes"]:
        raise Mistake(
            "The kernel waits at barriers, but has no shared memory. Without `__shared__`, each "
            "thread has an array of its own, and never sees what the others store."
        )
    require_numbers("c", c)
    known = itertools.chain(_usual_wrong_products(case), own_mistakes, _miscounted_terms(case, c))
    if diagnosis := diagnose(known, lambda values: not wrong_in_product(case, c, values).any()):
        raise Mistake(diagnosis)
    error = np.linalg.norm(c - a @ b) / np.linalg.norm(a @ b)
    if c.dtype == np.float16 and error < 0.05:
        raise Mistake(
            f"The values are close, but {wrong.mean():.0%} of them are out by more than one "
            "rounding. A running sum is being kept in fp16, and so is rounded at every addition."
        )
    raise Mistake(first_difference("c", c, a @ b, wrong))


def _usual_wrong_products(case: Case) -> Iterator[WrongProduct]:
    a, b = operands(case)
    m, n, k = shape(case)
    step = case.expected.step

    def terms(which: slice) -> np.ndarray:
        return a[:, which] @ b[which]

    yield np.zeros((m, n)), "Every entry of `c` is zero: nothing was added to the sums."
    yield terms(slice(-1, None)), "Each sum holds only its last term. Is there an `=` for a `+=`?"
    if m == n:
        yield (
            (a @ b).T,
            "This is the transpose of the product: rows and columns have changed places.",
        )
    if a.shape == b.shape:
        yield a @ b.T, "This is a times the transpose of b. Check the order of b's two indices."
        yield a.T @ b, "This is the transpose of a times b. Check the order of a's two indices."
    if case.expected.dtype == "float16":
        rounded = (a[:, :, None] * b).astype(np.float16).sum(1, dtype=np.float64)
        yield rounded, "Each product is rounded to fp16 before it is added. Convert, then multiply."
    if step == 1:
        return
    if case.expected.rows == step:  # a thread copies at its own row and column of the tile
        place = np.arange(k) % step
        has_row = (np.arange(m) // step * step)[:, None] + place < m
        has_col = (np.arange(n) // step * step)[:, None] + place < n
        yield (
            (a * has_row) @ (b * has_col.T),
            "A thread that is outside `c` copies zeros, but the others need its entries. Guard "
            "each copy by the sides of the matrix that it reads: `m` and `k` for a, `k` and `n` "
            "for b.",
        )
    last = (k - 1) // step * step  # where the last step starts
    yield terms(slice(last)), f"The last step along k is missing: the sums stop after {last} terms."
    yield terms(slice(step, None)), "The first step along k is missing from the sums."
    yield terms(slice(last, None)), "The sums hold only the last step. Are they reset in the loop?"
    yield (
        terms(slice(step)) * (last // step + 1),
        "Every step multiplies the first pair of tiles. The loads must move along k.",
    )
    yield (
        terms(slice(step)) + terms(slice(last)),
        "The first step is added twice, and the last never. The loads are one step behind.",
    )
    if last:
        yield (
            a @ b + terms(slice(k - step, last)),
            "The last tile along k is ragged, and past the edge it still holds stale values from "
            "the step before. The guard on k is missing its other half: store a zero there.",
        )


def _miscounted_terms(case: Case, c: np.ndarray) -> Iterator[WrongProduct]:
    """`c` may hold the right terms, each a wrong number of times. Least squares finds how many."""
    a, b = operands(case)
    if 4 * len(b) > c.size or not np.isfinite(c).all():  # too few entries would fit any counts
        return
    term_by_term = (a.T @ a) * (b @ b.T)
    term_by_output = ((a.T @ c) * b).sum(1)
    times = np.linalg.lstsq(term_by_term, term_by_output)[0].round()
    faults = []
    if left_out := np.flatnonzero(times == 0).tolist():
        faults.append(f"leaves out {_runs(left_out)}")
    if repeated := np.flatnonzero(times > 1).tolist():
        faults.append(f"repeats {_runs(repeated)}")
    if faults and times.min() >= 0:
        yield (
            (a * times) @ b,
            f"A sum has one term for each place along k, from 0 to {len(b) - 1}. Each of yours "
            f"{', and '.join(faults)}. Check where each step starts, and how far its loop runs.",
        )


def _runs(places: list[int]) -> str:
    """Such as "1 to 3, 7", for the first few runs of neighbours."""
    firsts = [place for place in places if place - 1 not in places]
    lasts = [place for place in places if place + 1 not in places]
    runs = [f"{i} to {j}" if i < j else str(i) for i, j in zip(firsts, lasts, strict=True)]
    return ", ".join(runs[:4]) + (" and more" if runs[4:] else "")
