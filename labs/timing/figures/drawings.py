"""Figures of the simulated GPU: the chapter's sketches, and pictures of a learner's own run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.kit.exercise import Case
from labs.kit.measure.chart import BLUE, GREEN, GREY, INK, ORANGE, Chart, shade
from labs.kit.measure.stats import median_interval
from labs.timing.observed import Rounds, Simulation, Verdict, WarmUpRun, spans
from labs.timing.simulator import SimulatedGPU, Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"kernel": BLUE, "launch": ORANGE, "replay": ORANGE, "capture": ORANGE}
_LANES = {"host": 1, "gpu": 0}


def draw_timeline(axes: Axes, timeline: list[Span], start: float, end: float) -> None:
    """Two lanes of boxes, with a triangle at each reading of a clock."""
    margin = 0.02 * (end - start)
    for span in timeline:
        left, right, y = max(span["start"], start), min(span["end"], end), _LANES[span["lane"]]
        if span["what"] in ("clock", "event") and left <= right:
            marker, offset = ("v", 0.42) if span["what"] == "clock" else ("^", -0.42)
            axes.plot(left - start, y + offset, marker, color=INK)
        elif left < right:
            colour = _COLOURS.get(span["what"], GREY)
            axes.barh(y, right - left, 0.56, left - start, **shade(colour))
            if (right - left) / (end - start) > 0.0145 * len(span["what"]):
                middle = (left + right) / 2 - start
                axes.text(middle, y, span["what"], ha="center", va="center", size=9)
    axes.set_yticks([0, 1], ["GPU", "host"])
    axes.set(xlim=(-margin, end - start + margin), ylim=(-0.65, 1.65), xlabel="time (µs)")
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False)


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


def learners_timeline(case: Case, seen: Simulation) -> Chart | None:
    """Up to the third kernel, which is enough to see the pattern."""
    kernels, timeline = spans(seen, "kernel"), seen["timeline"]
    shown = kernels[:3] if len(kernels) > 2 else timeline
    return _timeline_chart(timeline, 0, max((span["end"] for span in shown), default=0))


def learners_last_interval(case: Case, seen: Simulation) -> Chart | None:
    clocks = spans(seen, "clock")
    if len(clocks) < 2:
        return None
    return _timeline_chart(seen["timeline"], clocks[-2]["start"], clocks[-1]["start"])


def learners_samples(case: Case, seen: WarmUpRun) -> Chart | None:
    samples = [sample * 1e6 for sample in seen["samples"]]
    if not samples or not all(0 < value < 1e9 for value in (*samples, seen["typical"])):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(samples, "o", color=BLUE, label="sample")
        axes.axhline(seen["typical"] * 1e6, color=ORANGE, ls="--", label="reported")
        axes.set(xlabel="sample number", ylabel="time (µs)", ylim=(0, None))
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Simulated",
        "The samples that this code kept, and the time that it reported.",
        "Most samples lie in a low band, and a few interrupted ones far above it.",
        2.4,
        draw,
    )


def learners_rounds(case: Case, seen: Rounds) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for turn, (name, seconds) in enumerate(
            zip(seen["order"][:40], seen["seconds"], strict=False)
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


def learners_ratios(case: Case, seen: Verdict) -> Chart:
    return Chart(
        "Simulated",
        "The ratios of this case. The band is the 95% interval, and the dashed line is a tie.",
        "Sorted ratios as dots, with a band for the interval and a dashed line at 1.",
        2.2,
        lambda figure: _draw_ratios(figure.subplots(), case.inputs["ratios"]),
    )


def _launches(calls: int, kernel_us: float) -> SimulatedGPU:
    gpu = SimulatedGPU()
    gpu.read_clock()
    for _ in range(calls):
        gpu.launch("kernel", kernel_us)
    return gpu


def queue() -> Chart:
    gpu = _launches(3, 20)
    gpu.read_clock()
    gpu.synchronize()
    gpu.read_clock()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_timeline(axes, gpu.timeline, 0, gpu.now)
        axes.set_ylim(-0.5, 2.1)
        for launch in range(3):
            axes.text(3 + 6 * launch, 1, "launch", ha="center", va="center", size=8)
        axes.text(18, 1.65, "18 µs without a wait", ha="center", size=10)
        axes.text(gpu.now + 1, 1.65, "70 µs with one", ha="right", size=10)

    return Chart(
        "Simulated",
        "Three launches of 6 µs each, for three kernels of 20 µs each. ▼ marks a reading of the "
        "clock. The host has finished launching before the first kernel has finished running.",
        "A timeline. The host launches three kernels in 18 microseconds and then waits, while "
        "the GPU runs them one after another until 66 microseconds.",
        2.1,
        draw,
    )


def starved() -> Chart:
    loop, graph = _launches(8, 2), _launches(0, 2)
    graph.replay([2.0] * 8, first_time=False)
    for gpu in (loop, graph):
        gpu.synchronize()
        gpu.read_clock()

    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, sharex=True)
        for axes, gpu, title in zip(
            panels, (loop, graph), ("A Python loop", "A graph"), strict=True
        ):
            draw_timeline(axes, gpu.timeline, 0, loop.now)
            axes.set_title(title)
            axes.label_outer()

    return Chart(
        "Simulated",
        "Eight kernels of 2 µs. From a Python loop, the GPU stands idle for two thirds of the "
        "time. From a graph, one launch delivers all eight.",
        "Two timelines. With a Python loop there is a gap after every kernel. With a graph the "
        "eight kernels run back to back.",
        3.3,
        draw,
    )


DRAWN = {"queue": queue, "starved": starved}
