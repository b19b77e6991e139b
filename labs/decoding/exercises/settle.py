"""Keep a guess as often as can be, and still return a sample from the target."""

import numpy as np
from numpy.random import Generator

from labs.decoding.exercises.shared.inputs import distribution
from labs.decoding.observed import Enumerated
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw

ROUNDING = 1e-6  # lets an answer guard a division with a tiny epsilon, or work in float32


def acceptance_rate(draw: Draw) -> Derivable:
    draft = np.array(draw((5, 3, 1, 1), (6, 2, 1, 1), (7, 1, 1, 1), (4, 4, 1, 1))) / 10
    target = np.array(draw((2, 2, 3, 3), (4, 2, 3, 1), (3, 1, 5, 1), (1, 1, 2, 6))) / 10
    kept = np.minimum(draft, target)
    rate = round(kept.sum(), 9)
    mistakes = [
        (draft @ target, "That is how often two separate draws agree. The rule does better."),
        (np.minimum(target / draft, 1).mean(), "The tokens are not guessed equally often."),
        (1 - rate, "That is how often a guess is rejected."),
    ]
    return Derivable(
        f"The draft gives four tokens the probabilities {_listed(draft)}, and the target gives "
        f"them {_listed(target)}. What share of the draft's guesses is accepted?",
        SHARE,
        rate,
        "A token is guessed and kept with the smaller of its two probabilities. Those are "
        f"{_listed(kept)}, which add up to {show(rate, SHARE)}.",
        mistakes=[(float(value), text) for value, text in mistakes if abs(value - rate) > 0.02],
    )


def _listed(probabilities: np.ndarray) -> str:
    return "(" + ", ".join(f"{each:.4g}" for each in probabilities) + ")"


def cases(rng: Generator) -> list[Case]:
    def case(label: str, draft: np.ndarray, target: np.ndarray) -> Case:
        return Case(label, {"draft": draft / draft.sum(), "target": target / target.sum()})

    def near(*weights: float) -> np.ndarray:
        return rng.uniform(0.9, 1.1, len(weights)) * weights

    same = distribution(rng, 4)
    return [
        case("four tokens", near(5, 3, 1, 1), near(2, 1, 4, 3)),
        case("a draft that is the target", same, same),
        case("a draft that always makes one guess", near(0, 1, 0), distribution(rng, 3)),
        case("tokens that a model never writes", near(2, 0, 3, 0, 1), near(0, 4, 1, 0, 2)),
        case("rare tokens", near(2, 1, 4e-3, 2e-4, 1e-4), near(1, 2, 1e-3, 1e-4, 6e-4)),
        case("nine tokens", distribution(rng, 9), distribution(rng, 9)),
    ]


def _joint(case: Case, enumerated: Enumerated) -> np.ndarray:
    """The probability of each guess, down, and each result, across."""
    draft = case.inputs["draft"]
    joint = np.zeros((len(draft), len(draft)))
    for branch in enumerated["branches"]:
        (guess,) = branch["guesses"]
        (token,) = branch["returned"]
        joint[guess, token] += draft[guess] * branch["probability"]
    return joint


def judge(case: Case, enumerated: Enumerated) -> None:
    draft = case.inputs["draft"]
    target = case.inputs["target"]
    got = _joint(case, enumerated).sum(0)

    def matches(other: np.ndarray) -> bool:
        return np.allclose(got, other, rtol=0, atol=ROUNDING)

    if matches(target):
        return
    diagnosis = diagnose(_wrong_rules(draft, target), matches) or ""
    raise Mistake(
        f"Over every branch, your tokens have the probabilities {_listed(got)}. The target's are "
        f"{_listed(target)}. {diagnosis}".strip()
    )


def _wrong_rules(draft: np.ndarray, target: np.ndarray) -> dict[str, np.ndarray]:
    """The distribution that each usual mistake gives."""
    kept = np.minimum(draft, target)
    rejected = 1 - kept.sum()
    shortfall = (target - kept) / (rejected or 1)
    difference = abs(target - draft) / (2 * rejected or 1)
    most_short = shortfall == shortfall.max()
    upside_down = np.minimum(draft / np.maximum(target, ROUNDING), 1)

    def keeping_with(probabilities: np.ndarray) -> np.ndarray:
        """The wrong chance of keeping each guess, and the right draw after a rejection."""
        return draft * probabilities + (1 - draft @ probabilities) * shortfall

    return {
        "That is the draft's distribution. Is every guess kept? Or does a rejection draw from the "
        "tokens that have too much, and not from those that are short?": draft,
        "That is greedy decoding: only the likeliest token ever comes out.": target == target.max(),
        "After a rejection you draw from the whole target. The tokens that the draft favours "
        "have had their share already.": kept + rejected * target,
        "After a rejection you can draw a token that the draft has too much of. Its shortfall "
        "is 0.": kept + rejected * difference,
        "After a rejection you always take the token that is most short. Draw one, in proportion "
        "to its shortfall.": kept + rejected * most_short,
        "You keep a guess with the target's probability of it. Compare that with the "
        "draft's.": keeping_with(target),
        "You never keep a token that the draft guesses too often. The target still wants it "
        "sometimes.": keeping_with(target >= draft),
        "The ratio is upside down. Keep a guess with the probability target over "
        "draft.": keeping_with(upside_down),
    }


def budget(case: Case, enumerated: Enumerated) -> str:
    accepted = _joint(case, enumerated).trace()
    best = np.minimum(case.inputs["draft"], case.inputs["target"]).sum()
    if accepted < best - ROUNDING:
        raise Mistake(
            f"The distribution is right, but you return the guess {accepted:.1%} of the time, "
            f"where {best:.1%} is possible. Only a guess that is kept saves a step."
        )
    return "No rule that is exact keeps more guesses."


def explain(case: Case, failure: Failure) -> str | None:
    is_target = np.array_equal(case.inputs["draft"], case.inputs["target"])
    if is_target and "`pick` needs finite weights" in failure.message:
        return (
            f"{failure.message} Here no token is short, so there is nothing to draw from, and "
            "every guess must be kept. Does an epsilon leave your ratio just under 1? Or do you "
            "draw before you know that the guess is rejected?"
        )
    return None


EXERCISE = Exercise(
    name="settle",
    position=8,
    title="Accept or reject a guess",
    question=acceptance_rate,
    cases=cases,
    harness=Call("enumerate_one"),
    judge=judge,
    budget=budget,
    explain=explain,
    counts=lambda case, enumerated: {
        "branches": str(len(enumerated["branches"])),
        "guesses kept": f"{_joint(case, enumerated).trace():.1%}",
    },
    has_kernel=False,
    hints=(
        "Keep the guess with the probability target over draft. Otherwise draw from what the "
        "target is still owed.",
        "`chance.flip` makes the first choice, and `chance.pick` the second. `np.maximum(x, 0)` "
        "turns negative entries into zeros.",
        "`shortfall = np.maximum(target - draft, 0)`",
    ),
    example=WrongAnswer(
        "After a rejection, this answer simply asks the target.",
        "chance.pick(shortfall)",
        "chance.pick(target)",
    ),
)
