"""What this lab's harness returns."""

from typing import NotRequired, TypedDict

import numpy as np

from labs.kit.child.rank_events import Event, RankResult


class Split(TypedDict, total=False):
    """One or the other."""

    shards: list[list[np.ndarray]]  # each rank's parts of w1 and w2
    refusal: str  # the message of a ValueError


class Output(RankResult):
    y: np.ndarray


class ShardedOutput(Output):
    pieces: list[np.ndarray]  # what the learner's `shard` gave this rank


class Heads(RankResult):
    pieces: list[np.ndarray]  # this rank's parts of wq, wk, wv and wo
    y: NotRequired[np.ndarray]  # only if their shapes allow a forward pass


class Gradients(Output):
    d_x: np.ndarray
    d_w1: np.ndarray
    d_w2: np.ndarray


class Gather(Event):
    """A call by a block that is given only its own tokens."""

    is_x: bool  # whether it sends those tokens as they came, not yet normed
