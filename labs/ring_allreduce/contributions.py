"""Work out which ranks' chunks were added together to give some values."""

import numpy as np


def times_added(arrays: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """`arrays` is [rank, chunk, size]. How many times each went in, if `values` is such a sum."""
    ranks, chunks, size = arrays.shape
    if values.shape != (size,) or not np.isfinite(values).all():
        return None
    basis = arrays.reshape(-1, size).T.astype(np.float64)
    times = np.linalg.lstsq(basis, values, rcond=None)[0].round()
    fits = np.allclose(basis @ times, values, atol=1e-4 * (1 + abs(values).max()))
    if not fits or times.min() < 0:
        return None
    return times.reshape(ranks, chunks).astype(int)


def letter(chunk: int) -> str:
    return "ABCDEFGH"[chunk]


def as_sum(times: np.ndarray) -> str:
    """Such as A0 + A1 + B2: the letter is the chunk, and the digit is the rank it came from."""
    terms = []
    for (chunk, rank), count in np.ndenumerate(times.T):
        if count:
            multiple = f"{count}×" if count > 1 else ""
            terms.append(f"{multiple}{letter(chunk)}{rank}")
    return " + ".join(terms) or "zeros"
