"""Runs the learner's attention: PyTorch code under a watcher, and Triton in the interpreter."""

from types import ModuleType
from typing import Any

import numpy as np
import torch

from labs.kit.child.torch_trace import Watcher, as_array, as_arrays
from labs.kit.child.triton_trace import trace
from labs.kit.child.worker import defined

Seen = dict[str, Any]


def chunks(answer: ModuleType, chunk: int, **qkv: np.ndarray) -> Seen:
    inputs = map(torch.from_numpy, qkv.values())
    with Watcher(refused=["attention"]) as watcher:
        out = defined(answer, "attention")(*inputs, chunk)
    return {"out": as_array(out, "The result", qkv["q"].shape), "largest": watcher.largest}


def stable_softmax(answer: ModuleType, scores: np.ndarray) -> Seen:
    with Watcher(refused=["softm", "logsumexp", "attention"]):
        weights = defined(answer, "softmax")(torch.from_numpy(scores))
    return {"weights": as_array(weights, "The result", scores.shape)}


def online_softmax(answer: ModuleType, scores: np.ndarray, v: np.ndarray, block: int) -> Seen:
    queries, states = len(scores), []
    shapes = {"peak": [queries], "total": [queries], "sums": [queries, v.shape[1]]}
    state = torch.full([queries], -torch.inf), torch.zeros(queries), torch.zeros(shapes["sums"])
    blocks = torch.from_numpy(scores).split(block, 1), torch.from_numpy(v).split(block)
    for pair in zip(*blocks, strict=True):
        state = defined(answer, "take_in")(*(each.clone() for each in (*state, *pair)))
        states.append(as_arrays(state, "take_in", shapes))
    return {"states": states}


def _unwritten(like: np.ndarray) -> np.ndarray:
    return np.full_like(like, np.nan)


def tiled_forward(answer: ModuleType, tile: dict | int, **qkv: np.ndarray) -> Seen:
    arrays = qkv | {"out": _unwritten(qkv["q"])}
    return {"launches": trace(defined(answer, "attention"), arrays, "out", tile)[0]}


grouped_heads = tiled_forward


def traffic(answer: ModuleType, room: int, **qkv: np.ndarray) -> Seen:
    return tiled_forward(answer, room, **qkv)


def log_sum_exp(answer: ModuleType, tile: dict, **qkv: np.ndarray) -> Seen:
    arrays = qkv | {"out": _unwritten(qkv["q"]), "lse": np.full(len(qkv["q"]), np.nan, np.float32)}
    launches, tensors = trace(defined(answer, "attention"), arrays, "out", tile)
    return {"launches": launches, "lse": tensors["lse"].numpy()}


def backward(answer: ModuleType, tile: dict, **inputs: np.ndarray) -> Seen:
    arrays = inputs | {"d_q": _unwritten(inputs["q"])}
    return {"launches": trace(defined(answer, "backward"), arrays, "d_q", tile)[0]}


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    from labs.flash_attention import compiled  # a graded run has no use for it

    return {"summary": compiled.summary(answer, exercise)}
