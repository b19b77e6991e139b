"""What the exercises share: random tensors, the verdict on a result, and budgets for kernels."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from labs.fusion.observed import Kernel, Run
from labs.kit.exercise import Case, Mistake
from labs.kit.judging import bills
from labs.kit.judging.wrong_outputs import diagnose
from labs.kit.report.values import named

TOLERANCE = 4e-3  # a few roundings to fp16
SMALLEST_FP16 = 2.0**-24
LARGEST_FP16 = 65_504
NOT_COUNTED = "Only the last case is counted."


def wide(case: Case, *names: str) -> list[np.ndarray]:
    return [case.inputs[name].astype(np.float64) for name in names]


def compare(
    name: str,
    got: np.ndarray,
    want: np.ndarray,
    wrong_outputs: Mapping[str, np.ndarray] | None = None,
    tolerance: float = TOLERANCE,
) -> None:
    """An entry may be out by `tolerance` of its own size, plus that of its row's typical entry."""

    def allowed(exact: np.ndarray) -> np.ndarray:
        typical = np.sqrt(np.mean(exact**2, -1, keepdims=True)) if exact.ndim else np.abs(exact)
        return tolerance * (np.abs(exact) + typical) + SMALLEST_FP16

    def matches(exact: np.ndarray) -> bool:
        return bool((np.abs(got - exact) <= allowed(exact)).all())

    if matches(want):
        return
    if diagnosis := diagnose(wrong_outputs or {}, matches):
        raise Mistake(diagnosis)
    bills.require_close(name, got, want, allowed(want))


def require_triton(run: Run) -> None:
    if not any(kernel["is_triton"] for kernel in run["kernels"]):
        raise Mistake("No kernel of yours was launched. The work must be done by your Triton code.")


def passes_of(kernel: Kernel, tensor: np.ndarray) -> float:
    return (kernel["loaded"] + kernel["stored"]) / tensor.nbytes


def outside_gemms(run: Run) -> list[Kernel]:
    return [kernel for kernel in run["kernels"] if not kernel["is_gemm"]]


def gemms(run: Run) -> int:
    return sum(kernel["is_gemm"] for kernel in run["kernels"])


def passes(run: Run, tensor: np.ndarray) -> float:
    """Over a tensor of this size, outside the GEMMs."""
    return round(sum(passes_of(kernel, tensor) for kernel in outside_gemms(run)), 1)


def require_passes(run: Run, tensor: np.ndarray, most: float) -> None:
    if passes(run, tensor) <= most:
        return
    kernels = [each for each in outside_gemms(run) if passes_of(each, tensor) >= 0.05]
    shares = [f"{passes_of(each, tensor):.1f} in `{each['name']}`" for each in kernels]
    listed = ", ".join(shares[:6]) + (", and more" if len(shares) > 6 else "")
    raise Mistake(
        f"That makes {passes(run, tensor):g} passes over memory, and the budget is {most:g}: "
        f"{listed}."
    )


def require_one_launch(run: Run) -> None:
    if len(run["kernels"]) > 1:
        names = ", ".join(f"`{kernel['name']}`" for kernel in run["kernels"][:6])
        raise Mistake(f"That takes {len(run['kernels'])} launches, and the budget is one: {names}.")


def is_counted(case: Case) -> bool:
    """Each judge works out its own reference, so a case's `expected` says only this.

    A small case is not counted: there, a weight is nearly as large as the activations.
    """
    return bool(case.expected)


def traffic(run: Run, tensor: np.ndarray) -> dict[str, str]:
    return {"passes over memory": f"{passes(run, tensor):g}", "launches": str(len(run["kernels"]))}


def recount(case: Case, run: Run) -> str:
    lines = [
        f"{each['name']} loaded {each['loaded']:,} bytes, and stored {each['stored']:,}"
        for each in run["kernels"]
    ]
    return "\n".join([*lines, named(run["results"])])


def rstd_of(x: np.ndarray, eps: float) -> np.ndarray:
    return (np.mean(x**2, 1, keepdims=True) + eps) ** -0.5


def eps_for(scale: float) -> float:
    """It shows only in tiny rows, so there it is no model's, and cannot be written in by hand."""
    return 3e-6 if scale < 1 else 1e-5


def require_no_overflow(name: str, rows: np.ndarray, normalised: np.ndarray) -> None:
    if (rows**2).max(1).min() > LARGEST_FP16 and not normalised.any():
        raise Mistake(
            "Every result is 0, because the squares have overflowed: fp16 ends at 65,504, which is "
            f"under 256². Convert `{name}` with `.to(tl.float32)` before you square it."
        )


def labels_for(rng: Generator, tokens: int, vocabulary: int, ignored: slice) -> np.ndarray:
    labels = rng.integers(0, vocabulary, tokens)
    labels[ignored] = -100
    return labels


def losses_and_gradients(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's loss, and its gradient with respect to that token's logits."""
    counts = labels != -100
    lse = np.logaddexp.reduce(logits, 1)
    one_hot = np.arange(logits.shape[1]) == labels[:, None]
    losses = lse - (logits * one_hot).sum(1)
    return losses * counts, (np.exp(logits - lse[:, None]) - one_hot) * counts[:, None]
