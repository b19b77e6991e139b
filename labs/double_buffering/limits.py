"""What a TPU's compiler would refuse, and the interpreter lets through."""

import math
from collections.abc import Sequence

from labs.kit.child.pallas_events import Trace
from labs.kit.exercise import Mistake
from labs.kit.quantities import BYTES, MIB, show

VMEM_BYTES = 16 * MIB  # a v4's
PATCH = (8, 128)  # the rows and columns in which VMEM is laid out


def require_within(trace: Trace) -> None:
    require_whole_patches(trace)
    on_chip = [buffer for buffer in trace["buffers"].values() if buffer["space"] == "vmem"]
    used = sum(_padded_elements(buffer["shape"]) * buffer["item"] for buffer in on_chip)
    if used > VMEM_BYTES:
        raise Mistake(
            f"The buffers take {show(used, BYTES)} of VMEM, and a TPU v4 has "
            f"{show(VMEM_BYTES, BYTES)}. Its compiler would refuse this kernel."
        )


def require_whole_patches(trace: Trace) -> None:
    for event in trace["events"]:
        if event["kind"] == "block":
            place = event.get("source") or event["target"]
            block = [stop - start for start, stop in place["box"]]
            name = place["buffer"]
            _require_a_legal_block(name, block, trace["buffers"][name]["shape"])


def _require_a_legal_block(name: str, block: Sequence[int], array: Sequence[int]) -> None:
    if len(block) > 1 and block[-2] in (1, 2, 4):  # the newest compilers can retile these rows
        block = block[-1:]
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
