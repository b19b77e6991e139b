"""A softmax can take in its row block by block, if it shrinks what it has when the peak rises."""

import math

import numpy as np
from numpy.random import Generator

from labs.flash_attention.exercises.shared.checks import compare
from labs.flash_attention.exercises.shared.softmaxes import FLOAT32_SLACK, explain_maximum
from labs.flash_attention.observed import State, Steps
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import WrongOutputs
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw


def newcomers_weight(draw: Draw) -> Derivable:
    peak = draw(2, 3, 5)
    total = draw(4, 3, 6, 8)
    rise = draw(1, 2)
    shrunk = total * math.exp(-rise)
    return Derivable(
        f"A row's running peak is {peak}, and its total is {total}. The next block holds a single "
        f"score, {peak + rise}. What share of the weight so far does that score have?",
        SHARE,
        1 / (shrunk + 1),
        f"The peak rises by {rise}, so the old total shrinks to {total} × "
        f"{math.exp(-rise):.3f} = {shrunk:.3f}. The new term is 1, and 1 / {shrunk + 1:.3f} = "
        f"{show(1 / (shrunk + 1), SHARE)}.",
        mistakes=[
            (1 / (total + 1), "The old total was relative to the old peak. Shrink it first.")
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, trend: list[int], block: int) -> Case:
        means = np.repeat(trend, block)[:-1]  # the last block is one short
        scores = rng.normal(means, 1, (3, len(means))).astype(np.float32)
        v = rng.standard_normal((len(means), 3)).astype(np.float32)
        return Case(label, {"scores": scores, "v": v, "block": block})

    uneven = case("one score 200 above its block", [0, 0], 4)
    uneven.inputs["scores"][:, 5] += 200
    return [
        case("two blocks, the second larger", [0, 3], 4),
        case("scores that fall by 200", [200, 0, 199], 4),
        case("scores that rise by 200", [-400, -200, 0, 200], 4),
        case("six blocks", [0, 2, 1, 4, 0, 5], 8),
        uneven,
    ]


def judge(case: Case, steps: Steps) -> None:
    """Any peak will do, provided that the total and the sums are relative to it."""
    scores = case.inputs["scores"].astype(np.float64)
    v = case.inputs["v"].astype(np.float64)
    block = case.inputs["block"]
    old: State = {}
    for number, state in enumerate(steps["states"], 1):
        if not all(np.isfinite(each).all() for each in state.values()):
            why = _why_not_finite(number, state, scores[:, (number - 1) * block : number * block])
            raise Mistake(f"After block {number}, the state is not finite. {why}")
        start = (number - 1) * block
        stop = number * block
        with np.errstate(over="ignore"):
            terms = np.exp(scores[:, :stop] - state["peak"][:, None])
        highest = scores[:, :stop].max(1)
        if (state["peak"] > highest + 80).any():
            row = (state["peak"] - highest).argmax()
            raise Mistake(
                f"After block {number}, a row's peak is {state['peak'][row]:.3g}, and its largest "
                f"score is {highest[row]:.3g}, so all its terms fall to 0. The peak must follow "
                "the scores, however low they are."
            )
        if not state["total"].any():
            raise Mistake("`total` is 0. Shrink only the old part, and then add the new block's.")
        for name, values in (("total", np.ones((len(v), 1))), ("sums", v)):
            got = state[name].reshape(len(scores), -1)
            added = terms[:, start:] @ values[start:stop]
            wrong_outputs = _wrong_updates(name, old, state["peak"], added) if old else {}
            slack = 10 * FLOAT32_SLACK * terms @ abs(values[:stop])
            compare(name, got, terms @ values[:stop], slack, wrong_outputs)
        old = state


def _why_not_finite(number: int, state: State, scores: np.ndarray) -> str:
    if not np.isfinite(state["peak"]).all():
        return "The peak is still −∞. Return the new peak, not the old one."
    if (scores.max(1) > state["peak"] + 88).any():
        return "A score is far above the peak, so its term overflowed. The peak is the largest."
    if number == 1:
        return "The old state shrinks by `exp(peak - new_peak)`, and never grows: check the order."
    return "If the peak can fall, the old terms grow without limit. Keep the largest so far."


def _wrong_updates(name: str, old: State, peak: np.ndarray, added: np.ndarray) -> WrongOutputs:
    before = old[name].reshape(len(added), -1)
    with np.errstate(over="ignore"):
        shrink = np.exp(old["peak"].astype(float) - peak)[:, None]
    across = before * shrink.T + added
    return {
        f"The old `{name}` was not shrunk when the peak rose.": before + added,
        f"`{name}` holds this block alone. Add the old one, shrunk.": added,
        "The columns of `sums` were shrunk, and not its rows. Use `shrink[:, None]`.": across,
    }


def counts(case: Case, steps: Steps) -> dict[str, str]:
    return {
        "scores taken in": str(case.inputs["scores"].size),
        "numbers in the state": str(sum(each.size for each in steps["states"][-1].values())),
    }


EXERCISE = Exercise(
    name="online_softmax",
    position=3,
    title="Take in one block",
    question=newcomers_weight,
    cases=cases,
    harness=Call("feed_blocks"),
    judge=judge,
    counts=counts,
    explain=explain_maximum,
    has_kernel=False,
    hints=(
        "Everything in the old state is too large by one factor for each row.",
        "`torch.maximum` gives the new peak. The factor is `exp(peak - new_peak)`, and it "
        "multiplies the old `total` and the old `sums`, but not the new block.",
        "`sums = sums * shrink[:, None] + weights @ v`",
    ),
    example=WrongAnswer(
        "This answer shrinks the total, and forgets the sums.", "sums * shrink[:, None]", "sums"
    ),
)
