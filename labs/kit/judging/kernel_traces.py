"""Questions about the trace of a Triton kernel that a harness sends back."""

import math
import re
from collections import defaultdict

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.child.triton.observed import Access, Launch, Trace
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.line_costs import LineCost
from labs.kit.report.values import brief, named


def accesses(trace: Trace, kind: str, *tensors: str) -> list[Access]:
    """The loads or stores of these tensors, or of all, leaving out the autotuner's trials."""
    return [
        access
        for launch in trace["launches"]
        for access in launch["accesses"]
        if not launch["tuning"] and access["kind"] == kind
        if not tensors or access["tensor"] in tensors
    ]


def elements(trace: Trace, kind: str, *tensors: str) -> int:
    return sum(access["count"] for access in accesses(trace, kind, *tensors))


def line_of(trace: Trace, kind: str, tensor: str) -> int | None:
    return next((access["line"] for access in accesses(trace, kind, tensor)), None)


def line_costs(case: Case, trace: Trace) -> list[LineCost]:
    """A project's `by_line`."""
    loads = [LineCost(each["line"] or 0, each["bytes"]) for each in accesses(trace, "load")]
    stores = [LineCost(each["line"] or 0, 0, each["bytes"]) for each in accesses(trace, "store")]
    return loads + stores


def writes(trace: Trace) -> np.ndarray:
    """How often each element of the output was stored, over all launches."""
    return np.sum([launch["writes"] for launch in trace["launches"]], axis=0)


def programs(launch: Launch) -> int:
    return math.prod(launch["grid"])


def require_a_launch(trace: Trace) -> None:
    if not trace["launches"]:
        raise Mistake("No kernel of yours was launched. The work must be done by your Triton code.")


def require_no_race(trace: Trace) -> None:
    for launch in trace["launches"]:
        if launch["race"]:
            raise Mistake(*launch["race"])


def require_left_alone(trace: Trace, name: str) -> None:
    """What is judged is what the kernel stored, so the launcher may not go on to change it."""
    last = trace["launches"][-1]
    if last["afterwards"] is None:
        return
    if not np.array_equal(last["output"], last["afterwards"], equal_nan=True):
        raise Mistake(
            f"PyTorch changes `{name}` after your last launch. Even if that leaves the right "
            "values, it is another pass over memory: your kernel must store the finished result."
        )


def explain_kernel(case: Case, failure: Failure) -> str | None:
    """An `explain` for a Triton exercise that has no advice of its own."""
    return explain_mask(failure) or explain_language(failure)


def explain_language(failure: Failure) -> str | None:
    """Adds advice to an error that any Triton kernel can meet."""
    if "pointer<" in failure.message and "float32" in failure.message:
        return f"{failure.message} An offset must be an integer. Divide with `//`, and not `/`."
    return None


def explain_mask(failure: Failure) -> str | None:
    """A way of writing a mask that looks right, and is not."""
    code = failure.facts.get("code", "")
    if re.search(r"<=? *\w+ *&", code):
        return f"{failure.message} `&` binds tighter than `<`: put each comparison in parentheses."
    return None


def recount(case: Case, trace: Trace) -> str:
    """For `debug()`: each launch, and then any array that the harness sent with them."""
    lines = []
    for launch in trace["launches"]:
        if not launch["tuning"]:
            lines += _describe(launch)
    if not lines:
        return "No kernel was launched."
    arrays = {name: value for name, value in trace.items() if isinstance(value, np.ndarray)}
    return "\n".join([*lines, named(arrays)]).strip()


def _describe(launch: Launch) -> list[str]:
    """Its loads and stores, summed by tensor."""
    options = ", ".join(f"{name}={value}" for name, value in launch["options"].items())
    lines = [f"A launch on a grid of {tuple(launch['grid'])}, with {options}"]
    counts = defaultdict(list)
    for access in launch["accesses"]:
        counts[access["kind"], access["tensor"]].append(access["count"])
    for (kind, tensor), sizes in counts.items():
        lines.append(f"  {kind}s of `{tensor}`: blocks = {len(sizes):,}; elements = {sum(sizes):,}")
    lines.append(f"It left this output: {brief(launch['output'])}")
    return lines
