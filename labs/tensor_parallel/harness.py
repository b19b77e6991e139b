"""Runs the learner's split layers on real gloo ranks, each of which notes what it sends."""

from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.fx.experimental.symbolic_shapes  # `backward` would import it again on every rank
from torch import Tensor

from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.torch_trace import as_array
from labs.kit.child.worker import defined

Seen = dict[str, Any]


def prepare(on_device: bool) -> None:
    messages.install()


def _pieces(result: Any, count: int) -> list[Tensor]:
    tensors = isinstance(result, tuple | list) and all(isinstance(each, Tensor) for each in result)
    if not tensors or len(result) != count or any(each.ndim != 2 for each in result):
        raise Stop(f"`shard` should return {count} matrices.")
    return list(result)


def _shards(w1: np.ndarray, w2: np.ndarray, rank: int, count: int) -> list[Tensor]:
    return [torch.tensor(np.split(w1, count, 1)[rank]), torch.tensor(np.split(w2, count)[rank])]


def split(answer: ModuleType, w1: np.ndarray, w2: np.ndarray, count: int) -> Seen:
    """Cutting needs no messages, so one process stands for each rank in turn."""
    shard, shards = defined(answer, "shard"), []
    for rank in range(count):
        try:
            pieces = _pieces(shard(torch.tensor(w1), torch.tensor(w2), rank, count), 2)
        except ValueError as error:
            return {"refusal": str(error)}
        shards.append([each.numpy() for each in pieces])
    return {"shards": shards}


def mlp(answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, count: int) -> Seen:
    forward = defined(answer, "forward")

    def work(rank: int) -> Seen:
        y = forward(torch.tensor(x), *_shards(w1, w2, rank, count))
        return {"y": as_array(y, "The result", x.shape)}

    return ranks.graded(count, work)


def bias(answer: ModuleType, count: int, **given: np.ndarray) -> Seen:
    forward = defined(answer, "forward")

    def work(rank: int) -> Seen:
        x, b1, b2 = (torch.tensor(given[name]) for name in ("x", "b1", "b2"))
        w1, w2 = _shards(given["w1"], given["w2"], rank, count)
        return {"y": as_array(forward(x, w1, b1, w2, b2), "The result", given["x"].shape)}

    return ranks.graded(count, work)


def gated(answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, count: int) -> Seen:
    shard, forward = defined(answer, "shard"), defined(answer, "forward")

    def work(rank: int) -> Seen:
        pieces = _pieces(shard(torch.tensor(w1), torch.tensor(w2), rank, count), 2)
        y = as_array(forward(torch.tensor(x), *pieces), "The result", x.shape)
        return {"y": y, "pieces": [each.numpy() for each in pieces]}

    return ranks.graded(count, work)


def heads(answer: ModuleType, x: np.ndarray, weights: list, dim: int, count: int) -> Seen:
    shard, forward = defined(answer, "shard"), defined(answer, "forward")

    def work(rank: int) -> Seen:
        pieces = _pieces(shard(list(map(torch.tensor, weights)), dim, rank, count), 4)
        seen: Seen = {"pieces": [each.numpy() for each in pieces]}
        query, key, value = (each.shape[1] for each in pieces[:3])
        if key and key == value and key % dim == query % key == 0:  # or else the judge says why
            seen["y"] = as_array(forward(torch.tensor(x), pieces, dim), "The result", x.shape)
        return seen

    return ranks.graded(count, work)


def backward(answer: ModuleType, count: int, **given: np.ndarray) -> Seen:
    function = defined(answer, "mlp")

    def work(rank: int) -> Seen:
        leaves = [torch.tensor(given["x"]), *_shards(given["w1"], given["w2"], rank, count)]
        y = function(*(each.requires_grad_() for each in leaves))
        seen = {"y": as_array(y, "The result", given["x"].shape)}
        y.backward(torch.tensor(given["d_y"]))
        for name, leaf in zip(("x", "w1", "w2"), leaves, strict=True):
            seen[f"d_{name}"] = as_array(leaf.grad, f"The gradient of {name}", leaf.shape)
        return seen

    return ranks.graded(count, work)


def sequence(answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, count: int) -> Seen:
    block = defined(answer, "block")

    def work(rank: int) -> Seen:
        own = np.split(x, count)[rank]
        normed: list[int] = []

        def counting(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            normed.append(len(x))
            return torch.nn.functional.layer_norm(x, *args, **kwargs)

        vars(answer)["layer_norm"] = counting
        y = block(torch.tensor(own), *_shards(w1, w2, rank, count))
        return {"y": as_array(y, "The result", own.shape), "normed": sum(normed)}

    return ranks.graded(count, work)
