"""To a tiled kernel, a mask is a grid of tiles that are empty, partial or full."""

import numpy as np
from numpy.random import Generator

from labs.attention_masks import tiles
from labs.attention_masks.exercises.shared import mask_of_tiles
from labs.attention_masks.figures import pictures
from labs.attention_masks.observed import SortedTiles
from labs.attention_masks.tiles import EMPTY, FULL, PARTIAL
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw

NAMES = {EMPTY: "EMPTY", PARTIAL: "PARTIAL", FULL: "FULL"}


def causal_tiles(draw: Draw) -> Derivable:
    length = draw(1024, 512, 768, 1536, 2048)
    side = 128
    bands = length // side
    return Derivable(
        f"A causal mask for {length:,} tokens is cut into tiles of {side}×{side}. What share of "
        "the tiles are empty?",
        SHARE,
        (bands - 1) / (2 * bands),
        f"There are {bands}² = {bands**2} tiles. The {bands} on the diagonal are partial, and half "
        f"of the rest are empty: {bands * (bands - 1) // 2} / {bands**2} = "
        f"{show((bands - 1) / (2 * bands), SHARE)}.",
        mistakes=[
            (0.5, "Half of the scores are hidden, but the tiles on the diagonal are not empty."),
            ((bands + 1) / (2 * bands), "That is the share that must be visited."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    masks = {
        "one tile of each kind": mask_of_tiles(rng, ["EFP", "PPE"], 4, 4),
        "tiles that differ by one entry": mask_of_tiles(rng, ["HV", "FE"], 4, 4),
        "ragged edges": mask_of_tiles(rng, ["PEF", "EFP", "FEF"], 4, 4)[:-1, :-2],
    }
    given = [Case(label, {"mask": mask, "side": 4}) for label, mask in masks.items()]
    return [*given, Case("your own mask", {"length": 120, "side": 16})]


def judge(case: Case, sorted_tiles: SortedTiles) -> None:
    mask = sorted_tiles["mask"]
    got = sorted_tiles["states"]
    side = case.inputs["side"]
    want = tiles.sort_tiles(mask, side, side)
    if np.array_equal(got, want):
        return
    if np.array_equal(got, FULL - want):
        raise Mistake("EMPTY and FULL are swapped. True means attend, so all True is FULL.")
    row, column = np.argwhere(got != want)[0]
    tile = mask[row * side :, column * side :][:side, :side]
    called = got[row, column]
    truly = want[row, column]
    if truly == FULL and tile.size < side**2:
        why = "It overhangs the edge, and only the part that exists counts."
    elif truly != PARTIAL:
        why = "That is safe, but the kernel would do work that it could have skipped."
    elif called == FULL:
        why = "A FULL tile's mask is never read, so one hidden score is too many."
    else:
        why = "An EMPTY tile is never visited, so one visible score is too many."
    raise Mistake(
        f"Tile [{row}, {column}] has {tile.sum()} of its {tile.size} entries True, so it is "
        f"{NAMES[truly]}, and you have {NAMES.get(called, called)}. {why}"
    )


def counts(case: Case, sorted_tiles: SortedTiles) -> dict[str, str]:
    states = sorted_tiles["states"]
    return {name.lower(): str((states == state).sum()) for state, name in NAMES.items()}


EXERCISE = Exercise(
    name="sort_tiles",
    position=4,
    title="Sort the tiles of your own mask",
    question=causal_tiles,
    cases=cases,
    harness=Call("sort_a_mask"),
    judge=judge,
    counts=counts,
    picture=pictures.mask_and_tiles,
    has_kernel=False,
    hints=(
        "Two questions settle a tile: is all of it True, and is any of it?",
        "Slice `side` rows from `top` and `side` columns from `left`. At an edge the slice is "
        "simply smaller, which is what you want.",
        "`tile = mask[top : top + side, left : left + side]`, then `tile.all()` and `tile.any()`.",
    ),
    example=WrongAnswer(
        "This answer looks only at two corners of a tile to see if it is full. That works "
        "for a causal window.",
        "tile.all()",
        "tile[0, -1] and tile[-1, 0]",
    ),
)
