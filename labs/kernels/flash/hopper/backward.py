"""The backward pass on Hopper: the portable pass's two kernels, fed by a loader."""

from labs.kernels.flash.hopper import ping_pong, rings, worker
from labs.kernels.flash.hopper.dialect import fence, gl, jit, mma_wait
from labs.kernels.flash.hopper.loader import Sources, load_jobs
from labs.kernels.flash.hopper.rings import LOWER, ROWS, UPPER
from labs.kernels.flash.hopper.worker import operand_layout, rows_layout, sums_layout
from labs.kernels.flash.rows import wide
from labs.kernels.flash.softmax import LN_2


@jit(do_not_specialize=["jobs", "heads", "group", "queries", "keys"])
def query_kernel(
    q,
    k,
    v,
    out,
    d_out,
    d_q,
    lse,
    delta,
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
    feed = rings.make_feed(q, 2, k, PLAN)
    sizes = jobs, heads, group, 1, queries, keys
    STEP: gl.constexpr = PLAN.step
    gl.warp_specialize(
        [
            (load_jobs, (feed, Sources((q, d_out), (k, v), out, None), mask, queue, sizes, WALK)),
            (
                sum_over_keys,
                (feed, d_q, lse, delta, queue.spoiled, scale, heads, queries, UPPER, STEP),
            ),
            (
                sum_over_keys,
                (feed, d_q, lse, delta, queue.spoiled, scale, heads, queries, LOWER, STEP),
            ),
        ],
        worker_num_warps=[4, 4],
        worker_num_regs=[PLAN.registers, PLAN.registers],
    )


@jit
def sum_over_keys(
    feed, d_q, lse, delta, spoiled, scale, heads, queries, WORKER: gl.constexpr, STEP: gl.constexpr
):
    DIM: gl.constexpr = d_q.block_shape[3]
    band_turn, turn = 0, 0
    batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)
    while steps >= 0:
        q_rows = worker.held(feed, band_turn, 0, WORKER)
        d_out_rows = worker.held(feed, band_turn, 1, WORKER)
        rows = top + gl.arange(0, ROWS, rows_layout(STEP))
        places = wide(batch * heads + head) * queries + rows
        row_lse = gl.load(lse + places, mask=rows < queries, other=0.0)[:, None]
        row_delta = _delta(d_out_rows, feed, turn, WORKER, STEP)
        gl.store(delta + places, row_delta, mask=rows < queries)
        turn += 1

        sums = gl.zeros([ROWS, DIM], gl.float32, sums_layout(DIM))
        if steps > 0:
            started = _start_both(q_rows, d_out_rows, feed, turn)
            d_scores = _d_scores(started, row_lse, row_delta, scale, feed, turn, WORKER, 0)
            operand = worker.as_operand(d_scores, feed.first)
            for _step in range(1, steps):
                # The next step's two products and this step's sums go to the tensor cores together.
                started = _start_both(q_rows, d_out_rows, feed, turn + 1)
                adding = worker.start_adding(operand, feed.first, turn, sums)
                d_scores = _d_scores(started, row_lse, row_delta, scale, feed, turn + 1, WORKER, 1)
                sums, d_scores, operand = mma_wait(0, [adding, d_scores, operand])
                rings.hand_back(feed.first, turn)
                operand = worker.as_operand(d_scores, feed.first)
                turn += 1
            sums = mma_wait(0, [worker.start_adding(operand, feed.first, turn, sums)])
            rings.hand_back(feed.first, turn)
            turn += 1

        results = (sums * (scale * LN_2),)
        worker.send_results(feed, band_turn, results, (d_q,), batch, head, top, WORKER)
        if top < queries:  # as in the forward pass
            worker.report_nan(spoiled, sums)
        worker.finish_job(feed, band_turn)
        band_turn += 1
        batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)


@jit
def _start_both(first_rows, second_rows, feed, turn):
    """The scores, and the gradient of the weights."""
    scores = worker.start_scores(first_rows, feed.first, turn)
    return scores, worker.start_scores(second_rows, feed.second, turn)


@jit
def _d_scores(started, lse, delta, scale, feed, turn, WORKER: gl.constexpr, LATER: gl.constexpr):
    """LATER more products have been started since these two, and need not be waited for."""
    scores = worker.hide(mma_wait(LATER + 1, [started[0]]), feed, turn, WORKER)
    d_weights, weights = mma_wait(LATER, [started[1], gl.exp2(scores * scale - lse)])
    rings.hand_back(feed.second, turn)
    return weights * (d_weights - delta[:, None])


