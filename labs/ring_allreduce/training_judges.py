"""The verdicts on the exercises that put the collectives to work."""

import math

import numpy as np

from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.quantities import TIME, show
from labs.kit.rank_checks import collectives, compare, events, only_these

FIT_TOLERANCE = 0.08


def _near(got: float, want: float) -> bool:
    return math.isclose(got, want, rel_tol=FIT_TOLERANCE)


def fit(case: Case, seen: Seen) -> None:
    (latency, bandwidth), ranks = case.expected, case.inputs["ranks"]
    steps, got = 2 * (ranks - 1), seen["latency"]
    if _near(got, bandwidth):
        raise Mistake("Return the latency first, and the bandwidth second.")
    if not _near(got, latency):
        known = {
            f"That is the latency of all {steps} messages together.": steps * latency,
            "The ring goes round twice, so it has 2(n − 1) messages.": 2 * latency,
        }
        why = next((text for text, value in known.items() if _near(got, value)), "")
        if not why and "noisy" in case.label:
            why = (
                "A small error in the largest time outweighs all the small sizes. Weight each "
                "point by one over its time."
            )
        said = show(got, TIME) if math.isfinite(got) else got
        raise Mistake(f"The latency is {show(latency, TIME)}, and you have {said}. {why}".strip())
    if not _near(got := seen["bandwidth"], bandwidth):
        known = {
            "That is the algorithm bandwidth. The link carries 2(n − 1)/n times the array.": (
                bandwidth * ranks / steps
            ),
            "Each message is only a chunk, which is 1/n of the array.": bandwidth * ranks,
            "Multiply by 2(n − 1)/n. You have divided.": bandwidth * (ranks / steps) ** 2,
        }
        noisy = "Weight by one over the time." * ("noisy" in case.label)
        why = next((text for text, value in known.items() if _near(got, value)), noisy)
        raise Mistake(
            f"The bandwidth is {bandwidth / 1e9:.3g} GB/s, and you have "
            f"{got / 1e9:.3g}. {why}".strip()
        )


def _gradients(weights: np.ndarray, x: np.ndarray, d_out: np.ndarray) -> np.ndarray:
    inputs, grads = [x], []
    for w in weights:
        inputs.append(inputs[-1] @ w)
    for w, given in zip(weights[::-1], inputs[-2::-1], strict=True):
        grads.append(given.T @ d_out)
        d_out = d_out @ w.T
    return np.stack(grads[::-1])


def overlap(case: Case, seen: Seen) -> None:
    weights, xs, d_outs = (each.astype(np.float64) for each in case.inputs.values())
    local = np.stack([_gradients(weights, *batch) for batch in zip(xs, d_outs, strict=True)])
    for rank, own in enumerate(seen["ranks"]):
        suspects = {
            "That is the sum. Divide it by the number of ranks.": local.sum(0),
            "`layer.grad` is this rank's own, divided. The sum must land in it, with a "
            "`wait()`, before you read it.": (local[rank] / len(xs)),
            "The gradients were divided twice.": local.mean(0) / len(xs),
        }
        compare("grad", own["grads"], local.mean(0), suspects, rank)


def hidden_behind_compute(case: Case, seen: Seen) -> str:
    layers, size = len(case.inputs["weights"]), case.inputs["weights"][0].nbytes
    for own in seen["ranks"]:
        computed = [event["id"] for event in events(own, "compute")]
        for wait in events(own, "wait"):
            if wait["id"] < computed[-1]:
                raise Mistake(
                    "This waits for the link while there are still layers to work on. Start the "
                    "all-reduce here, and wait after the loop.",
                    wait["line"],
                )
        for done, moment in enumerate(computed):
            if (begun := sum(call["id"] < moment for call in collectives(own))) < done:
                raise Mistake(
                    f"When {done} of the gradients were ready, {begun} had been sent off. Start "
                    "each all-reduce before the next layer's backward pass."
                )
    only_these(seen, [("all_reduce", size)] * layers, "One all-reduce for each layer is enough.")
    return f"{layers - 1} of the {layers} all-reduces have a layer's work to hide behind."


def sharded(case: Case, seen: Seen) -> None:
    shards, xs, d_outs = (each.astype(np.float64) for each in case.inputs.values())
    ranks, whole = len(shards), np.vstack(shards)
    local = (xs.swapaxes(1, 2) @ d_outs).reshape(ranks, *shards.shape)
    for rank, own in enumerate(seen["ranks"]):
        x, alone = xs[rank], shards * (np.arange(ranks) == rank)[:, None, None]
        suspects = {
            "The output is all zeros: `shards` was never filled.": 0 * x @ whole,
            "Only this rank's block of the matrix is there.": x @ np.vstack(alone),
            "The blocks are out of order. Rank 0's comes first.": x @ np.vstack(shards[::-1]),
        }
        compare("out", own["out"], x @ whole, suspects, rank)
        compare("d_x", own["d_x"], d_outs[rank] @ whole.T, {}, rank)
        suspects = {
            "`d_shard` is all zeros.": 0 * shards[rank],
            "`d_shard` comes from this rank's batch alone. Every rank has a part of it.": (
                local[rank, rank] / ranks
            ),
            "`d_shard` is the sum, and it should be the average.": local[:, rank].sum(0),
            "Every rank has the gradient of rank 0's block.": local[:, 0].mean(0),
        }
        compare("d_shard", own["d_shard"], local[:, rank].mean(0), suspects, rank)


def three_halves(case: Case, seen: Seen) -> str:
    size = case.inputs["shards"].nbytes
    return only_these(
        seen,
        [("all_gather", size), ("all_gather", size), ("reduce_scatter", size)],
        "Two all-gathers and a reduce-scatter are enough. An all-reduce costs as much as two of "
        "those.",
    )
