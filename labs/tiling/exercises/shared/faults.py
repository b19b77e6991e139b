"""The emulator says what went wrong. This adds what usually causes that in these exercises."""

from typing import Any

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case
from labs.tiling.exercises.shared.products import shape

_SIDES = {"a": ("m", "k"), "b": ("k", "n"), "c": ("m", "n")}
_CAUSES = {
    "unwritten": "Every place that is read must be written first, even if its value will not "
    "matter. Is the write missing, or skipped by a guard that should store a zero? Or is this "
    "read's index or stride wrong?",
    "returned": "Every thread of a block must reach every barrier, even one with nothing to do. "
    "Guard its loads and stores, but keep the barrier out of any `if`, and do not return early.",
    "other_barrier": "Take the barrier out of the `if`, so that all threads wait at the same one.",
}


def explain(
    case: Case, failure: Failure, in_shared_memory: dict[str, str] | None = None
) -> str | None:
    """A starter may leave a fault in shared memory only one likely cause: give those by fault."""
    own_cause = (in_shared_memory or {}).get(str(failure.facts.get("fault")))
    if own_cause and failure.facts["shared"]:
        return f"{failure.message} {own_cause}"
    cause = _cause(case, failure.facts)
    return f"{failure.message} {cause}" if cause else None


def _cause(case: Case, facts: dict[str, Any]) -> str | None:
    fault = facts.get("fault")
    if fault == "race":
        return _race(facts)
    if fault == "bounds" and facts["array"] in _SIDES and "b" in case.inputs:
        return _missing_guard(case, facts["array"])
    if fault == "bounds" and not facts["shared"]:
        return "The last block overhangs the edge, so this access needs a guard."
    if fault == "misaligned" and not facts["shared"]:
        return "Unless a row's length is a multiple of 16 bytes, most rows start off that boundary."
    return _CAUSES.get(str(fault))


def _race(facts: dict[str, Any]) -> str:
    if not facts["shared"]:
        return (
            "Each entry must belong to one thread. Does its index use both the thread's place in "
            "the block, and the block's place in the grid?"
        )
    if not facts["store"]:
        return "The value may not be there yet. A barrier must come after the writes."
    if not facts["other_store"]:
        return (
            "A fast thread overwrites what a slow one has yet to read. A barrier must come after "
            "the reads, or the write must go to another buffer."
        )
    return "Each place in shared memory must have one writer. Check the index."


def _missing_guard(case: Case, array: str) -> str:
    launch = case.expected
    rows, cols = _SIDES[array]
    sizes = dict(zip("mnk", shape(case), strict=True))
    tile = {"m": launch.rows, "n": launch.cols, "k": launch.step}
    if ragged := [f"`{side}`" for side in (rows, cols) if sizes[side] % tile[side]]:
        return (
            f"The last tile overhangs, so a guard against {' and '.join(ragged)} is missing or too "
            "weak."
        )
    return (
        f"The tiles fit `{array}` exactly here, so the index itself is wrong. `{array}` is "
        f"{rows}×{cols}, and its entry [i][j] is at `i * {cols} + j`."
    )
