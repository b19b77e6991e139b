"""Masks to try an answer on, and the verdict on a kernel that attends under one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from labs.flash_attention.exercises.shared.checks import compare_attention, kernels_output, traffic
from labs.flash_attention.exercises.shared.inputs import qkv, random_qkv
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.triton.observed import Trace
from labs.kit.exercise import Case
from labs.kit.judging.kernel_traces import accesses

BLOCK_Q = 16
BLOCK_K = 32


def masked_case(rng: Generator, label: str, mask: np.ndarray, /, **given: Any) -> Case:
    """`given` is the mask in the form that the kernel takes, and `expected` has it as a matrix."""
    queries, keys = mask.shape
    tile = {"BLOCK_Q": BLOCK_Q, "BLOCK_K": BLOCK_K}
    inputs = random_qkv(rng, queries, keys, 16) | (given or {"mask": mask}) | {"tile": tile}
    return Case(f"{label}, {queries}×{keys}", inputs, expected=mask)


def mask_of_tiles(
    rng: Generator, rows: list[str], height: int = BLOCK_Q, width: int = BLOCK_K
) -> np.ndarray:
    """A tile for each letter: Empty, Full, Partial, or with just one score Hidden or Visible.

    A seed changes the entries, but not what kind of tile each is.
    """

    def tile(letter: str) -> np.ndarray:
        chance = {"E": 0, "V": 0, "P": 0.5, "H": 1, "F": 1}[letter]
        entries = rng.random((height, width)) < chance
        if letter in "HV":
            entries[1, 1] = letter == "V"
        if letter == "P":
            entries[0, :2] = [True, False]
        return entries

    return np.block([[tile(letter) for letter in row] for row in rows])


def judge_masked(case: Case, trace: Trace, wrong_masks: Mapping[str, np.ndarray]) -> None:
    """`wrong_masks` has each diagnosis, and the mask that this mistake really applies."""
    q, k, v = qkv(case)
    scores = scores_of(q, k)
    usual = {
        "The mask had no effect.": np.ones_like(case.expected),
        "The mask is inverted. True means attend.": ~case.expected,
    }
    known = {**usual, **wrong_masks}
    wrong_outputs = {text: softmax(scores, mask) @ v for text, mask in known.items()}
    compare_attention(case, kernels_output(trace), case.expected, wrong_outputs)


def steps_and_traffic(case: Case, trace: Trace) -> dict[str, str]:
    queries, keys = case.expected.shape
    taken = len(accesses(trace, "load", "k"))
    every = math.ceil(queries / BLOCK_Q) * math.ceil(keys / BLOCK_K)
    return {"steps": f"{taken} of {every}"} | traffic(case, trace)
