"""Questions about the bill for a Triton project's code."""

from typing import Literal

import numpy as np

from labs.kit.child.triton.observed import Bill
from labs.kit.exercise import Case, Mistake
from labs.kit.judging.line_costs import LineCost
from labs.kit.judging.tolerance import first_difference


def total(bill: Bill, what: Literal["loaded", "stored", "flops"]) -> int:
    return sum(line[what] for line in bill["lines"])


def bytes_moved(bill: Bill) -> int:
    return total(bill, "loaded") + total(bill, "stored")


def line_costs(case: Case, bill: Bill) -> list[LineCost]:
    """A project's `by_line`."""
    return [
        LineCost(each["line"], each["loaded"], each["stored"], {"flops": each["flops"]})
        for each in bill["lines"]
    ]


def require_close(
    name: str, got: np.ndarray, want: np.ndarray, allowed: np.ndarray | float
) -> None:
    wrong = ~(np.abs(got - want) <= allowed)
    if not wrong.any():
        return
    message = first_difference(name, got, want, wrong)
    if np.isnan(got[wrong][0]):
        message += (
            " A NaN comes from 0 / 0, 0 × ∞ or −∞ − (−∞). In a check, it is also what "
            "`torch.empty` holds, and what a masked load gives if it has no `other`."
        )
    elif np.isinf(got[wrong][0]):
        message += (
            " An infinity comes from an overflow or a division by 0. In a check, a masked load "
            "that has no `other` gives some too."
        )
    raise Mistake(message)


def require_products(bill: Bill, least_flops: float) -> None:
    """With fewer, the work has been done somewhere that is not counted."""
    flops = total(bill, "flops")
    if flops < least_flops:
        raise Mistake(
            f"The values are right, but your kernels do {flops:,} FLOPs in `tl.dot`, and this "
            f"case needs at least {least_flops:,.0f}. The products must be done there."
        )
