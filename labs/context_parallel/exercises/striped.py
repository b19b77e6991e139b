"""Deal the tokens like cards, and every step is a triangle."""

import numpy as np
from numpy.random import Generator

from labs.context_parallel.observed import Masks
from labs.context_parallel.reference import count_tiles
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw


def tiles_in_stripes(draw: Draw) -> Derivable:
    ranks = draw(8, 4, 16)
    side = draw(4, 6, 10)
    each = side * (side + 1) // 2
    return Derivable(
        f"{ranks} ranks hold {128 * side:,} tokens each, in stripes. The kernel computes every "
        "tile of 128 × 128 in which the causal mask leaves any score. For one head, how many "
        "tiles does a rank compute in all its steps together?",
        COUNT,
        ranks * each,
        f"Every step is a triangle with {side} tiles on a side, and the diagonal's tiles cost as "
        f"much as any: {side} × {side + 1} / 2 = {each}. In {ranks} steps that is {ranks * each}.",
        mistakes=[
            (each, "That is one step."),
            (ranks * side**2 / 2, "A tile that is half hidden is still computed whole."),
            (ranks * side**2, "The tiles above the diagonal are skipped."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(ranks: int, least: int) -> Case:
        tokens = int(rng.integers(least, 3 * least))
        return Case(f"{ranks} ranks", {"ranks": ranks, "tokens": tokens})

    # Only with fewer tokens than ranks does a stride of `tokens` give the wrong mask.
    return [case(2, 3), case(3, 5), case(12, 3), case(8, 12)]


def judge(case: Case, found: Masks) -> None:
    got = found["masks"]
    ranks, _, tokens, _ = got.shape
    rank, source, query, key = np.indices(got.shape)
    query_at = query * ranks + rank
    key_at = key * ranks + source
    want = key_at <= query_at
    if (got == want).all():
        return
    wrong_masks = {
        "The diagonal is kept in every step. Whose key i comes after our query i?": key <= query,
        "No query sees its own key.": key_at < query_at,
        "The mask is transposed: its rows are the queries.": want.swapaxes(2, 3),
        "Each query sees its future, and not its past.": key_at >= query_at,
        "`rank` and `source` are the wrong way round.": want.swapaxes(0, 1),
        "That is the mask of the plain order.": source * tokens + key <= rank * tokens + query,
        "A rank's tokens are `ranks` positions apart, and not `tokens`.": (
            key * tokens + source <= query * tokens + rank
        ),
    }
    first = tuple(np.argwhere(got != want)[0])
    said = (
        f"Rank {first[0]}'s query {first[2]} is at position {query_at[first]}, and rank "
        f"{first[1]}'s key {first[3]} is at {key_at[first]}. Your mask has {got[first]} there."
    )
    raise Mistake(f"{said} {diagnose(wrong_masks, lambda mask: (got == mask).all()) or ''}".strip())


def counts(case: Case, found: Masks) -> dict[str, str]:
    tiles = [sum(map(count_tiles, masks)) for masks in found["masks"]]
    return {"each rank's tiles": ", ".join(map(str, tiles))}


EXERCISE = Exercise(
    name="striped",
    position=6,
    title="Mask a stripe",
    question=tiles_in_stripes,
    cases=cases,
    harness=Call("masks"),
    judge=judge,
    counts=counts,
    hints=(
        "The rule has not changed: a key counts if its position is no later than the query's.",
        "Token `i` of rank `r` is at position `i * ranks + r`. The queries are `rank`'s, and the "
        "keys are `source`'s.",
        "`(index * ranks + source)[None, :] <= (index * ranks + rank)[:, None]`",
    ),
    example=WrongAnswer(
        "This answer gives the keys the positions of the rank that holds them now.",
        "ranks + source",
        "ranks + rank",
    ),
)
