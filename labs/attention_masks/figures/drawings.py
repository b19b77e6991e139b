"""Masks and their tiles: the chapter's, and the learner's own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from labs.attention_masks import tiles
from labs.attention_masks.cases import TILE
from labs.attention_masks.tiles import EMPTY, FULL, PARTIAL
from labs.kit.exercise import Case, Seen
from labs.kit.judging.kernel_traces import accesses
from labs.kit.measure.chart import BLUE, GREY, INK, ORANGE, Chart, shade
from labs.kit.measure.sketch import canvas, cell, label, rectangle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STYLES: dict[int, dict[str, Any]] = {
    EMPTY: {"fill": False, "ec": GREY, "lw": 0.4},
    PARTIAL: shade(ORANGE) | {"hatch": "////", "linewidth": 0.6},
    FULL: {"fc": BLUE, "ec": BLUE, "lw": 0.6, "alpha": 0.8},
}
NAMES = {EMPTY: "empty", PARTIAL: "partial", FULL: "full"}


def _entries(axes: Axes, mask: np.ndarray) -> None:
    """As one small picture, since a shape for each entry would weigh the page down."""
    from matplotlib.colors import to_rgba

    height, width = mask.shape
    pixels = np.where(mask[:, :, None], to_rgba(BLUE, 0.6), 0.0)
    sharp = pixels.repeat(-(-240 // width), 0).repeat(-(-240 // width), 1)
    axes.imshow(sharp, extent=(0, width, height, 0), interpolation="none")
    rectangle(axes, cell(0, 0, height, width), fill=False, ec=GREY, lw=0.8)
    axes.set(xlim=(-0.01 * width, 1.01 * width), ylim=(1.01 * height, -0.01 * height))
    axes.axis("off")


def _states(axes: Axes, states: np.ndarray, side: int, shape: tuple[int, ...]) -> None:
    for (row, column), state in np.ndenumerate(states):
        top, left = row * side, column * side
        box = cell(top, left, min(side, shape[0] - top), min(side, shape[1] - left))
        rectangle(axes, box, **STYLES.get(int(state), STYLES[EMPTY]))
    canvas(axes)


def _legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    from matplotlib.patches import Patch

    patches = [Patch(label=name, **style) for name, style in styles.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches))


def _cells(axes: Axes, mask: np.ndarray, title: str) -> None:
    for (row, column), seen in np.ndenumerate(mask):
        rectangle(axes, cell(row, column), **(shade(BLUE) if seen else STYLES[EMPTY]))
        label(axes, cell(row, column), "✓" if seen else "")
    canvas(axes).set_title(title, loc="center")


def alignment() -> Chart:
    def draw(figure: Figure) -> None:
        titles = {0: "Top left", 3: "Bottom right"}
        for axes, (shift, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            _cells(axes, np.tri(2, 5, shift, bool), title)
            for column, word in enumerate(["the", "cat", "sat", "on", "it"]):
                label(axes, cell(2, column, 0.6), word, 10)
            for row, word in enumerate(["on", "it"]):
                label(axes, cell(row, -0.8, 1, 0.8), word, 10)
            axes.set(xlim=(-0.8, 5.1), ylim=(2.6, -0.1))

    return Chart(
        "Drawn",
        "Three tokens are in the cache and two are new. A row is a query, a column is a key, and a "
        "tick means attend. On the left, the new tokens cannot even see themselves.",
        "Two masks of 2 queries by 5 keys. Aligned top left, the rows see 1 and 2 keys. Aligned "
        "bottom right, they see 4 and 5.",
        1.7,
        draw,
    )


def patterns() -> Chart:
    masks = {
        name: tiles.example(name, np.random.default_rng(seed), 128, reach=24)
        for name, seed in zip(tiles.PATTERNS, (0, 0, 3, 0, 1), strict=True)
    }

    def draw(figure: Figure) -> None:
        for (above, below), (name, mask) in zip(
            figure.subplots(2, 5).T, masks.items(), strict=True
        ):
            _entries(above, mask)
            above.set_title(name, loc="center")
            _states(below, tiles.sort_tiles(mask, 16, 16), 16, mask.shape)
        _legend(figure, {NAMES[state]: style for state, style in STYLES.items()})

    return Chart(
        "Drawn",
        "Five masks for 128 tokens, with the visible scores shaded. Below each is what a kernel "
        "with 16×16 tiles makes of it.",
        "An all-true mask has only full tiles, and a random one only partial tiles. Documents and "
        "a window are mostly empty, with partial tiles near the diagonal. Padding has full tiles "
        "on the left and empty ones on the right.",
        3.0,
        draw,
    )


def kept_and_visited(name: str, samples: int = 16) -> tuple[float, float]:
    """The mean share of scores, and of tiles, in the benchmark's masks at length 2,048."""
    ids, lengths = tiles.benchmark_batch(samples, 2048)
    if name in ("documents", "padding"):
        arguments = map(np.bincount, ids) if name == "documents" else lengths
        masks = [tiles.from_spans(*tiles.spans(name, 2048, each), 2048) for each in arguments]
    else:
        masks = [tiles.example(name, np.random.default_rng(0), 2048)]
    visited = [tiles.sort_tiles(mask, tiles.TILE, tiles.TILE) != EMPTY for mask in masks]
    return float(np.mean([mask.mean() for mask in masks])), float(np.mean(visited))


