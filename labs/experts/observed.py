"""What this lab's harness returns."""

from typing import TypedDict

import numpy as np

from labs.kit.child.rank_events import RankResult
from labs.kit.child.triton.observed import Trace


class Wait(TypedDict):
    """A call for which the host would have to wait for a GPU."""

    why: str
    line: int


class Parameters(TypedDict):
    total: float
    active: float


class Routed(TypedDict):
    gates: np.ndarray
    chosen: np.ndarray
    d_logits: np.ndarray | None  # None if no gradient reaches them


class ExpertCall(TypedDict):
    rows: np.ndarray
    ends: np.ndarray


class Sorted(TypedDict):
    y: np.ndarray
    calls: list[ExpertCall]
    waits: list[Wait]


class Kept(TypedDict):
    kept: np.ndarray


class Loss(TypedDict):
    loss: float
    d_logits: np.ndarray | None


class GroupedTrace(Trace):
    waits: list[Wait]


class Exchanged(RankResult):
    arrived: np.ndarray
    d_rows: np.ndarray | None


class BothPasses(RankResult):
    y: np.ndarray
    gradients: dict[str, np.ndarray]  # of x and of each weight; zeros if none reached it


class LayerRun(BothPasses):
    calls: list[ExpertCall]


class Placed(TypedDict):
    placed: list[list[int]]
