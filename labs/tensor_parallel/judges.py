"""Whether a split layer gives the unsplit layer's answer, and at what cost in messages."""

import re

import numpy as np

from labs.flash_attention.reference import scores_of, softmax
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import compare, explain_ranks, is_close, only_these


def _given(case: Case, *names: str) -> list[np.ndarray]:
    return [case.inputs[name].astype(np.float64) for name in names]


def _relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def _by_rank(hidden: np.ndarray, w2: np.ndarray, ranks: int) -> np.ndarray:
    """[rank, token, width]: each rank's partial sum."""
    return np.stack(np.split(hidden, ranks, 1)) @ np.stack(np.split(w2, ranks))


def places(piece: np.ndarray, whole: np.ndarray) -> list[int]:
    """Which of the whole's columns each of the piece's is, or −1."""
    if len(piece) != len(whole):
        return [-1] * piece.shape[1]
    same = (piece[:, :, None] == whole[:, None, :]).all(0)
    return np.where(same.any(1), same.argmax(1), -1).tolist()


def split(case: Case, seen: Seen) -> None:
    w1, w2, ranks = case.inputs.values()
    if len(w2) % ranks:
        if "refusal" not in seen:
            raise Mistake(f"{ranks} does not divide {len(w2)}, so raise a ValueError.")
        if not {str(ranks), str(len(w2))} <= set(re.findall(r"\d+", seen["refusal"])):
            raise Mistake(f"The error should give both numbers. It says: {seen['refusal']!r}.")
        return
    if "refusal" in seen:
        raise Mistake(f"{ranks} divides {len(w2)}, and you refuse it: {seen['refusal']!r}.")
    owned, size = [], len(w2) // ranks
    for rank, (first, second) in enumerate(seen["shards"]):
        if len(first) != len(w1):
            raise Mistake("You cut the rows of `w1`. A hidden unit is a column: it needs all of x.")
        if second.shape[1] != w2.shape[1]:
            raise Mistake("You cut the columns of `w2`. There, a hidden unit is a row.")
        columns, rows = places(first, w1), places(second.T, w2.T)
        if len(columns) != size or len(rows) != size:
            raise Mistake(
                f"Rank {rank} has {len(columns)} columns of `w1` and {len(rows)} rows of `w2`. Its "
                f"share is {size} of each."
            )
        if columns != rows:
            raise Mistake(
                f"Rank {rank} has columns {columns} of `w1`, and rows {rows} of `w2`. It needs the "
                "same hidden units from both."
            )
        owned.append(columns)
    if sorted(unit for units in owned for unit in units) != list(range(len(w2))):
        raise Mistake(f"The ranks have hidden units {owned}. Each unit needs exactly one owner.")


def explain_split(case: Case, failure: Failure) -> str | None:
    if failure.message.startswith("AssertionError"):
        return "An `assert` raises an AssertionError. Use `raise ValueError(...)` in its place."
    return None


def _compare_all(seen: Seen, partials: np.ndarray, suspects: dict[str, np.ndarray]) -> None:
    for rank, own in enumerate(seen["ranks"]):
        usual = {
            f"Rank {rank} returns its own partial sum. Add everyone's.": partials[rank],
            "That is the average of the partial sums. Each is a part of the answer, so add "
            "them.": partials.mean(0),
            "The result is all zeros.": 0 * partials[0],
        }
        compare("y", own["y"], partials.sum(0), suspects | usual, rank)


def mlp(case: Case, seen: Seen) -> None:
    (x, w1, w2), ranks = _given(case, "x", "w1", "w2"), case.inputs["count"]
    mixed = sum(np.split(_relu(x @ w1), ranks, 1)) @ np.split(w2, ranks)[0]
    suspects = {
        "The ReLU comes after the sum. It belongs between the two products.": _relu(x @ w1 @ w2),
        "The ReLU is missing.": x @ w1 @ w2,
        "You summed the hidden units. Each rank's are different units, and are already "
        "complete.": mixed,
    }
    _compare_all(seen, _by_rank(_relu(x @ w1), w2, ranks), suspects)


def one_all_reduce(case: Case, seen: Seen) -> str:
    allowed = [("all_reduce", case.inputs["x"].nbytes)]
    return only_these(seen, allowed, "One all-reduce of the output is enough.")


