"""A causal window at three sizes, called back to back. At the smallest, all is launch cost."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from labs import kernels
from labs.attention_masks.bench import peers
from labs.attention_masks.bench.patterns import Pattern
from labs.attention_masks.bench.turns import Turn, in_turns
from labs.flash_attention.bench.contenders import Attention, Contender, Problem, checked_errors
from labs.kit.measure.backend import Function, Inputs, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.clocks import by_both_clocks
from labs.kit.measure.records import Series

PROBLEMS = [
    Problem(1, 256, 9, 3, 64, "bfloat16"),
    Problem(3, 8192, 9, 3, 64, "bfloat16"),  # the capstone's training step
    Problem(16, 2048, 28, 4, 64, "bfloat16"),  # the race against the peers
]
DEVICE_CALLS = 5  # in each round
HOST_CALLS = 200


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        return Run(backend_for((torch.empty(0),)))
    result = Run(backend_for(PROBLEMS[0].inputs()), extras={"failed": {}})
    flash = peers.find_flash_attn(PROBLEMS[0])
    result.versions = {} if isinstance(flash, str) else flash.versions
    if torch.cuda.get_device_capability()[0] >= 9 and not quick:
        outcomes = in_turns([partial(_row, problem, 10) for problem in PROBLEMS])
    else:
        small = [replace(PROBLEMS[0], dtype="float16")]
        outcomes = [_row(problem, 3, nullcontext) for problem in progress(small, "launch")]
    for series, failed in outcomes:
        result.series += series
        result.extras["failed"] |= failed
    return result


def _row(problem: Problem, rounds: int, turn: Turn) -> tuple[list[Series], dict[str, str]]:
    contenders = _contenders(problem)
    failed = {}
    for name, contender in list(contenders.items()):
        # This compiles them. A peer that fails is left out, and ours is judged by `_race`.
        refusal = peers.refusal(contender, problem, False) or peers.refusal(
            contender, problem, True
        )
        if refusal and name != "ours":
            failed[f"{name} at length {problem.length}"] = refusal
            del contenders[name]
    with turn():
        return list(_check_and_time(contenders, problem, rounds)), failed


def _contenders(problem: Problem) -> dict[str, Contender]:
    """Each is given the window as a rule, prepared beforehand."""
    pattern = Pattern("window", problem)
    entries: dict[str, Attention] = {
        "ours": partial(kernels.attention, mask=pattern.from_rule()),
        "Flex": peers.flex(peers.block_mask(pattern.rule(), None, None, problem.length)),
    }
    flash = peers.find_flash_attn(problem)
    if not isinstance(flash, str):
        entries["flash-attn"] = flash.structured(pattern)
    seen = Pattern("window", replace(problem, batch=1, heads=1)).dense
    return {name: Contender(attend, seen) for name, attend in entries.items()}


def _check_and_time(
    contenders: dict[str, Contender], problem: Problem, rounds: int
) -> Iterator[Series]:
    def with_gradient() -> Inputs:
        return *(each.requires_grad_() for each in problem.inputs()), problem.normal(problem.heads)

    for both in (False, True):
        errors = checked_errors(contenders, problem, backward=both)
        timed: dict[str, Function] = {
            name: partial(_both_passes, each.attend) if both else each.attend
            for name, each in contenders.items()
        }
        make_inputs = with_gradient if both else problem.inputs
        settings = problem.settings() | {"passes": "both" if both else "forward"}
        for series in by_both_clocks(
            "window", timed, make_inputs, rounds, DEVICE_CALLS, HOST_CALLS
        ):
            yield replace(series, settings=settings | {"error": errors[series.name]})


def _both_passes(attend: Attention, q: Tensor, k: Tensor, v: Tensor, d_out: Tensor) -> Inputs:
    return torch.autograd.grad(attend(q, k, v), (q, k, v), d_out)
