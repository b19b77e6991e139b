"""Questions about the trace of a Triton kernel that a harness sends back."""

import re
from typing import Any

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Mistake, Seen

Access = dict[str, Any]


def accesses(seen: Seen, kind: str, *tensors: str) -> list[Access]:
    """The loads or stores of these tensors, or of all, leaving out the autotuner's trials."""
    return [
        access
        for launch in seen["launches"]
        for access in launch["accesses"]
        if not launch["tuning"] and access["kind"] == kind
        if not tensors or access["tensor"] in tensors
    ]


def elements(seen: Seen, kind: str, *tensors: str) -> int:
    return sum(access["count"] for access in accesses(seen, kind, *tensors))


def line_of(seen: Seen, kind: str, tensor: str) -> int | None:
    return next((access["line"] for access in accesses(seen, kind, tensor)), None)


def writes(seen: Seen) -> np.ndarray:
    """How often each element of the output was stored, over all launches."""
    return np.sum([launch["writes"] for launch in seen["launches"]], axis=0)


def programs(launch: Seen) -> int:
    x, y, z = launch["grid"]
    return x * y * z


def require_a_launch(seen: Seen) -> None:
    if not seen["launches"]:
        raise Mistake("No kernel of yours was launched. The work must be done by your Triton code.")


def mask_slip(failure: Failure) -> str | None:
    """Two ways of writing a load's mask that look right, and let it go out of bounds."""
    code = failure.facts.get("code", "")
    if " and " in code:
        return "Join masks with `&`. The interpreter drops half of an `and`."
    if re.search(r"<=? *\w+ *&", code):
        return "`&` binds tighter than `<`: put each comparison in parentheses."
    return None
