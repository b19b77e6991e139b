"""FSDP: all-gather the weights to use them, and reduce-scatter their gradient."""

import numpy as np
from numpy.random import Generator

from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, count_calls, events, require_calls_within
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.ring_allreduce import training
from labs.ring_allreduce.exercises.shared import batches, explain_ring, float64, ranks_label
from labs.ring_allreduce.observed import BothPasses


def critical_batch(draw: Draw) -> Derivable:
    teraflops = draw(800, 480, 640)
    bandwidth = draw(400, 50, 100)
    ranks = draw(8, 4, 16)
    tokens = training.critical_tokens(ranks, training.Chip(teraflops * 1e12, bandwidth * 1e9))
    ratio = 1000 * teraflops // bandwidth
    return Derivable(
        f"{ranks} chips train a model with FSDP in 16 bits. Each does {teraflops} TFLOP/s, and has "
        f"a link of {bandwidth} GB/s. With how many tokens on each rank does a layer's "
        "forward pass "
        "take just as long as all-gathering its weights?",
        COUNT,
        tokens,
        f"For each parameter, a token costs 2 FLOPs, and the all-gather sends 2 × "
        f"{ranks - 1}/{ranks} bytes. The chip does {ratio:,} FLOPs while the link sends a "
        f"byte, so it takes {ratio:,} × {ranks - 1}/{ranks} = {tokens:,g} tokens.",
        mistakes=[
            (ratio, "That is for very many ranks. A rank already has its own shard."),
            (2 * tokens, "An all-gather is only half of an all-reduce."),
            (tokens / 2, "A weight takes 2 bytes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        Case(
            ranks_label(ranks),
            {"shards": normal(rng, ranks, 3, 7)} | batches(rng, ranks, 3 * ranks, 7),
        )
        for ranks in (2, 3, 4)
    ]


def judge(case: Case, run: Ranks[BothPasses]) -> None:
    shards = float64(case, "shards")
    xs = float64(case, "xs")
    d_outs = float64(case, "d_outs")
    ranks = len(shards)
    whole = np.concatenate(shards)
    # [the rank whose batch it comes from, the block that it is for, rows, columns]
    local = (xs.swapaxes(1, 2) @ d_outs).reshape(ranks, *shards.shape)
    for rank, result in enumerate(run["ranks"]):
        x = xs[rank]
        alone = np.zeros_like(shards)
        alone[rank] = shards[rank]
        wrong_outputs = {
            "The output is all zeros: `shards` was never filled.": 0 * x @ whole,
            "Only this rank's block of the matrix is there.": x @ np.concatenate(alone),
            "The blocks are out of order. Rank 0's comes first.": x @ np.concatenate(shards[::-1]),
        }
        compare("out", result["out"], x @ whole, wrong_outputs, rank)
        compare("d_x", result["d_x"], d_outs[rank] @ whole.T, {}, rank)
        wrong_outputs = {
            "`d_shard` is all zeros.": 0 * shards[rank],
            "`d_shard` comes from this rank's batch alone. Every rank has a part of it.": (
                local[rank, rank] / ranks
            ),
            "`d_shard` is the sum, and it should be the average.": local[:, rank].sum(0),
            "Every rank has the gradient of rank 0's block.": local[:, 0].mean(0),
        }
        compare("d_shard", result["d_shard"], local[:, rank].mean(0), wrong_outputs, rank)


def _require_dropped(result: BothPasses) -> None:
    for name, shards in result["kept"].items():
        if shards:
            raise Mistake(
                f"After `{name}` returns, other ranks' weights are still in memory, so sharding "
                "saves nothing. Use the whole matrix, and drop it."
            )
    (turn,) = events(result, "compute")
    in_backward = {event["kind"] for event in result["events"][turn["id"] :]}
    if in_backward <= {"compute", "wait", "reduce_scatter"}:
        raise Mistake(
            "`backward` gathers nothing, so the whole matrix was kept from `forward`, and "
            "sharding saves nothing. Gather it again."
        )


def budget(case: Case, run: Ranks[BothPasses]) -> str:
    for result in run["ranks"]:
        _require_dropped(result)
    size = case.inputs["shards"].nbytes
    return require_calls_within(
        run,
        [("all_gather", size), ("all_gather", size), ("reduce_scatter", size)],
        "Two all-gathers and a reduce-scatter are enough. An all-reduce costs as much as two of "
        "those.",
    )


EXERCISE = Exercise(
    name="sharded",
    position=8,
    title="Keep only your shard",
    question=critical_batch,
    cases=cases,
    harness=Call("sharded"),
    judge=judge,
    budget=budget,
    explain=explain_ring,
    counts=count_calls,
    hints=(
        "These are the two halves of the ring, used apart.",
        "Both calls take the output first. The side that has a piece for every rank is a "
        "list, and `d_whole.chunk(ranks)` gives the blocks of rows.",
        "`dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))`",
    ),
    example=WrongAnswer(
        "This answer all-reduces the whole gradient, and keeps its own block.",
        "dist.reduce_scatter(d_shard, list(d_whole.chunk(ranks)))",
        "dist.all_reduce(d_whole)\n    d_shard = d_whole.chunk(ranks)[dist.get_rank()]",
    ),
)
