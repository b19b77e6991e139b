"""The double-buffering chapter's measured figures, from the book's record and the learner's."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from labs.kit.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Chart,
    logarithmic,
    panels,
    provenance,
    shade,
)
from labs.kit.measure.records import Record, Series
from labs.kit.quantities import BYTES, KIB, figures, show
from labs.timing.bench.five_ways import METHODS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def gigabytes_per_second(series: Series) -> float:
    """Every byte is read, and as many are written."""
    return float(2 * series.settings["bytes"] / series.median / 1e9)


def _size(runs: list[Record]) -> str:
    return " or ".join(dict.fromkeys(show(run.series[0].settings["bytes"], BYTES) for run in runs))


def _bars(record: Record) -> dict[str, Series]:
    bars = {series.name: series for series in record.select("slots") if series.name != "XLA"}
    bars = {"serial": bars.pop("1 slots")} | bars
    for series in record.select("blocks"):
        if series.settings.get("blocks_per_sm", 1) in (2, 4):
            bars[f"serial, {series.name}"] = series
    return bars | {
        "tuned": record.one("chosen", name="scale_shift"),
        "XLA": record.one("chosen", name="XLA"),
    }


def slots(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            for name, series in _bars(record).items():
                colour = {"XLA": GREY, "tuned": GREEN}.get(name, BLUE)
                speed = gigabytes_per_second(series)
                bar = axes.barh(name, speed, 0.7, **shade(ORANGE if "serial" in name else colour))
                axes.bar_label(bar, [f"{speed:,.0f}"], padding=3, size=9.5)
            axes.invert_yaxis()
            axes.set_xlabel("GB/s")
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.margins(x=0.12)

    speeds = ", ".join(
        f"{name} {gigabytes_per_second(s):,.0f}" for name, s in _bars(runs[0]).items()
    )
    tile = " or ".join(
        dict.fromkeys(show(_bars(run)["serial"].settings["tile_bytes"], BYTES) for run in runs)
    )
    return Chart(
        "Measured",
        f"2x + 1 on {_size(runs)}, by the device clock, counting bytes read and written. In all "
        f"but the last two bars, tiles are {tile}, and each SM of a GPU has one block unless it "
        f"says otherwise. {provenance(runs)}",
        f"Bars of speed in GB/s: {speeds}.",
        3.4 * len(runs),
        draw,
    )


def tiles(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            for count, name, style, colour in (
                (1, "serial", "o-", ORANGE),
                (2, "2 slots", "s-", BLUE),
            ):
                found = record.select("tiles", slots=count)
                sizes = [series.settings["tile_bytes"] / KIB for series in found]
                axes.plot(
                    sizes, list(map(gigabytes_per_second, found)), style, color=colour, label=name
                )
            peer = gigabytes_per_second(record.one("tiles", name="XLA"))
            axes.axhline(peer, color=INK, ls="--", lw=1, label="XLA")
            logarithmic(axes, sizes)
            axes.set(xlabel="tile (KiB)", ylabel="GB/s", ylim=(0, 1.1 * axes.get_ylim()[1]))
            axes.yaxis.set_major_formatter("{x:,.0f}")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)

    return Chart(
        "Measured",
        f"2x + 1 on {_size(runs)} by the device clock, for tiles of several sizes, counting bytes "
        f"read and written. On a GPU, each SM has one block. {provenance(runs)}",
        "The speeds of the serial and the double-buffered kernel against tile size, with XLA's.",
        0.3 + 2.9 * len(runs),
        draw,
    )


def five_ways(runs: list[Record]) -> Chart:
    styles = {
        "XLA": shade(GREY) | {"hatch": "///"},
        "Pallas": shade(BLUE),
        "Pallas, y in HBM": shade(GREEN) | {"hatch": "..."},
    }

    def draw(figure: Figure) -> None:
        for part, record in zip(
            figure.subfigures(len(runs), squeeze=False)[:, 0], runs, strict=True
        ):
            sizes = sorted({series.settings["bytes"] for series in record.series})
            names = [name for name in styles if record.select("five_ways", name=name)]
            thickness = 0.8 / len(names)
            row = part.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
            for axes, nbytes in zip(row, sizes, strict=True):
                for number, name in enumerate(names):
                    wanted = {"name": name, "bytes": nbytes}
                    times = [
                        1e6 * record.one("five_ways", method=m, **wanted).median for m in METHODS
                    ]
                    places = [place - 0.4 + (number + 0.5) * thickness for place in range(5)]
                    bars = axes.barh(places, times, 0.9 * thickness, label=name, **styles[name])
                    axes.bar_label(bars, [figures(time) for time in times], padding=3, size=9)
                axes.set_yticks(range(5), METHODS)
                axes.set(xlabel=f"µs for {show(nbytes, BYTES)}", ylim=(4.6, -0.6))
                axes.margins(x=0.25)
                axes.xaxis.set_major_formatter("{x:,.0f}")
            row[0].set_title(record.title)
            part.legend(*row[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)

    return Chart(
        "Measured",
        "2x + 1 by the five timing methods. The alternating rounds use the host clock. Bars are "
        f"medians, and shorter is faster. {provenance(runs)}",
        "Bars for the time of one call, by each of five methods, with a panel for each size.",
        3.8 * len(runs),
        draw,
    )


MEASURED: dict[str, tuple[str, Callable[[list[Record]], Chart]]] = {
    "slots": ("pipelines", slots),
    "tiles": ("pipelines", tiles),
    "five_ways": ("five_ways", five_ways),
}
