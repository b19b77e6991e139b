"""The capstone's drawn and modelled figures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from labs.capstone import planning, ranking
from labs.capstone.figures import plan_scatter
from labs.capstone.planning import Job, Plan
from labs.kit.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Chart,
    shade,
    stacked,
)
from labs.kit.figures.sketch import canvas, cell, label, rectangle
from labs.kit.quantities import GIB
from labs.roofline.chips import DATASHEETS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STEP_TOKENS = 3 * 8192
STEP_LENGTHS = (2048, 8192)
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
        rows: dict[str, list[Any]] = {
            "input_ids": words,
            "position_ids": positions,
            "labels": labels,
        }
        for column, document in enumerate(documents):
            look = shade((BLUE, ORANGE, GREEN)[document])
            left = 1.5 * column + 0.25 * document
            for row, values in enumerate(rows.values()):
                rectangle(axes, cell(row, left, 0.9, 1.5), **look)
                label(axes, cell(row, left, 0.9, 1.5), values[column], 10)
            for query, theirs in enumerate(documents):
                box = cell(3.6 + 0.6 * query, left, 0.6, 1.5)
                sees = query >= column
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

    chip = DATASHEETS["H100"]
    steps = {}
    for length in STEP_LENGTHS:
        positions = prediction.packed_positions(STEP_TOKENS // length, length)
        for how, skipping in (("every tile", False), ("skipping", True)):
            steps[f"rows of {length:,},\n{how}"] = prediction.step_parts(positions, chip, skipping)
    return steps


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


def every_plan() -> Chart:
    job = Job()
    return Chart(
        "Modelled",
        f"All {len(ranking.possible(job))} plans for Llama 3 70B on {job.gpus} GPUs. Those to the "
        f"left of the dashed line fit in {job.memory / GIB:g} GiB.",
        "Steps take from 7 seconds to nearly 50. The quickest plan that fits is just left of the "
        "line, and a few quicker ones are to its right.",
        3.8,
        lambda figure: plan_scatter.draw(
            figure.subplots(), job, ranking.fitting(job)[0], "the best"
        ),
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
        "more, and the last spends two fifths of its time on tensor all-reduces.",
        3.9,
        draw,
    )


DRAWN = {
    "packed_row": packed_row,
    "predicted_step": predicted_step,
    "five_plans": five_plans,
    "every_plan": every_plan,
}
