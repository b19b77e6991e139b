"""The warps that read the mask and start every load, running ahead of the workers."""

from labs.kernels.flash.bits import TILE, WORDS, bit_of
from labs.kernels.flash.hopper import rings
from labs.kernels.flash.hopper.dialect import copy_in, gl, jit, mbarrier, sync_threads
from labs.kernels.flash.hopper.rings import BAND, ROWS, WORKERS
from labs.kernels.flash.rows import wide
from labs.kernels.flash.walk import Band, locate, plan, step_at, visible_words


@jit
def load_jobs(feed, held, passing, out, columns, mask, taken, sizes, WALK: gl.constexpr):
    """Take bands from the common queue until none is left.

    `held` are the tensors that a band holds, and `passing` the two that each step brings.
    For the gradient of q, `out` passes first. For those of k and v, `columns` pass with each step.
    """
    jobs, heads, group, team, height, width = sizes
    ONE_ROW_EACH: gl.constexpr = gl.BlockedLayout([1, WORDS], [32, 1], [4, 1], [1, 0])
    offsets = gl.arange(0, WALK.band, gl.SliceLayout(1, ONE_ROW_EACH))
    word = gl.arange(0, WORDS, gl.SliceLayout(0, ONE_ROW_EACH))[None, :]
    index, band_turn, turn = gl.program_id(0), 0, 0
    while index < jobs:
        job = locate(index, heads // team, height, width, WALK)
        leader, rows = job.head * team, job.top + offsets
        steps = 0
        for head in range(leader, leader + team):
            route = plan(mask, Band(job.batch, head, job.top, height, width), rows, WALK)
            steps += route.end - route.begin
        _start_band(feed, band_turn, held, job, leader // group if WALK.by_key else leader, steps)
        if out is not None:
            rings.fill(feed.first, turn, out, job.batch, leader, job.top)
            rings.mark_full(feed.first, turn)
            rings.fill(feed.second, turn, out, job.batch, leader, job.top + WALK.step)
            turn += 1

        for head in range(leader, leader + team):
            band = Band(job.batch, head, job.top, height, width)
            source_head = head if WALK.by_key else head // group
            route = plan(mask, band, rows, WALK)
            for position in range(route.begin, route.end):
                left, hidden = step_at(mask, band, route, position, WALK)
                slot = rings.slot_of(feed.first, turn)
                if columns is not None:
                    place = left + gl.arange(0, WALK.step, gl.BlockedLayout([1], [32], [4], [0]))
                    places = wide(job.batch * heads + head) * width + place
                    lse = gl.load(columns[0] + places, mask=place < width, other=0.0)
                    delta = gl.load(columns[1] + places, mask=place < width, other=0.0)
                words = gl.zeros([BAND, WORDS], gl.int32, ONE_ROW_EACH)
                if hidden != 0:
                    words = visible_words(mask, band, rows[:, None], word, left, hidden, WALK)
                rings.fill(feed.first, turn, passing[0], job.batch, source_head, left)
                rings.write_number(feed.partial, slot, hidden)
                if hidden != 0:
                    feed.words.index(slot).store(words >> bit_of(left % TILE))
                if columns is not None:
                    feed.columns.index(2 * slot).store(lse)
                    feed.columns.index(2 * slot + 1).store(delta)
                rings.mark_full(feed.first, turn)
                rings.fill(feed.second, turn, passing[1], job.batch, source_head, left)
                turn += 1
        band_turn += 1
        index = gl.num_programs(0) + gl.atomic_add(taken, 1, sem="relaxed")

    rings.wait_empty(feed.bands, band_turn)
    rings.write_number(feed.jobs, 4 * rings.slot_of(feed.bands, band_turn) + 3, -1)  # no more
    rings.mark_full(feed.bands, band_turn)


@jit
def _start_band(feed, turn, held, job, source_head, steps):
    rings.wait_empty(feed.bands, turn)
    slot = rings.slot_of(feed.bands, turn)
    numbers = job.batch, job.head, job.top, steps
    for index in gl.static_range(4):
        rings.write_number(feed.jobs, 4 * slot + index, numbers[index])
    sync_threads()
    full = feed.bands.full.index(slot)
    mbarrier.expect(full, len(held) * WORKERS * held[0].block_type.nbytes)
    for index in gl.static_range(len(held) * WORKERS):
        corner = [job.batch, source_head, job.top + index % WORKERS * ROWS, 0]
        copy_in(held[index // WORKERS], corner, full, rings.block(feed.bands, turn, index))
