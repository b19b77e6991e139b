"""Results for separate stretches of keys combine exactly, given each one's log-sum-exp."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from labs.decoding import reference
from labs.decoding.observed import Merged
from labs.flash_attention.exercises.shared.checks import compare
from labs.flash_attention.reference import softmax
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

SUBTRACT_THE_LARGEST = "Take `exp` only after you subtract each head's own largest `lse`."


def merged_result(draw: Draw) -> Derivable:
    low = draw(7, 9, 11, 20)
    first, second, third = draw((40, 20, 8), (16, 48, 4), (60, 12, 10), (8, 24, 44), (4, 28, 50))
    lse = np.array([low, low, low + 1])
    results = np.array([first, second, third])
    merged = (first + second + 2 * third) / 4
    return Derivable(
        f"Work in base 2. Three splits have the results {first}, {second} and {third}, and the "
        f"log-sum-exps {low}, {low} and {low + 1}. What is the merged result?",
        COUNT,
        merged,
        f"One more in the log-sum-exp is twice the normaliser, so the shares are ¼, ¼ and ½. "
        f"({first} + {second} + 2 × {third}) / 4 = {merged:g}.",
        mistakes=[
            (float(results.mean()), "That gives every split the same share."),
            (float(results.sum()), "Each result is an average already. The shares add up to 1."),
            (
                float(lse @ results / lse.sum()),
                "A share goes by 2 to the power of the log-sum-exp.",
            ),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        label: str, splits: int, centres: ArrayLike, advice: str = "", empty: Sequence[int] = ()
    ) -> Case:
        """Each `lse` is near its centre, of which there is a row for all the splits or for each.

        The advice is for a result that is not finite.
        """
        heads = np.shape(centres)[-1]
        partials = normal(rng, splits, heads, 8)
        lse = (np.asarray(centres) + rng.standard_normal((splits, heads))).astype(np.float32)
        lse[list(empty)] = -np.inf
        partials[np.isinf(lse)] = 0
        return Case(label, {"partials": partials, "lse": lse}, advice)

    return [
        case("3 splits of 4 heads", 3, [2, 3, 4, 5]),
        case("one split", 1, [2, 3]),
        case("one head", 2, [2]),
        case(
            "log-sum-exps near 200 and near −200",
            6,
            [200, -200, 0],
            SUBTRACT_THE_LARGEST,
        ),
        case(
            "one head's splits far apart",
            3,
            [[200, -200], [200, 200], [-200, 200]],
            SUBTRACT_THE_LARGEST,
        ),
        case(
            "some splits with no keys",
            5,
            [1, -150],
            "A split with no keys has an `lse` of −∞.",
            empty=(0, 3),
        ),
        case(
            "splits that are empty for only some heads",
            3,
            np.array([[-np.inf, 1], [2, -np.inf], [2, 1]]),
            "A split with no keys has an `lse` of −∞.",
        ),
        case(
            "a head with no keys at all",
            4,
            [3, -np.inf, 1],
            "When every `lse` is −∞, the shares are 0 / 0. That head's result must be zeros.",
        ),
    ]


def judge(case: Case, merged: Merged) -> None:
    got = merged["out"]
    if not np.isfinite(got).all():
        raise Mistake(f"The result is not finite. {case.expected}".strip())
    partials = case.inputs["partials"].astype(np.float64)
    lse = case.inputs["lse"].astype(np.float64)
    want = reference.merge(partials, lse)
    with np.errstate(all="ignore"):
        outputs = {
            text: (shares[..., None] * partials).sum(0)
            for text, shares in _wrong_shares(lse).items()
        }
    # Some of those mistakes do no harm in this case, and so cannot be what went wrong.
    wrong_outputs = {
        text: out for text, out in outputs.items() if not np.allclose(out, want, atol=0.01)
    }
    compare("out", got, want, 1e-4 * abs(partials).max(), wrong_outputs)


def _wrong_shares(lse: np.ndarray) -> dict[str, np.ndarray]:
    even = np.full_like(lse, 1 / len(lse))
    terms = np.exp(lse.astype(np.float32))
    overflow_hidden = np.nan_to_num(terms / terms.sum(0))
    empty_as_zero = softmax(np.nan_to_num(lse, neginf=0).T).T
    return {
        "Every split has the same share. It should go by the split's normaliser.": even,
        "The shares go by `lse` itself. The normaliser is `exp(lse)`.": lse / lse.sum(0),
        "The shares add up to 1 over the heads. They should over the splits.": softmax(lse),
        "The shares are not divided by their sum.": np.exp(lse - lse.max(0)),
        "The shares are in base 2, and this `lse` is in base e.": softmax(lse.T * np.log(2)).T,
        "A head's shares are all 0, since `exp` has left fp32's range. Subtract that head's "
        "largest `lse` first.": overflow_hidden,
        "An `lse` of 0 is a normaliser of 1. An empty split must have no share.": empty_as_zero,
    }


EXERCISE = Exercise(
    name="merge",
    position=2,
    title="Merge the splits",
    question=merged_result,
    cases=cases,
    harness=Call("merge_splits"),
    judge=judge,
    counts=lambda case, merged: {"splits merged": str(len(case.inputs["lse"]))},
    has_kernel=False,
    hints=(
        "A split's share is `exp(lse)` over the sum of those. You know a function that does that "
        "without overflowing.",
        "The shares of one head add up to 1, and the splits are axis 0. Afterwards, put 0 in place "
        "of the share of any split that has no keys.",
        '`shares = torch.where(lse == float("-inf"), 0.0, lse.softmax(dim=0))`',
    ),
    example=WrongAnswer(
        "This answer follows the formula to the letter.",
        "lse.softmax(dim=0)",
        "lse.exp() / lse.exp().sum(dim=0)",
    ),
)
