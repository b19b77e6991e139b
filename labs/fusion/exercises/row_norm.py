"""A program that holds a whole row can reduce it, and use the result, without leaving the chip."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.exercises.shared import eps_for, rstd_of
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import TIME, power_of_two_from, show
from labs.kit.questions import Derivable, Draw


def norm_time(draw: Draw) -> Derivable:
    tokens = draw(16_384, 4096, 8192, 32_768, 65_536)
    width = draw(4096, 2048, 8192)
    one_pass = tokens * width * 2 / 3e12
    return Derivable(
        f"One kernel does the whole of a norm's forward pass, on {tokens:,} tokens of width "
        f"{width:,} in bf16. Memory moves 3 TB/s. How long does it take, at best?",
        TIME,
        2 * one_pass,
        f"It reads `x` once and writes the result once: 2 × {tokens:,} × {width:,} × 2 bytes, "
        f"over 3 TB/s, is {show(2 * one_pass, TIME)}. The eager version takes 9 times as long.",
        mistakes=[
            (one_pass, "That is one pass over memory. The result has to be written, too."),
            (3 * one_pass, "That reads `x` twice. A program can keep its row after summing it."),
            (4 * one_pass, "That is in fp32. The numbers are widened only once they are loaded."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, width: int, scale: float = 1, counted: bool = False) -> Case:
        inputs = {
            "x": normal_fp16(rng, tokens, width, scale=scale),
            "weight": normal_fp16(rng, width),
            "eps": eps_for(scale),
        }
        size = "" if scale == 1 else f", entries of about {scale:g}"
        return Case(f"x is {tokens}×{width}{size}", inputs, expected=counted)

    return [
        case(3, 8),
        case(3, 5),
        case(4, 100, 500),
        case(4, 100, 0.002),
        case(24, 576, counted=True),
    ]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    x, weight = shared.wide(case, "x", "weight")
    eps = case.inputs["eps"]
    got = run["results"]["out"]
    shared.require_no_overflow("x", x, got)
    width = x.shape[1]
    squares = (x**2).sum(1, keepdims=True)
    wrong_rstds = {
        "The row is not normalised: `rstd` is still 1.": 1.0,
        "That takes the sum of the squares, and not their mean.": (squares + eps) ** -0.5,
        "The sum is divided by `BLOCK`. The row has only `width` numbers.": (
            (squares / power_of_two_from(width) + eps) ** -0.5
        ),
        "That multiplies by the root mean square. Divide by it, or use `tl.rsqrt`.": (
            1 / rstd_of(x, eps)
        ),
        "That divides by the mean square, and not by its root.": rstd_of(x, eps) ** 2,
        "`eps` is left out. It matters when a row is nearly 0.": rstd_of(x, 0),
        "`eps` goes inside the square root.": 1 / (np.sqrt(squares / width) + eps),
    }
    wrong_outputs = {text: x * rstd * weight for text, rstd in wrong_rstds.items()}
    shared.compare("out", got, x * rstd_of(x, eps) * weight, wrong_outputs)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    shared.require_passes(run, case.inputs["x"], 2)
    shared.require_one_launch(run)
    return "One launch, which reads `x` once and writes the result once."


EXERCISE = Exercise(
    name="row_norm",
    position=1,
    title="Reduce a row",
    question=norm_time,
    cases=cases,
    harness=Call("norm", results=["out"]),
    judge=judge,
    budget=budget,
    counts=lambda case, run: shared.traffic(run, case.inputs["x"]),
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "x", case.inputs["x"].nbytes),
    recount=shared.recount,
    hints=(
        "The program already holds its whole row, in `x`. The lanes past the end hold 0.",
        "Widen `x` to fp32, add up its squares, and divide by the row's true length.",
        "`rstd = tl.rsqrt(tl.sum(x * x, 0) / width + eps)`, with `x` in fp32",
    ),
    example=WrongAnswer("This answer squares the numbers in fp16.", ".to(tl.float32)", ""),
)
