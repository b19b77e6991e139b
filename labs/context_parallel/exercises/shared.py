"""Shards of random attention, the verdicts on a ring, and the verdict on a dealing of tokens."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from labs.context_parallel import costs, reference
from labs.context_parallel.observed import FORWARD_FLOPS, Attended, Dealt
from labs.context_parallel.reference import TILE
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Case, Mistake
from labs.kit.judging import replay
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, events, remark_on_nccl
from labs.kit.judging.wrong_outputs import WrongOutputs

BLOCKS = ("labs.context_parallel.blocks",)
MOST_TENSORS = 18  # of the size of q. On 8 ranks, the whole sequence's k and v alone are 16.


def sharded(rng: Generator, ranks: int, tokens: int, heads: int, kv_heads: int) -> Case:
    """Each of its arrays is [rank, token, head, dim]."""
    inputs = {
        "q": 2 * normal(rng, ranks, tokens, heads, 16),
        "k": normal(rng, ranks, tokens, kv_heads, 16),
        "v": normal(rng, ranks, tokens, kv_heads, 16),
    }
    return Case(f"{ranks} ranks of {tokens} tokens, heads={heads}, kv_heads={kv_heads}", inputs)


def whole(case: Case, name: str) -> np.ndarray:
    return np.concatenate(case.inputs[name])


def output_if(
    case: Case, rank: int, sees: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """What a rank gets if `sees(query, key)` says, by their positions, which scores count."""
    ranks, tokens = case.inputs["q"].shape[:2]
    queries, keys = np.indices((tokens, ranks * tokens))
    seen = sees(queries + rank * tokens, keys)
    return reference.attention(case.inputs["q"][rank], whole(case, "k"), whole(case, "v"), seen)[0]


def judge_ring(case: Case, run: Ranks[Attended]) -> None:
    """With no mask."""
    for rank, result in enumerate(run["ranks"]):
        want = output_if(case, rank, lambda query, key: key >= 0)
        compare("out", result["tensors"]["out"], want, _ring_mistakes(case, rank), rank)


def _ring_mistakes(case: Case, rank: int) -> WrongOutputs:
    q, k, v = (case.inputs[name] for name in "qkv")
    ranks = len(q)

    def after(*steps: int) -> np.ndarray:
        sources = [(rank - step) % ranks for step in steps]
        return reference.attention(q[rank], *map(np.concatenate, (k[sources], v[sources])))[0]

    def merged_with_the_first_lse() -> np.ndarray:
        sources = [(rank - step) % ranks for step in range(ranks)]
        (out, lse), *rest = (reference.attention(q[rank], k[each], v[each]) for each in sources)
        for new_out, new_lse in rest:
            new_share = np.exp(new_lse - np.logaddexp(lse, new_lse))[..., None]
            out = out + new_share * (new_out - out)
        return out

    alone = [after(step) for step in range(ranks)]
    return {
        "Each rank has attended only to its own keys.": alone[0],
        "Only the last step's result is kept. Merge each into the running one.": alone[-1],
        "One rank's keys are never attended to: the ring stops a step early.": after(
            *range(ranks - 1)
        ),
        "Each rank's own keys are left out.": after(*range(1, ranks)),
        "Each rank's own keys are counted twice.": after(*range(ranks + 1)),
        "Each rank's own keys are counted twice, and the last to arrive are never attended "
        "to.": after(0, *range(ranks - 1)),
        "The neighbour's keys come at every step. Pass on what you received, and not your "
        "own.": after(0, *[1] * (ranks - 1)),
        "The steps' outputs are averaged. Weigh them by their log-sum-exps.": np.mean(alone, 0),
        "Every merge uses the first step's `lse`. Keep the merged one, as you do `out`.": (
            merged_with_the_first_lse()
        ),
    }


def sent_by(result: Attended) -> float:
    return sum(replay.bytes_sent(call) for call in result["events"] if replay.is_call(call))


def most_sent(run: Ranks[Attended]) -> float:
    return max(map(sent_by, run["ranks"]))


def require_sent_within(run: Ranks[Attended], allowed: float, why: str) -> None:
    if most_sent(run) > allowed:
        raise Mistake(
            f"A rank sends {most_sent(run):,.0f} bytes, and may send {allowed:,.0f}. {why}"
        )


def peak_tensors(case: Case, run: Ranks[Attended]) -> float:
    return max(each["step"]["peak_bytes"] for each in run["ranks"]) / case.inputs["q"][0].nbytes


def ring_budget(case: Case, run: Ranks[Attended]) -> str:
    k = case.inputs["k"]
    why = f"That is one rank's k and v, {len(k) - 1} times: they need not go home again."
    require_sent_within(run, (len(k) - 1) * 2 * k[0].nbytes, why)
    peak = peak_tensors(case, run)
    if peak > MOST_TENSORS:
        raise Mistake(
            f"At its peak a rank holds {peak:.1f} times the bytes of its q, and may hold "
            f"{MOST_TENSORS}. It needs only a shard or two of keys at a time, and one result."
        )
    return f"At its peak, a rank holds {peak:.1f} times the bytes of its q."


def tiles_of(case: Case, result: Attended) -> float:
    """Of the forward pass. A learner's own matmuls count by their FLOPs."""
    heads, dim = case.inputs["q"].shape[2:]
    flops = sum(event["flops"] for event in events(result, "compute"))
    return flops / (FORWARD_FLOPS * TILE**2 * heads * dim)


