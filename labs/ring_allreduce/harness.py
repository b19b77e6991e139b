"""Runs the learner's code on real gloo ranks, each of which notes what it sends."""

import gc
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Ranks
from labs.kit.child.torch_trace import as_array, as_arrays
from labs.kit.child.worker import defined
from labs.ring_allreduce import streams
from labs.ring_allreduce.observed import Array, BothPasses, Gradients, Link

MOST_DRAWN = 200  # numbers in an array whose every step is kept


def prepare(on_device: bool) -> None:
    messages.install()


def returning(answer: ModuleType, function: str, arrays: np.ndarray) -> Ranks[Array]:
    """Each rank's `function` is given that rank's array, and returns one of the same shape."""
    call = defined(answer, function)

    def work(rank: int) -> Array:
        x = torch.tensor(arrays[rank])
        return {"x": as_array(call(x), "The result", x.shape)}

    return ranks.graded(len(arrays), work)


def in_place(answer: ModuleType, function: str, arrays: np.ndarray) -> Ranks[Array]:
    """Each rank's `function` is given that rank's array, and changes it."""
    call = defined(answer, function)

    def work(rank: int) -> Array:
        x = torch.tensor(arrays[rank])
        if x.numel() <= MOST_DRAWN:
            messages.journal().annotate = lambda sent: {"sent": _copy(sent), "x": _copy(x)}
        call(x)
        return {"x": x.numpy()}

    return ranks.graded(len(arrays), work)


def _copy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy().copy()


def fit(answer: ModuleType, **inputs: Any) -> Link:
    result = defined(answer, "fit_link")(*inputs.values())
    try:
        latency, bandwidth = map(float, result)
    except (TypeError, ValueError):
        raise Stop("`fit_link` should return two numbers: latency, then bandwidth.") from None
    return {"latency": latency, "bandwidth": bandwidth}


def _layer(number: int, x: Tensor, w: Tensor) -> Any:
    """Its number and its tensors are not attributes, so the work can only be done on record."""

    class Layer:
        """y = x @ w, after its forward pass."""

        def __init__(self) -> None:
            self.grad = torch.zeros_like(w)

        def backward(self, d_out: Tensor) -> Tensor:
            messages.journal().note("compute", layer=number)
            self.grad.copy_(x.T @ d_out)
            return d_out @ w.T

    return Layer()


def overlap(
    answer: ModuleType, weights: np.ndarray, xs: np.ndarray, d_outs: np.ndarray
) -> Ranks[Gradients]:
    backward = defined(answer, "backward")

    def work(rank: int) -> Gradients:
        x = torch.tensor(xs[rank])
        layers = []
        for number, w in enumerate(torch.tensor(weights)):
            layers.append(_layer(number, x, w))
            x = x @ w
        with streams.imitated():
            backward(list(layers), torch.tensor(d_outs[rank]))
        grads = [as_array(layer.grad, "`layer.grad`", weights[0].shape) for layer in layers]
        return {"grads": np.stack(grads)}

    return ranks.graded(len(xs), work)


def sharded(
    answer: ModuleType, shards: np.ndarray, xs: np.ndarray, d_outs: np.ndarray
) -> Ranks[BothPasses]:
    forward = defined(answer, "forward")
    backward = defined(answer, "backward")

    def work(rank: int) -> BothPasses:
        x = torch.tensor(xs[rank])
        shard = torch.tensor(shards[rank])
        d_out = torch.tensor(d_outs[rank])
        others = np.delete(shards, rank, axis=0)
        gc.freeze()  # so that only the objects made from here on need be searched
        out = as_array(forward(x, shard), "The result of `forward`", d_out.shape)
        kept = {"forward": _in_memory(others)}
        messages.journal().note("compute")  # marks where the backward pass begins
        shapes = {"d_x": x.shape, "d_shard": shard.shape}
        grads = as_arrays(backward(x, shard, d_out), "backward", shapes)
        kept["backward"] = _in_memory(others)
        return {"out": out, "d_x": grads["d_x"], "d_shard": grads["d_shard"], "kept": kept}

    return ranks.graded(len(xs), work)


def _in_memory(shards: np.ndarray) -> int:
    """How many of these shards are in the memory behind some living tensor."""
    gc.collect()
    values = [np.empty(0)]
    for each in gc.get_objects():
        if type(each) in (Tensor, torch.nn.Parameter) and each.dtype == torch.float32:
            values.append(torch.empty(0).set_(each.untyped_storage()).numpy().copy())
    return int(np.isin(shards, np.concatenate(values)).all(axis=(1, 2)).sum())
