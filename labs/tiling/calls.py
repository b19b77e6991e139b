"""Each kind of kernel with its arguments, in a form that the emulator and a GPU can both run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labs.tiling.launches import SUM_THREADS, TRANSPOSE, Launch, cdiv


@dataclass(frozen=True)
class KernelCall:
    kernel: str
    output: str  # starts full of NaN, so that an entry which nobody stores is noticed
    grid: tuple[int, ...]
    threads: tuple[int, ...]
    arguments: dict[str, np.ndarray | int]


def matmul(
    a: np.ndarray, b: np.ndarray, threads: Sequence[int], rows: int, cols: int
) -> KernelCall:
    launch = Launch(tuple(threads), rows, cols)
    m, k = a.shape
    n = b.shape[1]
    c = np.full((m, n), np.nan, a.dtype)
    return KernelCall(
        "matmul",
        "c",
        launch.grid(m, n),
        launch.threads,
        {"a": a, "b": b, "c": c, "m": m, "n": n, "k": k},
    )


def block_sums(x: np.ndarray) -> KernelCall:
    n = len(x)
    sums = np.full(cdiv(n, SUM_THREADS), np.nan, np.float32)
    return KernelCall(
        "block_sums", "sums", sums.shape, (SUM_THREADS,), {"x": x, "sums": sums, "n": n}
    )


def transpose(a: np.ndarray) -> KernelCall:
    m, n = a.shape
    t = np.full((n, m), np.nan, a.dtype)
    return KernelCall(
        "transpose", "t", TRANSPOSE.grid(m, n), TRANSPOSE.threads, {"a": a, "t": t, "m": m, "n": n}
    )