def gains() -> Chart:
    kept, visited = 100 * np.array([kept_and_visited(name) for name in tiles.PATTERNS]).T

    def draw(figure: Figure) -> None:
        axes, rows = figure.subplots(), np.arange(len(tiles.PATTERNS))
        axes.barh(rows - 0.19, kept, 0.36, label="scores kept", **shade(BLUE))
        bars = axes.barh(rows + 0.19, visited, 0.36, label="tiles visited", **STYLES[PARTIAL])
        axes.bar_label(bars, [f"{100 / share:.1f}×" for share in visited], padding=4)
        axes.set_yticks(rows, tiles.PATTERNS)
        axes.set(xlabel="% of the whole matrix", xlim=(0, 112), ylim=(len(rows) - 0.5, -0.5))
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Counted",
        "Five masks for 2,048 tokens, in tiles of 128×128. The window is 256, documents average "
        "256, and padding leaves 512 keys or more. Beside each is the modelled speed-up, which "
        "is one over the share of tiles visited.",
        "The all-true and random masks visit every tile. Documents and the window visit under a "
        "fifth of them, and padding about two thirds.",
        3.0,
        draw,
    )


def _yours_and_right(yours: np.ndarray, right: np.ndarray, what: str) -> Chart:
    masks = {"Yours": yours} | ({} if np.array_equal(yours, right) else {"Expected": right})

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, len(masks), squeeze=False)[0]
        for axes, (title, mask) in zip(panels, masks.items(), strict=True):
            if mask.size <= 100:
                _cells(axes, mask, title)
            else:
                _entries(axes, mask)
                axes.set_title(title, loc="center")

    return Chart(
        "Drawn",
        f"The mask for {what}. A row is a query, and the keys that it sees are shaded.",
        f"The learner's mask keeps {yours.sum()} scores, and the right one keeps {right.sum()}.",
        2.4 if len(yours) >= yours.shape[1] else 1.6,
        draw,
    )


def learners_causal(case: Case, seen: Seen) -> Chart:
    queries, keys = seen["masks"][0].shape
    right = np.tri(queries, keys, keys - queries, bool)
    return _yours_and_right(seen["masks"][0], right, f"{queries} queries and {keys} keys")


def learners_spans(case: Case, seen: Seen) -> Chart:
    length = case.inputs["length"]
    yours, (first, stop) = tiles.from_spans(seen["first"], seen["stop"], length), case.expected
    return _yours_and_right(yours, tiles.from_spans(first, stop, length), case.label)


def learners_mask(case: Case, seen: Seen) -> Chart:
    mask, states, side = seen["mask"], seen["states"], case.inputs["side"]

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        _entries(left, mask)
        _states(right, states, side, mask.shape)
        left.set_title("The mask", loc="center")
        right.set_title("As you sorted it", loc="center")
        _legend(figure, {NAMES[state]: style for state, style in STYLES.items()})

    counts = ", ".join(f"{(states == state).sum()} {name}" for state, name in NAMES.items())
    return Chart(
        "Counted",
        f"This mask keeps {mask.mean():.0%} of the scores, and a kernel would visit "
        f"{(states != EMPTY).mean():.0%} of its {side}×{side} tiles.",
        f"A mask beside its tiles: {counts}.",
        3.2,
        draw,
    )


def learners_visits(case: Case, seen: Seen) -> Chart:
    mask, rows = case.expected, TILE["BLOCK_Q"]
    steps, reads = accesses(seen, "load", "k"), accesses(seen, "load", "mask")
    styles: dict[str, dict[str, Any]] = {"keys loaded": {"fill": False, "ec": INK, "lw": 1.1}}
    styles |= (
        {"mask loaded": {"fill": False, "ec": ORANGE, "lw": 0, "hatch": "//"}} if reads else {}
    )

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        _entries(axes, mask)
        for access in reads:
            rectangle(axes, access["box"], **styles["mask loaded"])
        for access in steps:
            top = access["program"][0] * rows
            box = (top, min(top + rows, len(mask))), access["box"][0]
            rectangle(axes, box, **styles["keys loaded"])
        _legend(figure, {"visible": {"fc": BLUE, "alpha": 0.6}} | styles)

    return Chart(
        "Counted",
        f"Each box is one step of one program, for {case.label}.",
        f"A mask, with {len(steps)} boxes where the kernel loaded keys.",
        3.6 if len(mask) >= mask.shape[1] else 2.4,
        draw,
    )


DRAWN = {"alignment": alignment, "patterns": patterns, "gains": gains}
