"""The verdicts on the Triton exercises. Each usual mistake is replayed in float64, to know it."""

import numpy as np

from labs.flash_attention import costs
from labs.flash_attention.attention_checks import (
    WEIGHT_ERROR,
    compare,
    compare_attention,
    explain_attention,
    kernels_output,
    qkv,
)
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.judging.kernel_traces import accesses, elements, explain_mask, line_of
from labs.kit.judging.wrong_outputs import WrongOutputs

# What an answer may get wrong in the loop, and what to tell its author.
MISTAKES = {
    "edge": "Keys past the end were given weight. They load as zeros, and a score of 0 is not "
    "hidden: e⁰ is 1. Set those scores to −∞.",
    "one more": "One key past the end was given weight. The last real key is `keys - 1`.",
    "shrink across": "The columns of `sums` are shrunk, and not its rows. Use `shrink[:, None]`.",
    "divide across": "The columns of `sums` are divided, and not its rows. Use `total[:, None]`.",
    "divide": "`out` holds the weighted sums. Divide each row by its `total`.",
    "total": "`total` is not shrunk when the peak rises.",
    "sums": "`sums` is not shrunk when the peak rises.",
    "both": "Neither `total` nor `sums` is shrunk when the peak rises.",
    "peak": "`peak` never moves on, so every step forgets the ones before. End the step with "
    "`peak = new_peak`.",
}


def blocks_used(seen: Seen) -> tuple[int, int]:
    options = seen["launches"][-1]["options"]
    if not {"BLOCK_Q", "BLOCK_K"} <= options.keys():
        raise Mistake("Keep the kernel's arguments BLOCK_Q and BLOCK_K.")
    return options["BLOCK_Q"], options["BLOCK_K"]


def _replay(case: Case, block: int, mistake: str) -> np.ndarray:
    q, k, v = qkv(case)
    extra = min(-len(k) % block, {"edge": block, "one more": 1}.get(mistake, 0))
    k, v = (np.pad(each, [(0, extra), (0, 0)]) for each in (k, v))

    def across(column: np.ndarray, when: str) -> np.ndarray:
        """Without `[:, None]`, a square block takes each program's values as a row."""
        square = mistake == when and len(q) % q.shape[1] == 0
        return column.reshape(-1, q.shape[1]).repeat(q.shape[1], 0) if square else column

    peak, total, sums = np.full((len(q), 1), -np.inf), np.zeros((len(q), 1)), np.zeros_like(q)
    for start in range(0, len(k), block):
        scores = scores_of(q, k[start : start + block])
        new_peak = np.maximum(peak, scores.max(1, keepdims=True))
        shrink, weights = np.exp(peak - new_peak), np.exp(scores - new_peak)
        total = total * (1 if mistake in ("total", "both") else shrink) + weights.sum(1)[:, None]
        shrink = across(shrink, "shrink across")
        sums = sums * (1 if mistake in ("sums", "both") else shrink) + weights @ v[start:][:block]
        peak = peak if mistake == "peak" else new_peak
    return sums if mistake == "divide" else sums / across(total, "divide across")


def forward(case: Case, seen: Seen) -> None:
    got = kernels_output(seen)
    if not np.isfinite(got).all():
        raise Mistake(
            "`out` has NaN in it. Take `exp` only of a score less the running peak, and give "
            "every masked load `other=0.0`."
        )
    block = blocks_used(seen)[1]
    compare_attention(
        case, got, True, {text: _replay(case, block, mistake) for mistake, text in MISTAKES.items()}
    )


def within_room(case: Case, seen: Seen) -> None:
    forward(case, seen)
    (rows, columns), dim, room = blocks_used(seen), case.inputs["q"].shape[1], case.inputs["room"]
    if min(rows, columns) < 16:
        raise Mistake("`tl.dot` needs blocks of at least 16 on a GPU.")
    if rows * (columns + dim) > room:
        raise Mistake(
            f"A program holds {rows}×{columns} scores and {rows}×{dim} sums. That is "
            f"{rows * (columns + dim):,} numbers, and there is room for {room:,}."
        )


def moved(seen: Seen) -> int:
    return elements(seen, "load") + elements(seen, "store")


def little_traffic(case: Case, seen: Seen) -> str:
    (queries, dim), keys = case.inputs["q"].shape, len(case.inputs["k"])
    best = costs.tallest_block(dim, case.inputs["room"])
    allowed = costs.flash_traffic(queries, keys, dim, best)
    if (times := elements(seen, "load", "q") / (queries * dim)) > 1:
        raise Mistake(
            f"Each query is loaded {times:g} times. Load it once, before the loop.",
            line_of(seen, "load", "q"),
        )
    if moved(seen) > allowed:
        times = elements(seen, "load", "k") / (keys * dim)
        raise Mistake(
            f"{moved(seen):,} numbers were moved, and {allowed:,} are enough. Your blocks are "
            f"{'×'.join(map(str, blocks_used(seen)))}, and each key is loaded {times:g} times: "
            "once for every block of queries."
        )
    return f"{moved(seen):,} numbers moved, of {allowed:,} allowed."


