"""What this lab's harnesses return."""

from typing import TypedDict

import numpy as np

from labs.kit.child.rank_events import RankResult, Step

# For each score, head and number of its dim: two products forward, and five backward.
FORWARD_FLOPS = 4
BACKWARD_FLOPS = 10


class Merged(TypedDict):
    out: np.ndarray
    lse: np.ndarray


class Masks(TypedDict):
    masks: np.ndarray  # [rank, source, query, key]


class Dealt(TypedDict):
    positions: list[list[int]]  # each rank's


class Attended(RankResult):
    tensors: dict[str, np.ndarray]  # what the rank returned, by name
    step: Step


class BothPasses(Attended):
    forward_events: int  # how many of the rank's events came before its backward pass
