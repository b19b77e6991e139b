"""Pictures of a learner's own run on the simulated GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.kit.exercise import Case
from labs.kit.figures.chart import BLUE, GREEN, INK, ORANGE, Chart, shade
from labs.kit.measure.stats import median_interval
from labs.timing.figures.drawings import draw_timeline
from labs.timing.observed import Rounds, Simulation, Verdict, WarmUpRun, spans
from labs.timing.simulator import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _timeline_chart(timeline: list[Span], start: float, end: float) -> Chart | None:
    if end <= start:
        return None
    return Chart(
        "Simulated",
        "What this code did. ▼ marks a reading of the host's clock, and ▲ an event on the GPU.",
        "A timeline of the host above the GPU, showing which work lies between the readings.",
        1.9,
        lambda figure: draw_timeline(figure.subplots(), timeline, start, end),
    )


def whole_timeline(case: Case, run: Simulation) -> Chart | None:
    """Up to the third kernel, which is enough to see the pattern."""
    kernels, timeline = spans(run, "kernel"), run["timeline"]
    shown = kernels[:3] if len(kernels) > 2 else timeline
    return _timeline_chart(timeline, 0, max((span["end"] for span in shown), default=0))


def last_interval(case: Case, run: Simulation) -> Chart | None:
    clocks = spans(run, "clock")
    if len(clocks) < 2:
        return None
    return _timeline_chart(run["timeline"], clocks[-2]["start"], clocks[-1]["start"])


def kept_samples(case: Case, run: WarmUpRun) -> Chart | None:
    samples = [sample * 1e6 for sample in run["samples"]]
    if not samples or not all(0 < value < 1e9 for value in (*samples, run["typical"])):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(samples, "o", color=BLUE, label="sample")
        axes.axhline(run["typical"] * 1e6, color=ORANGE, ls="--", label="reported")
        axes.set(xlabel="sample number", ylabel="time (µs)", ylim=(0, None))
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Simulated",
        "The samples that this code kept, and the time that it reported.",
        "Most samples lie in a low band, and a few interrupted ones far above it.",
        2.4,
        draw,
    )


def rounds(case: Case, run: Rounds) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for turn, (name, seconds) in enumerate(
            zip(run["order"][:40], run["seconds"], strict=False)
        ):
            colour = ORANGE if name == "A" else BLUE
            axes.bar(turn + 1, seconds * 1e6, **shade(colour))
            axes.text(turn + 1, 10, name, ha="center", size=9)
        axes.set(xlabel="measurements, in order", ylabel="time (µs)", xticks=[])

    return Chart(
        "Simulated",
        "The order in which this code measured A and B, on a GPU that is heating up.",
        "A bar for each measurement, lettered A or B. Both kinds grow taller from left to right.",
        2.1,
        draw,
    )


def _draw_ratios(axes: Axes, ratios: list[float]) -> None:
    low, high = median_interval(ratios)
    if high - low < float("inf"):
        axes.axvspan(low, high, color=GREEN, alpha=0.25, lw=0)
    axes.axvline(1, color=INK, ls="--", lw=1)
    axes.plot(sorted(ratios), range(1, len(ratios) + 1), "o", color=BLUE, ms=5)
    axes.set(xlabel="A's time over B's", ylabel="rounds, sorted", yticks=[])


def sorted_ratios(case: Case, run: Verdict) -> Chart:
    return Chart(
        "Simulated",
        "The ratios of this case. The band is the 95% interval, and the dashed line is a tie.",
        "Sorted ratios as dots, with a band for the interval and a dashed line at 1.",
        2.2,
        lambda figure: _draw_ratios(figure.subplots(), case.inputs["ratios"]),
    )
