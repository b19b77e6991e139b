"""The chapter's worked example: what a tiled kernel makes of a mask."""

from enum import StrEnum
from typing import Annotated

import numpy as np
import typer

from labs.attention_masks import tiles
from labs.kit.quantities import RATIO, SHARE, show

Pattern = StrEnum("Pattern", {name: name for name in tiles.PATTERNS})  # type: ignore[misc]
SYMBOLS = {tiles.EMPTY: "·", tiles.PARTIAL: "+", tiles.FULL: "#"}
MOST_DRAWN = 40


def main(
    pattern: Pattern = Pattern["window"],
    length: Annotated[int, typer.Option(min=1, max=8192)] = 2048,
    tile: Annotated[int, typer.Option(min=8)] = tiles.TILE,
    reach: Annotated[
        int, typer.Option(min=1, help="The window, or the mean length of a document.")
    ] = tiles.WINDOW,
) -> None:
    """Sort one mask's tiles into empty (·), partial (+) and full (#)."""
    mask = tiles.example(pattern, np.random.default_rng(0), length, reach)
    states = tiles.sort_tiles(mask, tile, tile)
    if len(states) <= MOST_DRAWN:
        print("\n".join(" ".join(SYMBOLS[state] for state in band) for band in states))
    visited = (states != tiles.EMPTY).mean()
    print(f"Scores kept: {show(mask.mean(), SHARE)}. Tiles visited: {show(visited, SHARE)}.")
    if visited:
        print(f"Modelled speed: {show(1 / visited, RATIO)} that with no mask.")


if __name__ == "__main__":
    typer.run(main)
