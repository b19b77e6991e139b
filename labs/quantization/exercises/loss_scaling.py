"""Multiplying the loss moves every gradient into fp16's range, until one overflows."""

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.quantization.formats import FP16
from labs.quantization.observed import Stepped

TOLERANCE = 0.01  # of an update
RATES = (5e-5, 1e-4)  # so small that the update must be worked out in fp32
SIGNS = (1, 1, 1, 1, 1, -1, 0)  # of the gradients, which then do not cancel in a sum
SIZE = len(SIGNS)


def skipped_steps(draw: Draw) -> Derivable:
    gradient = draw(20, 5, 50, 100, 300)
    skipped = gradient.bit_length()
    scale = 65536 // 2**skipped
    return Derivable(
        f"The scale starts at 65,536, and in every step the largest true gradient is {gradient}. "
        "How many steps are skipped before the first update?",
        COUNT,
        skipped,
        f"fp16 ends at 65,504. {gradient} × {2 * scale:,} is beyond that, and {gradient} × "
        f"{scale:,} is not. From 65,536 to {scale:,} is {skipped} halvings, each a skipped step.",
        mistakes=[
            (skipped - 1, f"The scale is then {2 * scale:,}, which still overflows."),
            (skipped + 1, "That counts the step that succeeds."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, size: float, scale: float, spike: tuple[float, float] = (0, 0)) -> Case:
        """A spike is added to the two parts of one weight's gradient."""
        slopes = size * rng.uniform(0.5, 1, (2, SIZE)) * rng.permutation(SIGNS)
        slopes[:, rng.integers(SIZE)] += spike
        lr = float(rng.uniform(*RATES))
        inputs = {
            "master": (lr * size * rng.normal(size=SIZE)).astype(np.float32),
            "slopes": slopes.astype(np.float32),
            "lr": lr,
            "scale": scale,
        }
        overflows = np.abs(slopes).max() * scale > FP16.largest
        return Case(f"{label}, scale={scale:,.0f}", inputs, expected=overflows)

    return [
        case("gradients near 0.1", 0.1, 256.0),
        case("gradients near 1e-8", 1e-8, 65536.0),
        case("gradients near 100, which only just fit", 100, 256.0),
        case("one gradient overflows", 0.1, 4096.0, spike=(40, 0)),
        case("one gradient overflows downwards", 0.1, 1024.0, spike=(-90, 0)),
        case("one gradient is ∞ − ∞, which is NaN", 0.1, 8192.0, spike=(30, -20)),
    ]


def judge(case: Case, stepped: Stepped) -> None:
    if case.expected:
        _judge_skip(case, stepped)
    else:
        _judge_update(case, stepped)


def _judge_skip(case: Case, stepped: Stepped) -> None:
    if not np.isfinite(stepped["master"]).all():
        raise Mistake("A gradient that is not finite has reached `master`, and ruined it for good.")
    if not np.array_equal(stepped["master"], case.inputs["master"]):
        raise Mistake("`master` has changed. If any gradient is not finite, skip the whole update.")
    _require_scale(stepped, case.inputs["scale"] / 2, "After an overflow")


def _judge_update(case: Case, stepped: Stepped) -> None:
    master, slopes, lr, scale = case.inputs.values()
    got = master.astype(np.float64) - stepped["master"]
    gradient = slopes.astype(np.float64).sum(0)
    want = lr * gradient
    wrong = ~np.isclose(got, want, rtol=TOLERANCE, atol=0)
    if not wrong.any():
        _require_scale(stepped, scale, "After a good step")
        return
    if not got.any():
        raise Mistake(_why_unchanged(gradient, scale, stepped["scale"]))
    rounded_away = master - FP16.nearest(master)
    in_fp16 = FP16.nearest(lr * FP16.nearest(gradient * scale)) / scale
    wrong_outputs = {
        "The update is `scale` times too large. Divide the gradient by it.": want * scale,
        "The update is `scale` times too small. Multiply the loss by it.": want / scale,
        "The update is applied to the fp16 weights, and not to `master`.": want + rounded_away,
        "The gradient is multiplied by `lr` in fp16. Convert it to fp32 first.": in_fp16,
    }
    why = diagnose(wrong_outputs, lambda out: np.allclose(got, out, rtol=TOLERANCE, atol=0))
    raise Mistake(why or first_difference("update", got, want, wrong))


def _why_unchanged(gradient: np.ndarray, scale: float, next_scale: float) -> str:
    largest = np.abs(gradient).max()
    if next_scale < scale:
        return (
            f"You skip a good step. The largest gradient times `scale` is {largest * scale:,.5g}, "
            "which fp16 can hold."
        )
    if largest < FP16.magnitudes()[1]:
        return (
            "`master` has not changed. These gradients are too small for fp16. They must be scaled "
            "before the backward pass, and be in fp32 before they are divided."
        )
    return (
        "`master` has not changed. Multiply the loss by `scale`, work out the update in fp32, and "
        "apply it in place, with `-=`."
    )


def _require_scale(stepped: Stepped, scale: float, when: str) -> None:
    if stepped["scale"] != scale:
        raise Mistake(f"{when} the scale should be {scale:,g}. You return {stepped['scale']:,g}.")


EXERCISE = Exercise(
    name="loss_scaling",
    position=4,
    title="Scale the loss",
    question=skipped_steps,
    cases=cases,
    harness=Call("take_step"),
    judge=judge,
    counts=lambda case, stepped: {"next scale": f"{stepped['scale']:,g}"},
    has_kernel=False,
    hints=(
        "A gradient must be large for as long as it is in fp16, and true when it is applied.",
        "Take the gradient of `loss * scale`. Return early if any of it is infinite or NaN. "
        "Otherwise convert it to fp32, and only then divide.",
        "`if not torch.isfinite(grad).all(): return scale / 2`, and `grad.float() / scale`",
    ),
    example=WrongAnswer(
        "This answer divides by the scale while the gradient is still in fp16.",
        "grad.float() / scale",
        "(grad / scale).float()",
    ),
)
