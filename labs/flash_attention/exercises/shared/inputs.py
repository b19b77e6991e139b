"""The inputs that each answer is tried on. Queries and keys differ in number, to show a swap."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Case

TILE = {"BLOCK_Q": 16, "BLOCK_K": 32}


def random_qkv(
    rng: Generator, queries: int, keys: int, dim: int, dtype: type = np.float16
) -> dict[str, np.ndarray]:
    lengths = {"q": queries, "k": keys, "v": keys}
    return {name: rng.standard_normal((rows, dim)).astype(dtype) for name, rows in lengths.items()}


def attention_case(
    rng: Generator,
    queries: int,
    keys: int,
    dim: int,
    note: str = "",
    dtype: type = np.float16,
    **more: Any,
) -> Case:
    label = f"{queries} queries, {keys} keys, dim {dim}"
    if note:
        label += f", {note}"
    return Case(label, random_qkv(rng, queries, keys, dim, dtype) | more)


def far_from_zero(rng: Generator, sign: int) -> Case:
    """All the scores are near ±144, where e to that power is out of fp32's range."""
    case = attention_case(rng, 20, 45, 16, f"scores near {144 * sign}", tile=TILE)
    case.inputs["q"][:, 0] = 24
    case.inputs["k"][:, 0] = 24 * sign
    return case


def qkv(case: Case) -> list[np.ndarray]:
    return [case.inputs[name].astype(np.float64) for name in "qkv"]
