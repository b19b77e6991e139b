"""The finished sums go once more round the ring, and replace what they find."""

import numpy as np

from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.rank_checks import count_messages, is_close, require_only_messages
from labs.kit.quantities import BYTES, MIB, show
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce import costs
from labs.ring_allreduce.contributions import as_sum, letter
from labs.ring_allreduce.exercises.shared import (
    NOTATION,
    chunked_cases,
    explain_ring,
    float64,
    ring_budget,
    what_was_added,
)
from labs.ring_allreduce.figures import pictures
from labs.ring_allreduce.observed import Array


def bytes_sent(draw: Draw) -> Derivable:
    size = draw(8, 16, 24, 40)
    ranks = draw(4, 8)
    sent = costs.ring_cost(size * MIB, ranks).bytes_sent
    return Derivable(
        f"{ranks} ranks each have an array of {size} MiB. They do a reduce-scatter, and then an "
        "all-gather. How much does one rank send?",
        BYTES,
        sent,
        f"A chunk is {size / ranks:g} MiB, and each half has {ranks - 1} steps: "
        f"2 × {ranks - 1} × {size / ranks:g} MiB = {show(sent, BYTES)}.",
        mistakes=[
            (sent / 2, "That is one of the two halves."),
            (2 * size * MIB, "Each half has n − 1 steps: one chunk is already where it belongs."),
            (sent * ranks, "That is all the ranks together."),
        ],
    )


def judge(case: Case, run: Ranks[Array]) -> None:
    require_only_messages(run)
    arrays = float64(case, "arrays")
    for rank, result in enumerate(run["ranks"]):
        for chunk, got in enumerate(result["x"]):
            want = arrays[chunk, chunk]
            if is_close(got, want):
                continue
            times = what_was_added(arrays, got, want, rank, chunk)
            raise Mistake(
                f"Chunk {letter(chunk)} should be {letter(chunk)}{chunk} everywhere, and on rank "
                f"{rank} it is {as_sum(times)}. {NOTATION} {_cause(times, rank, chunk)}"
            )


def _cause(times: np.ndarray, rank: int, chunk: int) -> str:
    if times.sum() > 1:
        return "An all-gather adds nothing. Replace the chunk."
    if times[rank, chunk]:
        return "Nothing was ever received into it."
    if not times[:, chunk].any():
        return "Receive into the same chunk that your neighbour sent, and send that one next."
    return "A rank passed on a chunk before it had the right one. Begin with your own, and go down."


EXERCISE = Exercise(
    name="all_gather",
    position=3,
    title="Hand the sums round",
    question=bytes_sent,
    cases=chunked_cases,
    harness=Call("in_place", function="all_gather"),
    judge=judge,
    budget=ring_budget,
    explain=explain_ring,
    counts=count_messages,
    picture=pictures.ring,
    hints=(
        "At first you have one chunk that is worth sending. After a step you have another.",
        "Send chunk `rank` first. Nothing is added, so `swap` can receive straight into the "
        "chunk before it.",
        "`swap(chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks])`",
    ),
    example=WrongAnswer(
        "This answer keeps the indices of the reduce-scatter.",
        "chunks[(rank - step) % ranks], chunks[(rank - step - 1) % ranks]",
        "chunks[(rank - step - 1) % ranks], chunks[(rank - step - 2) % ranks]",
    ),
)
