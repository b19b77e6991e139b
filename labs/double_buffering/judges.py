"""Is the kernel free of races, and are its values right? If not, which usual mistake is it?"""

import numpy as np

from labs.double_buffering import hazards, limits, traces
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.quantities import BYTES, show
from labs.kit.tolerance import FLOAT32_SUM_ERROR, first_difference, wrong_entries

_TRACED = (
    "Python cannot test, count or slice with a value that is known only on the chip, such as "
    "`tile`. Use `@pl.when` for `if`, `pl.loop` for `for`, and `pl.ds(start, size)` for a slice."
)
_ON_THE_COPY = (
    "`start()` and `wait()` belong to the copy that `make_async_copy` returns, and not to its "
    "semaphore or its buffer."
)
_WHEN = (
    "`@pl.when(condition)` goes on a function with no arguments, and calls it for you. The "
    "function can use `tile` as it is."
)
KNOWN_CRASHES = {
    "TracerBoolConversionError": _TRACED,
    "TracerIntegerConversionError": _TRACED,
    "Invalid shape for `swap`": "The two sides of this assignment have different shapes. If a "
    "buffer has slots, choose one.",
    "must be Refs": "A copy takes `Ref`s, and this one was given an array. `ref[...]` reads a "
    "`Ref`, and `ref.at[...]` is part of one. To fill one, write `ref[...] =`, and not `ref =`.",
    "Out of bound slice": "Out of bounds: this goes past the end of an array. There is no tile "
    "after the last one, and there may be fewer tiles than slots.",
    "has no attribute wait": _ON_THE_COPY,
    "has no attribute start": _ON_THE_COPY,
    "arguments should be callable": _WHEN,
    "to match block_shape": "An index map returns a block's number along every axis of the "
    "array: one down, and one across.",
}


def explain(case: Case, failure: Failure) -> str | None:
    said = f"{failure.kind} {failure.message}"
    if "turn.<locals>." in said and "required positional argument" in said:
        return _WHEN
    return next((text for sign, text in KNOWN_CRASHES.items() if sign in said), None)


def _uses_block_specs(seen: Seen) -> bool:
    return any(event["kind"] == "block" for event in seen["events"])


def own_copies(case: Case, seen: Seen) -> None:
    if _uses_block_specs(seen):
        raise Mistake(
            "Pallas is making the copies for you. In this exercise, leave the arrays in HBM with "
            "`pl.BlockSpec(memory_space=pl.ANY)`, and copy them yourself."
        )
    hazards.require_none(seen)
    _values(case, seen)
    limits.require_within(seen)


def block_specs(case: Case, seen: Seen) -> None:
    if any(event["kind"] == "start" for event in seen["events"]):
        raise Mistake("This kernel starts copies of its own. Here, leave them to the `BlockSpec`s.")
    hazards.require_none(seen)
    _values(case, seen)
    limits.require_within(seen)


def _values(case: Case, seen: Seen) -> None:
    x, y = case.inputs["x"].astype(np.float64), seen["y"]
    if (y.shape, y.dtype) != (x.shape, np.float32):
        raise Mistake(f"y should be float32{list(x.shape)}, and it is {y.dtype}{list(y.shape)}.")
    if "w" in case.inputs:
        w = case.inputs["w"].astype(np.float64)
        want, slack = x @ w, FLOAT32_SUM_ERROR * (abs(x) @ abs(w))
        usual = [(x @ w.T, "This is x times the transpose of w.")]
    else:
        want, slack = 2 * x + 1, FLOAT32_SUM_ERROR * (abs(x) + 1)
        usual = [(2 * x, "y is 2x, with no + 1."), (2 * (x + 1), "y is 2(x + 1), and not 2x + 1.")]
    if not (wrong := wrong_entries(y, want, slack)).any():
        return
    _require_every_row(case, seen)
    usual.append((x, "y is a copy of x. Does the store send the input's buffer?"))
    for values, diagnosis in usual:
        if not wrong_entries(y, values, slack).any():
            raise Mistake(diagnosis)
    row = int(np.argmax(wrong.any(1)))
    if (matches := np.flatnonzero(~wrong_entries(y[row], want, slack).any(1))).size:
        raise Mistake(
            f"Row {row} of y holds the result for row {matches[0]} of x. A tile was loaded from "
            "the wrong rows, or taken from the wrong slot, or stored in the wrong rows."
        )
    raise Mistake(first_difference("y", y, want, wrong))


def _require_every_row(case: Case, seen: Seen) -> None:
    stored = np.zeros(len(seen["y"]), bool)
    for event in seen["events"]:
        if "target" in event and event["target"]["buffer"] == "y":
            stored[slice(*event["target"]["box"][0])] = True
    if stored.all():
        return
    if not stored.any() and traces.bytes_moved(seen, "y"):
        raise Mistake("A copy goes from y, and none to it. Its arguments are from, and then to.")
    if not stored.any():
        raise Mistake("Nothing was stored in y. A result in VMEM is lost when the kernel ends.")
    first, left_over = int(np.argmin(stored)), len(stored) % case.inputs.get("rows", 1)
    said = f"{(~stored).sum()} rows of y were never stored, starting at row {first}."
    if left_over and first == len(stored) - left_over:
        raise Mistake(f"{said} They are the last tile, which is not full. Round the grid up.")
    if (tops := _tops(seen))[:2] == [0, 1]:
        raise Mistake(
            f"{said} Your stores begin at rows {tops}, so they overlap. "
            "`pl.ds` counts in rows, and not in tiles."
        )
    raise Mistake(f"{said} Every tile needs a turn, and each turn must store to its own rows.")


def _tops(seen: Seen) -> list[int]:
    """The first row of each store to y."""
    targets = [event["target"] for event in seen["events"] if "target" in event]
    return sorted({int(target["box"][0][0]) for target in targets if target["buffer"] == "y"})


def tile_size(case: Case, seen: Seen) -> None:
    height, width, room = (case.inputs[name] for name in ("height", "width", "vmem_bytes"))
    rows, padded = seen["rows"], -(-width // 128) * 128
    if rows == case.expected:
        return
    said = f"You return {rows:g} for {room:,} bytes."
    if rows < 1 or rows % 1:
        raise Mistake(f"{said} A tile has a whole number of rows, and at least one.")
    if 16 * rows * padded > room:
        why = "There are two slots for the input and two for the output, at 4 bytes an element."
        if 16 * rows * width <= room:
            why = f"In VMEM, a row of {width} takes as much room as a row of {padded}."
        raise Mistake(f"{said} The buffers would need {show(16 * rows * padded, BYTES)}. {why}")
    if rows % 8:
        raise Mistake(f"{said} VMEM is laid out in patches of 8×128, so use a multiple of 8.")
    if height % rows:
        raise Mistake(f"{said} Tiles of that size would leave {height % rows:g} rows over.")
    raise Mistake(f"{said} That fits, but so does {case.expected}, which makes fewer copies.")
