"""What several exercises use. Every rank holds different values, so that no mix-up can hide."""

import math

import numpy as np
from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import (
    bytes_sent,
    compare,
    events,
    explain_ranks,
    require_only_messages,
)
from labs.ring_allreduce.contributions import times_added
from labs.ring_allreduce.observed import Array

CHUNK = 36  # more than ranks², so that what was added into a chunk can be told from its values
NOTATION = "(B2 means chunk B as rank 2 first had it.)"


def ranks_label(ranks: int) -> str:
    return "1 rank" if ranks == 1 else f"{ranks} ranks"


def chunked_cases(rng: Generator) -> list[Case]:
    """Each rank's array has a chunk for every rank."""
    return [
        Case(ranks_label(ranks), {"arrays": normal(rng, ranks, ranks, CHUNK)})
        for ranks in (3, 1, 2, 5, 4)
    ]


def batches(rng: Generator, ranks: int, inputs: int, outputs: int) -> dict[str, np.ndarray]:
    """For each rank, a batch and the gradient of its output."""
    return {"xs": normal(rng, ranks, 5, inputs), "d_outs": normal(rng, ranks, 5, outputs)}


def float64(case: Case, name: str) -> np.ndarray:
    return case.inputs[name].astype(np.float64)


def what_was_added(
    arrays: np.ndarray, got: np.ndarray, want: np.ndarray, rank: int, chunk: int
) -> np.ndarray:
    """What went into a wrong chunk. One that is no sum of chunks gets expected beside actual."""
    times = times_added(arrays, got)
    if times is None:
        compare(f"chunks[{chunk}]", got, want, {}, rank)
    assert times is not None
    return times


def judge_sum(case: Case, run: Ranks[Array]) -> None:
    """Every rank must end with the sum of all the arrays."""
    require_only_messages(run)
    arrays = float64(case, "arrays")
    ranks = len(arrays)
    want = arrays.sum(0)
    left_over = want.size % ranks
    in_a_chunk = (np.arange(want.size) < want.size - left_over).reshape(want.shape)
    for rank, result in enumerate(run["ranks"]):
        wrong_outputs = {
            "`x` is as it was. Did you sum a copy? Padding makes one, and so does `x = x + y`.": (
                arrays[rank]
            ),
            f"The last {left_over} of the {want.size} entries are in no chunk, and were never "
            "summed.": np.where(in_a_chunk, want, arrays[rank]),
            "That is the average. An all-reduce gives the sum.": want / ranks,
        }
        compare("x", result["x"], want, wrong_outputs, rank)


def ring_budget(case: Case, run: Ranks[Array], laps: int = 1) -> str:
    """A lap is ranks − 1 steps, in each of which a rank sends one chunk to the next."""
    arrays = case.inputs["arrays"]
    ranks = len(arrays)
    chunk_bytes = math.ceil(arrays[0].size / ranks) * arrays.itemsize
    steps = laps * (ranks - 1)
    for rank, result in enumerate(run["ranks"]):
        sends = events(result, "send")
        neighbour = (rank + 1) % ranks
        for send in sends:
            if send["peer"] != neighbour:
                raise Mistake(
                    f"Rank {rank} sends to rank {send['peer']}. On a ring, its only link goes to "
                    f"rank {neighbour}.",
                    send["line"],
                )
        if len(sends) > steps:
            raise Mistake(f"Rank {rank} sends {len(sends)} messages, and {steps} are enough.")
        largest = max((send["bytes"] for send in sends), default=0)
        if largest > chunk_bytes:
            raise Mistake(
                f"Rank {rank} sends {largest} bytes at once, and even chunks have at most "
                f"{chunk_bytes}. Every step is as slow as its largest message."
            )
    most = max(bytes_sent(result) for result in run["ranks"])
    return f"No rank sends more than {most:,} bytes, of {steps * chunk_bytes:,} allowed."


def explain_ring(case: Case, failure: Failure) -> str | None:
    if "no_rank" in failure.facts:
        return f"{failure.message} To go round a ring, use `% ranks`."
    return explain_ranks(case, failure)
