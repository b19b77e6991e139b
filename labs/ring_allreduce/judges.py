"""The verdicts on the collectives that are built from sends and receives."""

import math

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import (
    bytes_sent,
    compare,
    events,
    explain_ranks,
    is_close,
    only_messages,
)
from labs.ring_allreduce.ingredients import counts, letter, spelled

NOTATION = "(B2 means chunk B as rank 2 first had it.)"


def _arrays(case: Case) -> np.ndarray:
    return case.inputs["arrays"].astype(np.float64)


def pass_along(case: Case, seen: Seen) -> None:
    only_messages(seen)
    arrays = _arrays(case)
    for rank, own in enumerate(seen["ranks"]):
        suspects = {
            "Each rank returns its own array.": arrays[rank],
            "The ring runs backwards. Send to `rank + 1`.": arrays[(rank + 1) % len(arrays)],
        }
        compare("the result", own["x"], arrays[rank - 1], suspects, rank)


def reduce_scatter(case: Case, seen: Seen) -> None:
    only_messages(seen)
    arrays = _arrays(case)
    sums, ranks = arrays.sum(0), len(arrays)
    for rank, own in enumerate(seen["ranks"]):
        if is_close(got := own["x"][rank], sums[rank]):
            continue
        if not events(own, "send"):
            raise Mistake(f"Rank {rank} sent nothing.")
        for chunk in range(ranks):
            if is_close(own["x"][chunk], sums[chunk]):
                raise Mistake(
                    f"Rank {rank} finishes chunk {chunk}, and it should finish chunk {rank}. The "
                    "ring works: shift both indices by the same amount."
                )
        _require_unmixed(arrays, own["x"], rank)
        times = _ingredients(arrays, got, sums[rank], rank, chunk=rank)
        raise Mistake(
            f"Rank {rank} should end with the sum of every {letter(rank)}, and it has "
            f"{spelled(times)}. {NOTATION} {_what_went_in(times, rank)}"
        )


def _ingredients(
    arrays: np.ndarray, got: np.ndarray, want: np.ndarray, rank: int, chunk: int
) -> np.ndarray:
    """What went into a wrong chunk. One that is no sum of chunks gets expected beside actual."""
    times = counts(arrays, got)
    if times is None:
        compare(f"chunks[{chunk}]", got, want, {}, rank)
    assert times is not None
    return times


def _require_unmixed(arrays: np.ndarray, chunks: np.ndarray, rank: int) -> None:
    for chunk, values in enumerate(chunks):
        times = counts(arrays, values)
        if times is not None and np.delete(times, chunk, axis=1).any():
            raise Mistake(
                f"On rank {rank}, chunk {letter(chunk)} ends as {spelled(times)}. "
                f"{NOTATION} Add what arrives "
                "to the same chunk that your neighbour sent."
            )


def _what_went_in(times: np.ndarray, rank: int) -> str:
    if not times[rank, rank]:
        return "What arrives must be added to the chunk, and not replace it."
    if times.max() > 1:
        return "A chunk has gone round too far, and met some ranks twice."
    return "A chunk must visit every rank. Pass on the one that you have just added to."


def all_gather(case: Case, seen: Seen) -> None:
    only_messages(seen)
    arrays = _arrays(case)
    for rank, own in enumerate(seen["ranks"]):
        for chunk, got in enumerate(own["x"]):
            if is_close(got, arrays[chunk, chunk]):
                continue
            times = _ingredients(arrays, got, arrays[chunk, chunk], rank, chunk)
            raise Mistake(
                f"Chunk {letter(chunk)} should be {letter(chunk)}{chunk} everywhere, and on rank "
                f"{rank} it is {spelled(times)}. {NOTATION} {_what_came(times, rank, chunk)}"
            )


