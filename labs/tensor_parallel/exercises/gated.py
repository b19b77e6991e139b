"""A fused gate and up matrix must be cut so that each gate stays with its unit."""

import numpy as np
from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.rank_checks import count_calls, explain_ranks, is_close
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw
from labs.tensor_parallel.exercises.shared import (
    WIDTH,
    column_indices,
    float64,
    mlp_case,
    one_all_reduce,
    partial_sums,
    require_the_sum,
)
from labs.tensor_parallel.observed import (
    ShardedOutput,
)


def bytes_all_reduced(draw: Draw) -> Derivable:
    tokens = draw(2048, 1024, 4096, 8192)
    width, hidden = draw((4096, 14336), (8192, 28672))
    size = 2 * tokens * width
    return Derivable(
        f"A gated MLP has a width of {width:,} and {hidden:,} hidden units. For {tokens:,} tokens "
        "in 16 bits, how large is the array that 8 ranks all-reduce in its forward pass?",
        BYTES,
        size,
        f"It is the output: {tokens:,} × {width:,} × 2 bytes = {show(size, BYTES)}. Neither the "
        "hidden units nor the ranks come into it.",
        mistakes=[
            (size / 8, "A partial sum is as large as the whole output."),
            (2 * tokens * hidden, "The hidden units never leave their rank."),
            (size * 1.75, "That is what a rank sends. The question asks for the array."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [mlp_case(rng, ranks, hidden=12, w1=(WIDTH, 24)) for ranks in (2, 3)]


def judge(case: Case, run: Ranks[ShardedOutput]) -> None:
    x, gate_up, down = float64(case, "x", "w1", "w2")
    ranks = case.inputs["count"]
    hidden = len(down)
    gate, up = np.split(x @ gate_up, 2, 1)
    silu = gate / (1 + np.exp(-gate))
    partials = partial_sums(silu * up, down, ranks)
    for rank, result in enumerate(run["ranks"]):
        columns = column_indices(result["pieces"][0], gate_up)
        rows = column_indices(result["pieces"][1].T, down.T)
        if len(rows) != hidden // ranks:
            raise Mistake(f"Rank {rank} has {len(rows)} hidden units, and not {hidden // ranks}.")
        if len(columns) != 2 * len(rows):
            raise Mistake(
                f"Rank {rank} has {len(columns)} columns of `gate_up`. Its {len(rows)} hidden "
                f"units need {2 * len(rows)}: a gate and an up for each."
            )
        are_plain_cuts = -1 not in columns + rows
        if are_plain_cuts and not is_close(result["y"], partials.sum(0)):
            _require_matching_units(rank, columns, rows, hidden)
    require_the_sum([result["y"] for result in run["ranks"]], partials, {})


def _require_matching_units(rank: int, columns: list[int], rows: list[int], hidden: int) -> None:
    """`columns` are this rank's of `gate_up`, and `rows` are its rows of `down`."""
    half = len(columns) // 2
    gates = columns[:half]
    ups = columns[half:]
    if min(gates) >= hidden > max(ups):
        raise Mistake("Gate and up are swapped. `forward` takes the first half as the gate.")
    if max(ups) < hidden or min(gates) >= hidden:
        raise Mistake(
            f"Rank {rank} has columns {columns} of `gate_up`, and the gate's are 0 to "
            f"{hidden - 1}. So it multiplies one matrix by itself. Cut gate and up apart first."
        )
    if [column - hidden for column in ups] != gates:
        raise Mistake(
            f"Rank {rank} multiplies columns {gates} by {ups}. Column j of the gate goes with "
            f"column j + {hidden}."
        )
    if gates != rows:
        raise Mistake(
            f"Rank {rank} has hidden units {gates}, and rows {rows} of `down`. It needs the "
            "same units from both."
        )


def explain(case: Case, failure: Failure) -> str | None:
    if "cannot be multiplied" in failure.message:
        width = case.inputs["x"].shape[1]
        share = len(case.inputs["w2"]) // case.inputs["count"]
        return (
            f"{failure.message} `shard` should give {width}×{2 * share} of `gate_up` and "
            f"{share}×{width} of `down`. To cut or join columns, `chunk` and `cat` need `dim=1`."
        )
    return explain_ranks(case, failure)


EXERCISE = Exercise(
    name="gated",
    position=4,
    title="Keep each gate with its unit",
    question=bytes_all_reduced,
    cases=cases,
    harness=Call("shard_and_forward"),
    judge=judge,
    budget=one_all_reduce,
    explain=explain,
    counts=count_calls,
    hints=(
        "A rank's shard must look like a small `gate_up`: its gates, and then its ups.",
        "Cut `gate_up` into its two matrices. Take this rank's columns of each, and join those "
        "with `torch.cat`.",
        "`torch.cat([gate.chunk(ranks, dim=1)[rank], up.chunk(ranks, dim=1)[rank]], dim=1)`",
    ),
    example=WrongAnswer(
        "This answer joins the two halves in the other order.",
        "gate, up = gate_up",
        "up, gate = gate_up",
    ),
)