def grouped_heads(case: Case, seen: Seen) -> None:
    got = kernels_output(seen)
    q, k, v = (each.swapaxes(1, 2) for each in qkv(case))
    head, kv_heads = np.arange(q.shape[1]), k.shape[1]

    def using(kv_head: np.ndarray, batch: slice = slice(None)) -> np.ndarray:
        return (softmax(scores_of(q, k[batch, kv_head])) @ v[batch, kv_head]).swapaxes(1, 2)

    right = head // (len(head) // kv_heads)
    suspects = {
        "Your heads take turns: 0, 1, 0, 1. Neighbours share: 0, 0, 1, 1.": using(head % kv_heads),
        "Every query head reads the first head of `k` and `v`.": using(head * 0),
        "Every batch entry reads the first entry's `k` and `v`.": using(right, slice(1)),
    }
    try:
        compare("out", got, using(right), WEIGHT_ERROR * abs(v).max(), suspects)
    except Mistake as mistake:
        copied = " The launcher still copies `k` or `v`: do the offsets suit the copy's shape?"
        raise Mistake(f"{mistake}{copied * bool(accesses(seen, 'load', 'scratch'))}") from None


def no_copies(case: Case, seen: Seen) -> str:
    if copied := accesses(seen, "load", "scratch"):
        raise Mistake(
            "This reads a copy of `k` or `v`. Making it costs a pass over memory, and the heads "
            "no longer share their loads in the cache.",
            copied[0]["line"],
        )
    return "The kernel reads `k` and `v` where they are."


def log_sum_exp(case: Case, seen: Seen) -> None:
    forward(case, seen)
    if not accesses(seen, "store", "lse"):
        raise Mistake("Your kernel stored nothing in `lse`.")
    if np.isinf(seen["lse"]).any():
        raise Mistake(
            "`lse` overflowed. Add the peak outside the logarithm, not `exp` of it inside."
        )
    scores = scores_of(*qkv(case)[:2])
    want, peak = np.logaddexp.reduce(scores, 1), scores.max(1)
    suspects = {
        "That is the logarithm of `total`, which is relative to the peak. Add it back.": want
        - peak,
        "That is the peak alone.": peak,
        "That is `peak + total`. The total needs its logarithm taken.": peak + np.exp(want - peak),
        "The logarithm is in base 2, and the exponentials are in base e.": peak
        + (want - peak) / np.log(2),
        "`lse` was rounded to fp16. It goes into an exponent, so keep all its digits.": want.astype(
            np.float16
        ),
    }
    # The suspects can be very near each other, so the nearest is tried first.
    nearest = dict(sorted(suspects.items(), key=lambda each: abs(each[1] - seen["lse"]).max()))
    compare("lse", seen["lse"], want, 1e-5 * (1 + abs(scores).max()), nearest)


def backward(case: Case, seen: Seen) -> None:
    got = kernels_output(seen, "d_q")
    if not np.isfinite(got).all():
        raise Mistake(
            "`d_q` has NaN in it. A key past the end scores 0, and `exp(0 - lse)` overflows when "
            "`lse` is very low. Hide those keys, and subtract `lse` before `exp`."
        )
    (q, k, v), d_out = qkv(case), case.inputs["d_out"].astype(np.float64)
    scores, scale, block = scores_of(q, k), q.shape[1] ** -0.5, blocks_used(seen)[1]
    weights, d_weights = softmax(scores), d_out @ v.T
    delta = (weights * d_weights).sum(1, keepdims=True)
    d_scores, last = weights * (d_weights - delta), (len(k) - 1) // block * block
    alone = np.hstack([softmax(scores[:, left:][:, :block]) for left in range(0, len(k), block)])
    mistaken = {
        "`delta` is left out. A weight can only rise if the others fall.": weights * d_weights,
        "`d_q` lacks the factor `scale`, which the scores had.": d_scores / scale,
        "`d_weights - delta` is not multiplied by the weights.": d_weights - delta,
        "The weights are `exp(scores)`. Subtract `lse` first.": np.exp(scores)
        * (d_weights - delta),
        "Each block has a softmax of its own. `lse` makes it part of the whole row's.": alone
        * (d_weights - delta),
        "`d_q` holds the last block alone. Add each to it.": d_scores * (np.arange(len(k)) >= last),
    }
    suspects: WrongOutputs = {text: each @ k * scale for text, each in mistaken.items()}
    # `out` is given in fp16, so delta is only as good as that.
    rounding = weights * (abs(d_weights) + abs(d_out * (weights @ v)).sum(1, keepdims=True))
    slack = WEIGHT_ERROR * scale * rounding @ abs(k)
    compare("d_q", got, d_scores @ k * scale, slack, suspects)


def explain_heads(case: Case, failure: Failure) -> str | None:
    if failure.facts.get("tensor") in ("k", "v") and not explain_mask(failure):
        return (
            f"{failure.message} It has only `kv_heads` heads. That is the number to multiply by, "
            "and the head that you add must be less than it."
        )
    return explain_attention(case, failure)
