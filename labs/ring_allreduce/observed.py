"""What this lab's harness returns."""

from typing import TypedDict

import numpy as np

from labs.kit.child.rank_events import Event, RankResult


class Array(RankResult):
    x: np.ndarray  # what the rank has at the end


class Send(Event):
    """A send by code that works in place, if its array is small enough to draw."""

    sent: np.ndarray
    x: np.ndarray  # the rank's whole array at that moment


class Link(TypedDict):
    latency: float  # in seconds
    bandwidth: float  # in bytes a second


class Gradients(RankResult):
    grads: np.ndarray  # [layer, inputs, outputs]


class BothPasses(RankResult):
    out: np.ndarray
    d_x: np.ndarray
    d_shard: np.ndarray
    kept: dict[str, int]  # after each pass, how many other ranks' shards are still in memory
