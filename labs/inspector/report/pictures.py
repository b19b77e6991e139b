"""What a notebook shows beside the tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from labs.inspector.findings import Launch, LineCost, Rank
from labs.inspector.report import totals
from labs.inspector.running import Run
from labs.kit.figures.chart import BLUE, GREEN, INK, ORANGE, Chart, logarithmic, shade, stacked
from labs.roofline.chips import DATASHEETS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_MARKS = 8
MOST_STEPS = 120


def pictures(run: Run) -> Iterator[Chart]:
    launches = run.findings.launches
    kernels = totals.by_kernel(launches, DATASHEETS[run.request.chip])
    if products := [each for each in kernels if each.flops and each.moved]:
        yield roofline(products[:MOST_MARKS], run.request.chip)
    if lines := [each for each in totals.by_line(launches) if "sectors" in each.counts]:
        yield sectors(lines[:MOST_MARKS])
    elif any(each.moved for each in kernels):
        yield traffic(kernels[:MOST_MARKS])
    if pipelined := [launch for launch in launches if launch.timeline]:
        yield timeline(max(pipelined, key=lambda launch: launch.bytes_loaded))
    if any(rank.bytes_sent or rank.bytes_received for rank in run.findings.ranks):
        yield messages(run.findings.ranks)


def _label(total: totals.KernelTotal) -> str:
    name = total.kernel if len(total.kernel) <= 22 else f"{total.kernel[:21]}…"
    return name.replace("$", r"\$") + (f", line {total.line}" if total.line else "")


def _unit_for(largest: int) -> tuple[str, int]:
    units = (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))
    return next((unit for unit in units if largest >= unit[1]), ("bytes", 1))


def roofline(kernels: Sequence[totals.KernelTotal], chip_name: str) -> Chart:
    chip = DATASHEETS[chip_name]
    intensities = [each.flops / each.moved for each in kernels]

    def teraflops(intensity: float) -> float:
        return min(chip.peak, intensity * chip.bandwidth) / 1e12

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        corners = [min(*intensities, 1) / 2, chip.balance, 4 * max(*intensities, chip.balance)]
        axes.plot(corners, list(map(teraflops, corners)), color=INK, lw=1.5)
        for number, (each, intensity) in enumerate(zip(kernels, intensities, strict=True)):
            marker = "osD^vP<X"[number]
            colour = (BLUE, ORANGE, GREEN)[number % 3]
            axes.plot(
                intensity, teraflops(intensity), marker, color=colour, ms=8, label=_label(each)
            )
        logarithmic(
            axes, [10.0**n for n in range(-3, 7) if corners[0] <= 10**n <= corners[2]], True
        )
        axes.set(xlabel="FLOPs for each byte loaded or stored", ylabel="TFLOP/s at best")
        figure.legend(loc="outside lower center", ncols=2, fontsize=9)

    return Chart(
        "Modelled",
        f"Where the costliest products sit on the {chip_name}'s roofline, if no cache helps.",
        "A roof that rises and then is flat, with a mark for each kernel at its intensity.",
        3 + 0.2 * ((len(kernels) + 1) // 2),
        draw,
    )


def _needed_and_wasted(
    figure: Figure, bars: dict[str, tuple[int, int]], unit_name: str, unit: int = 1
) -> None:
    """Each bar is a total, and the least that it could be."""
    axes = figure.subplots()
    parts = {
        label: {"needed": min(total, least), "more than needed": max(total - least, 0)}
        for label, (total, least) in bars.items()
    }
    looks = {"needed": shade(BLUE), "more than needed": shade(ORANGE) | {"hatch": "///"}}
    stacked(axes, parts, looks, unit)
    axes.set(xlabel=unit_name)
    figure.legend(loc="outside upper center", ncols=2)


def traffic(kernels: Sequence[totals.KernelTotal]) -> Chart:
    bars = {_label(each): (each.moved, each.least) for each in kernels}
    name, unit = _unit_for(max(each.moved for each in kernels))
    return Chart(
        "Counted",
        "What the costliest kernels load and store, against moving each byte once.",
        "A bar for each kernel, with the bytes that it moves more than once hatched.",
        1.2 + 0.3 * len(bars),
        lambda figure: _needed_and_wasted(figure, bars, f"{name} loaded and stored", unit),
    )


def sectors(lines: Sequence[LineCost]) -> Chart:
    bars = {
        f"line {each.line}": (each.counts["sectors"], each.counts.get("least_sectors", 0))
        for each in sorted(lines, key=lambda each: each.line)
    }
    return Chart(
        "Counted",
        "The 32-byte sectors that each line asks for, against those of coalesced accesses.",
        "A bar for each line of the file, with the sectors that it wastes hatched.",
        1.2 + 0.3 * len(bars),
        lambda figure: _needed_and_wasted(figure, bars, "sectors"),
    )


def timeline(launch: Launch) -> Chart:
    steps = sorted(launch.timeline, key=lambda step: step.start)[:MOST_STEPS]
    lanes = list(dict.fromkeys(step.lane for step in steps))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for step in steps:
            row = lanes.index(step.lane)
            look = shade((BLUE, ORANGE, GREEN)[row % 3])
            axes.barh(row, step.end - step.start, 0.6, step.start, **look)
        axes.set_yticks(range(len(lanes)), lanes)
        axes.set(xlabel="cycles", ylim=(len(lanes) - 0.4, -0.6))

    extent = "The start of" if len(steps) < len(launch.timeline) else "All of"
    return Chart(
        "Modelled",
        f"{extent} `{launch.kernel}`. A copy is hidden where it lies above or below compute.",
        "A lane for each kind of work, with a bar for each copy and each stretch of compute.",
        0.9 + 0.4 * len(lanes),
        draw,
    )


def messages(ranks: Sequence[Rank]) -> Chart:
    name, unit = _unit_for(max(rank.bytes_sent + rank.bytes_received for rank in ranks))
    bars = {
        f"rank {rank.rank}": {"sent": rank.bytes_sent, "received": rank.bytes_received}
        for rank in ranks
    }

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        stacked(axes, bars, unit=unit)
        axes.set(xlabel=name)
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Counted",
        "What each rank sends and receives.",
        "A bar for each rank, cut into the bytes that it sent and those that it received.",
        1.2 + 0.3 * len(ranks),
        draw,
    )
