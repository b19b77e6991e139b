"""Boxes, labels and arrows, for figures that are drawn like a matrix: y runs downwards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labs.kit.figures.chart import INK

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Box = tuple[tuple[float, float], tuple[float, float]]  # top and bottom, left and right
Point = tuple[float, float]  # down, then across


def canvas(axes: Axes) -> Axes:
    axes.set_aspect("equal")
    axes.invert_yaxis()
    axes.margins(0.01)
    axes.axis("off")
    return axes


def cell(row: float, column: float, height: float = 1, width: float = 1) -> Box:
    return (row, row + height), (column, column + width)


def rectangle(axes: Axes, box: Box, origin: Point = (0, 0), **style: Any) -> None:
    (top, bottom), (left, right) = box
    xs = [left, right, right, left]
    ys = [top, top, bottom, bottom]
    axes.fill([x + origin[1] for x in xs], [y + origin[0] for y in ys], **style)


def label(axes: Axes, box: Box, text: object, size: float = 9) -> None:
    (top, bottom), (left, right) = box
    axes.text(
        (left + right) / 2, (top + bottom) / 2, str(text), ha="center", va="center", size=size
    )


def arrow(axes: Axes, start: Point, end: Point, colour: str = INK) -> None:
    style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "lw": 1}
    axes.annotate("", end[::-1], start[::-1], arrowprops=style)
