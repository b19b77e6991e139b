"""Turn a bool mask into bits and lists of tiles, reading it once."""

import math

import torch
import triton
import triton.language as tl

from labs.kernels.flash.bits import TILE, WORDS, column_of
from labs.kernels.flash.rows import Strided, strided, wide
from labs.kernels.gpus import Gpu
from labs.kernels.launching import launch

EMPTY, PARTIAL, FULL = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)
ROW_BYTES = tl.constexpr(4 * WORDS.value)
_ALIGNMENTS = (16, 4, 1)


def empty_results(mask: torch.Tensor) -> list[torch.Tensor]:
    """The bits and the lists for bands of queries, then the same for bands of keys."""
    batch, heads, queries, keys = mask.shape
    results = []
    for rows, columns in ((queries, keys), (keys, queries)):
        bands, tiles = (-(-side // TILE.value) for side in (rows, columns))
        results.append(mask.new_empty((batch, heads, tiles, rows, WORDS.value), dtype=torch.int32))
        results.append(mask.new_empty((batch, heads, bands, 2, tiles + 1), dtype=torch.int32))
    return results


def pack(_gpu: Gpu | None, mask: torch.Tensor) -> list[torch.Tensor]:
    results = query_bits, query_lists, key_bits, key_lists = empty_results(mask)
    shape = (*query_lists.shape[:3], key_lists.shape[2])
    states = mask.new_empty(shape, dtype=torch.int8)
    if states.numel():
        source = strided(mask.view(torch.uint8))
        targets = query_bits.view(torch.uint8), key_bits.view(torch.uint8), states
        # The alignment changes with the length. All are compiled, so that no later call stalls.
        for alignment in _ALIGNMENTS:
            programs = states.numel() if alignment == _alignment(source) else 0
            launch(pack_kernel, programs, source, *targets, *mask.shape[1:], alignment)
        for view, lists in ((states, query_lists), (states.mT, key_lists)):
            bands = view.shape[:3].numel()
            launch(list_kernel, bands, strided(view), lists, *view.shape[1:], num_warps=1)
    return results


def _alignment(mask: Strided) -> int:
    """How many bools can be loaded at once."""
    common = math.gcd(mask.data.data_ptr(), mask.data.shape[3], *mask.strides[:3])
    return max(each for each in _ALIGNMENTS if common % each == 0) if mask.strides[3] == 1 else 1


@triton.jit(do_not_specialize=["heads", "queries", "keys"])
def pack_kernel(
    mask, query_bytes, key_bytes, states, heads, queries, keys, ALIGNMENT: tl.constexpr
):
    """One program for each tile. To keep up with memory, it works on four bools at a time."""
    # These change no value. They prove to the compiler that it may load ALIGNMENT bools at once.
    keys = keys // ALIGNMENT * ALIGNMENT
    by_batch = mask.strides[0] // ALIGNMENT * ALIGNMENT
    by_head = mask.strides[1] // ALIGNMENT * ALIGNMENT
    by_row = mask.strides[2] // ALIGNMENT * ALIGNMENT

    down, across = tl.cdiv(queries, TILE), tl.cdiv(keys, TILE)
    tile = tl.program_id(0)
    matrix, band, place = wide(tile // across // down), tile // across % down, tile % across
    top, left = band * TILE, place * TILE

    # The rows are taken in the order [bit of a byte, byte of a key's packed row].
    index = tl.arange(0, TILE)
    rows = top + column_of(index % ROW_BYTES // 4, index % 4 * 8 + index // ROW_BYTES)
    starts = mask.data + matrix // heads * by_batch + matrix % heads * by_head
    starts += wide(rows[:, None]) * by_row
    quads = _load_quads(starts, mask.strides[3], rows[:, None] < queries, left, keys, ALIGNMENT > 1)

    seen = tl.sum(tl.sum(_stacked(quads), 0) * 0x01010101 >> 24)  # the product adds up 4 bytes
    area = tl.minimum(queries - top, TILE) * tl.minimum(keys - left, TILE)
    state = tl.where(seen == 0, EMPTY, tl.where(seen == area, FULL, PARTIAL))
    tl.store(states + tile, state)
    if state == PARTIAL:  # writing bits adds a quarter to the traffic, and no other tile needs them
        _store(key_bytes, (matrix * down + band) * keys, left + index, keys, _by_key(quads))
        _store(query_bytes, (matrix * across + place) * queries, rows, queries, _by_query(quads))


@triton.jit
def _stacked(quads):
    return quads.reshape(8, ROW_BYTES, TILE // 4)


@triton.jit
def _by_key(quads):
    # No two bits overlap, so adding is OR. Each byte of a quad collects one key's bits.
    collected = tl.sum(_stacked(quads) << tl.arange(0, 8)[:, None, None], 0)
    return (collected[:, :, None] >> 8 * tl.arange(0, 4)).reshape(ROW_BYTES, TILE).T


@triton.jit
def _by_query(quads):
    # [row, byte of a word, run of 8 keys, half of the run]. A half holds two words' pairs.
    runs = quads.reshape(TILE, 4, 4, 2) << 2 * tl.arange(0, 4)[None, None, :, None]
    pairs = tl.sum(runs, 2)
    pairs |= pairs >> 7
    return tl.join(pairs, pairs >> 16).permute(0, 2, 3, 1).reshape(TILE, ROW_BYTES)


@triton.jit
def _load_quads(starts, stride, inside, left, keys, ALIGNED: tl.constexpr):
    """[128, 32] integers, each with four keys' bools as its bytes."""
    quad = left // 4 + tl.arange(0, TILE // 4)[None, :]
    if ALIGNED:
        pointers = starts.to(tl.pointer_type(tl.int32)) + quad
        quads = tl.load(pointers, mask=inside & (quad < keys // 4), other=0)
    else:
        # Triton spreads these loads over a warp along the first axis, so that must be the keys.
        by_key = tl.zeros([TILE // 4, TILE], tl.int32)
        for byte in tl.static_range(4):
            key = 4 * quad.T + byte
            value = tl.load(starts.T + wide(key) * stride, mask=inside.T & (key < keys), other=0)
            by_key |= value.to(tl.int32) << 8 * byte
        quads = by_key.T
    # Any byte but 0 means True: a mask that came from an image library may hold 255.
    return ((quads & 0x7F7F7F7F) + 0x7F7F7F7F | quads) >> 7 & 0x01010101


@triton.jit
def _store(packed, first_row, rows, height, values):
    pointers = packed + (first_row + rows[:, None]) * ROW_BYTES + tl.arange(0, ROW_BYTES)[None, :]
    tl.store(pointers, values.to(tl.uint8), mask=rows[:, None] < height)


@triton.jit(do_not_specialize=["heads", "bands", "tiles"])
def list_kernel(states, lists, heads, bands, tiles):
    """One program for each band. It lists the empty tiles last, where no walk reaches."""
    band = wide(tl.program_id(0))
    row = states.data + band // bands // heads * states.strides[0]
    row += band // bands % heads * states.strides[1] + band % bands * states.strides[2]
    entries = lists + band * 2 * (tiles + 1)
    listed_before = entries + tiles + 1
    listed = 0
    for start in range(0, tiles + 1, 32):
        tile = start + tl.arange(0, 32)
        state = tl.load(row + wide(tile) * states.strides[3], mask=tile < tiles, other=EMPTY)
        kept = (state != EMPTY).to(tl.int32)
        before = listed + tl.cumsum(kept, 0) - kept
        place = tl.where(kept == 1, before, tiles - (tile - before))
        tl.store(entries + place, 2 * tile + (state == PARTIAL).to(tl.int32), mask=tile <= tiles)
        tl.store(listed_before + tile, before, mask=tile <= tiles)
        listed += tl.sum(kept, 0)
