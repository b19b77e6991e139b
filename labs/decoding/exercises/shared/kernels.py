"""Verdicts that the kernels' exercises share."""

import numpy as np

from labs.flash_attention.exercises.shared.checks import WEIGHT_ERROR
from labs.kit.child.triton.observed import Launch, Trace
from labs.kit.exercise import Mistake
from labs.kit.judging.kernel_traces import accesses, elements, line_of


def slack(values: np.ndarray) -> float:
    """What rounding the weights to fp16 can do to an average of these."""
    return WEIGHT_ERROR * float(np.nanmax(abs(values)))


def require_in_place(trace: Trace, *names: str) -> None:
    for name in names:
        if not accesses(trace, "load", name):
            raise Mistake(
                f"Your kernel reads a copy of `{name}`, and making that is a pass over memory of "
                "its own. Read it where it lies.",
                line_of(trace, "load", "scratch"),
            )
        if any(_only_copies(launch, name) for launch in trace["launches"]):
            raise Mistake(
                f"One of your launches loads `{name}` with no query to use it on. A copy costs "
                "the same bytes in Triton as in PyTorch, so let attention read it where it lies.",
                line_of(trace, "load", name),
            )


def _only_copies(launch: Launch, name: str) -> bool:
    """Attention also loads `q`, or something made from it, which the trace calls scratch."""
    loaded = {access["tensor"] for access in launch["accesses"] if access["kind"] == "load"}
    return name in loaded and loaded.isdisjoint({"q", "scratch"})


def require_loaded_once(trace: Trace, name: str, size: int, advice: str) -> None:
    require_in_place(trace, name)
    loaded = elements(trace, "load", name)
    if loaded < size:
        raise Mistake(
            f"Your kernel loads only {loaded:,} of the {size:,} numbers of `{name}`. It must read "
            "them all where they lie, with no help from PyTorch.",
            line_of(trace, "load", name),
        )
    if loaded > size:
        raise Mistake(
            f"You load {loaded:,} numbers from `{name}`, and {size:,} would do. {advice}",
            line_of(trace, "load", name),
        )
