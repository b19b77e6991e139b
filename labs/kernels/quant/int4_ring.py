"""int4 for a wide layer and a small batch, through rings of slots in shared memory.

At 16 rows, a group of x has four times the bytes of a tile of weights. So there is one program for
each multiprocessor, with many tiles, and x is read once for them all. In a step, each warp holds
one group of x in its registers, and takes its tiles past it in turn.

A thread copies just the words that it will unpack, so it waits for no other thread to get them.
Only x and the scales are shared, at the cost of one barrier in each step.
"""

from typing import Any, NamedTuple

import triton
from torch import Tensor

from labs.kernels.flash.hopper.dialect import constexpr_function, gl, jit, sync_threads
from labs.kernels.launching import launch
from labs.kernels.quant import fragments, shared_memory
from labs.kernels.quant.int4_portable import GROUP, TILE, WORDS
from labs.kernels.quant.shared_memory import PIECE

# The warps divide a turn's tiles and a step's groups. This was the quickest shape of a sweep.
TILES = gl.constexpr(2)
GROUPS = gl.constexpr(4)
WARPS = gl.constexpr(TILES * GROUPS)
TURN_BYTES = gl.constexpr(WARPS * TILE * WORDS * 4)
INPUTS_IN_A_STEP = GROUPS.value * GROUP.value
MOST_TURNS = 7  # the sums of any more would not fit in a thread's registers
MOST_AHEAD = 4  # steps, each of which needs room for its x


class Plan(NamedTuple):
    rows: int  # of x
    turns: int  # in a step
    ahead: int  # steps on their way at once


class Operands(NamedTuple):
    x: Any
    words: Any
    scales: Any


def choose_plan(m: int, tiles: int, sms: int) -> Plan:
    """The programs make as few waves as they can, and those as full as they can."""
    turns_for_an_sm = triton.cdiv(tiles, TILES.value * sms)
    turns = triton.cdiv(turns_for_an_sm, triton.cdiv(turns_for_an_sm, MOST_TURNS))
    return Plan(8 if m <= 8 else 16, turns, min(triton.cdiv(MOST_TURNS, turns), MOST_AHEAD))


