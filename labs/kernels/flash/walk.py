"""Which tiles a band of rows visits, and which of their scores count. Every kernel walks this way.

The forward pass, and the gradient of q, take a band of queries and step along the keys. The
gradients of k and v take a band of keys and step along the queries. So "rows" here are whichever
the band holds, and "columns" are the others.

Three things can hide a score: causality, a span of visible columns for each row, and packed bits.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from labs.kernels.flash.bits import TILE, WORDS, bit_of, columns_below, word_of
from labs.kernels.flash.rows import Strided, wide

BY_BITS, BY_SPAN = tl.constexpr(1), tl.constexpr(2)


class Walk(NamedTuple):
    """What is fixed when a kernel is compiled."""

    band: int  # rows that a program holds
    step: int  # columns that it takes at a time
    causal: bool
    by_key: bool  # whether the rows are keys


class Mask(NamedTuple):
    """A compiled mask, as seen from the rows. `masks.View` describes the parts."""

    spans: Strided | None
    bits: Strided | None
    lists: Strided | None


class Band(NamedTuple):
    batch: tl.tensor
    head: tl.tensor  # a query head, even when the rows are keys
    top: tl.tensor  # its first row
    height: tl.tensor  # of the whole score matrix
    width: tl.tensor


class Route(NamedTuple):
    begin: tl.tensor  # the steps to take, as arguments for `step_at`
    end: tl.tensor
    clear_from: tl.tensor  # between these columns, neither causality nor a span hides anything
    clear_to: tl.tensor


@triton.jit
def plan(mask, band, rows, WALK: tl.constexpr):
    if mask.spans is None:  # causal spans only move right, so the outer rows settle it
        seen_from, clear_to = span(mask, band, band.top, WALK)
        clear_from, seen_to = span(mask, band, band.top + WALK.band - 1, WALK)
    else:
        first, stop = span(mask, band, rows, WALK)
        seen_from = tl.min(tl.where(first < stop, first, band.width), 0)
        seen_to = tl.max(tl.where(first < stop, stop, 0), 0)
        clear_from, clear_to = tl.max(first, 0), tl.min(stop, 0)
    if mask.lists is None:
        begin, end = seen_from // WALK.step, tl.cdiv(seen_to, WALK.step)
    else:
        listed_before = _list_of(mask, band) + mask.lists.strides[3]
        begin = tl.load(listed_before + seen_from // TILE) * (TILE // WALK.step)
        end = tl.load(listed_before + tl.cdiv(seen_to, TILE)) * (TILE // WALK.step)
    return Route(begin, tl.maximum(begin, end), clear_from, clear_to)


@triton.jit
def step_at(mask, band, route, position, WALK: tl.constexpr):
    """A step's first column, and what hides any of its scores: 0 if nothing does."""
    if mask.lists is None:
        left = position * WALK.step
        hidden = 0
    else:
        STEPS: tl.constexpr = TILE.value // WALK.step
        entry = tl.load(
            _list_of(mask, band) + position // STEPS, mask=position < route.end, other=0
        )
        left, hidden = (entry >> 1) * TILE + position % STEPS * WALK.step, entry & BY_BITS
    clipped = (left < route.clear_from) | (left + WALK.step > route.clear_to)
    return left, hidden | tl.where(clipped, BY_SPAN, 0)


@triton.jit
def span(mask, band, rows, WALK: tl.constexpr):
    """For each row, the first column that it may see, and the one after the last."""
    rows = tl.minimum(rows, band.height - 1)  # rows past the edge repeat the last one
    first, stop = rows * 0, rows * 0 + band.width
    diagonal = rows + band.width - band.height  # it ends in the bottom right corner
    if WALK.causal and WALK.by_key:
        first = tl.maximum(diagonal, 0)
    elif WALK.causal:
        stop = tl.maximum(diagonal + 1, 0)
    if mask.spans is not None:
        ends = _of_head(mask.spans, band) + wide(rows) * mask.spans.strides[2]
        first, stop = tl.maximum(first, tl.load(ends)), tl.minimum(stop, tl.load(ends + 1))
    return first, stop


@triton.jit
def visible_words(mask, band, rows, word, left, hidden, WALK: tl.constexpr):
    """A set bit for each score that counts, in the tile that holds column `left`."""
    tile = left // TILE
    first, stop = span(mask, band, rows, WALK)
    words = columns_below(stop - tile * TILE, word) & ~columns_below(first - tile * TILE, word)
    if mask.bits is not None:
        row_words = wide(tl.minimum(rows, band.height - 1)) * mask.bits.strides[3]
        of_tile = _of_head(mask.bits, band) + wide(tile) * mask.bits.strides[2]
        words &= tl.load(of_tile + row_words + word, mask=hidden & BY_BITS != 0, other=-1)
    return words


@triton.jit
def visible(mask, band, rows, left, hidden, WALK: tl.constexpr):
    """Which of a step's scores count."""
    columns = tl.arange(0, WALK.step)[None, :]
    words = tl.zeros_like(rows[:, None] + columns)
    for word in tl.static_range(WORDS):
        of_rows = visible_words(mask, band, rows, word, left, hidden, WALK) >> bit_of(left % TILE)
        words = tl.where(word_of(columns) == word, of_rows[:, None], words)
    return words & (1 << bit_of(columns)) != 0


@triton.jit
def hide(scores, mask, band, rows, left, hidden, WALK: tl.constexpr):
    """Set the hidden scores of a step to −∞."""
    return tl.where(visible(mask, band, rows, left, hidden, WALK), scores, float("-inf"))


@triton.jit
def _of_head(x, band):
    return x.data + wide(band.batch) * x.strides[0] + wide(band.head) * x.strides[1]


@triton.jit
def _list_of(mask, band):
    return _of_head(mask.lists, band) + wide(band.top // TILE) * mask.lists.strides[2]


@triton.jit
def locate(job, heads, height, width, WALK: tl.constexpr):
    """A head's bands are neighbours, to share its columns in L2. The longest comes first."""
    bands = tl.cdiv(height, WALK.band)
    index = job % bands if WALK.by_key else bands - 1 - job % bands
    return Band(job // bands // heads, job // bands % heads, index * WALK.band, height, width)
