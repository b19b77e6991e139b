"""The largest weight sets the scale for all that share it, so let few weights share one."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw
from labs.quantization import integers
from labs.quantization.figures import pictures
from labs.quantization.observed import Quantized

TOLERANCE = 4e-3  # of a scale, which may be rounded to 16 bits
EPSILON = 2e-5  # the most that may be added to a scale, to keep it above 0
OUTLIER = 60  # times a typical weight


def share_rounded_to_zero(draw: Draw) -> Derivable:
    outlier = draw(0.6, 0.3, 0.4, 0.5)
    scale = outlier / 7
    share = scale / 2 / 0.1
    return Derivable(
        f"Many weights are spread evenly from −0.1 to 0.1. They share an int4 scale with one "
        f"outlier of {outlier}. What share of them get the code 0?",
        SHARE,
        share,
        f"The scale is {outlier} / 7 = {scale:.4f}. Whatever is within half of that of 0 rounds to "
        f"0, and {scale / 2:.4f} / 0.1 = {show(share, SHARE)}. With no outlier it would be 7.14%.",
        mistakes=[
            (2 * share, "That is all within a whole scale of 0. Past half way, the code is ±1."),
            (share / 2, "That is one side of 0."),
            (share * 7 / 8, "The largest code is 7, and not 8."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(outputs: int, inputs: int, group: int, size: float, has_zeros: bool = False) -> Case:
        weight = rng.normal(size=(outputs, inputs)) * rng.uniform(0.3, 3, (outputs, 1))
        weight[-1, 0] = 0  # which does not make its group a group of zeros
        weight[0, rng.integers(inputs)] = OUTLIER
        weight[-1, rng.integers(inputs)] = -OUTLIER / 2
        label = f"{outputs}×{inputs} in groups of {group}"
        if has_zeros:
            weight[1, :group] = 0
            label += ", one of them all zeros"
        return Case(label, {"weight": (size * weight).astype(np.float32), "group": group})

    return [
        case(3, 8, 4, size=0.5),
        case(5, 24, 24, size=0.5),
        case(3, 21, 7, size=0.5, has_zeros=True),
        case(4, 32, 16, size=0.001),
        case(8, 128, 32, size=0.02),  # as in a real model
    ]


def judge(case: Case, quantized: Quantized) -> None:
    weight, group = case.inputs.values()
    _, want = integers.quantize(weight, 4, group)
    scales = quantized["scales"]
    if not np.isfinite(scales).all():
        raise Mistake(first_difference("scales", scales, want, ~np.isfinite(scales)))

    def misses(candidate: np.ndarray) -> np.ndarray:
        """A group of zeros may have any scale."""
        return (want > 0) & (candidate > 0) & ~np.isclose(scales, candidate, TOLERANCE, EPSILON)

    if misses(want).any():
        wrong_scales = _wrong_scales(weight, want, scales.min())
        why = diagnose(wrong_scales, lambda candidate: not misses(candidate).any())
        raise Mistake(why or first_difference("scales", scales, want, misses(want)))
    _judge_codes(weight, quantized["codes"], scales.repeat(group, axis=1))


def _wrong_scales(weight: np.ndarray, want: np.ndarray, least: float) -> dict[str, np.ndarray]:
    groups = weight.reshape(*want.shape, -1)
    strided = weight.reshape(len(weight), -1, want.shape[1])
    return {
        "The whole tensor has one scale, so an outlier coarsens every weight.": want.max(),
        "Each row has one scale. Each group in it needs its own.": want.max(1, keepdims=True),
        "The scales ignore negative weights. Use the largest magnitude.": groups.max(2) / 7,
        "The scales divide by 8, and the largest code is 7.": want * 7 / 8,
        "The largest weight should get the code 7, so divide its magnitude by 7.": want * 7,
        f"No scale of yours is below {least:.3g}, and small weights need smaller ones. A floor "
        "for a group of zeros should be tiny.": want.clip(min=least),
        "A group should be neighbours in a row, and yours are spread along it. The group's axis "
        "comes last.": np.abs(strided).max(1) / 7,
    }


def _judge_codes(weight: np.ndarray, codes: np.ndarray, scales: np.ndarray) -> None:
    exact = weight / np.where(scales != 0, scales, 1)
    # An answer may add its epsilon to the divisor alone.
    drift = np.abs(exact) * EPSILON / np.where(scales > EPSILON, scales, np.inf)
    wrong = np.abs(codes - exact) > 0.5 + 7 * TOLERANCE + drift
    if not wrong.any():
        return
    said = first_difference("codes", codes, np.rint(exact), wrong)
    if (np.abs(codes) <= np.abs(exact) + 0.01).all() and (np.abs(codes - exact) < 1.01).all():
        said += " They are all cut towards 0, as a cast to an integer does. Round them first."
    raise Mistake(said)


def counts(case: Case, quantized: Quantized) -> dict[str, str]:
    weight = case.inputs["weight"]
    yours = integers.dequantize(quantized["codes"], quantized["scales"])
    by_tensor = integers.rounded(weight.reshape(1, -1), 4, weight.size).reshape(weight.shape)
    return {
        "error": show(integers.relative_error(yours, weight), SHARE),
        "with one scale": show(integers.relative_error(by_tensor, weight), SHARE),
    }


EXERCISE = Exercise(
    name="group_scales",
    position=5,
    title="Give each group a scale",
    question=share_rounded_to_zero,
    cases=cases,
    harness=Call("quantize"),
    judge=judge,
    counts=counts,
    picture=pictures.codes_used,
    has_kernel=False,
    hints=(
        "A view can give the groups an axis of their own.",
        "View the weight as `[outputs, inputs // group, group]`, and take the largest magnitude "
        "along the last axis. Divide, round, and view the codes in the weight's shape.",
        "`scales = groups.abs().amax(dim=2) / 7`, and `groups / scales[:, :, None]`",
    ),
    example=WrongAnswer("This answer forgets that an outlier may be negative.", ".abs()", ""),
)
