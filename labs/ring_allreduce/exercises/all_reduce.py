"""A reduce-scatter and then an all-gather, on an array that the ranks do not divide."""

import math

from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import count_messages
from labs.kit.quantities import MIB, TIME
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce import costs
from labs.ring_allreduce.exercises.shared import (
    explain_ring,
    judge_sum,
    ranks_label,
    ring_budget,
)
from labs.ring_allreduce.observed import Array


def ring_time(draw: Draw) -> Derivable:
    size = draw(8, 2, 4, 6)
    ranks = draw(4, 8)
    latency = draw(3, 5)
    cost = costs.ring_cost(size * MIB, ranks, latency)
    steps = 2 * (ranks - 1)
    moving = cost.time_us - steps * latency
    return Derivable(
        f"{ranks} ranks all-reduce {size} MiB on a ring whose links have a latency of {latency} µs "
        "and a bandwidth of 100 GB/s. How long does it take?",
        TIME,
        cost.time_us / 1e6,
        f"{steps} messages wait {steps * latency} µs. They carry {cost.bytes_sent:,.0f} bytes, "
        f"which take {moving:.1f} µs. Together that is {cost.time_us:.1f} µs.",
        mistakes=[
            (moving / 1e6, "That is the bytes alone. Add the latencies."),
            ((moving + latency) / 1e6, "Every step pays the latency again."),
            (cost.time_us / 2e6, "That is one of the two halves."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    sizes = [(3, [10]), (1, [5]), (2, [6]), (4, [2]), (4, [9]), (5, [3, 7, 4])]
    return [
        Case(f"{ranks_label(ranks)}, shape {shape}", {"arrays": normal(rng, ranks, *shape)})
        for ranks, shape in sizes
    ]


def budget(case: Case, run: Ranks[Array]) -> str:
    return ring_budget(case, run, laps=2)


def explain(case: Case, failure: Failure) -> str | None:
    ranks = len(case.inputs["arrays"])
    entries = case.inputs["arrays"][0].size
    pieces = math.ceil(entries / math.ceil(entries / ranks))
    if "IndexError: tuple" in failure.message and pieces < ranks:
        return (
            f"{failure.message} Note that `chunk` and `split` cut {entries} entries into only "
            f"{pieces} pieces, for {ranks} ranks."
        )
    return explain_ring(case, failure)


EXERCISE = Exercise(
    name="all_reduce",
    position=4,
    title="Any length on any ring",
    question=ring_time,
    cases=cases,
    harness=Call("in_place", function="all_reduce"),
    judge=judge_sum,
    budget=budget,
    explain=explain,
    counts=count_messages,
    hints=(
        "The chunks need not be equal, so long as all ranks cut them alike.",
        "`flat.tensor_split(ranks)` always gives `ranks` views, which differ in size by one "
        "at most. Then `incoming` must follow the size of `target`.",
        "`incoming = torch.empty_like(target)`",
    ),
    example=WrongAnswer(
        "This answer cuts the chunks well, and receives them all into a buffer of one size.",
        "torch.empty_like(target)",
        "torch.empty_like(chunks[0])",
    ),
)
