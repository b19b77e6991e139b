"""What a TPU's compiler would refuse, and the interpreter lets through."""

import math
from collections.abc import Sequence

from labs.kit.exercise import Mistake, Seen
from labs.kit.quantities import BYTES, show

VMEM_BYTES = 16 * 2**20  # a v4's
PATCH = (8, 128)  # the rows and columns in which VMEM is laid out


def require_within(seen: Seen) -> None:
    for event in seen["events"]:
        if event["kind"] == "block":
            place = event.get("source") or event["target"]
            block = [stop - start for start, stop in place["box"]]
            _require_whole_patches(
                place["buffer"], block, seen["buffers"][place["buffer"]]["shape"]
            )
    on_chip = [buffer for buffer in seen["buffers"].values() if buffer["space"] == "vmem"]
    used = sum(_padded_elements(buffer["shape"]) * buffer["item"] for buffer in on_chip)
    if used > VMEM_BYTES:
        raise Mistake(
            f"The buffers take {show(used, BYTES)} of VMEM, and a TPU v4 has "
            f"{show(VMEM_BYTES, BYTES)}. Its compiler would refuse this kernel."
        )


def _require_whole_patches(name: str, block: Sequence[int], array: Sequence[int]) -> None:
    sides = zip(block[::-1], array[::-1], PATCH[::-1], strict=False)
    if any(side % patch and side != whole for side, whole, patch in sides):
        raise Mistake(
            f"The blocks of `{name}` are {'×'.join(map(str, block))}, which a TPU's compiler "
            "refuses. A block needs a multiple of 8 rows and of 128 columns, except along a side "
            "where it takes in the whole array."
        )


def _padded_elements(shape: Sequence[int]) -> int:
    """Only the columns are rounded up: the compiler may lay out a few rows more tightly."""
    *others, columns = shape or [1]
    return math.prod(others) * math.ceil(columns / PATCH[1]) * PATCH[1]
