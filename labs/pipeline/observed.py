"""What this lab's harness returns."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from labs.kit.child.rank_events import RankResult, Ranks
from labs.pipeline.actions import Action, Schedule


class Usage(RankResult):
    """How the learner's code used the layers that it was given."""

    grads: np.ndarray | None  # [layer, inputs, outputs]
    rows: list[int]  # in each forward pass
    held: int  # the most forward passes that awaited their backward pass at once


class Gradients(RankResult):
    grads: np.ndarray  # [chunk, layer, inputs, outputs]


class ScheduleRun(Ranks[Gradients]):
    schedule: Sequence[Sequence[Sequence[Any]]]  # an Action arrives as a list: use `schedule_of`


class Cut(TypedDict):
    runs: list[list[float]]  # for each stage, its layers' times


def schedule_of(run: ScheduleRun) -> Schedule:
    return [[Action(*entry) for entry in entries] for entries in run["schedule"]]
