"""A count has no gradient, so the balance loss multiplies it by a probability, which has."""

import math

import numpy as np
from numpy.random import Generator

from labs.experts.exercises.shared import random_logits, softmax, through_softmax
from labs.experts.matching import as_mask, best
from labs.experts.observed import Loss
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.rank_checks import compare
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw


def collapsed_loss(draw: Draw) -> Derivable:
    experts = draw(64, 32, 96, 128, 256)
    used = draw(4, 2)
    return Derivable(
        f"A router for {experts} experts has collapsed. All of its choices, and all of its "
        f"probability, are spread evenly over just {used} of them. What is the balance loss?",
        COUNT,
        experts / used,
        f"{used} terms of 1/{used} × 1/{used} add up to 1/{used}, and {experts} times that is "
        f"{experts // used}. So the loss is how many times its fair share a busy expert gets.",
        mistakes=[
            (experts, "That is for a collapse onto one expert."),
            (experts / used**2, f"That is one expert's term, and there are {used}."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, experts: int, top_k: int, all_to_one: bool = False) -> Case:
        logits = random_logits(rng, tokens, experts, top_k)
        if all_to_one:
            logits[:, 0] = logits.max(1) + 1
        label = f"{tokens} tokens, top {top_k} of {experts}" + ", all to one" * all_to_one
        return Case(label, {"logits": logits, "top_k": top_k})

    return [case(7, 4, 2), case(5, 6, 1, all_to_one=True), case(50, 16, 3)]


def _load(logits: np.ndarray, top_k: int) -> np.ndarray:
    chosen = best(logits, top_k)
    return np.bincount(chosen.ravel(), minlength=logits.shape[1]) / chosen.size


def judge(case: Case, run: Loss) -> None:
    logits, top_k = case.inputs.values()
    tokens, experts = logits.shape
    probabilities = softmax(logits)
    load = _load(logits, top_k)
    mean = probabilities.mean(0)
    want = experts * load @ mean
    is_chosen = as_mask(best(logits, top_k), experts)
    if run["d_logits"] is None:
        raise Mistake("This loss has no gradient. A count does not change when a logit is nudged.")

    def is_yours(value: float) -> bool:
        return math.isclose(run["loss"], value, rel_tol=1e-5)

    mistakes = [
        (top_k * want, f"The loads add up to {top_k}. Each should be a share of all the choices."),
        (want / experts, "Multiply by the number of experts, so that an even load gives 1."),
        (experts * mean @ mean, "That has the probabilities twice, and never the real load."),
        (experts * _load(logits, 1) @ mean, "That counts only each token's first choice."),
        (
            experts * load @ (probabilities * is_chosen).mean(0),
            "An expert's mean probability is over all the tokens, even those that pass it over.",
        ),
        (tokens * want, "Take the mean over the tokens, and not the sum."),
    ]
    if not is_yours(want):
        why = diagnose(mistakes, is_yours) or ""
        raise Mistake(f"The loss is {run['loss']:.6g}, and it should be {want:.6g}. {why}".strip())
    d_logits = through_softmax(probabilities, experts * load / tokens)
    if abs(run["d_logits"] - d_logits).max() > 1e-6:  # with a nearly even load, it is nearly 0
        compare("d_logits", run["d_logits"], d_logits, {}, None)


EXERCISE = Exercise(
    name="balance",
    position=5,
    title="Give the imbalance a gradient",
    question=collapsed_loss,
    cases=cases,
    harness=Call("balance"),
    judge=judge,
    counts=lambda case, run: {"loss": f"{run['loss']:.3f}"},
    hints=(
        "`load` comes from `indices`, and no gradient passes through those.",
        "Keep one factor of `load`. For the other, use each expert's mean probability.",
        "`experts * (load * probabilities.mean(0)).sum()`",
    ),
    example=WrongAnswer(
        "This answer uses the probabilities for both factors. A router could make those even, "
        "and still send every token to the same expert by a hair.",
        "load * probabilities.mean(0)",
        "probabilities.mean(0) ** 2",
    ),
    has_kernel=False,
)
