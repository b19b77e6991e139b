"""A picture of the learner's own placement."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.experts.observed import Placed
from labs.kit.exercise import Case
from labs.kit.figures.chart import BLUE, INK, Chart, shade

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def placed_loads(case: Case, run: Placed) -> Chart | None:
    loads = case.inputs["loads"]
    placed = run["placed"]
    if not 0 < len(placed) <= 16 or not all(0 <= e < len(loads) for held in placed for e in held):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for rank, held in enumerate(placed):
            left = 0
            for expert in held:
                axes.barh(rank, loads[expert], 0.6, left, **shade(BLUE))
                if loads[expert] > sum(loads) / 80:
                    middle = left + loads[expert] / 2
                    axes.text(middle, rank, str(expert), ha="center", va="center", size=9)
                left += loads[expert]
        axes.axvline(sum(loads) / len(placed), color=INK, ls="--", lw=1)
        axes.set_yticks(range(len(placed)), [f"rank {rank}" for rank in range(len(placed))])
        axes.set(xlabel="rows", ylim=(len(placed) - 0.4, -0.6))

    return Chart(
        "Counted",
        "Each rank's rows, expert by expert, as you placed them. The dashed line is the mean.",
        f"A bar for each of {len(placed)} ranks, cut into its experts' loads.",
        0.8 + 0.4 * len(placed),
        draw,
    )
