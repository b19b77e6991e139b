"""The verdicts on the three exercises in plain PyTorch."""

import numpy as np

from labs.flash_attention.attention_checks import compare, explain_attention, qkv
from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen

FLOAT32_SLACK = 1e-5


def explain_maximum(case: Case, failure: Failure) -> str | None:
    """Python and PyTorch have several ways to take a maximum, and they are easily mixed up."""
    if "return_types.max" in failure.message:
        return (
            f"{failure.message} Along an axis, `max` returns both the values and their places. "
            "`amax` returns the values alone."
        )
    if "Boolean value of Tensor" in failure.message:
        return (
            f"{failure.message} Python's `max` and `if` make one choice for a whole tensor. "
            "`torch.maximum` takes the larger of each pair of entries."
        )
    return explain_attention(case, failure)


def chunks(case: Case, seen: Seen) -> None:
    (q, k, v), chunk = qkv(case), case.inputs["chunk"]
    scores, rows = scores_of(q, k), np.arange(len(q))[:, None]
    want, whole = softmax(scores) @ v, len(q) // chunk * chunk
    by_keys = sum(
        softmax(scores[:, left : left + chunk]) @ v[left : left + chunk]
        for left in range(0, len(k), chunk)
    )
    down_columns = [softmax(scores[top : top + chunk].T).T @ v for top in range(0, len(q), chunk)]
    own_keys = rows // chunk == np.arange(len(k)) // chunk
    suspects = {
        "Only the first chunk is filled in.": want * (rows < chunk),
        "Each chunk of queries sees only one chunk of the keys. It needs them all.": softmax(
            scores, own_keys
        )
        @ v,
        "The loop stops early. It must run over the queries, and not the keys.": want
        * (rows < -(-len(k) // chunk) * chunk),
        f"The last {len(q) - whole} rows were left out. A chunk that is not full still needs "
        "doing.": want * (rows < whole),
        "You cut up the keys. A softmax needs its whole row, so cut up the queries.": by_keys,
        "The softmax runs down the columns. It belongs along each query's row.": np.vstack(
            down_columns
        ),
        "The scores are not multiplied by `scale`.": softmax(q @ k.T) @ v,
    }
    compare("out", seen["out"], want, FLOAT32_SLACK * abs(v).max(), suspects)


def small_tensors(case: Case, seen: Seen) -> str:
    largest, allowed = seen["largest"], case.inputs["chunk"] * len(case.inputs["k"])
    if largest["elements"] > allowed:
        raise Mistake(
            f"This makes a tensor of {largest['elements']:,} numbers, and one chunk's scores are "
            f"only {allowed:,}. Slice `q` before you multiply, not the scores afterwards.",
            largest["line"],
        )
    return f"The largest tensor has {largest['elements']:,} numbers, of {allowed:,} allowed."


def stable_softmax(case: Case, seen: Seen) -> None:
    scores, got = case.inputs["scores"].astype(np.float64), seen["weights"]
    broken = ~np.isfinite(got).all(1)
    if broken.any():
        raise Mistake(_why_not_finite(scores, broken))
    suspects = {
        "The columns add up to 1, and it is the rows that should.": softmax(scores.T).T,
        "Each column was shifted by a number meant for a row. Keep the reduced axis, "
        "with `keepdim=True`.": softmax(scores - np.resize(scores.max(1), scores.shape[1])),
        "Each column was shifted by its own maximum. Only a shift of a whole row cancels.": softmax(
            scores - scores.max(0)
        ),
        "Every weight is the same. Clamping the scores loses their differences, and a shift does "
        "not.": np.full_like(scores, 1 / scores.shape[1]),
    }
    want = softmax(scores)
    compare("weights", got, want, FLOAT32_SLACK * want + 1e-30, suspects)


def _why_not_finite(scores: np.ndarray, broken: np.ndarray) -> str:
    peaks = scores.max(1)
    if np.ptp(scores, axis=1).max() > 100:
        return (
            "There is NaN here, since a shifted score is still large enough to overflow. Only the "
            "row's maximum leaves them all at 0 or below."
        )
    if not broken.all() and not broken[peaks.argmax()]:
        return (
            "The highest row is right, and lower ones are NaN: all their terms fell to 0, which "
            "leaves 0/0. Shift each row by its own maximum, not by the matrix's."
        )
    if (peaks[broken] > 0).any():
        return "There is NaN here. In fp32, `exp` overflows above 88.7, and ∞/∞ is NaN."
    return "There is NaN here. Every term fell to 0, which leaves 0/0. Shift low rows up, too."


def online_softmax(case: Case, seen: Seen) -> None:
    """Any peak will do, provided that the total and the sums are relative to it."""
    scores, v = (case.inputs[name].astype(np.float64) for name in ("scores", "v"))
    block, old = case.inputs["block"], Seen()
    for number, state in enumerate(seen["states"], 1):
        if not all(np.isfinite(each).all() for each in state.values()):
            raise Mistake(f"After block {number}, the state is not finite. {_why(number, state)}")
        start, stop = (number - 1) * block, number * block
        with np.errstate(over="ignore"):
            terms = np.exp(scores[:, :stop] - state["peak"][:, None])
        if not state["total"].any():
            raise Mistake("`total` is 0. Shrink only the old part, and then add the new block's.")
        for name, weights in (("total", np.ones((len(v), 1))), ("sums", v)):
            got, added = (
                state[name].reshape(len(scores), -1),
                terms[:, start:] @ weights[start:stop],
            )
            suspects = _unshrunk(name, old, state["peak"], added) if old else {}
            slack = 10 * FLOAT32_SLACK * terms @ abs(weights[:stop])
            compare(name, got, terms @ weights[:stop], slack, suspects)
        old = state


def _why(number: int, state: Seen) -> str:
    if not np.isfinite(state["peak"]).all():
        return "The peak is still −∞. Return the new peak, not the old one."
    if number == 1:
        return "The old state shrinks by `exp(peak - new_peak)`, and never grows: check the order."
    return "If the peak can fall, the old terms grow without limit. Keep the largest so far."


def _unshrunk(name: str, old: Seen, peak: np.ndarray, added: np.ndarray) -> dict[str, np.ndarray]:
    before = old[name].reshape(len(added), -1)
    with np.errstate(over="ignore"):
        shrink = np.exp(old["peak"].astype(float) - peak)[:, None]
    return {
        f"The old `{name}` was not shrunk when the peak rose.": before + added,
        f"`{name}` holds this block alone. Add the old one, shrunk.": added,
        "The columns of `sums` were shrunk, and not its rows. Use `shrink[:, None]`.": before
        * shrink.T
        + added,
    }
