"""Runs the learner's stages on real gloo ranks, and carries out their schedules there."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.fx.experimental.symbolic_shapes  # `backward` would import it again on every rank
from torch import Tensor, nn

from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import defined
from labs.pipeline.actions import InvalidSchedule, read
from labs.pipeline.execution import execute, own_stages
from labs.pipeline.simulation import simulate

Seen = dict[str, Any]


def prepare(on_device: bool) -> None:
    messages.install()


def _layers(weights: np.ndarray) -> tuple[nn.Module, Callable[[], Seen]]:
    """The learner's module, and apart from it, what reports how it was used."""
    parameter = nn.Parameter(torch.tensor(weights))
    rows: list[int] = []
    held: set[int] = set()  # forward passes that await their backward pass
    peaks = [0]

    class Layers(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weights = parameter

        def forward(self, x: Tensor) -> Tensor:
            call = len(rows)
            rows.append(len(x))
            for w in self.weights:
                x = torch.tanh(x @ w)
            if x.grad_fn is not None:
                held.add(call)
                peaks.append(len(held))
                x.grad_fn.register_prehook(lambda _grads: held.discard(call))
            return x

    def seen() -> Seen:
        grads = None if parameter.grad is None else parameter.grad.numpy()
        return {"grads": grads, "rows": rows, "held": max(peaks)}

    return Layers(), seen


def stage(answer: ModuleType, weights: np.ndarray, batch: np.ndarray, target: np.ndarray) -> Seen:
    step, count = defined(answer, "step"), len(weights)

    def work(rank: int) -> Seen:
        layers, seen = _layers(weights[rank : rank + 1])
        step(layers, torch.tensor(batch * (rank == 0)), torch.tensor(target * (rank == count - 1)))
        return seen()

    return ranks.graded(count, work)


def accumulate(
    answer: ModuleType, weights: np.ndarray, batch: np.ndarray, target: np.ndarray, count: int
) -> Seen:
    model, seen = _layers(weights)
    defined(answer, "gradients")(model, torch.tensor(batch), torch.tensor(target), count)
    return seen()


def _scheduled(split: bool) -> Callable[..., Seen]:
    def run(answer: ModuleType, sizes: list[int], **model: np.ndarray) -> Seen:
        """`sizes` are the arguments after `rank`: stages, microbatches, and perhaps chunks."""
        count, microbatches, chunks = [*sizes, 1][:3]
        written = [defined(answer, "schedule")(rank, *sizes) for rank in range(count)]
        try:
            schedule = read(written, microbatches, chunks, split)
            simulate(schedule)
        except InvalidSchedule as error:
            raise Stop(str(error)) from None
        weights, batch, target = map(torch.tensor, model.values())

        def work(rank: int) -> Seen:
            stages = own_stages(weights, chunks)
            execute(schedule[rank], stages, batch, target)
            return {"grads": np.stack([torch.stack(each.grads).numpy() for each in stages])}

        return ranks.graded(count, work) | {"schedule": schedule}

    return run


gpipe = one_f_one_b = interleaved = _scheduled(split=False)
zero_bubble = _scheduled(split=True)


def balance(answer: ModuleType, times: list[int], stages: int) -> Seen:
    runs = defined(answer, "cut")(list(times), stages)
    try:
        return {"runs": [list(map(float, run)) for run in runs]}
    except (TypeError, ValueError):
        raise Stop("`cut` should return a list of times for each stage.") from None
