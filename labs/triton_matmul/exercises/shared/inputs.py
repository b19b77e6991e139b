"""The matrices that each kernel is tried on: random, signed, and never square."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case

# Small, for the emulator's sake, and not square, so that swapped sides show.
TILE = {"BLOCK_M": 32, "BLOCK_N": 16, "BLOCK_K": 16}
WIDE_TILE = {"BLOCK_M": 32, "BLOCK_N": 64, "BLOCK_K": 16, "GROUP": 2}


def random_operands(rng: Generator, m: int, n: int, k: int) -> dict[str, np.ndarray]:
    shapes = {"a": (m, k), "b": (k, n)}
    return {name: rng.standard_normal(shape).astype(np.float16) for name, shape in shapes.items()}


def matmul_case(rng: Generator, m: int, n: int, k: int, note: str = "", **more: Any) -> Case:
    label = f"m={m}, n={n}, k={k}"
    if "tile" in more:
        label += ", tiles of {BLOCK_M}×{BLOCK_N}×{BLOCK_K}".format(**more["tile"])
    if note:
        label += f", {note}"
    return Case(label, random_operands(rng, m, n, k) | more)


def operands(case: Case) -> tuple[np.ndarray, np.ndarray]:
    return case.inputs["a"].astype(np.float64), case.inputs["b"].astype(np.float64)


def sizes(case: Case) -> tuple[int, int, int]:
    m, k = case.inputs["a"].shape
    n = case.inputs["b"].shape[1]
    return m, n, k
