"""How the 128 columns of a tile's row are stored in four 32-bit words.

The order follows the tensor cores. They leave each row of scores with four threads, dealing the
columns out two at a time: 0 and 1 to the first thread, 2 and 3 to the second, and 8 and 9 to the
first again. Dealt out likewise, the bits that a thread needs are one word, in the order needed.
"""

import triton
import triton.language as tl

TILE = tl.constexpr(128)  # a mask is sorted into square tiles of this side
WORDS = tl.constexpr(4)


@triton.jit
def word_of(column):
    return (column >> 1) & 3


@triton.jit
def bit_of(column):
    return (column >> 3) * 2 + (column & 1)


@triton.jit
def column_of(word, bit):
    return (bit >> 1) * 8 + word * 2 + (bit & 1)


@triton.jit
def columns_below(stop, word):
    """This word of a row in which just the columns before `stop` are set."""
    stop = tl.minimum(tl.maximum(stop, 0), TILE)
    count = (stop >> 3) * 2 + tl.minimum(tl.maximum((stop & 7) - 2 * word, 0), 2)
    return tl.where(count == 32, -1, (1 << count) - 1)
