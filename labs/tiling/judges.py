"""Are the values right, and if not, which of the usual mistakes gives these ones?"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.tolerance import FLOAT32_SUM_ERROR, first_difference, wrong_entries
from labs.tiling.counts import shape
from labs.tiling.launches import SUM_THREADS, cdiv

Suspect = tuple[np.ndarray, str]  # the product that a mistake gives, and its diagnosis


def never_stored(output: np.ndarray) -> np.ndarray:
    """It still has the very NaN that it started with. One that a kernel computes has other bits."""
    bits = f"u{output.itemsize}"
    return output.view(bits) == np.array(np.nan, output.dtype).view(bits)


def wrong_in_product(case: Case, c: np.ndarray, want: np.ndarray | None = None) -> np.ndarray:
    a, b = _operands(case)
    return wrong_entries(c, a @ b if want is None else want, FLOAT32_SUM_ERROR * (abs(a) @ abs(b)))


def product(case: Case, seen: Seen, own_suspects: Iterable[Suspect] = ()) -> None:
    c, (a, b) = seen["outputs"]["c"], _operands(case)
    wrong = wrong_in_product(case, c)
    if not wrong.any():
        return
    if seen["loads"]["c"].any() and np.isnan(c).any():
        raise Mistake(
            "The kernel reads `c`, which does not start at zero. Store with `=`, not `+=`."
        )
    _require_numbers("c", c)
    suspects = _usual_wrong_products(case), own_suspects, _miscounted_terms(case, c)
    for values, diagnosis in itertools.chain(*suspects):
        if not wrong_in_product(case, c, values).any():
            raise Mistake(diagnosis)
    error = np.linalg.norm(c - a @ b) / np.linalg.norm(a @ b)
    if c.dtype == np.float16 and error < 0.05:
        raise Mistake(
            f"The values are close, but {wrong.mean():.0%} of them are out by more than one "
            "rounding. A running sum is being kept in fp16, and so is rounded at every addition."
        )
    raise Mistake(first_difference("c", c, a @ b, wrong))


def register_tiles(case: Case, seen: Seen) -> None:
    product(case, seen, _misplaced_sums(case))


def warp_tiles(case: Case, seen: Seen) -> None:
    product(case, seen, _misplaced_fetches(case))


def _operands(case: Case) -> tuple[np.ndarray, np.ndarray]:
    return case.inputs["a"].astype(np.float64), case.inputs["b"].astype(np.float64)


def _require_numbers(name: str, output: np.ndarray) -> None:
    missed = never_stored(output)
    if missed.all():
        raise Mistake(f"Nothing was stored in `{name}`.")
    if missed.any():
        first = np.argwhere(missed)[0].tolist()
        axes = " `blockIdx.x` counts across, and `blockIdx.y` down." if name == "c" else ""
        raise Mistake(
            f"{missed.sum():,} of the {missed.size:,} entries of `{name}` were never stored. The "
            f"first is {name}{first}. Which thread should have it, and does a guard turn it away?"
            f"{axes}"
        )
    if np.isnan(output).any():
        raise Mistake(
            f"`{name}` has NaN in it. A variable was used before it was given a value: in CUDA C++ "
            "it does not start at zero."
        )


def _usual_wrong_products(case: Case) -> Iterator[Suspect]:
    (a, b), (m, n, k), step = _operands(case), shape(case), case.expected.step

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
        has_row, has_col = (
            (np.arange(side) // step * step)[:, None] + place < side for side in (m, n)
        )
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


def _misplaced_sums(case: Case) -> Iterator[Suspect]:
    """One tile of `register_tiles`, with each sum made from some other row or column."""
    (a, b), (m, n, _) = _operands(case), shape(case)
    if (m, n) != (case.expected.rows, case.expected.cols):
        return
    whole = a @ b
    (r, s), (y, x) = np.divmod(np.indices((m, n)), 16)
    yield (
        whole * (r == s),
        "Only `sums[r][r]` is added to. Each of the 8 values of a must meet each of the 8 of b, "
        "which takes one loop inside another.",
    )
    rows = {"y + 16 * r": y + 16 * r, "y + 16 * s": y + 16 * s, "x + 16 * r": x + 16 * r}
    rows |= {"y + r": y + r, "8 * y + r": 8 * y + r, "16 * r": 16 * r, "y": y, "r": r}
    cols = {"x + 16 * s": x + 16 * s, "x + 16 * r": x + 16 * r, "y + 16 * s": y + 16 * s}
    cols |= {"x + s": x + s, "8 * x + s": 8 * x + s, "16 * s": 16 * s, "x": x, "s": s}
    for row, col in itertools.product(rows, cols):
        yield (
            whole[rows[row], cols[col]],
            f"Your `sums[r][s]` holds the entry at row `{row}` and column `{col}` of the tile. The "
            "last loop stores it at row `y + 16 * r` and column `x + 16 * s`, so it must be made "
            "from that row of `a_tile` and that column of `b_tile`.",
        )


def _misplaced_fetches(case: Case) -> Iterator[Suspect]:
    """The first fetch is right, and those in the loop start at the wrong places along k."""
    (a, b), step = _operands(case), case.expected.step
    turns = np.arange(cdiv(len(b), step) - 1)
    right = ", ".join(map(str, range(0, len(b), step)))
    for later in (turns + 1, turns, turns * step + 1, turns + step, np.full_like(turns, step)):
        starts = [0, *later.tolist()]
        yield (
            np.sum([a[:, at : at + step] @ b[at : at + step] for at in starts], axis=0),
            f"Your steps start at {', '.join(map(str, starts))} along k, and they should start at "
            f"{right}. `fetch` takes a place along k, which is a step's number times `STEP`.",
        )


def _miscounted_terms(case: Case, c: np.ndarray) -> Iterator[Suspect]:
    """`c` may hold the right terms, each a wrong number of times. Least squares finds how many."""
    a, b = _operands(case)
    if 4 * len(b) > c.size or not np.isfinite(c).all():  # too few entries would fit any counts
        return
    times = np.linalg.lstsq((a.T @ a) * (b @ b.T), ((a.T @ c) * b).sum(1))[0].round()
    faults = [
        f"{verb} {_runs(np.flatnonzero(which).tolist())}"
        for verb, which in (("leaves out", times == 0), ("repeats", times > 1))
        if which.any()
    ]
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


def barriers(case: Case, seen: Seen) -> None:
    x, sums = case.inputs["x"].astype(np.float64), seen["outputs"]["sums"]
    blocks = np.pad(x, (0, -len(x) % SUM_THREADS)).reshape(-1, SUM_THREADS)
    want, slack = blocks.sum(1), FLOAT32_SUM_ERROR * abs(blocks).sum(1)
    wrong = wrong_entries(sums, want, slack)
    if not wrong.any():
        return
    _require_numbers("sums", sums)
    if not wrong_entries(sums, blocks[:, ::2].sum(1), slack).any():
        raise Mistake(
            "Only every other number is in the sum: the last round of the tree is missing."
        )
    raise Mistake(first_difference("sums", sums, want, wrong))


def bank_conflicts(case: Case, seen: Seen) -> None:
    a, t = case.inputs["a"], seen["outputs"]["t"]
    if np.array_equal(t, a.T):
        return
    _require_numbers("t", t)
    if np.array_equal(t, a):
        raise Mistake("`t` is a copy of `a`. The tile must be written by rows and read by columns.")
    raise Mistake(first_difference("t", t, a.T, t != a.T))