def multiply_into(
    out: Tensor, x: Tensor, words: Tensor, scales: Tensor, bias: Tensor | None, plan: Plan
) -> None:
    """There must be a whole number of steps, and tiles enough for one program."""
    (m, k), n = x.shape, out.shape[1]
    launch(
        ring_kernel,
        triton.cdiv(len(words), TILES.value * plan.turns),
        *(x, words, scales, bias, out, m, n, x.stride(0), k // INPUTS_IN_A_STEP, *plan),
        num_warps=WARPS.value,
        maxnreg=224,  # with all 255, the assembler's schedule is 7% slower
    )


@jit(do_not_specialize=["m"])
def ring_kernel(
    x,
    words,
    scales,
    bias,
    out,
    m,
    n,
    x_row_stride,
    STEPS: gl.constexpr,  # a constant, since there are no registers left for the tiles' addresses
    ROWS: gl.constexpr,
    TURNS: gl.constexpr,
    AHEAD: gl.constexpr,
):
    ACC: gl.constexpr = gl.NVMMADistributedLayout([2, 0], [GROUPS, TILES, 1], [1, 16, 8])
    # The last program overlaps the one before it, so that no load needs a mask.
    tile = gl.minimum(gl.program_id(0) * TURNS * TILES, gl.cdiv(n, TILE) - TURNS * TILES)
    words += tile.to(gl.int64) * STEPS * GROUPS * TILE * WORDS
    scales += tile.to(gl.int64) * STEPS * GROUPS * TILE
    sources, targets = _pieces(x, words, scales, m, x_row_stride, STEPS, ROWS)
    for early in gl.static_range(AHEAD):
        for turn in gl.static_range(TURNS):
            _fetch(sources, targets, gl.to_tensor(early), turn, STEPS, ROWS, TURNS, AHEAD)

    places = _fragment_places(ROWS, ACC)
    zeros = gl.zeros([GROUPS, TILES * TILE, ROWS], gl.float32, ACC)
    sums = (zeros,) * TURNS
    for step in range(STEPS):
        slots = _slots(step, ROWS, TURNS, AHEAD)
        new_sums = ()  # type: Any
        for turn in gl.static_range(TURNS):
            shared_memory.wait_for_copies(AHEAD * TURNS - 1)
            words_at = slots.words + turn * TURN_BYTES
            packed = shared_memory.load_pieces(words_at + places.words, gl.int32)
            if turn == 0:
                sync_threads()
                values = shared_memory.load_pieces(slots.x + places.x, x.dtype.element_ty)
            scales_at = slots.scales + turn * WARPS * TILE * 2
            scale = shared_memory.load_bfloat16(scales_at + places.scales)
            _fetch(sources, targets, step + AHEAD, turn, STEPS, ROWS, TURNS, AHEAD)
            new_sums += (sums[turn] + fragments.product(packed, values, zeros) * scale,)
        sums = new_sums

    sync_threads()
    total = _add_groups(sums, ring_bytes(ROWS, TURNS, AHEAD))
    end = gl.minimum((tile + TURNS * TILES) * TILE, n)
    fragments.store_outputs(total, bias, out, 0, tile * TILE, m, end, n)


@constexpr_function
def _x_bytes(rows):
    return rows * INPUTS_IN_A_STEP * 2


@constexpr_function
def _shared_slot_bytes(rows, turns):
    return _x_bytes(rows) + turns * WARPS.value * TILE.value * 2


@constexpr_function
def ring_bytes(rows, turns, ahead):
    return ahead * turns * TURN_BYTES.value + (ahead + 1) * _shared_slot_bytes(rows, turns)


@jit
def _slots(step, ROWS: gl.constexpr, TURNS: gl.constexpr, AHEAD: gl.constexpr):
    """Where a step's operands start. What warps share has a slot more, as some are behind."""
    words = step % AHEAD * TURNS * TURN_BYTES
    x = AHEAD * TURNS * TURN_BYTES + step % (AHEAD + 1) * _shared_slot_bytes(ROWS, TURNS)
    return Operands(x, words, x + _x_bytes(ROWS))


@jit
def _pieces(x, words, scales, m, x_row_stride, STEPS: gl.constexpr, ROWS: gl.constexpr):
    """What each thread copies in the first turn of the first step, and where to in a slot."""
    IN_TURN: gl.constexpr = gl.BlockedLayout([1], [32], [WARPS], [0])
    piece = gl.arange(0, _x_bytes(ROWS) // PIECE, IN_TURN)
    row = piece // (GROUPS * GROUP // 8)
    x += gl.minimum(row, m - 1).to(gl.int64) * x_row_stride + piece % (GROUPS * GROUP // 8) * 8
    x_target = _swizzled(piece, row) * PIECE

    BY_WARP: gl.constexpr = gl.BlockedLayout([1, 1, 1], [1, 1, 32], [GROUPS, TILES, 1], [2, 1, 0])
    group, tile, quad = fragments.indices([GROUPS, TILES, TILE * WORDS // 4], BY_WARP)
    words += (tile * STEPS * GROUPS + group) * TILE * WORDS + quad * 4
    words_target = (group * TILES + tile) * TILE * WORDS * 4 + quad * PIECE

    eight = gl.arange(0, 32 * WARPS, IN_TURN)
    scales += eight // (2 * GROUPS) * STEPS * GROUPS * TILE + eight % (2 * GROUPS) * 8
    return Operands(x, words, scales), Operands(x_target, words_target, eight * PIECE)


@jit
def _fragment_places(ROWS: gl.constexpr, ACC: gl.constexpr):
    """Where in a slot each thread finds what it multiplies."""
    group, input, row = fragments.indices([GROUPS, GROUP, ROWS], gl.DotOperandLayout(1, ACC, 8))
    x = _swizzled(((row * GROUPS + group) * GROUP + input) // 8, row) * PIECE

    PACKED: gl.constexpr = fragments.words_layout(GROUPS, TILES)
    group, col, word = fragments.indices([GROUPS, TILES * TILE, WORDS], PACKED)
    words = ((group * TILES * TILE + col) * WORDS + word) * 4

    group, col, _ = fragments.indices([GROUPS, TILES * TILE, 1], ACC)
    scales = ((col // TILE * GROUPS + group) * TILE + col % TILE) * 2
    return Operands(x, words, scales)


@jit
def _swizzled(piece, row):
    """Odd rows of x swap each line's halves, so that two rows read at once are in other banks."""
    return piece ^ (row % 2 * 4)


@jit
def _fetch(
    sources,
    targets,
    step,
    TURN: gl.constexpr,
    STEPS: gl.constexpr,
    ROWS: gl.constexpr,
    TURNS: gl.constexpr,
    AHEAD: gl.constexpr,
):
    """Start a turn's words on their way. A step's first turn brings its x and scales too."""
    slots = _slots(step, ROWS, TURNS, AHEAD)
    exists = step < STEPS
    words = sources.words + (TURN * TILES * STEPS + step) * GROUPS * TILE * WORDS
    # They are read once, so they should make way for each other in L2, and displace nothing else.
    words_at = slots.words + TURN * TURN_BYTES
    shared_memory.start_copy(words_at + targets.words, words, exists, EVICT_FIRST=True)
    if TURN == 0:
        shared_memory.start_copy(slots.x + targets.x, sources.x + step * GROUPS * GROUP, exists)
        scales = sources.scales + step * GROUPS * TILE
        is_needed = targets.scales < TURNS * WARPS * TILE * 2
        shared_memory.start_copy(slots.scales + targets.scales, scales, exists & is_needed)
    shared_memory.commit_copies()


@jit
def _add_groups(sums, RING_BYTES: gl.constexpr):
    """Across the warps, for all the turns at once. This is the kernel's only allocation, and is
    made large enough that the rings could lie in it until now."""
    COLS: gl.constexpr = sums[0].shape[1]
    ROWS: gl.constexpr = sums[0].shape[2]
    ALL_COLS: gl.constexpr = triton.next_power_of_2(len(sums)) * COLS
    TIMES: gl.constexpr = triton.cdiv(RING_BYTES, GROUPS * ALL_COLS * ROWS * 4)
    SWIZZLED: gl.constexpr = gl.SwizzledSharedLayout(8, 2, ROWS // 8, [2, 1, 0])
    room = gl.allocate_shared_memory(gl.float32, [TIMES, GROUPS, ALL_COLS, ROWS], SWIZZLED).index(0)
    for turn in gl.static_range(len(sums)):
        room.slice(turn * COLS, COLS, dim=1).store(sums[turn])
    GROUPS_IN_A_THREAD: gl.constexpr = gl.BlockedLayout(
        [GROUPS, 1, 4], [1, 128 // ROWS, ROWS // 4], [1, WARPS, 1], [2, 1, 0]
    )
    return gl.sum(room.load(GROUPS_IN_A_THREAD), 0)
