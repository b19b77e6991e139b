"""A key's gradient is a sum over every rank's queries, so it travels with the key."""

import numpy as np
from numpy.random import Generator

from labs.context_parallel import reference
from labs.context_parallel.exercises import shared
from labs.context_parallel.observed import Attended
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare, explain_ranks, require_only_messages
from labs.kit.judging.wrong_outputs import WrongOutputs
from labs.kit.quantities import RATIO
from labs.kit.questions import Derivable, Draw


def backward_over_forward(draw: Draw) -> Derivable:
    ranks = draw(8, 2, 3, 4, 5)
    ratio = (ranks - 1 + 2 * ranks) / (ranks - 1)
    return Derivable(
        f"On {ranks} ranks, keys and values travel in bf16. Their gradients travel in fp32: they "
        "start at the keys' owner, and go right round the ring. How many times as many bytes does "
        "the backward pass send as the forward pass?",
        RATIO,
        ratio,
        f"Count in shards of bf16. The keys and values make {ranks - 1} hops in each pass. Their "
        f"gradients are twice the size, and make {ranks}. ({ranks - 1} + {2 * ranks}) / "
        f"{ranks - 1} = {ratio:.3g}×.",
        mistakes=[
            (3, "The gradients make one hop more than the keys, to get home."),
            (2 * ranks / (ranks - 1), "The keys and values must go round again too."),
            ((2 * ranks - 1) / (ranks - 1), "A number in fp32 takes twice the bytes."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(ranks: int, tokens: int, heads: int, kv_heads: int) -> Case:
        forward = shared.sharded(rng, ranks, tokens, heads, kv_heads)
        shape = forward.inputs["q"].shape
        out, lse = reference.attention(*(shared.whole(forward, name) for name in "qkv"))
        saved = {
            "out": out.reshape(shape).astype(np.float32),
            "lse": lse.reshape(shape[:3]).astype(np.float32),
            "d_out": normal(rng, *shape),
        }
        return Case(forward.label, forward.inputs | saved)

    return [case(3, 5, 4, 2), case(4, 3, 1, 1)]


def _shares(case: Case) -> dict[str, np.ndarray]:
    """Of each gradient: [the queries' rank, the keys' rank, token, head, dim]."""
    q, k, v, out, lse, d_out = case.inputs.values()
    ranks = range(len(q))
    blocks = [
        [reference.gradients(q[r], k[s], v[s], out[r], lse[r], d_out[r]) for s in ranks]
        for r in ranks
    ]
    return {
        name: np.array([[block[index] for block in row] for row in blocks])
        for index, name in enumerate(("d_q", "d_k", "d_v"))
    }


def judge(case: Case, run: Ranks[Attended]) -> None:
    require_only_messages(run)
    shares = _shares(case)
    for rank, result in enumerate(run["ranks"]):
        got = result["tensors"]
        of_queries = shares["d_q"][rank]
        last_share = of_queries[(rank + 1) % len(of_queries)]
        wrong_outputs = {"`d_q` has only the last step's share.": last_share}
        compare("d_q", got["d_q"], of_queries.sum(0), wrong_outputs, rank)
        for name in ("d_k", "d_v"):
            want = shares[name][:, rank].sum(0)
            compare(name, got[name], want, _mistakes(name, shares[name], rank), rank)


def _mistakes(name: str, shares: np.ndarray, rank: int) -> WrongOutputs:
    """For the gradient of the keys, or of the values."""
    by_queries = shares.sum(1)
    by_keys = shares.sum(0)
    return {
        f"`{name}` is what this rank's queries gave to everyone's keys. It should be what "
        "everyone's queries gave to this rank's keys.": by_queries[rank],
        f"`{name}` adds up the gradients of different ranks' keys, and has made only one hop. The "
        "running total must move on in every step, as the keys do.": by_queries[rank - 1],
        f"Each rank ends with the finished `{name}` of the next rank. It is one hop from "
        "home.": by_keys[(rank + 1) % len(shares)],
        f"Each rank ends with the finished `{name}` of the rank before. It does not stop at "
        "home: count its hops.": by_keys[rank - 1],
        f"`{name}` has only the share of this rank's own queries.": shares[rank, rank],
        f"`{name}` has only one rank's share. Add to what arrives.": shares[rank - 1, rank],
    }


def budget(case: Case, run: Ranks[Attended]) -> str:
    k = case.inputs["k"]
    why = "That is once round the ring for the keys and values, and once for their gradients."
    shared.require_sent_within(run, 2 * len(k) * 2 * k[0].nbytes, why)
    return f"Each rank sends {shared.most_sent(run) / (2 * k[0].nbytes):g} times its k and v."


EXERCISE = Exercise(
    name="backward",
    position=10,
    title="Bring the gradients home",
    question=backward_over_forward,
    cases=cases,
    harness=Call("on_ranks", function="backward"),
    judge=judge,
    budget=budget,
    explain=explain_ranks,
    counts=shared.count_ring,
    libraries=shared.BLOCKS,
    hints=(
        "Whenever a rank holds some keys, it should hold the gradient of those same keys.",
        "Pass `d_held` along once you have added to it, in every step. The last of those "
        "passes takes it to its owner.",
        "End the loop's body with `d_held = pass_along(d_held)`.",
    ),
    example=WrongAnswer(
        "This answer passes the gradients only as often as the keys.",
        "        d_held = pass_along(d_held)",
        "        if step < ranks - 1:\n            d_held = pass_along(d_held)",
    ),
)
