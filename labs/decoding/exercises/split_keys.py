"""One query becomes many programs, each with a stretch of the keys."""

import math
from collections import Counter

import numpy as np
from numpy.random import Generator

from labs.decoding import costs, reference
from labs.decoding.exercises.shared.inputs import WITH_LARGE_SCORES, enlarge_scores, poisoned
from labs.decoding.exercises.shared.kernels import require_loaded_once, slack
from labs.decoding.figures.pictures import keys_by_program
from labs.decoding.observed import Traced
from labs.flash_attention.exercises.shared.checks import compare, explain_attention, kernels_output
from labs.flash_attention.reference import scores_of
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import accesses, elements, line_of, recount
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw

BLOCK_K = 32


def fewest_splits(draw: Draw) -> Derivable:
    batch, heads = draw((2, 8), (1, 8), (3, 4), (1, 4), (2, 3), (3, 2), (1, 6))
    needed = costs.BYTES_PER_SECOND / costs.PROGRAM_BYTES_PER_SECOND
    splits = math.ceil(needed / (batch * heads))
    mistakes = [
        (needed, "That is the number of programs in all. How many are there before any split?"),
        (math.ceil(needed / heads), "Every sequence of the batch has its own programs."),
        (math.floor(needed / (batch * heads)), "That is not quite enough programs. Round up."),
        (math.ceil(132 / (batch * heads)), "That gives every SM a program. Fewer will do."),
    ]
    return Derivable(
        f"There is a batch of {batch}, with {heads} heads, and all the lengths are equal. Memory "
        "delivers 3 TB/s, and a program can take 30 GB/s. By the model, what is the smallest "
        "number of splits for each head that uses all of the bandwidth?",
        COUNT,
        splits,
        f"It takes 3,000 / 30 = 100 programs. Each split adds {batch} × {heads} = "
        f"{batch * heads}, and ⌈100 / {batch * heads}⌉ = {splits}.",
        mistakes=[mistake for mistake in mistakes if mistake[0] != splits],
    )


def cases(rng: Generator) -> list[Case]:
    def case(keys: int, splits: int, dim: int = 16, has_large_scores: bool = False) -> Case:
        q = normal_fp16(rng, dim)
        k = normal_fp16(rng, keys, dim)
        label = f"{keys} keys in {splits} splits"
        if has_large_scores:
            enlarge_scores(q[None], k, k[0], dim**-0.5)
            label += WITH_LARGE_SCORES
        inputs = {"q": q, "k": k, "v": normal_fp16(rng, keys, dim)}
        outputs = {
            "partials": poisoned(splits, dim, dtype=np.float32),
            "lse": poisoned(splits, dtype=np.float32),
        }
        want = reference.attend(**inputs)
        return Case(label, inputs | {"outputs": outputs}, want)

    return [
        case(128, 4),
        case(103, 4),
        case(3, 6),
        case(70, 2, has_large_scores=True),
        case(159, 40),  # the remainder is over a block, so no one split may take it all
        case(333, 5, dim=32),
    ]


def judge(case: Case, trace: Traced) -> None:
    partials = kernels_output(trace, "partials")
    lse = trace["outputs"]["lse"]
    q, k, v = (case.inputs[name].astype(np.float64) for name in "qkv")
    if np.isnan(lse).any():
        split = np.isnan(lse).argmax()
        raise Mistake(f"`lse[{split}]` is NaN, or was never stored. With no keys it should be −∞.")
    if np.isnan(partials[np.isneginf(lse)]).any():
        raise Mistake(
            "A split with no keys stores NaN, from 0 / 0. Its share will be 0, but 0 × NaN is "
            "still NaN. Store zeros.",
            line_of(trace, "store", "partials"),
        )
    _require_empty_splits(trace, partials, lse, len(k))
    counted = np.exp(np.logaddexp.reduce(lse.astype(np.float64)) - _log_sum_exp(q, k))
    if not math.isclose(counted, 1, rel_tol=1e-3):
        raise Mistake(_miscounted(trace, k, counted))
    merged = reference.merge(partials, lse).astype(np.float32)
    compare("merged", merged, case.expected, slack(v), {})


def _require_empty_splits(trace: Traced, partials: np.ndarray, lse: np.ndarray, keys: int) -> None:
    """The merge would hide these faults, since such a split's share is 0 or nearly so."""
    is_empty = np.isneginf(lse)
    if is_empty.sum() < len(lse) - keys:
        raise Mistake(
            f"At least {len(lse) - keys} of these splits have no keys, but {is_empty.sum()} store "
            "an `lse` of −∞. Any other value gives a split a share in the merge.",
            line_of(trace, "store", "lse"),
        )
    if partials[is_empty].any():
        raise Mistake(
            "A split with no keys must store zeros as its result.",
            line_of(trace, "store", "partials"),
        )


def _log_sum_exp(q: np.ndarray, k: np.ndarray) -> float:
    return np.logaddexp.reduce(scores_of(q, k))


def _miscounted(trace: Traced, k: np.ndarray, counted: float) -> str:
    said = f"The splits' normalisers add up to {counted:.4g} times the true one."
    loads = accesses(trace, "load", "k")
    covered = np.zeros(len(k), int)
    for load in loads:
        covered[slice(*load["box"][0])] += 1
    # A load that steps over keys has some in its box that it never touched.
    has_gaps = covered.sum() * k.shape[1] > elements(trace, "load", "k")
    if loads and not covered.all():
        return f"{said} No program loads key {covered.argmin()}."
    if counted > 1 and covered.max() > 1 and not has_gaps:
        return f"{said} Each key must count in one split, and several load key {covered.argmax()}."
    return (
        f"{said} Is each `lse` the split's maximum plus the natural log of its normaliser? And is "
        "the score of every place past the split's end −∞?"
    )


def _most_keys(case: Case, trace: Traced) -> int:
    loaded: Counter[tuple[int, ...]] = Counter()
    for load in accesses(trace, "load", "k"):
        loaded[tuple(load["program"])] += load["count"]
    return max(loaded.values(), default=0) // len(case.inputs["q"])


def budget(case: Case, trace: Traced) -> str:
    for name in "kv":
        advice = "Mask the loads at the split's own end."
        require_loaded_once(trace, name, case.inputs[name].size, advice)
    splits = len(trace["outputs"]["lse"])
    allowed = math.ceil(len(case.inputs["k"]) / splits / BLOCK_K) * BLOCK_K
    most = _most_keys(case, trace)
    if most > allowed:
        raise Mistake(
            f"One program loads {most} keys, and the budget is {allowed}. The launch lasts as long "
            "as its longest program, so share the keys out evenly."
        )
    return f"Each key is loaded once, and no program has more than {most}."


EXERCISE = Exercise(
    name="split_keys",
    position=3,
    title="Split the keys",
    question=fewest_splits,
    cases=cases,
    harness=Call("trace_kernel", function="attend_in_splits"),
    judge=judge,
    budget=budget,
    counts=lambda case, trace: {"keys in the longest program": str(_most_keys(case, trace))},
    explain=explain_attention,
    picture=keys_by_program,
    recount=recount,
    hints=(
        "Give every split the same number of keys, rounded up. The last ones then come up short, "
        "and may get none.",
        "`tl.cdiv` divides and rounds up. `end` must not pass `keys`. When the loop does not run, "
        "`lse` comes out right by itself, but the result needs a `tl.where`.",
        "`end = tl.minimum(begin + each, keys)`",
    ),
    example=WrongAnswer(
        "This answer rounds down, and is right whenever the splits divide the keys.",
        "tl.cdiv(keys, splits)",
        "keys // splits",
    ),
)