def _what_came(times: np.ndarray, rank: int, chunk: int) -> str:
    if times.sum() > 1:
        return "An all-gather adds nothing. Replace the chunk."
    if times[rank, chunk]:
        return "Nothing was ever received into it."
    if not times[:, chunk].any():
        return "Receive into the same chunk that your neighbour sent, and send that one next."
    return "A rank passed on a chunk before it had the right one. Begin with your own, and go down."


def all_reduce(case: Case, seen: Seen) -> None:
    only_messages(seen)
    arrays = _arrays(case)
    want, ranks = arrays.sum(0), len(arrays)
    left_over = want.size % ranks
    in_a_chunk = (np.arange(want.size) < want.size - left_over).reshape(want.shape)
    for rank, own in enumerate(seen["ranks"]):
        suspects = {
            "`x` is as it was. Did you sum a copy? Padding makes one, and so does `x = x + y`.": (
                arrays[rank]
            ),
            f"The last {left_over} of the {want.size} entries are in no chunk, and were never "
            "summed.": np.where(in_a_chunk, want, arrays[rank]),
            "That is the average. An all-reduce gives the sum.": want / ranks,
        }
        compare("x", own["x"], want, suspects, rank)


def doubling(case: Case, seen: Seen) -> None:
    only_messages(seen)
    arrays = _arrays(case)
    for rank, own in enumerate(seen["ranks"]):
        times = counts(arrays[:, None], own["x"])
        if times is None or (times == 1).all() or (times.sum() == 1 and times[rank] == 1):
            continue
        had, why = times[:, 0].tolist(), "Send the running sum, and go on until it has them all."
        if max(had) > 1:
            why = "Partners must have no rank in common, so the distance doubles in each round."
        elif not had[rank]:
            why = "Add what arrives to your own sum."
        raise Mistake(f"Rank {rank}'s sum has the ranks' arrays this many times each: {had}. {why}")
    all_reduce(case, seen)


def _on_the_ring(case: Case, seen: Seen, halves: int) -> str:
    arrays = case.inputs["arrays"]
    ranks, chunk = len(arrays), -(-arrays[0].size // len(arrays)) * arrays.itemsize
    steps = halves * (ranks - 1)
    for rank, own in enumerate(seen["ranks"]):
        sends = events(own, "send")
        for send in sends:
            if send["peer"] != (rank + 1) % ranks:
                raise Mistake(
                    f"Rank {rank} sends to rank {send['peer']}. On a ring, its only link goes to "
                    f"rank {(rank + 1) % ranks}.",
                    send["line"],
                )
        if len(sends) > steps:
            raise Mistake(f"Rank {rank} sends {len(sends)} messages, and {steps} are enough.")
        if any(send["bytes"] > chunk for send in sends):
            raise Mistake(
                f"Rank {rank} sends {max(send['bytes'] for send in sends)} bytes at once, and even "
                f"chunks have at most {chunk}. Every step is as slow as its largest message."
            )
    most = max(map(bytes_sent, seen["ranks"]))
    return f"No rank sends more than {most:,} bytes, of {steps * chunk:,} allowed."


def half_a_ring(case: Case, seen: Seen) -> str:
    return _on_the_ring(case, seen, halves=1)


def a_whole_ring(case: Case, seen: Seen) -> str:
    return _on_the_ring(case, seen, halves=2)


def few_messages(case: Case, seen: Seen) -> str:
    allowed = int(math.log2(len(seen["ranks"])))
    for rank, own in enumerate(seen["ranks"]):
        if (sent := len(events(own, "send"))) > allowed:
            raise Mistake(f"Rank {rank} sends {sent} messages, and doubling needs only {allowed}.")
    return f"Each rank sends {allowed} messages."


def explain(case: Case, failure: Failure) -> str | None:
    if "no_rank" in failure.facts:
        return f"{failure.message} To go round a ring, use `% ranks`."
    return explain_ranks(case, failure)


def explain_chunks(case: Case, failure: Failure) -> str | None:
    if "IndexError" in failure.message:
        return f"{failure.message} `chunk` and `split` can give fewer pieces than there are ranks."
    return explain(case, failure)
