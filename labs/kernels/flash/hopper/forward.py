"""The forward pass on Hopper. The sums are those of the portable kernel, in another order."""

from labs.kernels.flash.hopper import rings, worker
from labs.kernels.flash.hopper.dialect import gl, jit, mma_wait
from labs.kernels.flash.hopper.loader import Sources, load_jobs
from labs.kernels.flash.hopper.rings import LOWER, ROWS, UPPER
from labs.kernels.flash.hopper.worker import rows_layout, sums_layout
from labs.kernels.flash.rows import wide
from labs.kernels.flash.softmax import LOWEST, log_sum_exp, share_of


@jit(do_not_specialize=["jobs", "heads", "group", "queries", "keys"])
def forward_kernel(
    q,
    k,
    v,
    out,
    lse,
    mask,
    queue,
    scale,
    jobs,
    heads,
    group,
    queries,
    keys,
    WALK: gl.constexpr,
    PLAN: gl.constexpr,
):
    feed = rings.make_feed(q, 1, k, PLAN)
    sizes = jobs, heads, group, 1, queries, keys
    STEP: gl.constexpr = PLAN.step
    gl.warp_specialize(
        [
            (load_jobs, (feed, Sources((q,), (k, v), None, None), mask, queue, sizes, WALK)),
            (attend, (feed, out, lse, queue.spoiled, scale, heads, queries, UPPER, STEP)),
            (attend, (feed, out, lse, queue.spoiled, scale, heads, queries, LOWER, STEP)),
        ],
        worker_num_warps=[4, 4],
        worker_num_regs=[PLAN.registers, PLAN.registers],
    )


@jit
def attend(
    feed, out, lse, spoiled, scale, heads, queries, WORKER: gl.constexpr, STEP: gl.constexpr
):
    DIM: gl.constexpr = out.block_shape[3]
    band_turn, turn = 0, 0
    batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)
    while steps >= 0:
        q_rows = worker.held(feed, band_turn, 0, WORKER)
        peak = gl.full([ROWS], LOWEST, gl.float32, rows_layout(STEP))
        total = gl.zeros_like(peak)
        sums = gl.zeros([ROWS, DIM], gl.float32, sums_layout(DIM))
        if steps > 0:
            scores = mma_wait(0, [worker.start_scores(q_rows, feed.first, turn)])
            weights, peak, total, _ = _softmax(scores, peak, total, scale, feed, turn, WORKER)
            operand = worker.as_operand(weights, feed.second)
            for _step in range(1, steps):
                # The next step's scores and this step's sums go to the tensor cores together.
                started = worker.start_scores(q_rows, feed.first, turn + 1)
                rings.wait_full(feed.second, turn)
                adding = worker.start_adding(operand, feed.second, turn, sums)
                weights, peak, total, shrink = _softmax(
                    mma_wait(1, [started]), peak, total, scale, feed, turn + 1, WORKER
                )
                sums, weights, operand = mma_wait(0, [adding, weights, operand])
                rings.hand_back(feed.second, turn)
                operand = worker.as_operand(weights, feed.second)
                sums *= gl.convert_layout(shrink, rows_layout(DIM))[:, None]
                turn += 1
            rings.wait_full(feed.second, turn)
            sums = mma_wait(0, [worker.start_adding(operand, feed.second, turn, sums)])
            rings.hand_back(feed.second, turn)
            turn += 1

        sums *= gl.convert_layout(share_of(total), rows_layout(DIM))[:, None]
        worker.send_results(feed, band_turn, (sums,), (out,), batch, head, top, WORKER)
        if top < queries:  # as a branch, this stays behind the copy, and hides in its wait
            rows = top + gl.arange(0, ROWS, rows_layout(STEP))
            places = wide(batch * heads + head) * queries + rows
            gl.store(lse + places, log_sum_exp(peak, total), mask=rows < queries)
            worker.report_nan(spoiled, sums)
        worker.finish_job(feed, band_turn)
        band_turn += 1
        batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)


@jit
def _softmax(scores, peak, total, scale, feed, turn, WORKER: gl.constexpr):
    scores = worker.hide(scores, feed, turn, WORKER)
    rings.hand_back(feed.first, turn)
    new_peak = gl.maximum(peak, gl.max(scores, 1) * scale)
    weights = gl.exp2(scores * scale - new_peak[:, None])
    shrink = gl.exp2(peak - new_peak)
    return weights, new_peak, total * shrink + gl.sum(weights, 1), shrink
