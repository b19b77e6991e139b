"""Runs the learner's code: some in one process, and the rest on real gloo ranks."""

import contextlib
import operator
from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.context_parallel import blocks
from labs.context_parallel.observed import Attended, Dealt, Masks, Merged
from labs.kit.child import messages, ranks
from labs.kit.child.formula import formula
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Ranks
from labs.kit.child.rank_meter import metered
from labs.kit.child.torch_trace import as_array, as_arrays
from labs.kit.child.worker import defined

__all__ = ["blocks", "formula"]  # answers import the first, and an exercise is run by the second


def prepare(on_device: bool) -> None:
    messages.install()


def merge(answer: ModuleType, outs: np.ndarray, lses: np.ndarray) -> Merged:
    """Folds the partial results together, one at a time."""
    call = defined(answer, "merge")
    shapes = {"out": outs.shape[1:], "lse": lses.shape[1:]}
    merged = {"out": outs[0], "lse": lses[0]}
    for out, lse in zip(outs[1:], lses[1:], strict=True):
        arguments = map(torch.tensor, (merged["out"], merged["lse"], out, lse))
        merged = as_arrays(call(*arguments), "merge", shapes)
    return {"out": merged["out"], "lse": merged["lse"]}


def masks(answer: ModuleType, ranks: int, tokens: int) -> Masks:
    call = defined(answer, "step_mask")

    def mask(rank: int, source: int) -> np.ndarray:
        found = as_array(call(rank, source, ranks, tokens), "The mask", (tokens, tokens))
        if found.dtype != bool:
            raise Stop(f"The mask should be a bool tensor, and it is of {found.dtype}.")
        return found

    everyone = range(ranks)
    return {"masks": np.array([[mask(rank, source) for source in everyone] for rank in everyone])}


def dealt(answer: ModuleType, ranks: int, sequence: Any) -> Dealt:
    """`sequence` is its length, or those of its documents."""
    call = defined(answer, "positions")

    def positions(rank: int) -> list[int]:
        found = call(rank, ranks, list(sequence) if isinstance(sequence, list) else sequence)
        if isinstance(found, list | tuple | range | torch.Tensor | np.ndarray):
            with contextlib.suppress(TypeError):
                return list(map(operator.index, found))
        raise Stop(f"`positions` should return a list of whole numbers, not {found!r:.60}.")

    return {"positions": [positions(rank) for rank in range(ranks)]}


def on_ranks(answer: ModuleType, function: str, **shards: np.ndarray) -> Ranks[Attended]:
    """Each array has a shard for each rank. `attention` returns `out`, and `backward` three."""
    call = defined(answer, function)

    def work(rank: int) -> Attended:
        with metered() as meter:
            inputs = {name: torch.tensor(each[rank]) for name, each in shards.items()}
            with meter.step():
                result = call(*inputs.values())
        if function == "backward":
            shapes = {f"d_{name}": shards[name].shape[1:] for name in "qkv"}
            tensors = as_arrays(result, function, shapes)
        else:
            tensors = {"out": as_array(result, "The result", shards["q"].shape[1:])}
        return {"tensors": tensors, "step": meter.steps[0]}

    return ranks.graded(len(shards["q"]), work)
