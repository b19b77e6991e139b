"""A choice has no gradient, so the router learns through the gates."""

import numpy as np
from numpy.random import Generator

from labs.experts.exercises.shared import random_logits, softmax, through_softmax
from labs.experts.matching import as_mask, best
from labs.experts.observed import Routed
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.rank_checks import compare
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw


def largest_gate(draw: Draw) -> Derivable:
    first = draw(36, 32, 40, 44)
    second = draw(20, 18, 22)
    rest = 100 - first - second - 16
    listed = ", ".join(f"{each}%" for each in (rest // 2, second, 16, first, rest // 2))
    gate = first / (first + second + 16)
    return Derivable(
        f"A token's probabilities for five experts are {listed}. It goes to the top 3, and its "
        "gates are renormalised. What is the largest gate?",
        SHARE,
        gate,
        f"The three that are chosen add up to {first + second + 16}%, and {first} / "
        f"{first + second + 16} = {show(gate, SHARE)}.",
        mistakes=[
            (first / 100, "That is its probability, before renormalising."),
            (first / (first + second), "That is for the top 2."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(tokens: int, experts: int, top_k: int, renormalise: bool, large: bool = False) -> Case:
        logits = random_logits(rng, tokens, experts, top_k)
        if large:  # and so far apart that no one shift suits every token
            logits += np.linspace(100, 250, tokens)[:, None]
        inputs = {"logits": logits, "top_k": top_k}
        return Case(
            f"top {top_k} of {experts}, {renormalise=}" + ", logits in the hundreds" * large,
            inputs | {"renormalise": renormalise, "d_gates": normal(rng, tokens, experts)},
        )

    return [
        case(3, 4, 2, False),
        case(5, 8, 2, True),
        case(7, 5, 1, False),
        case(9, 32, 6, True, large=True),
    ]


def judge(case: Case, routed: Routed) -> None:
    logits, top_k, renormalise, d_gates = case.inputs.values()
    if np.isnan(routed["gates"]).any():
        raise Mistake(
            "The gates have NaN in them. In fp32, `exp` overflows beyond 88, and is 0 below −104. "
            "`softmax` first subtracts each token's own largest logit."
        )
    chosen = routed["chosen"]
    wanted = best(logits, top_k)
    if (is_misrouted := (np.sort(chosen) != np.sort(wanted)).any(1)).any():
        token = is_misrouted.argmax()
        raise Mistake(
            f"Token {token} goes to experts {chosen[token].tolist()}, and its highest logits are "
            f"those of {wanted[token].tolist()}."
        )

    def at_chosen(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, chosen, 1)

    is_chosen = as_mask(chosen, logits.shape[1])
    over_all = softmax(logits)
    over_chosen = softmax(np.where(is_chosen, logits, -np.inf))
    probabilities = over_chosen if renormalise else over_all
    wrong_outputs = {
        "Those are the logits themselves. A gate comes from their softmax.": at_chosen(logits),
        "Each token's gates add up to 1, and here they should not be renormalised. Take the "
        "softmax over all the experts.": at_chosen(over_chosen),
        "These gates are not renormalised: each token's should add up to 1.": at_chosen(over_all),
        "That softmax runs over the tokens. It should run over each token's experts.": at_chosen(
            softmax(logits.T).T
        ),
    }
    compare("gates", routed["gates"], at_chosen(probabilities), wrong_outputs, None)
    if routed["d_logits"] is None:
        raise Mistake("The gates are right, but have no gradient, so the router could not learn.")
    try:
        want = through_softmax(probabilities, d_gates * is_chosen)
        compare("d_logits", routed["d_logits"], want, {}, None)
    except Mistake as mistake:
        raise Mistake(f"The gates are right, but their gradient is not. {mistake}") from None


def loads(case: Case, routed: Routed) -> dict[str, str]:
    counts = np.bincount(routed["chosen"].ravel(), minlength=case.inputs["logits"].shape[1])
    return {"the busiest expert's tokens": str(counts.max()), "idle experts": str(sum(counts == 0))}


EXERCISE = Exercise(
    name="route",
    position=2,
    title="Choose the experts",
    question=largest_gate,
    cases=cases,
    harness=Call("route"),
    judge=judge,
    counts=loads,
    hints=(
        "The softmax comes first, over all the experts, and then the choice.",
        "If `renormalise` is true, divide each token's gates by their sum.",
        "`gates, chosen = logits.softmax(-1).topk(top_k)`, and `gates.sum(-1, keepdim=True)`.",
    ),
    example=WrongAnswer(
        "This answer chooses first, and takes the softmax of what is left.",
        "gates, chosen = logits.softmax(-1).topk(top_k)",
        "gates, chosen = logits.topk(top_k)\n    gates = gates.softmax(-1)",
    ),
    has_kernel=False,
)