def bias(case: Case, seen: Seen) -> None:
    (x, w1, b1, w2, b2), ranks = _given(case, "x", "w1", "b1", "w2", "b2"), case.inputs["count"]
    y, first = _relu(x @ w1 + b1) @ w2, np.tile(np.split(b1, ranks)[0], ranks)
    overlapping = np.hstack([b1[rank:][: len(b1) // ranks] for rank in range(ranks)])
    suspects = {
        f"Your `b2` was added once per rank, which is {ranks} times. Add it after the "
        "all-reduce.": y + ranks * b2,
        "A rank's part of `b1` starts at `rank * size`.": _relu(x @ w1 + overlapping) @ w2 + b2,
        "`b2` is missing.": y,
        "`b1` is missing.": _relu(x @ w1) @ w2 + b2,
        "Both biases are missing.": _relu(x @ w1) @ w2,
        "Every rank uses rank 0's part of `b1`.": _relu(x @ w1 + first) @ w2 + b2,
        "`b1` is added after the ReLU, and belongs inside it.": (_relu(x @ w1) + b1) @ w2 + b2,
    }
    _compare_all(seen, _by_rank(_relu(x @ w1 + b1), w2, ranks) + b2 / ranks, suspects)


def explain_bias(case: Case, failure: Failure) -> str | None:
    hidden = len(case.inputs["b1"])
    own = hidden // case.inputs["count"]
    if {str(hidden), str(own)} <= set(re.findall(r"tensor [ab] \((\d+)\)", failure.message)):
        return (
            f"{failure.message} `b1` has an entry for all {hidden} hidden units, and this rank has "
            f"only {own} of them. Take its slice."
        )
    return explain_ranks(case, failure)


def gated(case: Case, seen: Seen) -> None:
    (x, gate_up, down), ranks = _given(case, "x", "w1", "w2"), case.inputs["count"]
    gate, up = np.split(x @ gate_up, 2, 1)
    partials, hidden = _by_rank(gate / (1 + np.exp(-gate)) * up, down, ranks), len(down)
    for rank, own in enumerate(seen["ranks"]):
        columns, rows = places(own["pieces"][0], gate_up), places(own["pieces"][1].T, down.T)
        gates, ups = columns[: len(columns) // 2], columns[len(columns) // 2 :]
        if len(rows) != hidden // ranks:
            raise Mistake(f"Rank {rank} has {len(rows)} hidden units, and not {hidden // ranks}.")
        if is_close(own["y"], partials.sum(0)):
            continue
        if min(gates) >= hidden > max(ups):
            raise Mistake("Gate and up are swapped. `forward` takes the first half as the gate.")
        if max(ups) < hidden or min(gates) >= hidden:
            raise Mistake(
                f"Rank {rank} has columns {columns} of `gate_up`, and the gate's are 0 to "
                f"{hidden - 1}. So it multiplies one matrix by itself. Cut gate and up apart first."
            )
        if [each - hidden for each in ups] != gates:
            raise Mistake(
                f"Rank {rank} multiplies columns {gates} by {ups}. Column j of the gate goes with "
                f"column j + {hidden}."
            )
        if gates != rows:
            raise Mistake(
                f"Rank {rank} has hidden units {gates}, and rows {rows} of `down`. It needs the "
                "same units from both."
            )
    _compare_all(seen, partials, {})


def explain_gated(case: Case, failure: Failure) -> str | None:
    if "cannot be multiplied" in failure.message:
        width, own = case.inputs["x"].shape[1], len(case.inputs["w2"]) // case.inputs["count"]
        return (
            f"{failure.message} `shard` should give {width}×{2 * own} of `gate_up` and "
            f"{own}×{width} of `down`. To cut or join columns, `chunk` and `cat` need `dim=1`."
        )
    return explain_ranks(case, failure)


def heads(case: Case, seen: Seen) -> None:
    (x,), dim, ranks = _given(case, "x"), case.inputs["dim"], case.inputs["count"]
    wq, wk, wv, wo = case.inputs["weights"]
    group = wq.shape[1] // wk.shape[1]
    for rank, own in enumerate(seen["ranks"]):
        if any(piece.shape[1] % dim for piece in own["pieces"][:3]):
            raise Mistake(
                f"Rank {rank} has part of a head. A score needs all {dim} of a key's numbers, so "
                "ranks that share a key head each keep the whole of it."
            )
        pairs = zip(own["pieces"], (wq, wk, wv), strict=False)
        query, key, value = ([at // dim for at in places(*pair)[::dim]] for pair in pairs)
        if key != value:
            raise Mistake(f"Rank {rank} has key heads {key}, and value heads {value}.")
        needed = sorted({head // group for head in query})
        if (
            "y" not in own
            or [head // group for head in query] != np.repeat(key, len(query) // len(key)).tolist()
        ):
            raise Mistake(
                f"Rank {rank} has query heads {query}, which use key heads {needed}. It has {key}."
            )
    q, k, v = ((x @ w).reshape(len(x), -1, dim).swapaxes(0, 1) for w in (wq, wk, wv))
    weights = softmax(scores_of(q, k.repeat(group, 0)), np.tri(len(x), dtype=bool))
    mixed = (weights @ v.repeat(group, 0)).swapaxes(0, 1).reshape(len(x), -1)
    _compare_all(seen, _by_rank(mixed, wo, ranks), {})


def only_own_heads(case: Case, seen: Seen) -> str:
    ranks, dim = case.inputs["count"], case.inputs["dim"]
    allowed = [max(w.shape[1] // ranks, dim) // dim for w in case.inputs["weights"][:2]]
    for rank, own in enumerate(seen["ranks"]):
        for name, piece, most in zip(("query", "key"), own["pieces"], allowed, strict=False):
            if (kept := piece.shape[1] // dim) > most:
                raise Mistake(f"Rank {rank} keeps {kept} {name} heads, and needs only {most}.")
    return one_all_reduce(case, seen)


def backward(case: Case, seen: Seen) -> None:
    (x, w1, w2, d_y), ranks = _given(case, "x", "w1", "w2", "d_y"), case.inputs["count"]
    hidden = _relu(x @ w1)
    d_hidden = d_y @ w2.T * (hidden > 0)
    _compare_all(seen, _by_rank(hidden, w2, ranks), {})
    d_x = _by_rank(d_hidden, w1.T, ranks)
    d_w1, d_w2 = np.split(x.T @ d_hidden, ranks, 1), np.split(hidden.T @ d_y, ranks)
    for rank, own in enumerate(seen["ranks"]):
        suspects = {
            f"The weights' gradients are {ranks} times too large. Every rank already has the whole "
            "gradient of y, so summing it counts it once per rank.": ranks * d_w2[rank],
            f"The weights' gradients are {ranks} times too small. Each partial sum moves y one for "
            "one.": d_w2[rank] / ranks,
        }
        compare("d_w2", own["d_w2"], d_w2[rank], suspects, rank)
        compare("d_w1", own["d_w1"], d_w1[rank], {}, rank)
        suspects = {
            "The gradient of x covers only this rank's hidden units. x fed the other ranks' "
            "too.": d_x[rank],
            "The gradient of x is the average over the ranks, and should be the sum.": d_x.mean(0),
        }
        compare("d_x", own["d_x"], d_x.sum(0), suspects, rank)


def one_each_way(case: Case, seen: Seen) -> str:
    allowed = [("all_reduce", case.inputs["x"].nbytes)] * 2
    return only_these(seen, allowed, "Each pass needs only one all-reduce.")


def sequence(case: Case, seen: Seen) -> None:
    (x, w1, w2), ranks = _given(case, "x", "w1", "w2"), case.inputs["count"]
    normed = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    partials = _by_rank(_relu(normed @ w1), w2, ranks).reshape(ranks, ranks, -1, x.shape[1])
    y, unnormed = partials.sum(0), np.split(_relu(x @ w1) @ w2, ranks)
    for rank, (own, mine) in enumerate(zip(seen["ranks"], np.split(x, ranks), strict=True)):
        suspects = {
            "Different tokens were added together. Gather them before the first product.": mine
            + np.trace(partials),
            "Each token has only its own rank's partial sum.": mine + partials[rank, rank],
            "Every rank has the result for rank 0's tokens.": mine + y[0],
            "You gathered `x`, where the MLP wants `normed`.": mine + unnormed[rank],
            "`x` is not added back.": y[rank],
        }
        compare("y", own["y"], mine + y[rank], suspects, rank)


def two_halves(case: Case, seen: Seen) -> str:
    size, own = case.inputs["x"].nbytes, len(case.inputs["x"]) // case.inputs["count"]
    if (normed := max(rank["normed"] for rank in seen["ranks"])) > own:
        raise Mistake(f"A rank norms {normed} tokens, and only {own} are its own. Gather after.")
    return only_these(
        seen,
        [("all_gather", size), ("reduce_scatter", size)],
        "An all-gather and a reduce-scatter are enough, and together cost one all-reduce.",
    )
