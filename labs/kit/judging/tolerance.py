"""When a result counts as right: within rounding of a float64 reference."""

import numpy as np

# An fp32 sum strays by a few units in the last place of its largest partial sums.
FLOAT32_SUM_ERROR = 16 * 2.0**-24


def wrong_entries(got: np.ndarray, want: np.ndarray, slack: np.ndarray | float = 0.0) -> np.ndarray:
    """True where `got` is further from `want` than its dtype's rounding and `slack` explain.

    There is no fixed absolute tolerance, so zeros cannot pass for tiny values. NaN never passes.
    """
    info = np.finfo(got.dtype)
    allowed = float(info.eps) * np.abs(want) + float(info.smallest_subnormal) + slack
    return ~(np.abs(got.astype(np.float64) - want) <= allowed)


def first_difference(name: str, got: np.ndarray, want: np.ndarray, wrong: np.ndarray) -> str:
    """For a mistake that nobody foresaw: expected beside actual."""
    if wrong.ndim == 0:
        return f"`{name}` is wrong: expected {float(want):.5g}, got {float(got):.5g}."
    index = tuple(int(i) for i in np.argwhere(wrong)[0])
    return (
        f"{wrong.sum():,} of {wrong.size:,} entries are wrong. The first is {name}{list(index)}: "
        f"expected {want[index]:.5g}, got {float(got[index]):.5g}."
    )
