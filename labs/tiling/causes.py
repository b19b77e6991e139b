"""The emulator says what went wrong. This adds what usually causes that in these exercises."""

from collections.abc import Callable
from typing import Any

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case
from labs.tiling.counts import shape

_SIDES = {"a": ("m", "k"), "b": ("k", "n"), "c": ("m", "n")}
_CAUSES = {
    "unwritten": "Every place that is read must be written first, even if its value will not "
    "matter. Is the write missing, or skipped by a guard that should store a zero? Or is this "
    "read's index or stride wrong?",
    "returned": "Every thread of a block must reach every barrier, even one with nothing to do. "
    "Guard its loads and stores, but keep the barrier out of any `if`, and do not return early.",
    "other_barrier": "Take the barrier out of the `if`, so that all threads wait at the same one.",
}


def explain(case: Case, failure: Failure) -> str | None:
    cause = _cause(case, failure.facts)
    return f"{failure.message} {cause}" if cause else None


def _knowing(**causes: str) -> Callable[[Case, Failure], str | None]:
    """`explain`, for a starter that leaves some faults in shared memory only one likely cause."""

    def explain_own(case: Case, failure: Failure) -> str | None:
        cause = causes.get(str(failure.facts.get("fault")))
        if cause and failure.facts["shared"]:
            return f"{failure.message} {cause}"
        return explain(case, failure)

    return explain_own


_TILE_SHAPES = (
    "`a_tile` has 128 rows and a column for each `i`, and `b_tile` has a row for each `i` and 128 "
    "columns. A thread's own rows and columns start at `y` and `x`, and are 16 apart."
)
_TWO_BUFFERS = "There are only two buffers. Take the remainder of the whole index: `(...) % 2`."
register_tiles = _knowing(index=_TILE_SHAPES, bounds=_TILE_SHAPES)
warp_tiles = _knowing(
    index=_TWO_BUFFERS,
    bounds=_TWO_BUFFERS,
    unwritten="A buffer is multiplied before anything was stashed in it. Is the first step stashed "
    "before the loop, and does each step multiply the buffer that was stashed last?",
)
tensor_cores = _knowing(
    unwritten="A fragment has run into the padding, which holds nothing. Is its corner right, and "
    "is its stride the length of a padded row, `A_STRIDE` or `B_STRIDE`?",
    misaligned="A fragment is 16×16, so one corner is 16 rows or columns from the next.",
)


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
    launch, (rows, cols) = case.expected, _SIDES[array]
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
