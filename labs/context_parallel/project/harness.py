"""Runs both passes of the learner's attention, on real gloo ranks."""

from types import ModuleType

import numpy as np
import torch
import torch.distributed as dist

from labs.context_parallel.harness import blocks, prepare
from labs.context_parallel.observed import BothPasses
from labs.kit.child import messages, ranks
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Ranks
from labs.kit.child.rank_meter import metered, preload
from labs.kit.child.torch_trace import as_array
from labs.kit.child.worker import defined

__all__ = ["blocks", "preload", "prepare", "window"]


def window(
    answer: ModuleType, lengths: list[int], width: int, d_out: np.ndarray, **shards: np.ndarray
) -> Ranks[BothPasses]:
    call = defined(answer, "window_attention")

    def work(rank: int) -> BothPasses:
        dist.all_reduce(torch.zeros(1))  # NCCL needs every rank in a group's first call
        messages.journal().note("step")
        inputs = {name: torch.tensor(each[rank]).requires_grad_() for name, each in shards.items()}
        with metered() as meter, meter.step():
            out = call(*inputs.values(), list(lengths), width)
            forward_events = len(messages.journal().events)
            if isinstance(out, torch.Tensor) and out.shape == d_out.shape[1:] and out.requires_grad:
                out.backward(torch.tensor(d_out[rank]))
        tensors = {"out": as_array(out, "The result", d_out.shape[1:])}
        for name, x in inputs.items():
            if not torch.equal(x, torch.tensor(shards[name][rank])):
                raise Stop(f"`{name}` has been changed. The caller may need it again.")
            if x.grad is None:
                raise Stop(
                    f"No gradient reaches `{name}`. Autograd sees into neither `attend` nor a "
                    "message, so both passes belong in a `torch.autograd.Function`."
                )
            tensors[f"d_{name}"] = as_array(x.grad, f"The gradient of `{name}`", x.shape)
        return {"tensors": tensors, "step": meter.steps[0], "forward_events": forward_events}

    return ranks.graded(len(d_out), work)
