"""The chapter's sketches, and pictures of what a learner's kernel moved."""

from __future__ import annotations

from typing import TYPE_CHECKING

from labs.kit.exercise import Case, Seen
from labs.kit.judging.kernel_traces import accesses, elements
from labs.kit.measure.chart import BLUE, GREEN, GREY, INK, ORANGE, Chart, shade
from labs.kit.measure.sketch import Box, arrow, canvas, cell, label, rectangle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _named(axes: Axes, box: Box, text: str, colour: str, size: float = 10) -> None:
    rectangle(axes, box, **shade(colour))
    label(axes, box, text, size)


def shapes() -> Chart:
    def draw(figure: Figure) -> None:
        axes = canvas(figure.subplots())
        for name, box, colour in (
            ("Q", cell(0, -2, 16, 1), ORANGE),
            ("K, transposed", cell(-2, 0, 1, 16), GREEN),
            ("scores S\n\none for each\nquery and key", cell(0, 0, 16, 16), GREY),
            ("weights P\n\neach row\nadds up to 1", cell(0, 22, 16, 16), GREY),
            ("V, transposed", cell(-2, 22, 1, 16), GREEN),
            ("O", cell(0, 39, 16, 1), BLUE),
        ):
            rectangle(axes, box, **shade(colour))
            (top, _), (left, right) = box
            if colour == GREY:
                label(axes, box, name, 10.5)
            else:
                axes.text((left + right) / 2, top - 0.4, name, ha="center", va="bottom")
        arrow(axes, (8, 16.6), (8, 21.4))
        axes.text(19, 7.3, "softmax", ha="center", va="bottom", size=9)

    return Chart(
        "Drawn",
        "One head with s = 2,048 tokens and d = 128, to scale. What goes in and what comes out are "
        "the four thin strips.",
        "Two large squares, the scores and the weights, with thin strips for Q, K, V and O along "
        "their edges. Each square is sixteen times the size of a strip.",
        3.0,
        draw,
    )


def walk() -> Chart:
    def draw(figure: Figure) -> None:
        axes = canvas(figure.subplots())
        rectangle(axes, cell(0, 0, 4, 9), fill=False, ec=GREY, ls=":")
        for box in (cell(0, -1.4, 4, 1), cell(-1.4, 0, 1, 9), cell(0, 9.4, 4, 1)):
            rectangle(axes, box, fill=False, ec=INK, zorder=3)
        for step, text in enumerate(["gone", "gone", "scores", "", "", ""]):
            box = cell(1, 1.5 * step, 1, 1.5)
            rectangle(axes, box, **(shade(GREY) if step == 2 else {"fill": False, "ec": GREY}))
            label(axes, box, text, 10)
        _named(axes, cell(1, -1.4), "q", ORANGE)
        _named(axes, cell(-1.4, 3, 1, 1.5), "k, v", GREEN)
        _named(axes, cell(1, 9.4), "sums", BLUE)
        arrow(axes, (-0.9, 4.7), (-0.9, 7))
        arrow(axes, (1.5, 4.7), (1.5, 7))
        axes.text(4.5, 3, "other programs' rows", ha="center", va="center", color=GREY)
        for across, down, name in ((-0.9, -0.15, "Q"), (9.9, -0.15, "O"), (4.5, -1.55, "K and V")):
            axes.text(across, down, name, ha="center", va="bottom", weight="bold")

    return Chart(
        "Drawn",
        "One program, on its third step. Only the shaded blocks are on the chip. Its queries and "
        "sums stay there, and the keys and values pass by. The dotted matrix never exists.",
        "A band of the score matrix, cut into six blocks. The first two are gone, the third is "
        "being worked on, and an arrow points along the rest.",
        2.9,
        draw,
    )


def learners_walk(case: Case, seen: Seen) -> Chart | None:
    queries = {tuple(each["program"]): each["box"][0] for each in accesses(seen, "load", "q")}
    steps: dict[tuple[int, ...], list[Box]] = {program: [] for program in queries}
    for each in accesses(seen, "load", "k"):
        if (program := tuple(each["program"])) in steps:
            steps[program].append((queries[program], each["box"][0]))

    def draw(figure: Figure) -> None:
        axes = canvas(figure.subplots())
        for number, (program, boxes) in enumerate(steps.items()):
            axes.text(-2, sum(queries[program]) / 2, f"program {number}", ha="right", va="center")
            for step, box in enumerate(boxes):
                _named(axes, box, f"step {step}", (BLUE, ORANGE)[number % 2], 8.5)
        axes.set_title(f"{len(case.inputs['k'])} keys", loc="center", weight="normal")

    if not any(steps.values()):
        return None
    return Chart(
        "Counted",
        "The block of scores that each program had in each step, from the queries and keys that "
        "it loaded. None of them was stored.",
        f"The score matrix cut into {len(steps)} bands of queries, each walked in steps.",
        0.6 + 0.42 * len(steps),
        draw,
    )


def learners_traffic(case: Case, seen: Seen) -> Chart:
    q, k = case.inputs["q"], case.inputs["k"]
    parts = {
        "q and out": (2 * q.size, elements(seen, "load", "q") + elements(seen, "store", "out")),
        "k and v": (2 * k.size, elements(seen, "load", "k", "v")),
        "scores and weights": (
            4 * len(q) * len(k),
            elements(seen, "load", "scratch") + elements(seen, "store", "scratch"),
        ),
    }

    def draw(figure: Figure) -> None:
        axes, ends = figure.subplots(), [0, 0]
        styles = zip(parts.items(), (ORANGE, GREEN, GREY), ("", "///", ".."), strict=True)
        for (name, counts), colour, hatch in styles:
            rows = ["three lines", "this kernel"]
            bars = axes.barh(rows, counts, 0.6, ends, label=name, hatch=hatch, **shade(colour))
            ends = [end + count for end, count in zip(ends, counts, strict=True)]
        axes.bar_label(bars, [f"{end:,}" for end in ends], padding=4)
        axes.set(xlabel="numbers loaded or stored", xlim=(0, 1.2 * max(ends)), ylim=(1.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
        figure.legend(loc="outside upper center", ncols=3)

    return Chart(
        "Counted",
        f"The traffic for {case.label}. The three lines of PyTorch are by the chapter's formula.",
        "Two bars. The three lines of PyTorch move mostly scores and weights, and the kernel moves "
        "mostly keys and values.",
        1.9,
        draw,
    )


DRAWN = {"shapes": shapes, "walk": walk}
