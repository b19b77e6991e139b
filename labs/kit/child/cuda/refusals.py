"""Why the runtime gave up on a program that may well be right."""

import math

from labs.kit.child.cuda.running import Record
from labs.kit.quantities import BYTES, power_of_two_from, show

COMFORTABLE = 10  # a suggested size is this far below the limit, and so takes seconds


def sentence(refusal: Record) -> str:
    kernel = f"`{refusal['kernel']}`" if refusal["kernel"] else "This launch"
    size = refusal["offset"]
    limit = refusal["bytes"]
    match refusal["kind"]:
        case "uncovered":
            return f"The emulator cannot run {refusal['detail']}."
        case "steps":
            factor = _divisor(COMFORTABLE * size / max(limit, 1))
            blocks = math.prod(refusal["grid"])
            fewer = f": {blocks // factor:,} blocks" if blocks >= factor else ""
            return (
                f"{kernel} is too large to emulate, with {blocks:,} blocks. About 1/{factor:,} of "
                f"the work would do{fewer}."
            )
        case "long_block":
            factor = _divisor(COMFORTABLE * size / max(limit, 1))
            return (
                f"One block of {kernel} has taken {size:,} steps, so it is too large to emulate, "
                f"or a loop never ends. Try 1/{factor:,} of the work, or less."
            )
        case "spinning":
            return (
                f"A block of {kernel} has taken {size:,} steps. Is it waiting for another block? "
                "They run one after another here, so that cannot be followed."
            )
        case "launches":
            return "The program's launches come to too much work. Repeat each only once or twice."
        case "host_steps":
            return "The host's own code is too slow under inspection, or a loop in it never ends."
        case "memory":
            factor = _divisor(8 * size / limit)
            return (
                f"The program would take {show(size, BYTES)} by this line, and the emulator has "
                f"room for {show(limit, BYTES)}. Make its arrays 1/{factor} as large."
            )
        case "cells":
            return (
                f"The kernels write too many elements to check for races: the limit is {limit:,}. "
                f"Make the arrays 1/{_divisor(4 * size / limit)} as large."
            )
        case "allocations":
            return f"The emulator can follow {limit:,} allocations at once, and no more."
    return "The kernel has more arrays, loads or stores in it than the emulator can follow."


def _divisor(least: float) -> int:
    return power_of_two_from(max(least, 2))
