"""The picture of a learner's own kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.kit.exercise import Case
from labs.kit.figures.chart import BLUE, GREY, ORANGE, Chart
from labs.kit.figures.sketch import cell
from labs.roofline.figures.drawings import labelled_box
from labs.roofline.observed import SgdStep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def passes(case: Case, step: SgdStep) -> Chart | None:
    kernels = step["kernels"][:10]
    size = case.inputs["w"].nbytes
    if not kernels:
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        start = 0.0
        for row, kernel in enumerate(kernels):
            for letter, nbytes, colour in (
                ("R", kernel["read"], BLUE),
                ("W", kernel["written"], ORANGE),
            ):
                for _ in range(round(nbytes / size)):
                    labelled_box(axes, cell(row - 0.4, start, 0.8), letter, colour)
                    start += 1
        axes.axvline(6, color=GREY, ls="--")
        axes.set_yticks(range(len(kernels)), [kernel["name"] for kernel in kernels])
        axes.set(xlabel="passes over memory", xlim=(0, max(start, 14) + 0.1))
        axes.invert_yaxis()

    caption = "Each kernel's reads (R) and writes (W) of a whole tensor. The line is the budget."
    alt = f"{len(kernels)} kernels: {', '.join(kernel['name'] for kernel in kernels)}."
    return Chart("Counted", caption, alt, 0.8 + 0.3 * len(kernels), draw)
