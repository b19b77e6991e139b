"""Ways to draw a mask, for the chapter's drawings and for the pictures of a learner's own."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from labs.attention_masks.tiles import EMPTY, FULL, PARTIAL
from labs.kit.figures.chart import BLUE, GREY, ORANGE, shade
from labs.kit.figures.sketch import canvas, cell, label, rectangle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

STYLES: dict[int, dict[str, Any]] = {
    EMPTY: {"fill": False, "ec": GREY, "lw": 0.4},
    PARTIAL: shade(ORANGE) | {"hatch": "////", "linewidth": 0.6},
    FULL: {"fc": BLUE, "ec": BLUE, "lw": 0.6, "alpha": 0.8},
}
NAMES = {EMPTY: "empty", PARTIAL: "partial", FULL: "full"}


def draw_entries(axes: Axes, mask: np.ndarray) -> None:
    """As one small picture, since a shape for each entry would weigh the page down."""
    from matplotlib.colors import to_rgba

    height, width = mask.shape
    pixels = np.where(mask[:, :, None], to_rgba(BLUE, 0.6), 0.0)
    zoom = math.ceil(240 / width)
    sharp = pixels.repeat(zoom, 0).repeat(zoom, 1)
    axes.imshow(sharp, extent=(0, width, height, 0), interpolation="none")
    rectangle(axes, cell(0, 0, height, width), fill=False, ec=GREY, lw=0.8)
    axes.set(xlim=(-0.01 * width, 1.01 * width), ylim=(1.01 * height, -0.01 * height))
    axes.axis("off")


def draw_cells(axes: Axes, mask: np.ndarray, title: str) -> None:
    for (row, column), visible in np.ndenumerate(mask):
        rectangle(axes, cell(row, column), **(shade(BLUE) if visible else STYLES[EMPTY]))
        label(axes, cell(row, column), "✓" if visible else "")
    canvas(axes).set_title(title, loc="center")


def draw_states(axes: Axes, states: np.ndarray, side: int, shape: tuple[int, ...]) -> None:
    for (row, column), state in np.ndenumerate(states):
        top = row * side
        left = column * side
        box = cell(top, left, min(side, shape[0] - top), min(side, shape[1] - left))
        rectangle(axes, box, **STYLES.get(int(state), STYLES[EMPTY]))
    canvas(axes)


def draw_legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    from matplotlib.patches import Patch

    patches = [Patch(label=name, **style) for name, style in styles.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches))
