"""Runs the learner's routing on small tensors, their kernel in the emulator, and ranks on gloo."""

import operator
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labs.experts import looping
from labs.experts.host_waits import noting_waits
from labs.experts.observed import (
    Exchanged,
    ExpertCall,
    GroupedTrace,
    Kept,
    LayerRun,
    Loss,
    Parameters,
    Placed,
    Routed,
    Sorted,
)
from labs.experts.passes import both_passes, own_weights
from labs.kit.child import messages, ranks
from labs.kit.child.formula import formula as formula
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Ranks
from labs.kit.child.torch_trace import as_array, as_arrays
from labs.kit.child.triton import trace
from labs.kit.child.worker import as_number, defined


def prepare(on_device: bool) -> None:
    trace.prepare(on_device)
    messages.install()


def count_parameters(answer: ModuleType, **sizes: int) -> Parameters:
    counts = defined(answer, "layer_parameters")(*sizes.values())
    if not isinstance(counts, tuple | list) or len(counts) != 2:
        raise Stop("`layer_parameters` should return two numbers: total and active.")
    total, active = (as_number(count, "layer_parameters") for count in counts)
    return {"total": total, "active": active}


def _gradient(output: Tensor, leaf: Tensor, d_output: Tensor | None = None) -> np.ndarray | None:
    if output.requires_grad:
        output.backward(d_output)
    return None if leaf.grad is None else leaf.grad.numpy()


def route(
    answer: ModuleType, logits: np.ndarray, top_k: int, renormalise: bool, d_gates: np.ndarray
) -> Routed:
    """`d_gates` has a column for every expert, since a token's choices may come in any order."""
    leaf = torch.tensor(logits, requires_grad=True)
    returned = defined(answer, "route")(leaf, top_k, renormalise)
    shape = (len(logits), top_k)
    gates, chosen = as_arrays(returned, "route", {"gates": shape, "chosen": shape}).values()
    if chosen.dtype.kind != "i" or not ((chosen >= 0) & (chosen < logits.shape[1])).all():
        raise Stop("`chosen` should hold experts' numbers, as integers. Return the gates first.")
    d_chosen = torch.tensor(np.take_along_axis(d_gates, chosen, 1))
    return {"gates": gates, "chosen": chosen, "d_logits": _gradient(returned[0], leaf, d_chosen)}


def _checked_call(rows: Any, weights: Tensor, ends: Any) -> ExpertCall:
    """What `labs.kernels.grouped_matmul` asks of its arguments."""
    call: ExpertCall = {
        "rows": as_array(rows, "`rows`", (*getattr(rows, "shape", ())[:1], weights.shape[1])),
        "ends": as_array(ends, "`ends`", weights.shape[:1]),
    }
    if ends.dtype != torch.int32:
        raise Stop(f"`ends` should be int32, and it is {ends.dtype}.")
    edges = [0, *ends.tolist(), len(rows)]
    if edges != sorted(edges):
        raise Stop(
            f"`ends` is {edges[1:-1]}. It should be a running sum, which never falls, and never "
            f"passes the {len(rows)} rows."
        )
    return call


def sort(
    answer: ModuleType, x: np.ndarray, gates: np.ndarray, chosen: np.ndarray, weights: np.ndarray
) -> Sorted:
    matrices = torch.tensor(weights)
    calls = []

    def run_experts(rows: Tensor, ends: Tensor) -> Tensor:
        calls.append(_checked_call(rows, matrices, ends))
        return looping.grouped_matmul(rows, matrices, ends).tanh()

    tensors = map(torch.tensor, (x, gates, chosen))
    with noting_waits(answer) as waits:
        y = defined(answer, "moe")(*tensors, len(weights), run_experts)
    return {"y": as_array(y, "The result", x.shape), "calls": calls, "waits": waits}


def keep(answer: ModuleType, chosen: np.ndarray, experts: int, capacity: int) -> Kept:
    returned = defined(answer, "kept")(torch.tensor(chosen), experts, capacity)
    kept = as_array(returned, "The result", chosen.shape)
    if kept.dtype != bool:
        raise Stop(f"The result should be True or False for each choice, and it is {kept.dtype}.")
    return {"kept": kept}


def balance(answer: ModuleType, logits: np.ndarray, top_k: int) -> Loss:
    leaf = torch.tensor(logits, requires_grad=True)
    loss = defined(answer, "balance_loss")(leaf, top_k)
    return {"loss": float(as_array(loss, "The loss", ())), "d_logits": _gradient(loss, leaf)}


def trace_grouped(answer: ModuleType, **inputs: Any) -> GroupedTrace:
    grouped_matmul = defined(answer, "grouped_matmul")
    waits = []

    def watched(*arguments: Any) -> None:
        with noting_waits(answer) as noted:
            grouped_matmul(*arguments)
        waits.extend(noted)

    out = np.full((len(inputs["x"]), inputs["weights"].shape[2]), np.nan, np.float16)
    traced, _ = trace.trace_launcher(watched, inputs, {"out": out})
    return {"launches": traced["launches"], "waits": waits}


def exchange(
    answer: ModuleType, counts: np.ndarray, rows: list[np.ndarray], d_arrived: list[np.ndarray]
) -> Ranks[Exchanged]:
    """Rank i has `counts[i, j]` rows for rank j."""
    dispatch = defined(answer, "dispatch")

    def work(rank: int) -> Exchanged:
        leaf = torch.tensor(rows[rank], requires_grad=True)
        arrived = dispatch(leaf, torch.tensor(counts[rank]))
        values = as_array(arrived, "What arrives", d_arrived[rank].shape)
        # Not contiguous, as when the next layer has transposed what arrived.
        gradient = torch.tensor(d_arrived[rank]).T.contiguous().T
        return {"arrived": values, "d_rows": _gradient(arrived, leaf, gradient)}

    return ranks.graded(len(counts), work)


def layer(
    answer: ModuleType,
    x: list[np.ndarray],
    d_y: list[np.ndarray],
    weights: dict[str, np.ndarray],
    top_k: int,
    renormalise: bool,
) -> Ranks[LayerRun]:
    moe = defined(answer, "moe")

    def work(rank: int) -> LayerRun:
        calls = []

        def grouped_matmul(rows: Tensor, matrices: Tensor, ends: Tensor) -> Tensor:
            calls.append(_checked_call(rows, matrices, ends))
            return looping.grouped_matmul(rows, matrices, ends)

        passes = both_passes(
            lambda leaves: moe(*leaves.values(), top_k, renormalise, grouped_matmul),
            {"x": x[rank]} | own_weights(weights, rank, len(x)),
            d_y[rank],
        )
        return {"y": passes["y"], "gradients": passes["gradients"], "calls": calls}

    return ranks.graded(len(x), work)


def place(answer: ModuleType, loads: list[int], count: int) -> Placed:
    returned = defined(answer, "place")(list(loads), count)
    try:
        placed = [list(held) for held in returned]
    except TypeError:
        raise Stop("`place` should return a list of experts for each rank.") from None
    try:
        return {"placed": [list(map(operator.index, held)) for held in placed]}
    except TypeError:
        raise Stop("`place` should give each expert by its number, as an integer.") from None


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    # It can reach answers, so a graded run never has it.
    from labs.experts.bench.on_device import summary

    return {"summary": summary(answer)}
