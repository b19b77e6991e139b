"""A norm's backward pass has a sum along each row, and another down each column."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.exercises.shared import rstd_of
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import SHARE, power_of_two_from, show
from labs.kit.questions import Derivable, Draw

MOST_PASSES = 4.5


def partial_sums(draw: Draw) -> Derivable:
    rows = draw(20, 5, 10, 25, 40, 50)
    return Derivable(
        "The backward kernel reads `x`, `d_out` and `d_stream` and writes `d_x`, all in 16 bits. "
        f"Each program takes {rows} rows, and stores one row of partial sums in fp32, which a "
        "second kernel reads. No load hits the cache. What is the partial sums' traffic, as a "
        "share of those four tensors'?",
        SHARE,
        1 / rows,
        f"For each column, a program moves {rows} × 4 × 2 = {8 * rows} bytes of the four tensors. "
        f"Its partial sum is written and read, which is 8 more: {show(1 / rows, SHARE)}.",
        mistakes=[
            (0.5 / rows, "A partial sum takes 4 bytes, and is both written and read."),
            (0.25 / rows, "That is 2 bytes, moved once. It is in fp32, and is also read back."),
            (4 / rows, "That compares them with one of the four tensors, and not with all."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, width: int, rows: int, scale: float = 1, counted: bool = False) -> Case:
        x = normal_fp16(rng, tokens, width, scale=scale)
        inputs = {
            "x": x,
            "weight": normal_fp16(rng, width),
            "rstd": rstd_of(x.astype(np.float64), 1e-5)[:, 0].astype(np.float32),
            "d_out": normal_fp16(rng, tokens, width),
            "d_stream": normal_fp16(rng, tokens, width, scale=1 / scale),
            "rows": rows,
        }
        size = "" if scale == 1 else f", entries of about {scale:g}"
        return Case(f"x is {tokens}×{width}, rows={rows}{size}", inputs, expected=counted)

    return [case(6, 11, 3), case(7, 100, 3, 300), case(77, 200, 16, counted=True)]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    x, weight, rstd, d_out, d_stream = shared.wide(case, "x", "weight", "rstd", "d_out", "d_stream")
    tokens, width = x.shape
    rstd = rstd[:, None]
    normed = x * rstd
    d_normed = d_out * weight
    total = (d_normed * normed).sum(1, keepdims=True)

    def d_x(along: np.ndarray | float) -> np.ndarray:
        return rstd * (d_normed - along * normed) + d_stream

    want = d_x(total / width)
    wrong_d_x = {
        "`d_x` treats `rstd` as a constant, but `rstd` depends on the whole row.": d_x(0),
        "The row's dot product is a sum, where the formula has a mean.": d_x(total),
        "The mean divides by `BLOCK`. The row has only `width` numbers.": d_x(
            total / power_of_two_from(width)
        ),
        "The part along `normed` is added. It should be taken away.": d_x(-total / width),
        "The mean is taken with `d_out`, where it needs `d_normed`.": d_x(
            (d_out * normed).mean(1, keepdims=True)
        ),
        "`d_stream` is left out of `d_x`.": want - d_stream,
    }
    shared.compare("d_x", run["results"]["d_x"], want, wrong_d_x)

    terms = d_out * normed
    rows = case.inputs["rows"]
    is_last = (np.arange(tokens) % rows == rows - 1) | (np.arange(tokens) == tokens - 1)
    wrong_d_weight = {
        "`d_weight` has only each program's last row. Add every row to it.": terms[is_last].sum(0),
        "`d_weight` is made from `d_normed`, where it needs `d_out`.": (d_normed * normed).sum(0),
        "`d_weight` is made from `x`, where it needs `normed`.": (d_out * x).sum(0),
    }
    shared.compare("d_weight", run["results"]["d_weight"], terms.sum(0), wrong_d_weight)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    x = case.inputs["x"]
    shared.require_passes(run, x, MOST_PASSES)
    rows = case.inputs["rows"]
    if max(each["busiest"] for each in run["kernels"]) > (rows + 2) * 4 * x[0].nbytes:
        raise Mistake(
            f"One program takes more than {rows} rows. With too few programs, most of a GPU's SMs "
            "would have nothing to do."
        )
    return f"{shared.passes(run, x):g} passes over memory, the partial sums included."


EXERCISE = Exercise(
    name="norm_backward",
    position=3,
    title="Sum both ways",
    question=partial_sums,
    cases=cases,
    harness=Call("norm_backward"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: shared.traffic(run, case.inputs["x"]),
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "x", case.inputs["x"].nbytes),
    recount=shared.recount,
    hints=(
        "The sum along a row is a `tl.sum` inside the loop. The sum down the columns is an "
        "accumulator that outlives the loop.",
        "Start `d_weight = tl.zeros((BLOCK,), tl.float32)` before the loop, and store it after, in "
        "row `program` of `partials`. That tensor then needs only `programs` rows.",
        "`d_x = rstd * (d_normed - normed * tl.sum(d_normed * normed, 0) / width)`",
    ),
    example=WrongAnswer(
        "This answer overwrites the accumulator with each row.", "d_weight +=", "d_weight ="
    ),
)
