"""An update of under half a gap is lost, unless it is added to a wider copy of the weight."""

import math

import numpy as np
from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.quantization.formats import BF16
from labs.quantization.observed import Trained

ALLOWED = 0.02  # of a weight, which is over two of bf16's gaps


def steps_to_a_change(draw: Draw) -> Derivable:
    weight = draw(2, 1, 4)
    update = draw(0.0001, 0.0002, 0.0003)
    gap = weight / 128
    steps = math.ceil(gap / 2 / update)
    return Derivable(
        f"A master weight starts at {weight}, and each step adds {update} to it. After each, the "
        "bf16 weight is rounded from it. On which step does the bf16 weight first change?",
        COUNT,
        steps,
        f"bf16 has 7 bits of mantissa, so just above {weight} the gap is {weight} / 128 = {gap:g}. "
        f"The master must pass half of that: {gap / 2:g} / {update} = {gap / 2 / update:.1f}, so "
        f"step {steps}.",
        mistakes=[
            (math.ceil(gap / update), "That is a whole gap. It rounds up from half way."),
            (steps - 1, "After that step it is still just short of half way."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, size: int, lr: float, steps: int) -> Case:
        weight = BF16.nearest(rng.uniform(1, 2, size) * rng.choice([-1, 1], size))
        target = weight * rng.uniform(1.3, 1.6, size)
        arrays = {"weight": weight.astype(np.float32), "target": target.astype(np.float32)}
        return Case(f"{steps} {label}, lr={lr}", {**arrays, "lr": lr, "steps": steps})

    return [
        case("large steps", 4, 0.5, 3),
        case("small steps", 8, 0.002, 300),
        case("tiny steps", 33, 0.0003, 600),
    ]


def judge(case: Case, trained: Trained) -> None:
    start, target, lr, steps = case.inputs.values()
    got = trained["weight"]
    want = target + (start - target) * (1 - lr) ** steps

    def misses(weights: np.ndarray) -> np.ndarray:
        return ~(np.abs(got - weights) <= ALLOWED * np.abs(weights))

    if not misses(want).any():
        return
    if np.array_equal(got, start):
        raise Mistake(
            f"After {steps} steps, every weight that you return is where it began. Together, the "
            f"updates should have moved the first from {start[0]:.3f} to {want[0]:.3f}."
        )
    wrong_outputs = {
        "Every gradient is taken at the first weights. Round the master to bf16 again for each "
        "step.": start - steps * lr * (start - target),
        "The steps go uphill. Subtract the update.": target + (start - target) * (1 + lr) ** steps,
    }
    why = diagnose(wrong_outputs, lambda weights: not misses(weights).any())
    raise Mistake(why or first_difference("weight", got, want, misses(want)))


def counts(case: Case, trained: Trained) -> dict[str, str]:
    moved = np.abs(trained["weight"] - case.inputs["weight"]).mean()
    return {"gradients": f"{trained['calls']}", "mean distance moved": f"{moved:.3f}"}


EXERCISE = Exercise(
    name="master_weights",
    position=3,
    title="Keep a master weight",
    question=steps_to_a_change,
    cases=cases,
    harness=Call("train"),
    judge=judge,
    counts=counts,
    has_kernel=False,
    hints=(
        "The sum of the updates must last from step to step, in a format that can hold it.",
        "Make the fp32 copy once, before the loop. In each step, update the copy, and round it to "
        "get the next bf16 weight.",
        "`master = master - lr * gradient(weight).float()`, and `weight = master.bfloat16()`",
    ),
    example=WrongAnswer(
        "This answer does each update in fp32, but starts it from the bf16 weight.",
        "master = master -",
        "master = weight.float() -",
    ),
)
