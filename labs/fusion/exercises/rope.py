"""Moving data about is free inside a kernel, and a rotation's backward pass is a rotation."""

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.figures.pictures import passes_by_kernel
from labs.fusion.observed import Run
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import explain_kernel
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

MOST_PASSES = 4.2  # with room to negate the sines in PyTorch


def gradient_of_a(draw: Draw) -> Derivable:
    first = draw(35, 25, 30, 40, 45, 50)
    second = draw(10, 5)
    by_cos = first * 3 // 5
    by_sin = second * 4 // 5
    return Derivable(
        "A pair (a, b) is rotated by an angle whose cosine is 0.6 and whose sine is 0.8. The "
        f"gradients of the two results are {first} and {second}. What is the gradient of a?",
        COUNT,
        by_cos + by_sin,
        "a enters the first result times the cosine, and the second times the sine: "
        f"{first} × 0.6 + {second} × 0.8 = {by_cos + by_sin}. It did not matter what a and b were.",
        mistakes=[
            (by_cos - by_sin, "That rotates the gradients forward. Where does a appear?"),
            (first, "That passes the first result's gradient back unchanged."),
            (by_cos, "a has a part in the second result, too."),
        ],
        given="The results are a cos θ − b sin θ and a sin θ + b cos θ.",
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, heads: int, dim: int, counted: bool = False) -> Case:
        angles = rng.uniform(-np.pi, np.pi, (tokens, dim // 2))
        inputs = {
            "x": normal_fp16(rng, tokens, heads, dim),
            "cos": np.cos(angles).astype(np.float16),
            "sin": np.sin(angles).astype(np.float16),
            "d_out": normal_fp16(rng, tokens, heads, dim),
        }
        return Case(f"x is {tokens}×{heads}×{dim}", inputs, expected=counted)

    return [case(2, 3, 8), case(13, 12, 64, counted=True)]


def rotated(x: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
    a, b = np.split(x, 2, -1)
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


def judge(case: Case, run: Run) -> None:
    shared.require_triton(run)
    x, cos, sin, d_out = shared.wide(case, "x", "cos", "sin", "d_out")
    cos = cos[:, None]
    sin = sin[:, None]
    out = run["results"]["out"]
    if np.isnan(out[..., x.shape[2] // 2 :]).all():
        raise Mistake("The second half of each head is all NaN, as `torch.empty` left it.")
    a, b = np.split(x, 2, -1)
    new_a = a * cos - b * sin
    wrong_outputs = {
        "That rotates the other way. The minus sign belongs in the first half.": rotated(
            x, cos, -sin
        ),
        "The second half is made from the new `a`. Both halves need the old one.": np.concatenate(
            [new_a, new_a * sin + b * cos], -1
        ),
    }
    shared.compare("out", out, rotated(x, cos, sin), wrong_outputs)
    wrong_d_x = {
        "`d_x` is `d_out`, unchanged. It has to be rotated.": d_out,
        "`d_out` is rotated forward. It has to be rotated back.": rotated(d_out, cos, sin),
        "The cosine is negated. For the opposite angle, only the sine is.": rotated(
            d_out, -cos, sin
        ),
    }
    shared.compare("d_x", run["results"]["d_x"], rotated(d_out, cos, -sin), wrong_d_x)


def budget(case: Case, run: Run) -> str:
    if not shared.is_counted(case):
        return shared.NOT_COUNTED
    x = case.inputs["x"]
    if run["saved"] > x.nbytes / 2:
        raise Mistake(
            f"Between the forward pass and the backward pass, you hold {run['saved']:,} bytes, and "
            f"`x` has {x.nbytes:,}. The backward pass needs only the angles."
        )
    shared.require_passes(run, x, MOST_PASSES)
    return "Two passes over memory in each direction, and `x` is not saved."


EXERCISE = Exercise(
    name="rope",
    position=5,
    title="Rotate, and rotate back",
    question=gradient_of_a,
    cases=cases,
    harness=Call("rope"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: shared.traffic(run, case.inputs["x"]),
    explain=explain_kernel,
    picture=lambda case, run: passes_by_kernel(run, "x", case.inputs["x"].nbytes),
    recount=shared.recount,
    hints=(
        "A number's partner is `HALF` places further on. The backward pass needs no new kernel.",
        "Load `b` from `first + HALF`, and store twice. In `backward`, call `rotate` on `d_out`, "
        "with the opposite angle.",
        "`return rotate(d_out, cos, -sin), None, None`",
    ),
    example=WrongAnswer("This answer uses the same rotation in both passes.", "-sin", "sin"),
)
