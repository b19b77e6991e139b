"""Each row of the output needs one query, so the scores can be made a few rows at a time."""

import math

import numpy as np
from numpy.random import Generator

from labs.flash_attention.exercises.shared.checks import compare
from labs.flash_attention.exercises.shared.inputs import attention_case, qkv
from labs.flash_attention.exercises.shared.softmaxes import FLOAT32_SLACK, explain_maximum
from labs.flash_attention.observed import Attended
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import BYTES, show
from labs.kit.questions import Derivable, Draw


def score_bytes(draw: Draw) -> Derivable:
    heads = draw(32, 16, 24, 40)
    length = draw(8192, 4096, 16384, 32768)
    size = heads * length**2 * 2
    return Derivable(
        f"A layer has {heads} heads of size 128, and one sequence has {length:,} tokens. In fp16, "
        "how much memory do the scores of all the heads take?",
        BYTES,
        size,
        f"{heads} × {length:,}² × 2 bytes = {show(size, BYTES)}. The head size does not come into "
        f"it. q is only {show(heads * length * 256, BYTES)}.",
        mistakes=[
            (size / heads, "That is one head. Each has its own scores."),
            (size / 2, "That counts numbers, and each takes 2 bytes."),
            (size * 128, "A score is one number, whatever the size of the head."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    return [
        attention_case(rng, queries, keys, 4, f"chunks of {chunk}", np.float32, chunk=chunk)
        for queries, keys, chunk in ((12, 20, 4), (30, 30, 8), (41, 60, 4), (100, 70, 16))
    ]


def judge(case: Case, attended: Attended) -> None:
    q, k, v = qkv(case)
    chunk = case.inputs["chunk"]
    scores = scores_of(q, k)
    rows = np.arange(len(q))[:, None]
    want = softmax(scores) @ v
    whole = len(q) // chunk * chunk
    own_keys_only = softmax(scores, rows // chunk == np.arange(len(k)) // chunk) @ v
    stopped_early = want * (rows < math.ceil(len(k) / chunk) * chunk)
    by_keys = np.sum(
        [
            softmax(scores[:, left : left + chunk]) @ v[left : left + chunk]
            for left in range(0, len(k), chunk)
        ],
        axis=0,
    )
    down_columns = np.vstack(
        [softmax(scores[top : top + chunk].T).T @ v for top in range(0, len(q), chunk)]
    )
    wrong_outputs = {
        "Only the first chunk is filled in.": want * (rows < chunk),
        "Each chunk of queries sees only one chunk of the keys. It needs them all.": own_keys_only,
        "The loop stops early. It must run over the queries, and not the keys.": stopped_early,
        f"The last {len(q) - whole} rows were left out. A chunk that is not full still needs "
        "doing.": want * (rows < whole),
        "You cut up the keys. A softmax needs its whole row, so cut up the queries.": by_keys,
        "The softmax runs down the columns. It belongs along each query's row.": down_columns,
        "The scores are not multiplied by `scale`.": softmax(q @ k.T) @ v,
    }
    compare("out", attended["out"], want, FLOAT32_SLACK * abs(v).max(), wrong_outputs)


def budget(case: Case, attended: Attended) -> str:
    largest = attended["largest"]
    allowed = case.inputs["chunk"] * len(case.inputs["k"])
    if largest["elements"] > allowed:
        why = "`chunk` is the most rows that a piece may have."
        if largest["elements"] == len(case.inputs["q"]) * len(case.inputs["k"]):
            why = "Slice `q` before you multiply, not the scores afterwards."
        raise Mistake(
            f"This makes a tensor of {largest['elements']:,} numbers, and one chunk's scores are "
            f"only {allowed:,}. {why}",
            largest["line"],
        )
    return f"The largest tensor has {largest['elements']:,} numbers, of {allowed:,} allowed."


def counts(case: Case, attended: Attended) -> dict[str, str]:
    return {
        "numbers in the largest tensor": f"{attended['largest']['elements']:,}",
        "in the whole score matrix": f"{len(case.inputs['q']) * len(case.inputs['k']):,}",
    }


EXERCISE = Exercise(
    name="chunks",
    position=1,
    title="A few queries at a time",
    question=score_bytes,
    cases=cases,
    harness=Call("watch_attention"),
    judge=judge,
    budget=budget,
    counts=counts,
    explain=explain_maximum,
    has_kernel=False,
    hints=(
        "A row of `out` depends on one row of `q`, and on all of `k` and `v`.",
        "Loop over `range(0, len(q), chunk)`. Slice `q` and `out`, and leave `k` and `v` "
        "whole. A slice that runs past the end is simply shorter.",
        "`scores = q[top : top + chunk] @ k.T * scale`",
    ),
    example=WrongAnswer(
        "This answer slices the scores, after it has made them all.",
        "q[top : top + chunk] @ k.T * scale",
        "(q @ k.T)[top : top + chunk] * scale",
    ),
)
