"""Attention over two blocks of keys is a weighted average of the attention over each."""

import numpy as np
from numpy.random import Generator

from labs.context_parallel import reference
from labs.context_parallel.observed import Merged
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal
from labs.kit.judging.tolerance import first_difference
from labs.kit.judging.wrong_outputs import WrongOutputs, diagnose
from labs.kit.quantities import SHARE
from labs.kit.questions import Derivable, Draw

SLACK = 2e-4
SLACK_OF_LSE = 1e-6  # fp32 keeps 7 digits of a log-sum-exp, and its error goes into each share


def share_of_the_new_block(draw: Draw) -> Derivable:
    old = draw(9, 10, 11, 12)
    new = draw(7, 6, 8)
    share = 2**new / (2**old + 2**new)
    return Derivable(
        f"In base 2, a query's log-sum-exp over the keys so far is {old}. Over a new block of "
        f"keys it is {new}. What share of the merged output comes from the new block?",
        SHARE,
        share,
        f"The two sums are {2**old:,} and {2**new}, so the new block has {2**new} / "
        f"{2**old + 2**new:,} = {share:.2%}.",
        mistakes=[
            (new / (old + new), "Those are logarithms. The shares go by the sums themselves."),
            (2 ** (new - old), "That is the new sum over the old. Divide by both together."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, blocks: int, shift: float = 0, hidden: float = 0) -> Case:
        q = normal(rng, 7, 2, 4)
        k, v = normal(rng, 2, blocks, 3, 2, 4)
        sees = rng.random((blocks, 7, 1)) >= hidden
        if hidden:  # nothing at all; nothing at first; and nothing more
            sees[:, :3, 0] = [[False, False, True]] * (blocks - 1) + [[False, True, False]]
        parts = [reference.attention(q, *block) for block in zip(k, v, sees, strict=True)]
        outs, lses = map(np.array, zip(*parts, strict=True))
        lses += shift * rng.choice([-1, 1], (7, 2))
        if shift:  # for some queries, one block drowns the rest
            lses[rng.integers(blocks), 5:] += 150
        return Case(label, {"outs": outs.astype(np.float32), "lses": lses.astype(np.float32)})

    return [
        case("two blocks", 2),
        case("four blocks, one at a time", 4),
        case("log-sum-exps of about ±800", 3, shift=800),  # even fp64 ends at e^709
        case("queries that see no key of a block", 3, hidden=0.3),
    ]


def judge(case: Case, merged: Merged) -> None:
    outs, lses = (case.inputs[name].astype(np.float64) for name in ("outs", "lses"))
    lse = np.logaddexp.reduce(lses)
    shares = np.exp(lses - np.where(np.isneginf(lse), 0, lse))[..., None]
    out = (shares * outs).sum(0)
    _require_numbers(merged, lses, lse)
    _require_empty_sums(merged["lse"][np.isneginf(lse)])
    wrong_outs = {
        "That is the plain average. Each block's share is its part of the whole sum.": outs.mean(0),
        "That is the sum of the outputs. Each is already divided by its own sum.": outs.sum(0),
        "The two shares are the wrong way round.": (shares[::-1] * outs).sum(0),
        "Those shares are powers of 2. These log-sum-exps are in base e.": (
            shares ** np.log(2) * outs
        ).sum(0),
    }
    wrong_lses = {
        "That `lse` is the larger of the two. It should be the log of both sums.": lses.max(0),
        "That `lse` adds the logarithms, which multiplies the sums. Add the sums.": lses.sum(0),
        "`lse` comes back as it was. The next merge needs that of both blocks.": lses[0],
        "That `lse` is in base 2, and these are in base e.": np.logaddexp2.reduce(lses),
    }
    slack = max(SLACK, SLACK_OF_LSE * abs(lse[np.isfinite(lse)]).max())
    _compare("lse", merged["lse"], lse, wrong_lses, slack)  # first: the shares are made from it
    _compare("out", merged["out"], out, wrong_outs, slack)


def _require_numbers(merged: Merged, lses: np.ndarray, lse: np.ndarray) -> None:
    is_broken = ~np.isfinite(merged["out"]).all(-1) | np.isnan(merged["lse"])
    is_broken |= np.isinf(merged["lse"]) & np.isfinite(lse)
    if not is_broken.any():
        return
    query, head = np.argwhere(is_broken)[0]
    theirs = lses[:, query, head]
    said = f"Log-sum-exps of {', '.join(f'{each:.4g}' for each in theirs)} merge into NaN or ∞."
    if np.isneginf(theirs).any():
        raise Mistake(f"{said} Where no key has been seen, −∞ − (−∞) is NaN, and so is 0 / 0.")
    if abs(theirs).max() > 88:
        raise Mistake(f"{said} The sums themselves are out of range. Subtract before `exp`.")
    raise Mistake(said)


def _require_empty_sums(lses: np.ndarray) -> None:
    """These are of the queries that have seen no key."""
    if np.isfinite(lses).any():
        raise Mistake(
            f"A query that has seen no key gets an `lse` of {lses.max():.3g}. It must stay −∞, the "
            "log of a sum of 0, so that the next block gets the whole share."
        )


def _compare(
    name: str, got: np.ndarray, want: np.ndarray, wrong: WrongOutputs, slack: float
) -> None:
    differs = ~np.isclose(got, want, rtol=0, atol=slack)
    if differs.any():
        known = diagnose(wrong, lambda output: np.allclose(got, output, rtol=0, atol=slack))
        raise Mistake(known or first_difference(name, got, want, differs))


EXERCISE = Exercise(
    name="merge",
    position=1,
    title="Fold in one more block",
    question=share_of_the_new_block,
    cases=cases,
    harness=Call("merge"),
    judge=judge,
    counts=lambda case, merged: {"merges": str(len(case.inputs["outs"]) - 1)},
    hints=(
        "Find the merged log-sum-exp first. Each block's share is then one `exp` of a difference.",
        "`torch.logaddexp` gives the merged one. Where it is −∞, subtract 0 in its place, and "
        "both shares come out as 0.",
        '`total = torch.where(merged_lse == float("-inf"), 0.0, merged_lse)`, and then '
        "`share = torch.exp(lse - total)[..., None]`",
    ),
    example=WrongAnswer(
        "This answer is right until a query has seen no key in either block.",
        'torch.where(merged_lse == float("-inf"), 0.0, merged_lse)',
        "merged_lse",
    ),
)
