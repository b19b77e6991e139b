"""The first bias is split with the hidden units. The second is added once, after the sum."""

import re

import numpy as np
from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.rank_checks import count_calls, explain_ranks
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.tensor_parallel.exercises.shared import (
    WIDTH,
    float64,
    mlp_case,
    one_all_reduce,
    partial_sums,
    relu,
    require_the_sum,
)
from labs.tensor_parallel.observed import (
    Output,
)


def with_a_bias(draw: Draw) -> Derivable:
    ranks = draw(4, 8, 3, 6)
    bias = draw(5, 2, 3, 7)
    return Derivable(
        f"An entry of y should be 100, of which {bias} comes from the output's bias. Each of "
        f"{ranks} ranks adds the bias to its partial sum, before the all-reduce. What comes out?",
        COUNT,
        100 + (ranks - 1) * bias,
        f"The products come to {100 - bias}, and the bias is added {ranks} times: {100 - bias} + "
        f"{ranks} × {bias} = {100 + (ranks - 1) * bias}.",
        mistakes=[
            (100, "The all-reduce adds up everything that it is given."),
            (100 + ranks * bias, "The 100 already has the bias in it once."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [mlp_case(rng, ranks, hidden=15, b1=(15,), b2=(WIDTH,)) for ranks in (3, 5)]


def judge(case: Case, run: Ranks[Output]) -> None:
    x, w1, b1, w2, b2 = float64(case, "x", "w1", "b1", "w2", "b2")
    ranks = case.inputs["count"]
    share = len(b1) // ranks
    hidden = relu(x @ w1 + b1)
    always_first = np.tile(b1[:share], ranks)
    overlapping = np.hstack([b1[rank : rank + share] for rank in range(ranks)])
    wrong_outputs = {
        f"Your `b2` was added once per rank, which is {ranks} times. Add it after the "
        "all-reduce.": hidden @ w2 + ranks * b2,
        "A rank's part of `b1` starts at `rank * size`.": relu(x @ w1 + overlapping) @ w2 + b2,
        "`b2` is missing.": hidden @ w2,
        "`b1` is missing.": relu(x @ w1) @ w2 + b2,
        "Both biases are missing.": relu(x @ w1) @ w2,
        "Every rank uses rank 0's part of `b1`.": relu(x @ w1 + always_first) @ w2 + b2,
        "`b1` is added after the ReLU, and belongs inside it.": (relu(x @ w1) + b1) @ w2 + b2,
    }
    outputs = [result["y"] for result in run["ranks"]]
    require_the_sum(outputs, partial_sums(hidden, w2, ranks) + b2 / ranks, wrong_outputs)


def explain(case: Case, failure: Failure) -> str | None:
    hidden = len(case.inputs["b1"])
    share = hidden // case.inputs["count"]
    clashing_sizes = re.findall(r"tensor [ab] \((\d+)\)", failure.message)
    if str(hidden) in clashing_sizes and str(share) in clashing_sizes:
        return (
            f"{failure.message} `b1` has an entry for all {hidden} hidden units, and this rank has "
            f"only {share} of them. Take its slice."
        )
    return explain_ranks(case, failure)


EXERCISE = Exercise(
    name="bias",
    position=3,
    title="Two biases, two places",
    question=with_a_bias,
    cases=cases,
    harness=Call("forward_only", arguments=["x", "w1", "b1", "w2", "b2"]),
    judge=judge,
    budget=one_all_reduce,
    explain=explain,
    counts=count_calls,
    hints=(
        "`b1` has an entry for each hidden unit. `b2` has one for each entry of the output.",
        "Slice `b1` as `w1` was sliced, and add it inside the ReLU. Add `b2` to the finished sum.",
        "`b1[rank * size : (rank + 1) * size]`, and `return y + b2`.",
    ),
    example=WrongAnswer(
        "This answer adds `b2` just where an `nn.Linear` would.",
        "hidden @ w2\n    dist.all_reduce(y)\n    return y + b2",
        "hidden @ w2 + b2\n    dist.all_reduce(y)\n    return y",
    ),
)
