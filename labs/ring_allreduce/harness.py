"""Runs the learner's code on real gloo ranks, each of which notes what it sends."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_array, as_arrays
from labs.kit.child.worker import defined

Seen = dict[str, Any]
MOST_DRAWN = 200  # numbers in an array whose every step is kept


def prepare(on_device: bool) -> None:
    messages.install()


def pass_along(answer: ModuleType, arrays: np.ndarray) -> Seen:
    function = defined(answer, "pass_along")

    def work(rank: int) -> Seen:
        outgoing = torch.tensor(arrays[rank])
        return {"x": as_array(function(outgoing), "The result", outgoing.shape)}

    return ranks.graded(len(arrays), work)


def _in_place(function: Callable[[Tensor], Any], arrays: np.ndarray) -> Seen:
    def work(rank: int) -> Seen:
        x = torch.tensor(arrays[rank])
        if x.numel() <= MOST_DRAWN:
            ranks.journal().annotate = lambda sent: {"sent": _copy(sent), "x": _copy(x)}
        function(x)
        return {"x": x.numpy()}

    return ranks.graded(len(arrays), work)


def _copy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().numpy().copy()


def reduce_scatter(answer: ModuleType, arrays: np.ndarray) -> Seen:
    return _in_place(defined(answer, "reduce_scatter"), arrays)


def all_gather(answer: ModuleType, arrays: np.ndarray) -> Seen:
    return _in_place(defined(answer, "all_gather"), arrays)


def all_reduce(answer: ModuleType, arrays: np.ndarray) -> Seen:
    return _in_place(defined(answer, "all_reduce"), arrays)


doubling = all_reduce


def fit(answer: ModuleType, **inputs: Any) -> Seen:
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
            ranks.journal().note("compute", layer=number)
            self.grad.copy_(x.T @ d_out)
            return d_out @ w.T

    return Layer()


def overlap(answer: ModuleType, weights: np.ndarray, xs: np.ndarray, d_outs: np.ndarray) -> Seen:
    backward = defined(answer, "backward")

    def work(rank: int) -> Seen:
        x, layers = torch.tensor(xs[rank]), []
        for number, w in enumerate(torch.tensor(weights)):
            layers.append(_layer(number, x, w))
            x = x @ w
        backward(list(layers), torch.tensor(d_outs[rank]))
        grads = [as_array(each.grad, "`layer.grad`", weights[0].shape) for each in layers]
        return {"grads": np.stack(grads)}

    return ranks.graded(len(xs), work)


def sharded(answer: ModuleType, shards: np.ndarray, xs: np.ndarray, d_outs: np.ndarray) -> Seen:
    forward, backward = defined(answer, "forward"), defined(answer, "backward")

    def work(rank: int) -> Seen:
        x, shard, d_out = (torch.tensor(each[rank]) for each in (xs, shards, d_outs))
        out = as_array(forward(x, shard), "The result of `forward`", d_out.shape)
        shapes = {"d_x": x.shape, "d_shard": shard.shape}
        return {"out": out} | as_arrays(backward(x, shard, d_out), "backward", shapes)

    return ranks.graded(len(xs), work)
