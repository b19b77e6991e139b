"""Questions about the trace of a Triton kernel that a harness sends back."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.report.values import brief, named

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


def language_slip(failure: Failure) -> str | None:
    """What to do about an error that any Triton kernel can meet."""
    known = {
        "must be a power of 2": "Every side of a block must be a power of two.",
        "'tensor' object does not support item": "Triton cannot change part of a block. Make a "
        "new one, with `tl.where(test, a, b)`.",
    }
    if "pointer<" in failure.message and "float32" in failure.message:
        return "An offset must be an integer. Divide with `//`, and not `/`."
    return next((text for part, text in known.items() if part in failure.message), None)


def recount(case: Case, seen: Seen) -> str:
    """For `debug()`: each launch's loads and stores, summed by tensor."""
    lines = []
    calls = seen.get("calls", [seen])  # a harness may call the launcher more than once
    for launch in (launch for call in calls for launch in call["launches"]):
        if not launch["tuning"]:
            options = ", ".join(f"{name}={value}" for name, value in launch["options"].items())
            lines.append(f"A launch on a grid of {tuple(launch['grid'])}, with {options}")
            counts = defaultdict(list)
            for access in launch["accesses"]:
                counts[access["kind"], access["tensor"]].append(access["count"])
            lines += [
                f"  {kind}s of `{tensor}`: blocks = {len(sizes):,}; elements = {sum(sizes):,}"
                for (kind, tensor), sizes in counts.items()
            ]
            lines.append(f"It left this output: {brief(launch['output'])}")
    arrays = {name: value for name, value in seen.items() if isinstance(value, np.ndarray)}
    return "\n".join([*lines, named(arrays)]).strip() if lines else "No kernel was launched."


def mask_mistake(failure: Failure) -> str | None:
    """Two ways of writing a load's mask that look right, and let it go out of bounds."""
    code = failure.facts.get("code", "")
    if " and " in code:
        return "Join masks with `&`. The interpreter drops half of an `and`."
    if re.search(r"<=? *\w+ *&", code):
        return "`&` binds tighter than `<`: put each comparison in parentheses."
    return None
