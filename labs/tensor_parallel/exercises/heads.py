"""Attention splits by heads, and a key/value head is copied but never cut."""

import numpy as np
from numpy.random import Generator

from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import count_calls, explain_ranks
from labs.kit.quantities import BYTES, GIB
from labs.kit.questions import Derivable, Draw
from labs.tensor_parallel.exercises.shared import (
    TOKENS,
    WIDTH,
    column_indices,
    one_all_reduce,
    partial_sums,
    require_the_sum,
)
from labs.tensor_parallel.observed import Heads

DIM = 4  # of a head


def cache_on_a_rank(draw: Draw) -> Derivable:
    whole = draw(40, 24, 48, 64)
    kv_heads, ranks = draw((8, 16), (4, 8), (4, 16), (2, 8))
    return Derivable(
        f"A model has 64 query heads and {kv_heads} key/value heads, and its KV cache takes "
        f"{whole} GiB. It is split by heads over {ranks} ranks. How much cache is on each?",
        BYTES,
        whole / kv_heads * GIB,
        f"A rank cannot have less than one key/value head, so it has {whole} / {kv_heads} = "
        f"{whole / kv_heads:g} GiB. Each head is kept {ranks // kv_heads} times over.",
        mistakes=[(whole / ranks * GIB, "That would give each rank part of a head.")],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        _case(rng, ranks, heads, kv_heads)
        for ranks, heads, kv_heads in ((2, 4, 2), (2, 8, 4), (2, 6, 1), (4, 8, 2), (6, 6, 2))
    ]


def _case(rng: Generator, ranks: int, heads: int, kv_heads: int) -> Case:
    weights = [normal(rng, WIDTH, count * DIM, scale=0.5) for count in (heads, kv_heads, kv_heads)]
    weights.append(normal(rng, heads * DIM, WIDTH, scale=0.5))
    x = normal(rng, TOKENS, WIDTH, scale=0.5)
    inputs = {"x": x, "weights": weights, "dim": DIM, "count": ranks}
    return Case(f"{ranks} ranks, {heads} query heads sharing {kv_heads}", inputs)


def judge(case: Case, run: Ranks[Heads]) -> None:
    x = case.inputs["x"].astype(np.float64)
    wq, wk, wv, wo = case.inputs["weights"]
    group = wq.shape[1] // wk.shape[1]  # query heads for each key/value head
    for rank, result in enumerate(run["ranks"]):
        _require_matching_heads(case, result, rank, group)
    q, k, v = ((x @ w).reshape(len(x), -1, DIM).swapaxes(0, 1) for w in (wq, wk, wv))
    weights = softmax(scores_of(q, k.repeat(group, 0)), np.tri(len(x), dtype=bool))
    mixed = (weights @ v.repeat(group, 0)).swapaxes(0, 1).reshape(len(x), -1)
    outputs = [result["y"] for result in run["ranks"]]
    require_the_sum(outputs, partial_sums(mixed, wo, case.inputs["count"]), {})


def _require_matching_heads(case: Case, result: Heads, rank: int, group: int) -> None:
    pieces = result["pieces"][:3]
    if any(piece.shape[1] % DIM for piece in pieces):
        raise Mistake(
            f"Rank {rank} has part of a head. A score needs all {DIM} of a key's numbers, so "
            "ranks that share a key head each keep the whole of it."
        )
    query, key, value = map(_heads_in, pieces, case.inputs["weights"])
    if key != value:
        raise Mistake(f"Rank {rank} has key heads {key}, and value heads {value}.")
    needed = [head // group for head in query]
    if "y" not in result or needed != np.repeat(key, len(query) // len(key)).tolist():
        raise Mistake(
            f"Rank {rank} has query heads {query}, which use key heads {sorted(set(needed))}. "
            f"It has {key}."
        )


def _heads_in(piece: np.ndarray, whole: np.ndarray) -> list[int]:
    first_columns = column_indices(piece, whole)[::DIM]
    return [column // DIM for column in first_columns]


def budget(case: Case, run: Ranks[Heads]) -> str:
    for rank, result in enumerate(run["ranks"]):
        for which, name in enumerate(("query", "key")):
            heads = case.inputs["weights"][which].shape[1] // DIM
            most = max(heads // case.inputs["count"], 1)
            kept = result["pieces"][which].shape[1] // DIM
            if kept > most:
                raise Mistake(f"Rank {rank} keeps {kept} {name} heads, and needs only {most}.")
        rows = len(result["pieces"][3])
        used = result["pieces"][0].shape[1]
        if rows > used:
            raise Mistake(f"Rank {rank} keeps {rows} rows of `wo`, and its heads use only {used}.")
    return one_all_reduce(case, run)


def counts(case: Case, run: Ranks[Heads]) -> dict[str, str]:
    wk = case.inputs["weights"][1]
    first_heads = [_heads_in(result["pieces"][1], wk)[0] for result in run["ranks"]]
    return {"each rank's first key head": " ".join(map(str, first_heads))} | count_calls(case, run)


EXERCISE = Exercise(
    name="heads",
    position=5,
    title="Split attention by heads",
    question=cache_on_a_rank,
    cases=cases,
    harness=Call("attention"),
    judge=judge,
    budget=budget,
    explain=explain_ranks,
    counts=counts,
    hints=(
        "`wk` can be cut into at most `kv_heads` pieces.",
        "Cut it into `min(ranks, kv_heads)`. If that is fewer than the ranks, neighbouring "
        "ranks take the same piece, just as neighbouring query heads share.",
        "`piece = rank * pieces // ranks`",
    ),
    example=WrongAnswer(
        "This answer cuts `wk` and `wv` just as it cuts `wq`.",
        "min(ranks, kv_heads)",
        "ranks",
    ),
)
