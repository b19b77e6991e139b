"""The ring, drawn from what real ranks sent, and the chapter's modelled figures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from labs.kit import checking
from labs.kit.errors import UsageError
from labs.kit.exercise import Case, Seen
from labs.kit.measure.chart import BLUE, GREEN, GREY, INK, ORANGE, Chart, shade
from labs.kit.measure.sketch import arrow, canvas, cell, label, rectangle
from labs.kit.rank_checks import events
from labs.ring_allreduce import LAB, cases, training
from labs.ring_allreduce.ingredients import counts, letter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANELS_ACROSS = 2


def _state(axes: Axes, arrays: np.ndarray, held: list[np.ndarray], sent: list[np.ndarray]) -> None:
    """A column for each rank, and a row for each chunk."""
    ranks = len(arrays)
    for rank, chunks in enumerate(held):
        label(axes, cell(-0.55, 1.3 * rank, 0.55), f"rank {rank}", 8.5)
        for chunk, values in enumerate(chunks.reshape(ranks, -1)):
            box, times = cell(0.6 * chunk, 1.3 * rank, 0.6), counts(arrays, values)
            pure = times is not None and times.sum() == times[:, chunk].sum() and times.max() == 1
            added = times[:, chunk].nonzero()[0].tolist() if times is not None else []
            whole = pure and len(added) == ranks > 1
            rectangle(axes, box, **(shade(BLUE) if whole else {"fill": False, "ec": GREY}))
            label(axes, box, "all" if whole else "+".join(map(str, added)) if pure else "?", 8.5)
            if sent and np.array_equal(sent[rank], values):
                rectangle(axes, box, fill=False, ec=ORANGE, lw=1.8, zorder=3)
                down, across = 0.6 * chunk + 0.3, 1.3 * rank + 1
                arrow(axes, (down, across), (down, across + 0.3), ORANGE)
    for chunk in range(ranks):
        label(axes, cell(0.6 * chunk, -0.45, 0.6, 0.45), letter(chunk), 9)
    canvas(axes).set(xlim=(-0.45, 1.3 * ranks + 0.05), ylim=(0.6 * ranks + 0.1, -0.55))


def _steps(arrays: np.ndarray, seen: Seen, shown: slice, caption: str, alt: str) -> Chart:
    sends = list(zip(*(events(own, "send") for own in seen["ranks"]), strict=False))
    frames = [
        (f"Step {step}", [each["x"] for each in group], [each["sent"] for each in group])
        for step, group in enumerate(sends)
    ]
    frames = [*frames, ("At the end", [own["x"] for own in seen["ranks"]], [])][shown]
    rows = -(-len(frames) // PANELS_ACROSS)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, PANELS_ACROSS, squeeze=False).ravel()
        for axes in panels:
            axes.axis("off")
        for axes, (title, held, sent) in zip(panels, frames, strict=False):
            _state(axes, arrays, held, sent)
            axes.set_title(title, loc="center", size=10)

    return Chart("Counted", caption, alt, 1.85 * rows, draw)


def learners_ring(case: Case, seen: Seen) -> Chart | None:
    if len(seen["ranks"]) < 2:
        return None
    return _steps(
        case.inputs["arrays"],
        seen,
        slice(6),
        "What your ranks held as each step began, and what they sent. The numbers say which "
        "ranks' parts a chunk holds, and ? is a mixture of different chunks.",
        "A grid of ranks and chunks for each step of the learner's code.",
    )


def _traced() -> tuple[np.ndarray, Seen]:
    """The worked all-reduce, on four real ranks."""
    arrays = cases.chunked(np.random.default_rng(0))[-1].inputs["arrays"]
    exercise = LAB.exercise("all_reduce")
    case = Case("4 ranks", {"arrays": arrays})
    outcome = checking.run_cases(LAB, exercise, LAB.solution(exercise), [case])
    if outcome.failure:
        raise UsageError(f"The ring could not be run here. {outcome.failure.message}")
    return arrays, outcome.observed[0]


def first_half() -> Chart:
    arrays, seen = _traced()
    halfway = [events(own, "send") for own in seen["ranks"]]
    upto = {"ranks": [{"events": sends[:3], "x": sends[3]["x"]} for sends in halfway]}
    return _steps(
        arrays,
        upto,
        slice(None),
        "A reduce-scatter on four real ranks, as each step begins. The numbers say which ranks' "
        "parts a chunk holds. Each outlined chunk is about to go to the right, "
        "and rank 3's goes round to rank 0.",
        "Four grids of ranks by chunks. The travelling chunks hold one, two and three "
        "ranks' values "
        "in turn, and at the end the finished sums lie on the diagonal.",
    )


def second_half() -> Chart:
    arrays, seen = _traced()
    return _steps(
        arrays,
        seen,
        slice(3, None),
        "The same run goes on with an all-gather. The finished sums travel, and write over what "
        "they find.",
        "Four grids of ranks by chunks. The finished sums spread from the diagonal, one place in "
        "each step, until they fill the grid.",
    )


def learners_messages(case: Case, seen: Seen) -> Chart | None:
    sends = [events(own, "send") for own in seen["ranks"]]
    rounds = max(map(len, sends))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for rank, own in enumerate(sends):
            axes.plot([rank] * (rounds + 1), range(rounds + 1), "o", color=INK, ms=4)
            for number, send in enumerate(own):
                colour = BLUE if send["peer"] > rank else ORANGE
                arrow(axes, (number + 0.07, rank), (number + 0.93, send["peer"]), colour)
        axes.set_xticks(range(len(sends)))
        axes.set_yticks(np.arange(rounds) + 0.5, [f"message {n}" for n in range(rounds)])
        axes.set(xlabel="rank", ylim=(rounds + 0.2, -0.2))

    if not rounds:
        return None
    return Chart(
        "Counted",
        "Every message that your ranks sent, in order from the top.",
        f"Arrows between {len(sends)} ranks, in {rounds} rounds.",
        0.9 + 0.55 * min(rounds, 7),
        draw,
    )


def overlap() -> Chart:
    def draw(figure: Figure) -> None:
        panels = figure.subplots(2, sharex=True)
        for axes, title, first in zip(panels, ("Afterwards", "Overlapped"), (8, 2), strict=True):
            for place, layer in enumerate((3, 2, 1, 0)):
                sending = first + place * (1.6 if first == 8 else 2)
                for box, colour, text in (
                    (cell(0, 2 * place, 0.8, 2), BLUE, f"back {layer}"),
                    (cell(1, sending, 0.8, 1.6), ORANGE, f"sum {layer}"),
                ):
                    rectangle(axes, box, **shade(colour))
                    label(axes, box, text)
            axes.set_yticks([0.4, 1.4], ["chip", "link"])
            axes.set(title=title, ylim=(2, -0.1), xlim=(0, 14.6), xticks=[])
        axes.set_xlabel("time →")

    return Chart(
        "Drawn",
        "The backward pass of four layers, and the all-reduce of each one's gradient. "
        "With overlap, "
        "only the last all-reduce is left in the open.",
        "Two timelines. In the first, the link starts when the chip has finished. In the second, "
        "it works one layer behind the chip, and the step ends much sooner.",
        2.7,
        draw,
    )


def critical() -> Chart:
    tokens = np.geomspace(100, 100_000, 200)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        styles = zip(training.CHIPS.items(), (BLUE, ORANGE, GREEN), ("-", "--", ":"), strict=True)
        for (name, chip), colour, line in styles:
            busy = [
                600 * each / chip.operations / training.step_seconds(1, each, 8, chip, False, True)
                for each in tokens
            ]
            axes.semilogx(tokens, busy, line, color=colour, lw=2, label=name)
        axes.set_xticks([100, 1000, 10_000, 100_000], ["100", "1,000", "10,000", "100,000"])
        axes.set(xlabel="tokens on each rank", ylabel="time spent computing (%)", ylim=(0, 105))
        axes.grid()
        figure.legend(loc="outside upper center", ncols=2)

    return Chart(
        "Modelled",
        "Data parallelism on 8 ranks in 16 bits, with perfect overlap and peak speeds. The size of "
        "the model makes no difference.",
        "Three curves rise to 100%. NVLink and ICI get there at about 2,000 tokens a rank, and one "
        "InfiniBand link at about 17,000.",
        3.4,
        draw,
    )


DRAWN = {
    "first_half": first_half,
    "second_half": second_half,
    "overlapping": overlap,
    "critical": critical,
}