def require_counted_work(case: Case, run: Ranks[Attended], scores: float) -> None:
    if sum(tiles_of(case, result) for result in run["ranks"]) * TILE**2 < scores:
        raise Mistake("The check cannot count this work. Compute each block with `attend`.")


def count_ring(case: Case, run: Ranks[Attended]) -> dict[str, str]:
    return {
        "most bytes from one rank": f"{most_sent(run):,.0f}",
        "peak memory, over q": f"{peak_tensors(case, run):.1f}",
    } | remark_on_nccl(run)


def lengths_of(case: Case) -> list[int]:
    sequence = case.inputs["sequence"]
    return sequence if isinstance(sequence, list) else [sequence]


def judge_dealing(case: Case, dealt: Dealt) -> None:
    length = sum(lengths_of(case))
    holders = Counter(place for held in dealt["positions"] for place in held)
    if outside := [place for place in holders if not 0 <= place < length]:
        raise Mistake(f"There is no position {outside[0]}: they run from 0 to {length - 1}.")
    if twice := [place for place in sorted(holders) if holders[place] > 1]:
        raise Mistake(f"Position {twice[0]} is dealt {holders[twice[0]]} times.")
    if missing := [place for place in range(length) if place not in holders]:
        raise Mistake(f"No rank holds position {missing[0]}, of {length}.")
    sizes = list(map(len, dealt["positions"]))
    if len(set(sizes)) > 1:
        raise Mistake(f"The ranks hold {sizes} tokens. For the other layers, those must be equal.")


def dealt_tiles(case: Case, dealt: Dealt) -> np.ndarray:
    return costs.tiles_by_step(dealt["positions"], TILE, lengths_of(case))


def dealing_budget(case: Case, dealt: Dealt) -> str:
    by_step = dealt_tiles(case, dealt)
    taken = costs.ring_tiles(by_step)
    even = costs.even_share(lengths_of(case), len(by_step), TILE)
    if taken <= even:
        return f"The ring takes {taken} tiles, which is an even share of one device's."
    said = f"The ring takes {taken} tiles, and an even share is {even:g}."
    if by_step.sum() > even * len(by_step):
        raise Mistake(
            f"{said} The ranks compute {by_step.sum()} in all, where one device would compute "
            f"{even * len(by_step):g}: too many tiles are partly hidden."
        )
    step = int(np.ptp(by_step, axis=0).argmax())
    raise Mistake(f"{said} In step {step}, the ranks have {by_step[:, step].tolist()} to compute.")


def count_dealing(case: Case, dealt: Dealt) -> dict[str, str]:
    return {"each rank's tiles": ", ".join(map(str, dealt_tiles(case, dealt).sum(axis=1)))}
