"""Several guesses in a row: stop at the first rejection, or else add one token more."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from labs.decoding import costs
from labs.decoding.exercises.shared.inputs import distribution
from labs.decoding.observed import Branch, Enumerated
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

ROUNDING = 1e-6
Text = tuple[int, ...]


def tokens_a_step(draw: Draw) -> Derivable:
    acceptance = draw(0.8, 0.6, 0.7, 0.9)
    guesses = draw(4, 3, 5)
    tokens = costs.expected_tokens(acceptance, guesses)
    terms = " + ".join(f"{acceptance**power:.4g}" for power in range(guesses + 1))
    return Derivable(
        f"The draft makes {guesses} guesses. Each is accepted with probability {acceptance}, if "
        "all those before it were. On average, how many new tokens does one step of the target "
        "give?",
        COUNT,
        tokens,
        "There is always one token. There is a second if the first guess is accepted, a third if "
        f"the first two are, and so on: {terms} = {tokens:.3g}.",
        mistakes=[
            (tokens - 1, "That counts the accepted guesses. Every step ends with one token more."),
            (1 + guesses * acceptance, "A guess is of no use once an earlier one is rejected."),
            (tokens - acceptance**guesses, "When every guess is accepted, there is a bonus token."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, count: int, draft: np.ndarray, target: np.ndarray) -> Case:
        return Case(label, {"draft": draft, "target": target, "count": count})

    def model() -> np.ndarray:
        return distribution(rng, 3, 3)

    same = model()
    return [
        case("one guess", 1, model(), model()),
        case("two guesses", 2, model(), model()),
        case("two guesses, from a draft that is the target", 2, same, same),
        case("three guesses, from a draft that is certain", 3, np.eye(3)[[1, 2, 0]], model()),
        case("three guesses", 3, model(), model()),
    ]


def _likelihood(model: np.ndarray, text: Text | list[int], before: int = 0) -> float:
    """That the model writes this text next, after the token `before`."""
    return float(np.prod([model[pair] for pair in pairwise([before, *text])]))


def _weight(case: Case, branch: Branch) -> float:
    return _likelihood(case.inputs["draft"], branch["guesses"]) * branch["probability"]


def _texts(case: Case, enumerated: Enumerated, length: int) -> dict[Text, float]:
    """The first `length` tokens, if the target alone carries on from where the step ends."""
    target = case.inputs["target"]
    returned: dict[Text, float] = defaultdict(float)
    for branch in enumerated["branches"]:
        returned[tuple(branch["returned"][:length])] += _weight(case, branch)
    texts: dict[Text, float] = defaultdict(float)
    for start, probability in returned.items():
        for rest in product(range(len(target)), repeat=length - len(start)):
            texts[start + rest] += probability * _likelihood(target, rest, start[-1])
    return texts


def judge(case: Case, enumerated: Enumerated) -> None:
    count = case.inputs["count"]
    for branch in enumerated["branches"]:
        if not 1 <= len(branch["returned"]) <= count + 1:
            raise Mistake(
                f"For the guesses {branch['guesses']} you can return {branch['returned']}. A step "
                f"gives from 1 to {count + 1} tokens: a rejected guess has a replacement."
            )
    for length in range(1, count + 2):
        for text, got in _texts(case, enumerated, length).items():
            want = _likelihood(case.inputs["target"], text)
            if abs(got - want) > ROUNDING:
                raise Mistake(
                    f"Your text starts with {list(text)} with probability {got:.4g}, and the "
                    f"target's does with {want:.4g}. {_cause(enumerated, length, count)}"
                )


def _cause(enumerated: Enumerated, length: int, count: int) -> str:
    """Of a fault that first shows in token number `length`, counting from 1."""
    for branch in enumerated["branches"]:
        guesses = branch["guesses"]
        returned = branch["returned"]
        if len(returned) >= length and returned[: length - 1] != guesses[: length - 1]:
            return (
                f"For the guesses {guesses} you can return {returned}, which goes on after a "
                "rejection. The later rows are for text that had the rejected guess in it."
            )
    if length == count + 1:
        return "Only the bonus token is wrong. It comes from the last row of `targets`."
    row = length - 1
    return f"Is `guesses[{row}]` settled by the rule, with `drafts[{row}]` and `targets[{row}]`?"


def _tokens(case: Case, enumerated: Enumerated) -> float:
    return sum(_weight(case, each) * len(each["returned"]) for each in enumerated["branches"])


def budget(case: Case, enumerated: Enumerated) -> str:
    kept = np.minimum(case.inputs["draft"], case.inputs["target"])
    runs = (np.linalg.matrix_power(kept, power) for power in range(case.inputs["count"] + 1))
    possible = sum(run[0].sum() for run in runs)
    tokens = _tokens(case, enumerated)
    if tokens < possible - ROUNDING:
        raise Mistake(
            f"The text is the target's, but a step gives {tokens:.3f} tokens on average, and the "
            f"budget is {possible:.3f}. Keep every accepted guess, and if they all are, use the "
            "last row of `targets` too."
        )
    return f"A step gives {tokens:.3f} tokens on average."


EXERCISE = Exercise(
    name="verify",
    position=9,
    title="Verify a run of guesses",
    question=tokens_a_step,
    cases=cases,
    harness=Call("enumerate_several"),
    judge=judge,
    budget=budget,
    counts=lambda case, enumerated: {
        "branches": str(len(enumerated["branches"])),
        "tokens a step": f"{_tokens(case, enumerated):.3f}",
    },
    libraries=("labs.decoding.speculation",),
    has_kernel=False,
    hints=(
        "Each row is a distribution for text that has all the earlier guesses in it. When does "
        "that stop being the real text?",
        "A replacement is never the guess itself, so `token != guess` means a rejection. Keep that "
        "token, and stop. If the loop runs to its end, one row is still unused.",
        "`tokens.append(chance.pick(targets[-1]))`",
    ),
    example=WrongAnswer(
        "This answer draws the bonus token from the row that it used last.",
        "targets[-1]",
        "targets[i]",
    ),
)
