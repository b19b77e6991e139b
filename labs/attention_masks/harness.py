"""Runs the learner's masks: PyTorch code under a watcher, and Triton in the emulator."""

import math
from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.attention_masks.observed import Masks, SortedTiles, Spans, TraceAndWords
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import Watcher, as_array, as_arrays
from labs.kit.child.triton.observed import Trace
from labs.kit.child.triton.trace import prepare as prepare
from labs.kit.child.triton.trace import trace_launcher
from labs.kit.child.worker import defined


def trace_kernel(
    answer: ModuleType, function: str, strides: list[int] | None = None, **inputs: Any
) -> Trace:
    """Calls `function` with the arrays among `inputs`, an `out` shaped as the first, and the rest.

    `strides` are those of the input `mask`.
    """
    first_input = next(iter(inputs.values()))
    outputs = {"out": np.full_like(first_input, np.nan)}
    layout = {"mask": strides} if strides else None
    trace, _ = trace_launcher(defined(answer, function), inputs, outputs, layout)
    return trace


def pack_and_trace(answer: ModuleType, mask: np.ndarray, **inputs: Any) -> TraceAndWords:
    """The kernel is given the mask only as the learner's `pack` leaves it."""
    queries, keys = mask.shape
    packed = defined(answer, "pack")(torch.tensor(mask))
    words = as_array(packed, "What `pack` returns", (queries, math.ceil(keys / 32)))
    if words.dtype != np.int32:
        raise Stop(f"`pack` should return int32 words, and these are {words.dtype}.")
    trace = trace_kernel(answer, "attention", **inputs, words=np.ascontiguousarray(words))
    return {"launches": trace["launches"], "words": words}


def make_masks(
    answer: ModuleType, function: str, queries: int, keys: int, others: list[list[int]]
) -> Masks:
    """Calls `function(queries, keys)`, and again for each of the other sizes."""
    make = defined(answer, function)
    sizes = [[queries, keys], *others]
    return {"masks": [_as_mask(make(*size), "The mask", size) for size in sizes]}


def sort_a_mask(
    answer: ModuleType, side: int, mask: np.ndarray | None = None, length: int = 0
) -> SortedTiles:
    """With no mask, it is the learner's own."""
    if mask is None:
        place = torch.arange(length)
        own = defined(answer, "my_mask")(place[:, None], place[None, :])
        if isinstance(own, torch.Tensor) and own.ndim == 2 and {*own.shape} <= {1, length}:
            own = own.expand(length, length)
        mask = _as_mask(own, "What `my_mask` returns", [length, length])
    states = defined(answer, "sort_tiles")(torch.tensor(mask), side)
    shape = [math.ceil(size / side) for size in mask.shape]
    return {"mask": mask, "states": as_array(states, "`states`", shape)}


def watch_spans(answer: ModuleType, rule: str, length: int, argument: Any) -> Spans:
    arguments = [torch.from_numpy(argument)] if rule == "documents" else [length, argument]
    with Watcher() as watcher:
        result = defined(answer, rule)(*arguments)
    ends = as_arrays(result, rule, {"first": [length], "stop": [length]})
    return {"first": ends["first"], "stop": ends["stop"], "largest": watcher.largest}


def _as_mask(value: Any, name: str, shape: list[int]) -> np.ndarray:
    mask = as_array(value, name, shape)
    if mask.dtype != bool:
        raise Stop(f"{name} should be of bools, and it is of {mask.dtype}.")
    return mask


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    # It can reach answers, so a graded run never has it.
    from labs.attention_masks.bench.on_device import summary

    return {"summary": summary(answer, exercise)}
