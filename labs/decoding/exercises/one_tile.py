"""The query heads that share a KV head go in one tile, so that each key is loaded once."""

from typing import Any

import numpy as np
from numpy.random import Generator

from labs.decoding import reference
from labs.decoding.exercises.shared.inputs import WITH_LARGE_SCORES, enlarge_scores, poisoned
from labs.decoding.exercises.shared.kernels import require_loaded_once, slack
from labs.decoding.observed import Traced
from labs.flash_attention.exercises.shared.checks import (
    compare,
    explain_attention,
    kernels_output,
    traffic,
)
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.inputs import normal_fp16
from labs.kit.judging.kernel_traces import recount
from labs.kit.quantities import SHARE, show
from labs.kit.questions import Derivable, Draw


def cost_of_padding(draw: Draw) -> Derivable:
    rows = draw(16, 32, 64)
    ridge = draw(250, 150, 200)
    group = draw(4, 3, 7)
    share = rows / ridge
    return Derivable(
        f"A tile has {rows} rows. {group} are query heads, and the rest are padding, which the "
        f"tensor cores multiply like any other row. The chip's ridge point is {ridge} FLOPs per "
        "byte. Keys and values are in 16 bits, and arrive as fast as memory can deliver them. For "
        "what share of the time are the tensor cores busy?",
        SHARE,
        share,
        f"A key and a value are 4d bytes. Each row does 2d FLOPs with each of them, so the tile "
        f"does {rows} × 4d: {rows} FLOPs per byte. {rows} / {ridge} = {show(share, SHARE)}. The "
        "padding fits in time that would have been spent waiting.",
        mistakes=[
            (group / ridge, "That counts the real rows alone. The padding is multiplied too."),
            (share * 2, "Each number takes 2 bytes."),
            (share / 2, "There are two products, and a multiply-add is two FLOPs."),
        ],
    )


def _using(inputs: dict[str, Any], kv_heads: np.ndarray) -> np.ndarray:
    """The result if each query head reads the KV head that is listed for it."""
    q, k, v = (inputs[name] for name in "qkv")
    pairs = zip(q, kv_heads, strict=True)
    return np.array([reference.attend(row, k[:, head], v[:, head]) for row, head in pairs])


def cases(rng: Generator) -> list[Case]:
    def case(
        heads: int, kv_heads: int, keys: int, dim: int = 16, has_large_scores: bool = False
    ) -> Case:
        q = 2 * normal_fp16(rng, heads, dim)
        k, v = normal_fp16(rng, 2, keys, kv_heads, dim)
        label = f"{heads} heads sharing {kv_heads}, and {keys} keys"
        if has_large_scores:
            enlarge_scores(q, k, k[0], dim**-0.5)
            label += WITH_LARGE_SCORES
        inputs = {"q": q, "k": k, "v": v, "outputs": {"out": poisoned(heads, dim)}}
        want = _using(inputs, np.arange(heads) // (heads // kv_heads))
        return Case(label, inputs, want)

    return [
        case(8, 2, 40),
        case(3, 3, 9),
        case(32, 2, 35),
        case(4, 2, 70, has_large_scores=True),
        case(21, 3, 75, dim=32),
    ]


def judge(case: Case, trace: Traced) -> None:
    got = kernels_output(trace)
    v = case.inputs["v"]
    in_turn = _using(case.inputs, np.arange(len(got)) % v.shape[1])
    first_only = _using(case.inputs, np.zeros(len(got), int))
    wrong_outputs = {
        "Your heads take turns: 0, 1, 0, 1. Neighbours share: 0, 0, 1, 1.": in_turn,
        "Every tile reads the first head of `k` and `v`.": first_only,
    }
    compare("out", got, case.expected, slack(v), wrong_outputs)


def budget(case: Case, trace: Traced) -> str:
    for name in "kv":
        advice = "One program should serve all the query heads of a group."
        require_loaded_once(trace, name, case.inputs[name].size, advice)
    return "Each key and each value is loaded once."


EXERCISE = Exercise(
    name="one_tile",
    position=4,
    title="Put a group's heads in one tile",
    question=cost_of_padding,
    cases=cases,
    harness=Call("trace_kernel", function="attention"),
    judge=judge,
    budget=budget,
    counts=traffic,
    explain=explain_attention,
    recount=recount,
    hints=(
        "Launch a program for each KV head. Its rows are that head's query heads.",
        "The loop does not change. A group's heads are consecutive, and only the first `group` "
        "rows of the tile are real.",
        "`head = kv_head * group + rows`",
    ),
    example=WrongAnswer(
        "This answer fills the spare rows with the next group's heads.",
        "rows < group",
        "head < kv_heads * group",
    ),
)
