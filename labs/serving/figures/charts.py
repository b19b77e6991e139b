"""The serving chapter's measured figures, from the book's records and the learner's."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from labs.kit.figures.chart import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    logarithmic,
    panels,
    provenance,
    shade,
    stacked,
)
from labs.kit.measure.records import Record
from labs.serving.figures import modelled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OURS = "our engine"
AT_BATCH_1 = {
    "generate": "generate",
    "static cache": "generate, compiled",
    "ours": OURS,
    "one read": "one read of the weights",
}
IN_A_CROWD = {
    "generate": "generate, one batch",
    "static cache": "generate, compiled,\ntwo batches",
    "continuous": "transformers'\ncontinuous batching",
    "ours": OURS,
}
KERNELS = ("GEMMs", "attention", "other kernels")
IDLE = "no kernel"
TAILS = {"p99_first_token": "p99 TTFT, ms", "p99_gap": "p99 TBT, ms"}


def tokens_a_second(record: Record) -> dict[str, float]:
    found = record.select("requests")
    return {each.name: each.settings["new_tokens"] / each.median for each in found}


def step_parts(record: Record, engine: str = "ours") -> dict[int, dict[str, float]]:
    """For each batch, the seconds of a decode step. What no kernel fills is the host's."""
    parts = {}
    for step in record.extras.get("steps", ()):
        if step["engine"] != engine:
            continue
        kernels = {kind: step.get(kind, 0.0) for kind in KERNELS}
        parts[step["batch"]] = kernels | {IDLE: max(0.0, step["step"] - sum(kernels.values()))}
    return parts


def _model(runs: list[Record]) -> str:
    models = dict.fromkeys(f"{run.extras['model']} in {run.extras['dtype']}" for run in runs)
    return f"Random weights: {', and '.join(models)}."


def _bars(axes: Axes, values: Mapping[str, float], format: str) -> None:
    for name, value in values.items():
        bar = axes.barh(name, value, 0.6, **shade(BLUE if name == OURS else GREY))
        axes.bar_label(bar, fmt=format, padding=4)
    axes.invert_yaxis()
    axes.margins(x=0.18)


def one_token(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            times = {each.name: 1000 * each.median for each in record.select("token")}
            _bars(axes, {title: times[name] for name, title in AT_BATCH_1.items()}, "{:.2f}")
            axes.set_xlabel("ms for a token")

    return Chart(
        "Measured",
        "One user, with a prompt of 128 tokens. The first three are by the host clock, and the "
        f"last is device time. {_model(runs)} {provenance(runs)}",
        "Plain generate is by far the slowest. Compiling it takes most of that away. Our engine is "
        "faster again, and is the nearest to one read of the weights.",
        2.2 * len(runs),
        draw,
    )


def _draw_steps(figure: Figure, runs: list[Record], engines: Mapping[str, str]) -> None:
    """A bar for each batch and each engine. `engines` says what to add to that engine's labels."""
    for axes, record in panels(figure, runs):
        bars = {
            f"batch {batch}{suffix}": step_parts(record, engine)[batch]
            for batch in step_parts(record)
            for engine, suffix in engines.items()
        }
        stacked(axes, bars, unit=1e-3, totals=".2f")
        axes.set_xlabel("ms for a decode step")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)


def where_a_step_goes(runs: list[Record]) -> Chart:
    profiled = [record for record in runs if step_parts(record)]  # a CPU has no kernels to time
    return Chart(
        "Measured",
        "The engine's decode step, with a little over 256 keys for each request. The whole bar is "
        f"by the host clock, and the kernels are from a profile. {provenance(profiled)}",
        "At batch 1, most of a step is GEMMs. At batch 256 they take a little longer, and "
        "attention and the time with no kernel running have grown far more.",
        0.4 + 1.8 * len(profiled),
        partial(_draw_steps, runs=profiled, engines={"ours": ""}),
    )


def four_bits(runs: list[Record]) -> Chart:
    profiled = [record for record in runs if step_parts(record, "int4")]
    return Chart(
        "Measured",
        "The same steps, with 16-bit and with int4 weights. The GEMMs include any kernel that "
        "dequantises for them. These steps were timed apart from the replies whose tokens the text "
        f"quotes, so the two differ a little. {provenance(profiled)}",
        "At batch 1, int4 shortens the GEMMs and leaves the other kernels as they were. At batch "
        "256 it lengthens them, and the whole step is slower.",
        0.4 + 2.4 * len(profiled),
        partial(_draw_steps, runs=profiled, engines={"ours": "", "int4": ", int4"}),
    )


def many_requests(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        for axes, record in panels(figure, runs):
            rates = tokens_a_second(record)
            _bars(axes, {title: rates[name] for name, title in IN_A_CROWD.items()}, "{:,.0f}")
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.locator_params(axis="x", nbins=4)
            axes.set_xlabel("new tokens a second")

    def work(record: Record) -> str:
        about = record.one("requests", name="ours").settings
        prompts, outputs = ("{} to {}".format(*about[name]) for name in ("prompts", "outputs"))
        whose = "Yours has " if record.is_own else ""
        return (
            f"{whose}{about['requests']} requests at once, with prompts of {prompts} tokens and "
            f"outputs of {outputs}."
        )

    return Chart(
        "Measured",
        f"{' '.join(map(work, runs))} The time is by the host clock, with the prefills. "
        f"{_model(runs)} {provenance(runs)}",
        "Our engine makes more than twice as many tokens a second as any of transformers' three "
        "ways to serve the same requests.",
        2.7 * len(runs),
        draw,
    )


def under_load(runs: list[Record]) -> Chart:
    def draw(figure: Figure) -> None:
        grid = figure.subplots(2 * len(runs)).reshape(-1, 2)
        for record, pair in zip(runs, grid, strict=True):
            curves = (
                ("measured", modelled.measured(record), "o-", BLUE),
                ("simulated", modelled.predicted(record), "D--", ORANGE),
            )
            for axes, (tail, title) in zip(pair, TAILS.items(), strict=True):
                for name, loads, style, colour in curves:
                    rates = [load.throughput for load in loads]
                    times = [1000 * getattr(load, tail) for load in loads]
                    axes.plot(rates, times, style, color=colour, ms=5, label=name)
                axes.set(ylabel=title, xlim=(0, None))
                axes.locator_params(axis="x", nbins=5)
                axes.xaxis.set_major_formatter("{x:,.0f}")
            waits, gaps = pair
            logarithmic(waits, y=True)
            waits.set_title(record.title)
            waits.tick_params(labelbottom=False)
            gaps.set(xlabel="throughput, in new tokens a second", ylim=(0, 1.15 * gaps.dataLim.y1))
            gaps.grid()
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)

    lengths = runs[0].extras["lengths"]
    budget = runs[0].extras["server"]["max_batch_tokens"]
    return Chart(
        "Measured",
        "Each point is one rate of random arrivals. Requests average "
        f"{lengths['prompt']} tokens of prompt and {lengths['output']} of output, and the token "
        f"budget is {budget}. {_model(runs)} {provenance(runs)}",
        "As throughput rises, the p99 time to first token climbs slowly and then shoots up. The "
        "p99 time between tokens rises far less. The simulation has the same shape.",
        0.3 + 4.4 * len(runs),
        draw,
    )


MEASURED = {
    "one_token": ("token", one_token),
    "where_a_step_goes": ("token", where_a_step_goes),
    "four_bits": ("token", four_bits),
    "many_requests": ("requests", many_requests),
    "under_load": ("load", under_load),
}
