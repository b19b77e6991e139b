"""Under a causal mask, a shard of keys is wholly seen, wholly hidden, or the rank's own."""

import numpy as np
from numpy.random import Generator

from labs.context_parallel import costs
from labs.context_parallel.exercises import shared
from labs.context_parallel.figures import pictures
from labs.context_parallel.observed import Attended
from labs.context_parallel.orders import deal
from labs.context_parallel.reference import TILE
from labs.kit.child.rank_events import Ranks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.rank_checks import compare, explain_ranks, remark_on_nccl
from labs.kit.judging.wrong_outputs import WrongOutputs
from labs.kit.quantities import RATIO
from labs.kit.questions import Derivable, Draw


def speedup_in_the_plain_order(draw: Draw) -> Derivable:
    ranks = draw(8, 5, 6, 10, 12)
    speedup = ranks**2 / 2 / (ranks - 0.5)
    return Derivable(
        f"{ranks} ranks share causal attention in the plain order. No rank waits for a send. A "
        "block on the diagonal costs half of a full one, and a block in the future costs nothing. "
        "How many times as fast are they as one device?",
        RATIO,
        speedup,
        f"One device computes half of {ranks} × {ranks} blocks, which is {ranks**2 / 2:g}. The "
        f"last rank computes {ranks - 1} full blocks and a half. {ranks**2 / 2:g} / "
        f"{ranks - 0.5:g} = {speedup:.2f}×.",
        mistakes=[
            (ranks, "That needs equal shares. The ring is as slow as its busiest rank."),
            (ranks**2 / (ranks - 0.5), "One device skips the hidden half too."),
            (ranks / 2, "Nearly. The last rank's own block costs only a half."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [shared.sharded(rng, 3, 5, 2, 1), shared.sharded(rng, 8, 8, 1, 1)]


def judge(case: Case, run: Ranks[Attended]) -> None:
    """The last rank first: it has the most keys to get wrong."""
    for rank, result in reversed(list(enumerate(run["ranks"]))):
        want = shared.output_if(case, rank, lambda query, key: key <= query)
        compare("out", result["tensors"]["out"], want, _mistakes(case, rank), rank)


def _mistakes(case: Case, rank: int) -> WrongOutputs:
    ranks, tokens = case.inputs["q"].shape[:2]

    def seeing(sources: np.ndarray) -> np.ndarray:
        """Its own block under the mask, and the whole of these."""
        return shared.output_if(
            case,
            rank,
            lambda query, key: np.where(
                key // tokens == rank, key <= query, sources[key // tokens]
            ),
        )

    source = np.arange(ranks)
    return {
        "Every block is masked along its own diagonal. That is right only for the rank's own "
        "keys.": shared.output_if(case, rank, lambda query, key: key % tokens <= query % tokens),
        f"Rank {rank} sees no other rank's keys. All those of earlier ranks are in its "
        "past.": seeing(source < 0),
        f"Rank {rank} misses the keys of rank 0, which it holds after {rank} passes.": seeing(
            (source > 0) & (source < rank)
        ),
        f"Rank {rank} sees the keys of later ranks, which are in its future.": seeing(source >= 0),
        "The wrong shards are kept. Keys come from the rank before, so after `step` passes "
        "they are those of `rank - step`.": seeing((2 * rank - source) % ranks < rank),
        "A query sees the later keys of its own rank.": shared.output_if(
            case, rank, lambda query, key: key // tokens <= rank
        ),
    }


def budget(case: Case, run: Ranks[Attended]) -> str:
    shared.ring_budget(case, run)
    ranks, tokens = case.inputs["q"].shape[:2]
    shared.require_counted_work(case, run, (ranks * tokens) ** 2 / 2)
    layout = deal("plain", ranks * tokens, ranks)
    needed = costs.tiles_by_step([layout.positions(rank) for rank in range(ranks)], TILE).sum(1)
    for rank, result in enumerate(run["ranks"]):
        if (tiles := shared.tiles_of(case, result)) > needed[rank]:
            raise Mistake(
                f"Rank {rank} computes {tiles:g} tiles, and the mask leaves it {needed[rank]}. "
                "Do not compute what is hidden."
            )
    return "No rank computes a hidden tile."


def counts(case: Case, run: Ranks[Attended]) -> dict[str, str]:
    tiles = (f"{shared.tiles_of(case, result):g}" for result in run["ranks"])
    return {"each rank's tiles": ", ".join(tiles)} | remark_on_nccl(run)


EXERCISE = Exercise(
    name="causal",
    position=5,
    title="Skip the future",
    question=speedup_in_the_plain_order,
    cases=cases,
    harness=Call("on_ranks", function="attention"),
    judge=judge,
    budget=budget,
    explain=explain_ranks,
    counts=counts,
    picture=lambda case, run: pictures.tiles_by_rank(
        [shared.tiles_of(case, result) for result in run["ranks"]]
    ),
    libraries=shared.BLOCKS,
    hints=(
        "Work out whose keys you are holding. An earlier rank's need no mask at all.",
        "After `step` passes, they are those of rank `(rank - step) % ranks`. Skip the attention "
        "for a later rank's keys, but still pass them on.",
        "`if (rank - step) % ranks < rank:`, and under it the merge, with no `causal`",
    ),
    example=WrongAnswer(
        "This answer leaves the loop once it has seen all the keys that it needs.",
        "range(1, ranks)",
        "range(1, rank + 1)",
    ),
)
