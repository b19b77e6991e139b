"""A channel of x can be shrunk by any factor, if its column of weights grows by the same one."""

import math

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.tolerance import first_difference
from labs.kit.quantities import COUNT, SHARE, show
from labs.kit.questions import Derivable, Draw
from labs.quantization import integers
from labs.quantization.observed import Smoothed

TOKENS = 64
OUTLIER = 100  # times an ordinary channel
ERROR_LEFT = 0.5  # the budget, as a share of the error with no smoothing


def balancing_factor(draw: Draw) -> Derivable:
    x_max = draw(64, 36, 100, 144, 196)
    factor = math.sqrt(x_max / 0.25)
    return Derivable(
        f"A channel of x reaches {x_max}, and its column of weights reaches 0.25. By what factor "
        "should the channel be divided, so that it and the column then reach the same size?",
        COUNT,
        factor,
        f"We want {x_max} / c = 0.25 × c. So c = √({x_max} / 0.25) = {factor:g}, and both then "
        f"reach {factor / 4:g}.",
        mistakes=[
            (4 * x_max, "That swaps their sizes. The weights grow as the channel shrinks."),
            (factor / 4, "That is the size that both reach, and not the factor."),
            (factor / 2, "That leaves the weights' size out."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(outputs: int, inputs: int, has_zeros: bool = False) -> Case:
        normed = rng.normal(size=(TOKENS, inputs))
        gain = rng.uniform(0.7, 1.3, inputs) * rng.choice([-1, 1], inputs)
        weight = rng.normal(0, 0.05, (outputs, inputs))
        first, second, unused, unweighted, dead = rng.permutation(inputs)[:5]
        gain[first] *= OUTLIER
        normed[:, second] *= OUTLIER  # which only `x_max` shows
        weight[:, first] = -np.abs(weight[:, first])
        label = f"{outputs}×{inputs} weights, two outlier channels"
        if has_zeros:
            normed[:, [unused, dead]] = 0
            weight[:, [unweighted, dead]] = 0
            label += ", and zeros in a channel, in a column, and in both at once"
        arrays = {"gain": gain, "weight": weight, "x_max": np.abs(normed * gain).max(0)}
        return Case(label, {name: each.astype(np.float32) for name, each in arrays.items()}, normed)

    return [case(48, 96), case(64, 128, has_zeros=True), case(128, 128)]


def judge(case: Case, smoothed: Smoothed) -> None:
    for name, values in (("gain", smoothed["gain"]), ("weight", smoothed["weight"])):
        if not np.isfinite(values).all():
            raise Mistake(
                f"The new `{name}` is not all finite. A factor must be above 0 and finite, even "
                "for a channel or a column that is all zeros, or all negative."
            )
    got = _output(case.expected, smoothed["gain"], smoothed["weight"])
    want = _output(case.expected, case.inputs["gain"], case.inputs["weight"])
    wrong = np.abs(got - want) > 1e-4 * np.abs(want).max()
    if wrong.any():
        raise Mistake(
            "The layer's result has changed, before any rounding. Whatever divides a channel's "
            f"gain must multiply its column. {first_difference('y', got, want, wrong)}"
        )


def _output(normed: np.ndarray, gain: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return (normed * gain) @ weight.T


def _int8_error(normed: np.ndarray, gain: np.ndarray, weight: np.ndarray) -> float:
    """With a scale for each row of x, and for each row of the weights."""
    x = integers.rounded(normed * gain, 8, len(gain))
    w = integers.rounded(weight, 8, len(gain))
    return integers.relative_error(x @ w.T, _output(normed, gain, weight))


def _errors(case: Case, smoothed: Smoothed) -> tuple[float, float]:
    before = _int8_error(case.expected, case.inputs["gain"], case.inputs["weight"])
    return before, _int8_error(case.expected, smoothed["gain"], smoothed["weight"])


def budget(case: Case, smoothed: Smoothed) -> str:
    before, after = _errors(case, smoothed)
    said = f"In int8 the result is out by {show(after, SHARE)}, and was by {show(before, SHARE)}."
    if after <= ERROR_LEFT * before:
        return said
    x_spread = _spread(case.expected * smoothed["gain"])
    weight_spread = _spread(smoothed["weight"])
    raise Mistake(
        f"{said} The budget is half of that. The largest channel of x is now {x_spread:,.1f}× "
        f"the median, and the largest column of weights {weight_spread:,.1f}×."
    )


def _spread(matrix: np.ndarray) -> float:
    sizes = np.abs(matrix).max(0)
    return float(sizes.max() / np.median(sizes))


def counts(case: Case, smoothed: Smoothed) -> dict[str, str]:
    before, after = _errors(case, smoothed)
    return {"error in int8": show(after, SHARE), "with no smoothing": show(before, SHARE)}


EXERCISE = Exercise(
    name="smoothing",
    position=6,
    title="Share an outlier with the weights",
    question=balancing_factor,
    cases=cases,
    harness=Call("smooth"),
    judge=judge,
    budget=budget,
    counts=counts,
    has_kernel=False,
    hints=(
        "Choose each factor as in the question, so that the channel and its column end up equal.",
        "A channel meets a column of `weight`, so reduce along `dim=0`. Keep both maxima above 0 "
        "with `clamp`. Then divide `gain` by the factors, and multiply `weight` by them.",
        "`factors = (x_max.clamp(min=1e-5) / weight_max.clamp(min=1e-5)).sqrt()`",
    ),
    example=WrongAnswer(
        "This answer takes no square root, so it moves the whole outlier into the weights.",
        ".sqrt()",
        "",
    ),
)
