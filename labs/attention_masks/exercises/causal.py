"""With a cache there are more keys than queries, and the diagonal ends at the bottom right."""

import numpy as np
from numpy.random import Generator

from labs.attention_masks.figures import pictures
from labs.attention_masks.observed import Masks
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw


def keys_seen(draw: Draw) -> Derivable:
    cached = draw(100, 60, 200, 500)
    new = draw(4, 3, 5, 8)
    own = new * (new + 1) // 2
    return Derivable(
        f"The cache holds {cached} tokens, and {new} new ones arrive together. So there are {new} "
        f"queries and {cached + new} keys. How many scores does the causal mask keep?",
        COUNT,
        new * cached + own,
        f"Each new token sees all {cached} old ones, and then 1, 2, … {new} new ones: "
        f"{new} × {cached} + {own} = {new * cached + own:,}.",
        mistakes=[
            (own, "That starts the diagonal at the top left, and so forgets the cache."),
            (new * cached + own - new, "A token sees itself, too."),
            (new * (cached + new), "A new token does not see the new ones after it."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(queries: int, keys: int, others: int = 0) -> Case:
        sizes = rng.integers(1, 40, (others, 2)).tolist()
        label = f"{queries} queries and {keys} keys"
        if others:
            label += ", then other sizes"
        return Case(label, {"queries": queries, "keys": keys, "others": sizes})

    return [case(4, 4), case(2, 5), case(1, 6), case(5, 3), case(4, 10, others=8)]


def judge(case: Case, masks: Masks) -> None:
    for mask in masks["masks"]:
        _require_causal(mask)


def _require_causal(got: np.ndarray) -> None:
    queries, keys = got.shape
    shift = keys - queries

    def up_to(diagonal: int) -> np.ndarray:
        return np.tri(queries, keys, diagonal, bool)

    want = up_to(shift)
    if np.array_equal(got, want):
        return
    if_tall = " With more queries than keys, let the shift be negative." if shift < 0 else ""
    wrong_outputs = {
        "The mask is inverted. True means that a query may attend.": ~want,
        "The diagonal starts at the top left. It must end at the bottom right: the last query "
        f"is the newest token, and sees every key.{if_tall}": up_to(0),
        "A query cannot see its own key, and it should.": up_to(shift - 1),
        "Each query sees one key from its future.": up_to(shift + 1),
        "With more queries than keys, the first ones see nothing. Let the shift be "
        "negative.": up_to(abs(shift)),
        "The diagonal has moved the wrong way. The extra keys come before the queries.": up_to(
            -shift
        ),
    }
    if diagnosis := diagnose(wrong_outputs, lambda mask: np.array_equal(got, mask)):
        raise Mistake(diagnosis)
    query, key = np.argwhere(got != want)[0]
    see = "see" if want[query, key] else "not see"
    raise Mistake(f"With {queries} queries and {keys} keys, query {query} should {see} key {key}.")


def counts(case: Case, masks: Masks) -> dict[str, str]:
    return {"keys that each query sees": " ".join(map(str, masks["masks"][0].sum(1)))}


EXERCISE = Exercise(
    name="causal",
    position=2,
    title="Line up the diagonal",
    question=keys_seen,
    cases=cases,
    harness=Call("make_masks", function="causal_mask"),
    judge=judge,
    counts=counts,
    picture=pictures.causal_mask,
    has_kernel=False,
    hints=(
        "The queries are the last few tokens of the sequence, and the keys are all of it.",
        "The last query, `queries - 1`, must own the last key, `keys - 1`. Shift them all by "
        "the same amount.",
        "`own_key = query + keys - queries`",
    ),
    example=WrongAnswer(
        "This answer shifts by the right amount, in the wrong direction.",
        "keys - queries",
        "queries - keys",
    ),
)
