"""The costs that the questions use, in cycles: midway between a load's and a store's."""

from labs.double_buffering import cost

FIXED = 450
PER_KIB = 1.08


def tile_cycles(kib: int) -> tuple[int, int]:
    """The cycles to move it, and to compute it."""
    return round(PER_KIB * kib), round(cost.PER_KIB["compute"] * kib)
