"""A CUDA graph replays launches, with the addresses and the numbers that they had."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from labs.fusion.exercises import shared
from labs.fusion.observed import Training
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

STEPS = 3
MOST_OTHER_LAUNCHES = 4
TOLERANCE = 1e-4
STALE = (
    "The graph reads the addresses that it was captured with. Write to those with `copy_`, before "
    "the replay."
)
FROZEN = (
    "The rate must be in a floating-point tensor made with `device=weight.device`, and be set "
    "before each replay. A graph keeps the value that a Python number had in the capture, and "
    "likewise a tensor on the host."
)


def launch_bound_below(draw: Draw) -> Derivable:
    kernels = draw(1000, 600, 800, 1200, 1500)
    return Derivable(
        f"A step has {kernels:,} kernels, whatever its batch, and the host takes 10 µs to launch "
        "each. On 24,000 tokens the kernels run for 60 ms in all, and that time is in proportion "
        "to the tokens. Below how many tokens is the step launch-bound?",
        COUNT,
        4 * kernels,
        f"The launches take {kernels:,} × 10 µs = {kernels // 100} ms. The GPU takes 2.5 µs for "
        f"each token, so it needs {4 * kernels:,} tokens to stay busy for that long. Above that, "
        "the host runs ahead, and a graph gains little.",
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, inputs: int, outputs: int) -> Case:
        return Case(
            f"{STEPS} steps on {tokens} tokens, with a weight of {inputs}×{outputs}",
            {
                "weight": normal(rng, inputs, outputs),
                "x": normal(rng, STEPS, tokens, inputs),
                "y": normal(rng, STEPS, tokens, outputs),
                "rates": [each * rng.uniform(0.8, 1.2) for each in (0.4, 0.2, 0.05)],
            },
        )

    return [case(4, 3, 2), case(9, 5, 7)]


def one_step(
    weight: np.ndarray, x: np.ndarray, y: np.ndarray, lr: float
) -> tuple[np.ndarray, np.ndarray]:
    error = x @ weight - y
    return np.mean(error**2), weight - lr * x.T @ error * 2 / error.size


def judge(case: Case, run: Training) -> None:
    weight, xs, ys = shared.wide(case, "weight", "x", "y")
    rates: Sequence[float] = case.inputs["rates"]
    if not np.array_equal(run["weight_before"], case.inputs["weight"]):
        raise Mistake(
            "`make_step` changes `weight`. A capture runs nothing, but a warm-up does, so warm up "
            "with a learning rate of 0."
        )
    for step, x, y, lr in zip(run["steps"], xs, ys, rates, strict=True):
        loss, after = one_step(weight, x, y, lr)
        if np.isnan(step["loss"]) and step["captures"] + step["replays"] == 0:
            raise Mistake("The loss is NaN, and no graph was replayed. A capture only records.")
        without_x, _ = one_step(weight, np.zeros_like(x), y, 0)
        without_y, _ = one_step(weight, x, np.zeros_like(y), 0)
        wrong_losses = {
            f"The loss is that of `x` and `y` full of zeros. {STALE}": np.zeros(()),
            f"The loss is that of an `x` full of zeros. {STALE}": without_x,
            f"The loss is that of a `y` full of zeros. {STALE}": without_y,
        }
        shared.compare("loss", np.array(step["loss"]), loss, wrong_losses, TOLERANCE)
        if not run["is_weight_written"] and np.array_equal(step["weight"], weight):
            raise Mistake(
                "Nothing writes to `weight`. `weight = ...` only points the name at a new tensor, "
                "so change it in place, as `sub_` does."
            )
        _, at_first_rate = one_step(weight, x, y, rates[0])
        wrong_weights = {
            f"`weight` does not change, as with a learning rate of 0. {FROZEN}": weight,
            f"Every step has the first one's learning rate. {FROZEN}": at_first_rate,
        }
        shared.compare("weight", step["weight"], after, wrong_weights, TOLERANCE)
        weight = after
    if any(step["loss_later"] != step["loss"] for step in run["steps"]):
        raise Mistake(
            "Each loss is right when it is returned, but a later step overwrites it. Every replay "
            "writes to the same address, so return a copy."
        )


def budget(case: Case, run: Training) -> str:
    for step in run["steps"][1:]:  # the first may be the one that captures
        if step["captures"]:
            raise Mistake("Every step captures a new graph, which costs more than it saves.")
        if step["replays"] != 1:
            raise Mistake(f"A step replays {step['replays']} graphs, and should replay one.")
        if len(step["launches"]) > MOST_OTHER_LAUNCHES:
            names = ", ".join(f"`{name}`" for name in step["launches"])
            raise Mistake(
                f"A step launches {len(step['launches'])} kernels outside its graph, and the "
                f"budget is {MOST_OTHER_LAUNCHES}: {names}."
            )
    return "One replay for each step, with only copies round it."


EXERCISE = Exercise(
    name="cuda_graph",
    position=9,
    title="Replay a step",
    question=launch_bound_below,
    cases=cases,
    harness=Call("train_from_a_graph"),
    judge=judge,
    budget=budget,
    counts=lambda case, run: {
        "replays in a step": str(run["steps"][-1]["replays"]),
        "other launches": str(len(run["steps"][-1]["launches"])),
    },
    hints=(
        "`=` points a name at another tensor, and the graph knows nothing of names. Change what is "
        "at the addresses that it captured.",
        "Use `copy_` for the batch. Make the learning rate a tensor with no axes, which `fill_` "
        "can set, and multiply by it in `train`. The loss needs a copy on the way out.",
        "`static_lr = weight.new_zeros(())`, and `weight.sub_(lr * gradient)`",
    ),
    example=WrongAnswer(
        "This answer hands back the graph's own output.", "static_loss.clone()", "static_loss"
    ),
)
