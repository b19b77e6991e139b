"""What this lab's harness returns, where a plain `Trace` is not enough."""

from typing import TypedDict

import numpy as np

from labs.kit.child.torch_observed import LargestTensor
from labs.kit.child.triton.observed import Trace


class Masks(TypedDict):
    masks: list[np.ndarray]  # one for each size that was asked for


class SortedTiles(TypedDict):
    mask: np.ndarray
    states: np.ndarray


class Spans(TypedDict):
    first: np.ndarray
    stop: np.ndarray
    largest: LargestTensor


class TraceAndWords(Trace):
    words: np.ndarray  # the mask, as the learner packed it
