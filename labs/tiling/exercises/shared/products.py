"""What the matmul exercises are given: their shapes, their operands and their launch."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case
from labs.kit.judging.tolerance import FLOAT32_SUM_ERROR, wrong_entries
from labs.tiling.launches import Launch

Shape = tuple[int, int, int]  # m, n, k

# Each ragged side comes alone first, so that a failure can name it.
UNTILED_SHAPES = [(32, 32, 8), (64, 96, 8), (40, 32, 8), (32, 40, 8), (1, 1, 1), (45, 70, 19)]
SMALL_TILE_SHAPES = [(32, 48, 32), (16, 16, 21), (16, 16, 5), (21, 16, 16), (16, 21, 16), (1, 1, 1)]
LARGE_TILE_SHAPES = [
    (128, 128, 24),
    (128, 128, 12),
    (128, 128, 5),
    (129, 128, 8),
    (128, 130, 8),
    (1, 1, 1),
    (3, 7, 19),
]


def product_cases(rng: Generator, launch: Launch, shapes: Sequence[Shape]) -> list[Case]:
    """Each case carries the launch as `expected`, for the judges and budgets."""
    cases = []
    for m, n, k in shapes:
        a = rng.standard_normal((m, k)).astype(launch.dtype)
        b = rng.standard_normal((k, n)).astype(launch.dtype)
        cases.append(Case(f"m={m}, n={n}, k={k}", {"a": a, "b": b}, expected=launch))
    return cases


def matmul_call(launch: Launch) -> Call:
    return Call("matmul", threads=launch.threads, rows=launch.rows, cols=launch.cols)


def shape(case: Case) -> Shape:
    m, k = case.inputs["a"].shape
    n = case.inputs["b"].shape[1]
    return m, n, k


def operands(case: Case) -> tuple[np.ndarray, np.ndarray]:
    return case.inputs["a"].astype(np.float64), case.inputs["b"].astype(np.float64)


def wrong_in_product(case: Case, c: np.ndarray, want: np.ndarray | None = None) -> np.ndarray:
    a, b = operands(case)
    return wrong_entries(c, a @ b if want is None else want, FLOAT32_SUM_ERROR * (abs(a) @ abs(b)))
