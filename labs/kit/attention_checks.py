"""What the judges of both attention labs need: inputs, a float64 reference, and a comparison."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.kernel_traces import (
    accesses,
    elements,
    language_slip,
    line_of,
    mask_mistake,
    require_a_launch,
    writes,
)
from labs.kit.tolerance import first_difference, wrong_entries

Suspects = Mapping[str, np.ndarray]  # a diagnosis, and the output that this mistake gives
# A kernel rounds its weights to fp16 for the second product, and each may be half a step out.
WEIGHT_ERROR = 2.0**-10


def random_qkv(
    rng: Generator, queries: int, keys: int, dim: int, dtype: type = np.float16
) -> dict[str, np.ndarray]:
    lengths = {"q": queries, "k": keys, "v": keys}
    return {name: rng.standard_normal((rows, dim)).astype(dtype) for name, rows in lengths.items()}


def qkv(case: Case) -> list[np.ndarray]:
    return [case.inputs[name].astype(np.float64) for name in "qkv"]


def scores_of(q: np.ndarray, k: np.ndarray) -> np.ndarray:
    return q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5


def softmax(scores: np.ndarray, seen: np.ndarray | bool = True) -> np.ndarray:
    """A row that sees nothing gets zeros."""
    scores = np.where(seen, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1)


def compare(
    name: str, got: np.ndarray, want: np.ndarray, slack: np.ndarray | float, suspects: Suspects
) -> None:
    wrong = wrong_entries(got, want, slack)
    if not wrong.any():
        return
    if not got.any():
        raise Mistake(f"`{name}` is all zeros.")
    for diagnosis, suspect in suspects.items():
        # A mistake can make the values larger, and their rounding errors with them.
        if not wrong_entries(got, suspect, slack + 0.002 * abs(suspect).max()).any():
            raise Mistake(diagnosis)
    raise Mistake(first_difference(name, got, want, wrong))


def kernels_output(seen: Seen, name: str = "out") -> np.ndarray:
    """What the learner's own kernel stored, provided that it stored all of it."""
    require_a_launch(seen)
    if (missed := writes(seen) == 0).any():
        place = [int(index) for index in np.argwhere(missed)[0]]
        raise Mistake(
            f"{missed.sum():,} of the {missed.size:,} entries of `{name}` were never stored, "
            f"starting at {name}{place}. Check the grid, and the store's mask.",
            line_of(seen, "store", name),
        )
    if not accesses(seen, "load", "q", "scores"):
        raise Mistake("Your kernel only passes on a result. It must do the work itself.")
    return seen["launches"][-1]["output"]


def compare_attention(
    case: Case, got: np.ndarray, seen: np.ndarray | bool, suspects: Suspects
) -> None:
    """For one head in fp16, under the mask `seen`."""
    q, k, v = qkv(case)
    weights = softmax(scores_of(q, k), seen)
    compare("out", got, weights @ v, WEIGHT_ERROR * (weights + 1e-4 * seen) @ abs(v), suspects)


def traffic(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "elements loaded": f"{elements(seen, 'load'):,}",
        "stored": f"{elements(seen, 'store'):,}",
    }


def explain(case: Case, failure: Failure) -> str | None:
    """Adds the likely cause to the errors that an attention kernel usually meets."""
    if mistake := mask_mistake(failure):
        return f"{failure.message} {mistake}"
    lined_up = (
        "Two shapes do not line up. A value for each query meets a block as `x[:, None]`, and a "
        "value for each key as `x[None, :]`."
    )
    known = {
        "must be same dtype": "`tl.dot` wants both blocks in fp16: use `.to(tl.float16)`.",
        "equal reduction dimensions": "The inner sides of a `tl.dot` must agree. Is a `.T` "
        "missing, or one too many?",
        "incompatible dimensions": lined_up,
        "Cannot broadcast": lined_up,
        "must have equal ranks": "A block has gained a third axis. Was that value a "
        "column already?",
        "Expected pointer argument to have shape": lined_up,
        "must match the size of tensor": lined_up,
    }
    advice = next((text for part, text in known.items() if part in failure.message), None)
    advice = advice or language_slip(failure)
    return advice and f"{failure.message} {advice}"
