"""Does a project's count say what a GPU does? Its three tiers' answers, counted and timed."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from labs.kit.figures.chart import BLUE, GREY, INK, Chart, provenance
from labs.kit.lab import Lab
from labs.kit.measure import records
from labs.kit.measure.records import Record
from labs.kit.project import TIERS, Project, shown
from labs.kit.quantities import TIME, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIX = "_tiers"  # after the project's name, it makes the figure's
MILLISECOND = 1e-3


def folder_of(lab: Lab) -> Path:
    return lab.folder / "project" / "records"


def record_of(lab: Lab, project: str) -> Record | None:
    return records.newest(folder_of(lab), lab.name, project)


def charts_of(lab: Lab) -> dict[str, Callable[[], Chart]]:
    """By the figure's name, for each project that has a record."""
    return {
        project.name + SUFFIX: partial(chart, project, record)
        for project in lab.projects
        if (record := record_of(lab, project.name))
    }


def chart(project: Project, record: Record) -> Chart:
    counted = project.costs[0].name
    costs = {tier: record.extras["costs"][tier][counted] for tier in TIERS}
    seconds = {tier: record.one(tier, name="answer").median for tier in TIERS}
    library = statistics.median(record.one(tier, name="library").median for tier in TIERS)
    library_name = record.extras["library"]

    def draw(figure: Figure) -> None:
        from matplotlib.ticker import LogLocator, NullLocator

        axes = figure.subplots()
        heights = [each / MILLISECOND for each in seconds.values()]
        axes.plot(list(costs.values()), heights, "o", color=BLUE, markersize=8)
        for tier, height in zip(TIERS, heights, strict=True):
            offset = (8, 4) if seconds[tier] > library else (8, -12)  # away from the library's line
            axes.annotate(
                tier, (costs[tier], height), offset, textcoords="offset points", color=INK
            )
        axes.axhline(
            library / MILLISECOND, color=GREY, ls="--", label=library_name.replace("`", "")
        )
        axes.set_xlim(0, 1.2 * max(costs.values()))
        every = [*heights, library / MILLISECOND]
        axes.set_yscale("log")
        axes.set_ylim(min(every) / 2, 2 * max(every))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set(
            xlabel=f"counted: {counted}, over the least possible", ylabel="measured time (ms, log)"
        )
        axes.set_title(record.title)
        figure.legend(loc="outside lower center")  # on a gridline, its dashes would look like data
        axes.grid()

    points = "; ".join(
        f"{t} counts {shown(costs[t])} and takes {show(seconds[t], TIME)}" for t in TIERS
    )
    return Chart(
        "Measured",
        f"An answer at each tier. Its cost is counted on the check's cases, and its time is on "
        f"{record.extras['work']}, beside {library_name}. {provenance([record])}",
        f"Measured time against counted {counted}: {points}. "
        f"The library takes {show(library, TIME)}.",
        3.4,
        draw,
    )
