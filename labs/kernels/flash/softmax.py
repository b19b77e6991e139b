"""The kernels work in base 2, because a GPU's exponential is 2ˣ. So `scale` includes log₂e."""

import math

import triton
import triton.language as tl

LN_2 = tl.constexpr(math.log(2))  # takes the log₂e back out of `scale`
# The running maximum starts finite, so that a row with nothing to see never computes ∞ − ∞.
LOWEST = tl.constexpr(-3e38)


@triton.jit
def normalise(peak, total):
    """1 / total, and the log-sum-exp. A row that saw nothing gets 0 and +∞, and so no weight."""
    empty = total == 0
    return tl.where(empty, 0.0, 1 / total), tl.where(empty, float("inf"), peak + tl.log2(total))
