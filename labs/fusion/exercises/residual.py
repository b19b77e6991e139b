"""The addition before a norm joins its kernel, though the sum must still be written."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.exercises.shared import eps_for, rstd_of
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw


def bytes_spared(draw: Draw) -> Derivable:
    tokens = draw(16_384, 4096, 8192, 32_768, 65_536)
    width = draw(4096, 2048, 8192)
    one_pass = tokens * width * 2
    return Derivable(
        f"A residual addition and then a fused norm run on {tokens:,} tokens of width {width:,}, "
        "in bf16. How many fewer bytes are moved if one kernel does both?",
        BYTES,
        one_pass,
        "Apart, the addition makes 3 passes over memory and the norm 2. Together they read two "
        "tensors and write two, since the next addition needs the sum. That spares one pass: "
        f"{tokens:,} × {width:,} × 2 bytes = {show(one_pass, BYTES)}.",
        mistakes=[
            (2 * one_pass, "That never writes the sum. Who else needs it?"),
            (3 * one_pass, "That is the whole addition. Its two inputs must still be read."),
            (4 * one_pass, "That is what the one kernel moves. How much less is it than before?"),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, width: int, scale: float = 1, counted: bool = False) -> Case:
        inputs = {
            "x": normal_fp16(rng, tokens, width, scale=min(scale, 1)),
            "residual": normal_fp16(rng, tokens, width, scale=scale),
            "weight": normal_fp16(rng, width),
            "eps": eps_for(scale),
        }
        size = "" if scale == 1 else f", a residual of about {scale:g}"
        return Case(f"x is {tokens}×{width}{size}", inputs, expected=counted)

    return [case(3, 5), case(4, 100, 500), case(4, 100, 0.002), case(24, 576, counted=True)]


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    x, residual, weight = shared.wide(case, "x", "residual", "weight")
    results = run["results"]
    if np.isnan(results["stream"]).all():
        raise Mistake("`stream` is all NaN, as `torch.empty` left it. Store the sum there.")
    stream = x + residual

    def norm(rows: np.ndarray) -> np.ndarray:
        return rows * rstd_of(rows, case.inputs["eps"]) * weight

    wrong_streams = {
        "`stream` holds `x` alone. It should be the sum.": x,
        "`stream` holds the normalised row. It should be the sum, as it was before.": norm(stream),
    }
    shared.compare("stream", results["stream"], stream, wrong_streams)
    shared.require_no_overflow("stream", stream, results["out"])
    wrong_outputs = {
        "That is the norm of `x` alone. Normalise the sum.": norm(x),
        "The residual is added after the norm. Add it first.": norm(x) + residual,
        "`eps` is left out. It matters when a row is nearly 0.": (
            stream * rstd_of(stream, 0) * weight
        ),
    }
    shared.compare("out", results["out"], norm(stream), wrong_outputs)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    shared.require_passes(run, case.inputs["x"], 4)
    shared.require_one_launch(run)
    return "One launch, which reads two tensors and writes two."


EXERCISE = Exercise(
    name="residual",
    position=2,
    title="Take in the residual",
    question=bytes_spared,
    cases=cases,
    harness=Call("norm", results=["out", "stream"]),
    judge=judge,
    budget=budget,
    counts=lambda case, run: shared.traffic(run, case.inputs["x"]),
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "x", case.inputs["x"].nbytes),
    recount=shared.recount,
    hints=(
        "`stream` changes from an input of the kernel to an output.",
        "In the kernel, load two rows where it now loads one, and store their sum. In the "
        "launcher, make an empty tensor for it.",
        "`stream = x + residual`, and then `tl.store(stream_ptr + offsets, stream, inside)`",
    ),
    example=WrongAnswer(
        "This answer normalises the sum, but never writes the sum itself.",
        "    tl.store(stream_ptr + offsets, stream, inside)\n",
        "",
    ),
)
