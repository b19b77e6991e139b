"""The timing chapter's measured figures. Each is drawn from the book's record and the learner's."""

from __future__ import annotations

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
from labs.kit.measure.records import Record, by_clock
from labs.kit.quantities import BYTES, MIB, figures, show
from labs.timing.bench.five_ways import METHODS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def microseconds(record: Record, method: str, name: str, nbytes: int = 16 * MIB) -> float:
    return 1e6 * record.one("five_ways", method=method, name=name, bytes=nbytes).median


def ratio(record: Record, method: str, nbytes: int = 16 * MIB) -> float:
    return microseconds(record, method, "A", nbytes) / microseconds(record, method, "B", nbytes)


def five_ways(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            styles = {"A": shade(ORANGE) | {"hatch": "///"}, "B": shade(BLUE)}
            for shift, (name, style) in zip((-0.2, 0.2), styles.items(), strict=True):
                times = [microseconds(record, method, name) for method in METHODS]
                label = {"A": "A: two kernels", "B": "B: one kernel"}[name]
                bars = axes.barh(
                    [row + shift for row in range(5)], times, 0.36, label=label, **style
                )
                axes.bar_label(bars, [figures(time) for time in times], padding=3, size=9.5)
            beside = axes.get_yaxis_transform()
            axes.text(1.02, -0.75, "A / B", transform=beside, weight="bold")
            for row, method in enumerate(METHODS):
                axes.text(1.02, row, f"{ratio(record, method):.2f}×", transform=beside, va="center")
            axes.set_yticks(range(5), METHODS)
            axes.set(xlabel="time of one call (µs)", ylim=(4.6, -0.6))
            axes.margins(x=0.12)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    book = runs[0]
    readings = ", ".join(f"{m} {figures(microseconds(book, m, 'B'))}" for m in METHODS)
    return Chart(
        "Measured",
        f"y = 2x + 1 on 16 MiB of fp32 in {'JAX' if book.part == 'jax' else 'PyTorch'}, timed five "
        f"ways. Bars are medians. {provenance(runs)}",
        f"Paired bars for five timing methods. In microseconds, B takes: {readings}.",
        0.4 + 3.2 * len(runs),
        draw,
    )


def by_size(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            sizes = sorted({series.settings["bytes"] for series in record.select("five_ways")})
            for nbytes, marker, colour in zip(sizes, "^os", (ORANGE, BLUE, GREEN), strict=False):
                ratios = [ratio(record, method, nbytes) for method in METHODS]
                axes.plot(ratios, range(5), marker, color=colour, ms=8, label=show(nbytes, BYTES))
            axes.axvline(2, color=INK, ls="--", lw=1, label="model")
            axes.set_yticks(range(5), METHODS)
            axes.set(xlabel="A's time over B's", ylim=(4.5, -0.5))
            axes.grid(axis="y")
            axes.set_xlim(left=min(1, axes.get_xlim()[0]))
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=4)

    return Chart(
        "Measured",
        "The same comparison at three sizes, as a ratio of medians. The dashed line is the model: "
        f"A moves twice the bytes. {provenance(runs)}",
        "For the largest input all five methods sit near a ratio of 2. For smaller inputs they "
        "scatter on both sides of it.",
        3.2 * len(runs),
        draw,
    )


def first_calls(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            first, *rest = (1e3 * s for s in record.one("matmul", name="first calls").seconds)
            top = 1.45 * sorted(rest)[-len(rest) // 10]
            axes.plot(range(2, len(rest) + 2), rest, ".", color=BLUE, ms=4)
            axes.plot(1, min(first, top), "^", color=ORANGE, clip_on=False)
            axes.annotate(
                f"call 1: {figures(first)} ms",
                (1, min(first, top)),
                (8, -8),
                textcoords="offset points",
            )
            axes.set(xlabel="call number", ylabel="time (ms)", ylim=(0, top))

    return Chart(
        "Measured",
        "One large matmul, called over and over from a cold start, with a synchronize after each "
        f"call. A first call that is off the scale is marked at the top. {provenance(runs)}",
        "The first call is far off the top of the scale. Later calls settle, and then grow slower.",
        2.6 * len(runs),
        draw,
    )


def terabytes_per_second(record: Record, method: str, nbytes: int) -> float:
    return 2 * nbytes / record.one("cache", method=method, bytes=nbytes).median / 1e12


def cache(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            sizes = sorted({series.settings["bytes"] for series in record.select("cache")})
            for method, label, style, colour in (
                ("loop difference", "the same input, over and over", "o-", ORANGE),
                ("device clock", "a cold input", "s--", BLUE),
            ):
                speeds = [1000 * terabytes_per_second(record, method, size) for size in sizes]
                axes.plot(
                    [2 * size / MIB for size in sizes], speeds, style, color=colour, label=label
                )
            limit = record.extras["cache_bytes"] / MIB
            axes.axvline(limit, color=GREY, lw=1)
            axes.text(
                limit,
                0.04,
                f"cache: {limit:.0f} MiB ",
                ha="right",
                size=9.5,
                transform=axes.get_xaxis_transform(),
            )
            axes.set_xscale("log", base=2)
            axes.set_xticks(
                [2 * size / MIB for size in sizes], [str(2 * size // MIB) for size in sizes]
            )
            axes.set(xlabel="input plus output (MiB)", ylabel="apparent GB/s", ylim=(0, None))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    return Chart(
        "Measured",
        "Bytes read and written by the one-kernel 2x + 1, divided by its time. The upper line is "
        "by loop difference, and the lower by the device's clock, which are methods 4 and 3 below. "
        f"{provenance(runs)}",
        "While the data fits in the cache, a repeated input seems to move faster than it does at "
        "any larger size. Past the cache's size, the two lines meet.",
        0.3 + 2.8 * len(runs),
        draw,
    )


def trace_spans(record: Record) -> dict[str, list[tuple[float, float]]]:
    """Start and end, in µs, of the operators, the CUDA calls and the kernels in the trace."""
    rows: dict[str, list[tuple[float, float]]] = {
        "operator": [],
        "launch": [],
        "sync": [],
        "kernel": [],
    }
    kinds = {
        "aten::mul": "operator",
        "aten::add": "operator",
        "cudaLaunchKernel": "launch",
        "cudaDeviceSynchronize": "sync",
    }
    for span in sorted(record.extras["trace"], key=lambda span: span["start"]):
        if kind := "kernel" if span["lane"] == "gpu" else kinds.get(span["what"]):
            rows[kind].append((span["start"], span["end"]))
    return rows


def trace(runs: list[Record]) -> Chart:
    book = runs[0]  # its annotations are discussed in the text, so a learner's would not match
    rows = trace_spans(book)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for kind, y, colour, names in (
            ("operator", 2, GREY, ("① x * 2", "… + 1")),
            ("launch", 1, ORANGE, ("② launch", "launch")),
            ("sync", 1, GREY, ("⑤ wait",)),
            ("kernel", 0, BLUE, ("③ multiply", "④ add")),
        ):
            for (start, end), name in zip(rows[kind], names, strict=False):
                axes.barh(y, end - start, 0.4, start, **shade(colour))
                axes.text((start + end) / 2, y + 0.27, name, ha="center", size=10)
        for (_, launched), (started, _) in zip(rows["launch"], rows["kernel"], strict=False):
            axes.annotate(
                "", (started, 0.2), (launched, 0.8), arrowprops={"arrowstyle": "->", "color": INK}
            )
        axes.set_yticks([0, 1, 2], ["GPU", "CUDA calls", "PyTorch"])
        axes.set(xlabel="time (µs)", xlim=(0, None), ylim=(-0.4, 2.7))

    return Chart(
        "Measured",
        "What `torch.profiler` saw during one call of A and the synchronize after it. The top two "
        f"rows are the host. Arrows join each launch to its kernel. {provenance([book])}",
        "A trace in three rows: two PyTorch operators, the launch inside each, and the two "
        "kernels, which start after their launches and have an idle gap between them.",
        2.6,
        draw,
    )


def launch_microseconds(record: Record, clock: str, name: str) -> dict[int, float]:
    """For a square matmul, by the length of its side."""
    found = record.select(by_clock("launch", clock), name=name)
    return {each.settings["side"]: 1e6 * each.median for each in found}


def launch_cost(runs: list[Record]) -> Chart:
    gpus = [record for record in runs if record.series]
    lines = {
        "ours, Triton's launcher": ("host", "Triton's launcher", "s-", ORANGE),
        "ours, replayed": ("host", "replayed", "o-", BLUE),
        "cuBLAS": ("host", "cuBLAS", "^-", GREEN),
        "ours, by the device's clock": ("device", "replayed", "x:", GREY),
    }

    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, gpus):
            for label, (clock, name, style, colour) in lines.items():
                times = launch_microseconds(record, clock, name)
                axes.plot(list(times), list(times.values()), style, color=colour, label=label)
            logarithmic(axes, [side for side in times if side.bit_count() == 1], y=True)
            axes.set(xlabel="side of the matrices", ylabel="µs for each call")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)

    return Chart(
        "Measured",
        "A square fp16 matmul. Solid lines are by the host clock, over 200 calls back to back. "
        f"All three lines of ours are the same kernel. {provenance(gpus)}",
        "By the host clock, each line is flat for small matrices, at the cost of its launch, and "
        "then joins the rising line of the device's time. With Triton's launcher the flat part is "
        "several times as high, and lasts beyond a side of 2,048.",
        0.6 + 3.0 * len(gpus),
        draw,
    )


MEASURED = {
    "five_ways": ("torch", five_ways),
    "by_size": ("torch", by_size),
    "first_calls": ("torch", first_calls),
    "cache": ("torch", cache),
    "trace": ("torch", trace),
    "five_ways_jax": ("jax", five_ways),
    "launch_cost": ("launch", launch_cost),
}
