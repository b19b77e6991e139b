"""Gantt charts: a row for each rank, with time running to the right."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labs.kit.exercise import Case, Seen
from labs.kit.measure.chart import BLUE, GREEN, GREY, ORANGE, Chart, shade
from labs.kit.measure.sketch import cell, label, rectangle
from labs.pipeline import schedules
from labs.pipeline.judges import schedule_of
from labs.pipeline.simulation import Timeline, idle_share, simulate, total_time

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

KINDS = {"F": (BLUE, ""), "B": (ORANGE, "/////"), "W": (GREEN, "....")}
NARROWEST_LABEL = 1 / 62  # of the axis


def _style(kind: str, chunk: int = 0) -> dict[str, Any]:
    colour, hatch = KINDS[kind]
    hollow = {"facecolor": colour + "14"} if chunk % 2 else {}  # no fill would darken the hatch
    return shade(colour) | {"linewidth": 0.6, "hatch": hatch} | hollow


def gantt(axes: Axes, timeline: Timeline, end: float, title: str) -> None:
    for rank, spans in enumerate(timeline):
        for action, start, stop in spans:
            box = cell(rank, start, 0.86, stop - start)
            rectangle(axes, box, **_style(action.kind, action.chunk))
            if stop - start >= NARROWEST_LABEL * end:
                label(axes, box, action.microbatch, 8 if stop - start > end / 45 else 6.5)
    axes.set_yticks([rank + 0.43 for rank in range(len(timeline))], map(str, range(len(timeline))))
    axes.set(xlim=(0, 1.003 * end), ylim=(len(timeline), -0.1), ylabel="rank")
    axes.set_title(title, size=10)


def key(figure: Figure, timelines: list[Timeline]) -> None:
    from matplotlib.patches import Patch

    kinds = {span.action.kind for timeline in timelines for span in timeline[0]}
    patches = [Patch(label=kind, **_style(kind)) for kind in KINDS if kind in kinds]
    figure.legend(handles=patches, loc="outside upper right", ncols=3, fontsize=9.5)


def _simulated(timelines: dict[str, Timeline], caption: str) -> Chart:
    titles = [
        f"{name}: {total_time(each):.4g} ticks, {idle_share(each):.0%} idle"
        for name, each in timelines.items()
    ]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(timelines), squeeze=False, sharex=True)[:, 0]
        end = max(map(total_time, timelines.values()))
        for axes, title, timeline in zip(panels, titles, timelines.values(), strict=True):
            gantt(axes, timeline, end, title)
        axes.set_xlabel("ticks")
        key(figure, list(timelines.values()))

    height = 0.9 + sum(0.35 + 0.27 * len(each) for each in timelines.values())
    return Chart("Simulated", caption, f"Gantt charts. {'. '.join(titles)}.", height, draw)


def filling() -> Chart:
    whole = simulate(schedules.build("gpipe", 4, 1), {"F": 4, "B": 8})
    return _simulated(
        {"One batch": whole, "Four microbatches": simulate(schedules.build("gpipe", 4, 4))},
        "The same work on four ranks, whole and in quarters. F is a forward pass and B a backward "
        "pass, and the number says which microbatch. The empty space is the bubble.",
    )


def _pair(first: str, second: str, caption: str, microbatches: int = 8) -> Chart:
    built = {
        schedules.TITLES[name]: schedules.build(name, 4, microbatches) for name in (first, second)
    }
    return _simulated({name: simulate(each) for name, each in built.items()}, caption)


def turns() -> Chart:
    caption = "Before rank 0's first B, count its Fs: eight above, and four below."
    return _pair("gpipe", "1f1b", f"Two orders for eight microbatches. {caption}")


def interleaving() -> Chart:
    caption = (
        "Below, each rank has two chunks of half the size. The second chunk's boxes are paler."
    )
    return _pair("1f1b", "interleaved", f"Four microbatches. {caption}", microbatches=4)


def deferring() -> Chart:
    caption = "Below, B is only the input's gradient, and W is the weights'."
    return _pair("1f1b", "zero-bubble", f"Eight microbatches. {caption}")


def learners_schedule(case: Case, seen: Seen) -> Chart:
    return _simulated({"Yours": simulate(schedule_of(seen))}, f"Your schedule for {case.label}.")


def learners_cut(case: Case, seen: Seen) -> Chart | None:
    runs = seen["runs"]
    if not runs or not all(0 < time < 1e9 for run in runs for time in run) or not all(runs):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for stage, run in enumerate(runs):
            for layer, time in enumerate(run):
                box = cell(stage - 0.35, sum(run[:layer]), 0.7, time)
                rectangle(axes, box, **shade(BLUE))
                label(axes, box, f"{time:g}")
        axes.axvline(max(map(sum, runs)), color=GREY, ls="--")
        axes.set_yticks(range(len(runs)), [f"stage {stage}" for stage in range(len(runs))])
        axes.set(xlabel="time for one microbatch", xlim=(0, None), ylim=(len(runs) - 0.4, -0.6))

    return Chart(
        "Drawn",
        f"Your cut for {case.label}. Each box is a layer, and the dashed line sets the pace.",
        f"Bars for {len(runs)} stages, whose times are {[sum(run) for run in runs]}.",
        0.8 + 0.35 * len(runs),
        draw,
    )


DRAWN = {"filling": filling, "turns": turns, "interleaving": interleaving, "deferring": deferring}
