"""Pictures of a learner's own run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.kit.child.formula import Returned
from labs.kit.exercise import Case
from labs.kit.figures.chart import BLUE, ORANGE, Chart, shade
from labs.memory.allocator import bytes_in_use
from labs.memory.observed import BackwardPass

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def peak(case: Case, returned: Returned) -> Chart:
    steps = case.inputs["steps"]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar([step["makes"] for step in steps], bytes_in_use(steps), **shade(BLUE))
        axes.axhline(returned["value"], color=ORANGE, ls="--")
        axes.tick_params("x", labelrotation=30)
        axes.set(ylabel="bytes in use", xlabel="the tensor being made")

    return Chart(
        "Counted",
        "The bytes in use during each step. The dashed line is what this code returned.",
        "Bars that rise and fall with each step, and a line at the returned value.",
        2.4,
        draw,
    )


def activations(case: Case, backward_pass: BackwardPass) -> Chart:
    calls = backward_pass["calls"]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for direction, marker, colour in (("forward", "^", BLUE), ("backward", "v", ORANGE)):
            numbers = [number for number, (kind, _, _) in enumerate(calls) if kind == direction]
            alive = [count for kind, _, count in calls if kind == direction]
            axes.plot(numbers, alive, marker, ms=4, color=colour, label=direction)
        axes.set(xlabel="call number", ylabel="activations alive", ylim=(0, None))
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Counted",
        "How many activations this code held at each call of a layer.",
        "The count of live activations, call by call. Recomputing gives it a row of small teeth.",
        2.4,
        draw,
    )
