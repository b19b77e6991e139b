"""The capstone's drawn and modelled figures, and the picture of a learner's own plan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labs.capstone import planning, ranking
from labs.capstone.planning import Job, Plan
from labs.kit.exercise import Case, Seen
from labs.kit.measure.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Chart,
    logarithmic,
    shade,
    stacked,
)
from labs.kit.measure.sketch import canvas, cell, label, rectangle
from labs.roofline.chips import DATASHEETS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GIB = 2**30
STEP_TOKENS, STEP_LENGTHS = 3 * 8192, (2048, 8192)
COMPARED = (
    Plan(16, 8, 4),
    Plan(4, 8, 16),
    Plan(64, 4, 2, recompute=True),
    Plan(16, 2, 16, recompute=True),
    Plan(16, 16, 2),
)


def packed_row() -> Chart:
    words = ["I", "like", "tea", "Dogs", "bark", "It", "is", "late"]
    positions = [0, 1, 2, 0, 1, 0, 1, 2]
    documents = [0, 0, 0, 1, 1, 2, 2, 2]
    labels = [word if place else "−100" for word, place in zip(words, positions, strict=True)]

    def draw(figure: Figure) -> None:
        axes = canvas(figure.subplots())
        rows: dict[str, list[Any]] = {"input_ids": words, "position_ids": positions}
        rows |= {"labels": labels}
        for column, document in enumerate(documents):
            look = shade((BLUE, ORANGE, GREEN)[document])
            left = 1.5 * column + 0.25 * document
            for row, values in enumerate(rows.values()):
                rectangle(axes, cell(row, left, 0.9, 1.5), **look)
                label(axes, cell(row, left, 0.9, 1.5), values[column], 10)
            for query, theirs in enumerate(documents):
                box, sees = cell(3.6 + 0.6 * query, left, 0.6, 1.5), query >= column
                own = sees and theirs == document
                rectangle(axes, box, **(look if own else shade(GREY) | {"facecolor": "none"}))
                label(axes, box, "sees" if own else "×" * sees, 8)
        for row, name in enumerate(rows):
            axes.text(-0.2, row + 0.45, name, ha="right", va="center", size=9, family="monospace")
        for query, word in enumerate(words):
            axes.text(-0.2, 3.9 + 0.6 * query, word, ha="right", va="center", size=9)

    return Chart(
        "Drawn",
        "Three documents in one row, and under it the mask, with a row for each query. A × marks "
        "what a causal mask alone would let through.",
        "Positions start again from 0 in each document, and the label there is −100. The mask is "
        "three small triangles along the diagonal.",
        3.7,
        draw,
    )


def predicted_steps() -> dict[str, dict[str, float]]:
    from labs.capstone import prediction  # imports torch and transformers

    return {
        f"rows of {length:,},\n{how}": prediction.step_parts(
            prediction.packed_positions(STEP_TOKENS // length, length), DATASHEETS["H100"], skipping
        )
        for length in STEP_LENGTHS
        for how, skipping in (("every tile", False), ("skipping", True))
    }


def predicted_step() -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        stacked(axes, predicted_steps(), unit=1e-3, totals=".0f")
        axes.set_xlabel("ms for a step")
        figure.legend(loc="outside upper center", ncols=3)

    return Chart(
        "Modelled",
        f"A training step of SmolLM2 on {STEP_TOKENS:,} tokens in bf16, by an H100's datasheet. "
        "Documents' lengths are drawn with a mean of 512. The kernels and their bytes were counted "
        "from transformers' own code.",
        "The small kernels take the longest, at either length. Attention comes near them when it "
        "visits every tile of a long row, and all but vanishes when it skips.",
        3.3,
        draw,
    )


def _all_plans(axes: Axes, job: Job, marked: Plan, name: str) -> None:
    for recompute, marker, colour in ((False, "o", BLUE), (True, "^", GREEN)):
        plans = [plan for plan in ranking.possible(job) if plan.recompute == recompute]
        sizes, times = zip(*(_place(job, plan) for plan in plans), strict=True)
        text = "recomputing" if recompute else "keeping activations"
        axes.scatter(sizes, times, s=22, marker=marker, color=colour, alpha=0.75, label=text)
    size, seconds = _place(job, marked)
    axes.scatter(size, seconds, s=200, facecolors="none", edgecolors=ORANGE, lw=2, label=name)
    axes.axvline(job.memory / GIB, color=INK, ls="--", lw=1)
    logarithmic(axes, [10, 30, 100, 300, 1000], y=True)
    axes.set(xlabel="GiB on the fullest GPU", ylabel="seconds for a step")
    axes.figure.legend(loc="outside upper center", ncols=3, handletextpad=0.2, columnspacing=1)


def _place(job: Job, plan: Plan) -> tuple[float, float]:
    return planning.memory_bytes(job, plan) / GIB, planning.step_seconds(job, plan)


def every_plan() -> Chart:
    job = Job()
    return Chart(
        "Modelled",
        f"All {len(ranking.possible(job))} plans for Llama 3 70B on {job.gpus} GPUs. Those to the "
        f"left of the dashed line fit in {job.memory / GIB:g} GiB.",
        "Steps take from 7 seconds to over 100. The quickest plan that fits is just left of the "
        "line, and a few quicker ones are to its right.",
        3.8,
        lambda figure: _all_plans(figure.subplots(), job, ranking.fitting(job)[0], "the best"),
    )


def learners_plan(case: Case, seen: Seen) -> Chart | None:
    job, plan = Job(**case.inputs), Plan(**seen)
    if planning.obstacle(job, plan):
        return None
    size, seconds = _place(job, plan)
    return Chart(
        "Modelled",
        f"Every plan for {case.label}. Those to the left of the dashed line fit.",
        f"This plan needs {size:.0f} GiB, and takes {seconds:.1f} seconds for a step.",
        3.4,
        lambda figure: _all_plans(figure.subplots(), job, plan, "this plan"),
    )


def five_plans() -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        names = (ranking.named(plan).replace(", ", ",\n") for plan in COMPARED)
        parts = (planning.step_parts(Job(), plan) for plan in COMPARED)
        stacked(axes, dict(zip(names, parts, strict=True)), totals=".1f")
        axes.set(xlabel="seconds for a step", ylabel="data × tensor × pipeline")
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Modelled",
        "Five plans that fit, for Llama 3 70B on 512 GPUs, with 512 sequences of 8,192 tokens.",
        "The first plan is quickest. The second has a larger bubble, the third and fourth compute "
        "more, and the last spends most of its time on tensor all-reduces.",
        3.9,
        draw,
    )


DRAWN = {
    "packed_row": packed_row,
    "predicted_step": predicted_step,
    "five_plans": five_plans,
    "every_plan": every_plan,
}
