"""Runs the learner's masks: PyTorch code under a watcher, and Triton in the interpreter."""

from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import Watcher, as_array, as_arrays
from labs.kit.child.triton_trace import trace
from labs.kit.child.worker import defined

Seen = dict[str, Any]


def _as_mask(value: Any, name: str, shape: tuple[int, int]) -> np.ndarray:
    mask = as_array(value, name, shape)
    if mask.dtype != bool:
        raise Stop(f"{name} should be of bools, and it is of {mask.dtype}.")
    return mask


def broadcast(
    answer: ModuleType, scores: np.ndarray, mask: np.ndarray, strides: list[int] | None = None
) -> Seen:
    arrays = {"scores": scores, "mask": mask, "out": np.full_like(scores, np.nan)}
    layout = {"mask": strides} if strides else None
    return {"launches": trace(defined(answer, "hide"), arrays, "out", strides=layout)[0]}


def causal(answer: ModuleType, queries: int, keys: int, others: list[list[int]]) -> Seen:
    causal_mask = defined(answer, "causal_mask")
    sizes = [(queries, keys), *((rows, columns) for rows, columns in others)]
    return {"masks": [_as_mask(causal_mask(*size), "The mask", size) for size in sizes]}


def empty_rows(answer: ModuleType, tile: dict, **inputs: np.ndarray) -> Seen:
    arrays = inputs | {"out": np.full_like(inputs["q"], np.nan)}
    return {"launches": trace(defined(answer, "attention"), arrays, "out", tile)[0]}


skip_tiles = loop_bounds = empty_rows


def sort_tiles(
    answer: ModuleType, side: int, mask: np.ndarray | None = None, length: int = 0
) -> Seen:
    """With no mask, it is the learner's own."""
    if mask is None:
        place = torch.arange(length)
        own = defined(answer, "my_mask")(place[:, None], place[None, :])
        if isinstance(own, torch.Tensor) and own.ndim == 2 and {*own.shape} <= {1, length}:
            own = own.expand(length, length)
        mask = _as_mask(own, "What `my_mask` returns", (length, length))
    states = defined(answer, "sort_tiles")(torch.tensor(mask), side)
    shape = [-(-size // side) for size in mask.shape]
    return {"mask": mask, "states": as_array(states, "`states`", shape)}


def spans(answer: ModuleType, rule: str, length: int, argument: Any) -> Seen:
    arguments = [torch.from_numpy(argument)] if rule == "documents" else [length, argument]
    with Watcher() as watcher:
        result = defined(answer, rule)(*arguments)
    ends = as_arrays(result, rule, {"first": [length], "stop": [length]})
    return ends | {"largest": watcher.largest}


def bits(answer: ModuleType, tile: dict, mask: np.ndarray, **qkv: np.ndarray) -> Seen:
    shape = len(mask), -(-mask.shape[1] // 32)
    words = as_array(defined(answer, "pack")(torch.tensor(mask)), "What `pack` returns", shape)
    if words.dtype != np.int32:
        raise Stop(f"`pack` should return int32 words, and these are {words.dtype}.")
    return empty_rows(answer, tile, **qkv, words=np.ascontiguousarray(words)) | {"words": words}


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.attention_masks import compiled  # it can reach answers, so a graded run never has it

    return {"summary": compiled.summary(answer, exercise)}