@jit
def _delta(d_out_rows, feed, turn, WORKER: gl.constexpr, STEP: gl.constexpr):
    """Each row's out · d_out. Shared memory is full, so `out` arrives in the place of a step."""
    rings.wait_full(feed.first, turn)
    rings.wait_full(feed.second, turn)
    if WORKER * ROWS < STEP:
        out_rows = rings.matrix(feed.first, turn).slice(WORKER * ROWS, ROWS)
    else:
        out_rows = rings.matrix(feed.second, turn)
    LAYOUT: gl.constexpr = operand_layout(STEP)
    products = out_rows.load(LAYOUT).to(gl.float32) * d_out_rows.load(LAYOUT).to(gl.float32)
    fence()  # a barrier alone does not stop the copy engine from overtaking these reads
    rings.hand_back(feed.first, turn)
    rings.hand_back(feed.second, turn)
    return gl.convert_layout(gl.sum(products, 1), rows_layout(STEP))


@jit(do_not_specialize=["jobs", "heads", "group", "team", "queries", "keys"])
def key_kernel(
    q,
    k,
    v,
    d_out,
    d_k,
    d_v,
    lse,
    delta,
    mask,
    queue,
    scale,
    jobs,
    heads,
    group,
    team,
    queries,
    keys,
    WALK: gl.constexpr,
    PLAN: gl.constexpr,
):
    feed = rings.make_feed(k, 2, q, PLAN)
    sizes = jobs, heads, group, team, keys, queries
    STEP: gl.constexpr = PLAN.step
    gl.warp_specialize(
        [
            (
                load_jobs,
                (feed, Sources((k, v), (q, d_out), None, (lse, delta)), mask, queue, sizes, WALK),
            ),
            (sum_over_queries, (feed, d_k, d_v, queue.spoiled, scale, UPPER, STEP)),
            (sum_over_queries, (feed, d_k, d_v, queue.spoiled, scale, LOWER, STEP)),
        ],
        worker_num_warps=[4, 4],
        worker_num_regs=[PLAN.registers, PLAN.registers],
    )


@jit
def sum_over_queries(feed, d_k, d_v, spoiled, scale, WORKER: gl.constexpr, STEP: gl.constexpr):
    """Two sets of sums leave no registers for starting the next step early.

    So the overlap must come from the other worker, which ping-pong holds half a step behind.
    """
    DIM: gl.constexpr = d_k.block_shape[3]
    COLUMNS: gl.constexpr = gl.SliceLayout(0, sums_layout(STEP))
    band_turn, turn = 0, 0
    ping_pong.begin(WORKER)
    batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)
    while steps >= 0:
        k_rows = worker.held(feed, band_turn, 0, WORKER)
        v_rows = worker.held(feed, band_turn, 1, WORKER)
        k_sums = gl.zeros([ROWS, DIM], gl.float32, sums_layout(DIM))
        v_sums = gl.zeros([ROWS, DIM], gl.float32, sums_layout(DIM))
        for _step in range(steps):
            ping_pong.take(WORKER)
            started = _start_both(k_rows, v_rows, feed, turn)
            slot = rings.slot_of(feed.first, turn)
            lse = feed.columns.index(2 * slot).load(COLUMNS)[None, :]
            scores = worker.hide(mma_wait(1, [started[0]]), feed, turn, WORKER)
            d_weights = mma_wait(0, [started[1]])
            ping_pong.give(WORKER)
            weights = gl.exp2(scores * scale - lse)
            delta = feed.columns.index(2 * slot + 1).load(COLUMNS)[None, :]
            k_operand = worker.as_operand(weights * (d_weights - delta), feed.first)
            v_operand = worker.as_operand(weights, feed.second)
            v_adding = worker.start_adding(v_operand, feed.second, turn, v_sums)
            k_adding = worker.start_adding(k_operand, feed.first, turn, k_sums)
            v_sums = mma_wait(1, [v_adding])
            rings.hand_back(feed.second, turn)
            k_sums = mma_wait(0, [k_adding])
            rings.hand_back(feed.first, turn)
            turn += 1

        results = k_sums * (scale * LN_2), v_sums
        worker.send_results(feed, band_turn, results, (d_k, d_v), batch, head, top, WORKER)
        worker.report_nan(spoiled, k_sums)
        worker.finish_job(feed, band_turn)
        band_turn += 1
        batch, head, top, steps = worker.take_job(feed, band_turn, WORKER)
    ping_pong.end(WORKER)
