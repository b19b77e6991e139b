"""Recursive doubling sends more bytes than a ring, and waits for fewer latencies."""

import math
from collections import defaultdict, deque
from typing import cast

from numpy.random import Generator

from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import (
    count_messages,
    events,
    require_only_messages,
)
from labs.kit.quantities import BYTES
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce import costs
from labs.ring_allreduce.contributions import times_added
from labs.ring_allreduce.exercises.shared import (
    explain_ring,
    float64,
    judge_sum,
    ranks_label,
)
from labs.ring_allreduce.figures import pictures
from labs.ring_allreduce.observed import Array


def crossover(draw: Draw) -> Derivable:
    ranks = draw(8, 16)
    latency = draw(3, 2, 5)
    bandwidth = draw(100, 50, 400)
    size = costs.crossover_bytes(ranks, latency, bandwidth)
    assert size is not None
    steps = 2 * (ranks - 1)
    rounds = ranks.bit_length() - 1
    return Derivable(
        f"There are {ranks} ranks, and links of {latency} µs and {bandwidth} GB/s. At what size "
        "of array do the ring and recursive doubling take the same time?",
        BYTES,
        size,
        f"The ring waits for {steps} − {rounds} = {steps - rounds} more latencies, or "
        f"{(steps - rounds) * latency} µs. Doubling sends {rounds} − {steps / ranks:g} = "
        f"{rounds - steps / ranks:g} more arrays. So the size is {(steps - rounds) * latency} µs × "
        f"{bandwidth} GB/s / {rounds - steps / ranks:g} = {size / 1e6:.3g} MB.",
        mistakes=[
            (latency * bandwidth * 1e3, "That is where one message's two terms are equal."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [Case(ranks_label(ranks), {"arrays": normal(rng, ranks, 12)}) for ranks in (4, 1, 2, 8)]


def judge(case: Case, run: Ranks[Array]) -> None:
    require_only_messages(run)
    arrays = float64(case, "arrays")[:, None]  # each as a single chunk
    for rank, result in enumerate(run["ranks"]):
        times = times_added(arrays, result["x"])
        if times is not None:
            _require_each_once(times[:, 0].tolist(), rank)
    judge_sum(case, run)


def _require_each_once(times: list[int], rank: int) -> None:
    is_right = all(count == 1 for count in times)
    is_unchanged = sum(times) == 1 and times[rank] == 1  # `judge_sum` explains that
    if is_right or is_unchanged:
        return
    if max(times) > 1:
        why = "Partners must have no rank in common, so the distance doubles in each round."
    elif not times[rank]:
        why = "Add what arrives to your own sum."
    else:
        why = "Send the running sum, and go on until it has them all."
    raise Mistake(f"Rank {rank}'s sum has the ranks' arrays this many times each: {times}. {why}")


def budget(case: Case, run: Ranks[Array]) -> str:
    allowed = int(math.log2(len(run["ranks"])))
    for rank, result in enumerate(run["ranks"]):
        sent = len(events(result, "send"))
        if sent > allowed:
            raise Mistake(f"Rank {rank} sends {sent} messages, and doubling needs only {allowed}.")
    steps = _longest_chain(run)
    if steps > allowed:
        raise Mistake(
            f"There is a chain of {steps} messages, each of which waits for the one before. "
            f"Doubling pays only {allowed} latencies."
        )
    return f"Each rank sends {allowed} messages."


def _longest_chain(run: Ranks[Array]) -> int:
    """Replays the journals. A message lands a step after it is sent, and a receive waits for it."""
    journals = [deque(events(result, "send", "wait")) for result in run["ranks"]]
    clocks = [0] * len(journals)
    landings: dict[tuple[int, int, int], deque[int]] = defaultdict(deque)
    for _ in range(sum(map(len, journals))):  # every turn takes at least one event
        for rank, journal in enumerate(journals):
            if not journal:
                continue
            event = journal[0]
            call = run["ranks"][rank]["events"][event.get("of", event["id"])]
            peer = cast(int, call["peer"])
            if event["kind"] == "send":
                landings[rank, peer, call["tag"]].append(clocks[rank] + 1)
            elif call["kind"] == "recv":
                landing = landings[peer, rank, call["tag"]]
                if not landing:
                    continue
                clocks[rank] = max(clocks[rank], landing.popleft())
            journal.popleft()
    return max(clocks)


EXERCISE = Exercise(
    name="doubling",
    position=5,
    title="Fewer, larger messages",
    question=crossover,
    cases=cases,
    harness=Call("in_place", function="all_reduce"),
    judge=judge,
    budget=budget,
    explain=explain_ring,
    counts=count_messages,
    picture=pictures.messages,
    hints=(
        "Send everything that you know so far, and not just your own array.",
        "Loop over the distances 1, 2, 4 and so on. `rank ^ distance` flips one bit, so your "
        "partner's partner is you.",
        "`swap(x, incoming, rank ^ distance, rank ^ distance)`, and then `x += incoming`.",
    ),
    example=WrongAnswer(
        "This answer adds 1 to the distance, where it should double it.",
        "distance *= 2",
        "distance += 1",
    ),
)
