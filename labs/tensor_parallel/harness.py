"""Runs the learner's split layers on real gloo ranks, each of which notes what it sends."""

from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.fx.experimental.symbolic_shapes  # `backward` would import it again on every rank
from torch import Tensor

from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Ranks
from labs.kit.child.torch_trace import as_array
from labs.kit.child.worker import defined
from labs.tensor_parallel.observed import (
    Gradients,
    Heads,
    Output,
    ShardedOutput,
    Split,
)


def prepare(on_device: bool) -> None:
    messages.install()


def _matrices(result: Any, count: int) -> list[Tensor]:
    """What the learner's `shard` returned."""
    has_that_many = isinstance(result, tuple | list) and len(result) == count
    if not has_that_many or not all(isinstance(each, Tensor) and each.ndim == 2 for each in result):
        raise Stop(f"`shard` should return {count} matrices.")
    return list(result)


def _shards(w1: np.ndarray, w2: np.ndarray, rank: int, count: int) -> list[Tensor]:
    columns = np.split(w1, count, axis=1)[rank]
    rows = np.split(w2, count, axis=0)[rank]
    return [torch.tensor(columns), torch.tensor(rows)]


def shard_only(answer: ModuleType, w1: np.ndarray, w2: np.ndarray, count: int) -> Split:
    """Cutting needs no messages, so one process stands for each rank in turn."""
    shard = defined(answer, "shard")
    shards = []
    for rank in range(count):
        try:
            pieces = _matrices(shard(torch.tensor(w1), torch.tensor(w2), rank, count), 2)
        except ValueError as error:
            return {"refusal": str(error)}
        shards.append([piece.numpy() for piece in pieces])
    return {"shards": shards}


def forward_only(
    answer: ModuleType, arguments: list[str], count: int, **arrays: np.ndarray
) -> Ranks[Output]:
    """`forward` gets the arrays named in `arguments`: its shards of w1 and w2, and others whole."""
    forward = defined(answer, "forward")

    def work(rank: int) -> Output:
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        tensors["w1"], tensors["w2"] = _shards(arrays["w1"], arrays["w2"], rank, count)
        y = forward(*(tensors[name] for name in arguments))
        return {"y": as_array(y, "The result", arrays["x"].shape)}

    return ranks.graded(count, work)


def shard_and_forward(
    answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, count: int
) -> Ranks[ShardedOutput]:
    shard = defined(answer, "shard")
    forward = defined(answer, "forward")

    def work(rank: int) -> ShardedOutput:
        pieces = _matrices(shard(torch.tensor(w1), torch.tensor(w2), rank, count), 2)
        y = as_array(forward(torch.tensor(x), *pieces), "The result", x.shape)
        return {"y": y, "pieces": [piece.numpy() for piece in pieces]}

    return ranks.graded(count, work)


def attention(
    answer: ModuleType, x: np.ndarray, weights: list[np.ndarray], dim: int, count: int
) -> Ranks[Heads]:
    shard = defined(answer, "shard")
    forward = defined(answer, "forward")

    def work(rank: int) -> Heads:
        whole = [torch.tensor(w) for w in weights]
        pieces = _matrices(shard(whole, dim, rank, count), 4)
        result: Heads = {"pieces": [piece.numpy() for piece in pieces]}
        if _fit_together(pieces, dim):  # or else the judge says why not
            result["y"] = as_array(forward(torch.tensor(x), pieces, dim), "The result", x.shape)
        return result

    return ranks.graded(count, work)


def _fit_together(pieces: list[Tensor], dim: int) -> bool:
    query, key, value = (piece.shape[1] for piece in pieces[:3])
    return key > 0 and key == value and key % dim == 0 and query % key == 0


def both_passes(
    answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, d_y: np.ndarray, count: int
) -> Ranks[Gradients]:
    mlp = defined(answer, "mlp")

    def work(rank: int) -> Gradients:
        leaves = [torch.tensor(x), *_shards(w1, w2, rank, count)]
        y = mlp(*(leaf.requires_grad_() for leaf in leaves))
        output = as_array(y, "The result", x.shape)
        y.backward(torch.tensor(d_y))
        d_x, d_w1, d_w2 = (
            as_array(leaf.grad, f"The gradient of {name}", leaf.shape)
            for name, leaf in zip(("x", "w1", "w2"), leaves, strict=True)
        )
        return {"y": output, "d_x": d_x, "d_w1": d_w1, "d_w2": d_w2}

    return ranks.graded(count, work)


def split_tokens(
    answer: ModuleType, x: np.ndarray, w1: np.ndarray, w2: np.ndarray, count: int
) -> Ranks[Output]:
    """Each rank's `block` is given only its own tokens."""
    block = defined(answer, "block")

    def work(rank: int) -> Output:
        own = np.split(x, count)[rank]
        unnormed = np.sort(own, axis=None)

        def is_x(sent: Tensor) -> dict[str, bool]:
            values = np.sort(sent.detach().float().numpy(), axis=None)
            return {"is_x": np.array_equal(values, unnormed)}

        messages.journal().annotate = is_x
        y = block(torch.tensor(own), *_shards(w1, w2, rank, count))
        return {"y": as_array(y, "The result", own.shape)}

    return ranks.graded(count, work)
