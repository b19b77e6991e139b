"""Random inputs: vectors, shuffled pages and small distributions."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from labs.kit.judging.inputs import normal_fp16

UNUSED_ENTRY = 1_000_000  # of a page table: far outside any pool here
LARGE_SCORE = 120  # `exp` of it overflows fp32, and `exp` of its negative is 0
WITH_LARGE_SCORES = ", with scores far from 0"  # for a label


def poisoned(*shape: int, dtype: type = np.float16) -> np.ndarray:
    return np.full(shape, np.nan, dtype)


def enlarge_scores(q: np.ndarray, keys: np.ndarray, first_key: np.ndarray, scale: float) -> None:
    """In place, so `first_key` is a view of `keys`. The even rows' scores fall, and the odd rise.

    The first key's move half as far, so that in the even rows it towers over all the later blocks.
    """
    q[..., 0] = LARGE_SCORE / scale
    q[..., ::2, 0] *= -1
    keys[..., 0] = 2
    first_key[..., 0] = 1


def shuffled_table(
    rng: Generator, lengths: Sequence[int], page_size: int, first_page: int = 1
) -> np.ndarray:
    """It is just wide enough for the longest. The pages before `first_page` are nobody's."""
    needs = [-(-length // page_size) for length in lengths]
    free = list(first_page + rng.permutation(sum(needs)))
    table = np.full((len(lengths), max(needs)), UNUSED_ENTRY, np.int32)
    for row, need in zip(table, needs, strict=True):
        row[:need] = [free.pop() for _ in range(need)]
    return table


def filled_pool(
    rng: Generator,
    table: np.ndarray,
    lengths: Sequence[int],
    page_shape: Sequence[int],
    unused: float = np.nan,
) -> np.ndarray:
    page_size, *rest = page_shape
    pages = 1 + table[table != UNUSED_ENTRY].max()
    pool = np.full((pages, *page_shape), unused, np.float16)
    for row, length in zip(table, lengths, strict=True):
        tokens = np.arange(length)
        pool[row[tokens // page_size], tokens % page_size] = normal_fp16(rng, length, *rest)
    return pool


def distribution(rng: Generator, *shape: int) -> np.ndarray:
    """Along the last axis, with no probability near 0."""
    weights = rng.uniform(0.1, 1, shape)
    return weights / weights.sum(-1, keepdims=True)
