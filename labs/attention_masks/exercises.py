"""Eight steps from a mask that is a huge matrix to one that makes attention faster."""

from functools import partial

from labs.attention_masks import cases, kernel_judges, mask_judges, questions
from labs.attention_masks.figures import drawings
from labs.flash_attention.attention_checks import explain_attention, traffic
from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.judging.kernel_traces import accesses, recount


def _mask_size(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "scores": str(case.inputs["scores"].size),
        "bytes in the mask": str(case.inputs["mask"].size),
    }


def _kept(case: Case, seen: Seen) -> dict[str, str]:
    return {"keys that each query sees": " ".join(map(str, seen["masks"][0].sum(1)))}


def _blank_rows(case: Case, seen: Seen) -> dict[str, str]:
    out = seen["launches"][-1]["output"]
    return {"rows": str(len(out)), "rows of zeros": str((~out.any(1)).sum())}


def _states(case: Case, seen: Seen) -> dict[str, str]:
    states = seen["states"]
    return {name.lower(): str((states == each).sum()) for each, name in mask_judges.NAMES.items()}


def _span_size(case: Case, seen: Seen) -> dict[str, str]:
    length = case.inputs["length"]
    return {"numbers in the spans": f"{2 * length:,}", "in the matrix": f"{length**2:,}"}


def _steps(case: Case, seen: Seen) -> dict[str, str]:
    queries, keys = case.expected.shape
    every = -(-queries // kernel_judges.ROWS) * -(-keys // kernel_judges.COLUMNS)
    return {"steps": f"{len(accesses(seen, 'load', 'k'))} of {every}"} | traffic(case, seen)


def _mask_traffic(case: Case, seen: Seen) -> dict[str, str]:
    loaded = sum(access["bytes"] for access in accesses(seen, "load", "words"))
    return {"bytes of mask loaded": f"{loaded:,}", "as bools": f"{case.expected.size:,}"}


_in_pytorch = partial(Exercise, has_kernel=False)
_in_triton = partial(Exercise, explain=explain_attention, recount=recount)

EXERCISES = (
    _in_triton(
        name="broadcast",
        title="Repeat without copying",
        question=questions.dense_bytes,
        cases=cases.broadcast,
        judge=kernel_judges.broadcast,
        budget=kernel_judges.mask_not_copied,
        explain=kernel_judges.explain_strides,
        counts=_mask_size,
        hints=(
            "`expand` is free. It is `contiguous` that makes the copy.",
            "Drop `.contiguous()`. The launcher already passes the mask's four strides, so build "
            "`mask_offsets` from those.",
            "`mask_offsets = batch * by_batch + head * by_head + ...`, with two more terms.",
        ),
        example=WrongAnswer(
            "This answer assumes that a mask's keys are next to each other in memory.",
            "key * by_key",
            "key",
        ),
    ),
    _in_pytorch(
        name="causal",
        title="Line up the diagonal",
        question=questions.keys_seen,
        cases=cases.causal,
        judge=mask_judges.causal,
        counts=_kept,
        picture=drawings.learners_causal,
        hints=(
            "The queries are the last few tokens of the sequence, and the keys are all of it.",
            "The last query, `queries - 1`, must own the last key, `keys - 1`. Shift them all by "
            "the same amount.",
            "`own_key = query + keys - queries`",
        ),
        example=WrongAnswer(
            "This answer shifts by the right amount, in the wrong direction.",
            "keys - queries",
            "queries - keys",
        ),
    ),
    _in_triton(
        name="empty_rows",
        title="Survive an empty row",
        question=questions.rows_of_nan,
        cases=cases.empty_rows,
        judge=kernel_judges.empty_rows,
        counts=_blank_rows,
        hints=(
            "−∞ less any *finite* number is still −∞, and its exponential is a harmless 0.",
            "Leave the hidden scores at −∞, and start `peak` at a finite number below every real "
            "score. An empty row's sums are then 0, so divide them by anything but 0.",
            "`peak = tl.full((BLOCK_Q,), -3e38, tl.float32)`, and divide by "
            "`tl.where(total > 0, total, 1.0)`.",
        ),
        example=WrongAnswer(
            "This answer hides scores with −10⁹ in place of −∞, as much code does. It has no NaN.",
            'scores, float("-inf"))',
            "scores, -1e9)",
        ),
    ),
    _in_pytorch(
        name="sort_tiles",
        title="Sort the tiles of your own mask",
        question=questions.causal_tiles,
        cases=cases.sort_tiles,
        judge=mask_judges.sort_tiles,
        counts=_states,
        picture=drawings.learners_mask,
        hints=(
            "Two questions settle a tile: is all of it True, and is any of it?",
            "Slice `side` rows from `top` and `side` columns from `left`. At an edge the slice is "
            "simply smaller, which is what you want.",
            "`tile = mask[top : top + side, left : left + side]`, then `tile.all()` and "
            "`tile.any()`.",
        ),
        example=WrongAnswer(
            "This answer looks only at two corners of a tile to see if it is full. That works "
            "for a causal window.",
            "tile.all()",
            "tile[0, -1] and tile[-1, 0]",
        ),
    ),
    _in_triton(
        name="skip_tiles",
        title="Skip what is empty",
        question=questions.random_half,
        cases=cases.skip_tiles,
        judge=kernel_judges.skip_tiles,
        budget=kernel_judges.only_needed_tiles,
        explain=kernel_judges.explain_states,
        counts=_steps,
        picture=drawings.learners_visits,
        hints=(
            "`states` is a small matrix, with a row for each program and a column for each step.",
            "Load one number, with no mask: its row is `tl.program_id(0)`, and its column is "
            "`start // BLOCK_K`. Then compare it in the two `if`s.",
            "`state = tl.load(states_ptr + tl.program_id(0) * tiles_across + start // BLOCK_K)`",
        ),
        example=WrongAnswer(
            "This answer skips the empty tiles, and reads the mask of all the others.",
            "state == PARTIAL",
            "True",
        ),
    ),
    _in_pytorch(
        name="spans",
        title="Three masks with no matrix",
        question=questions.span_bytes,
        cases=cases.spans,
        judge=mask_judges.spans,
        budget=mask_judges.no_matrix,
        explain=mask_judges.explain_spans,
        counts=_span_size,
        picture=drawings.learners_spans,
        hints=(
            "In each function, only one of `first` and `stop` differs from the causal mask's.",
            "A window must not start before key 0: see `clamp`. A document starts at the sum of "
            "the sizes before it, and `repeat_interleave` gives that to each of its tokens.",
            "`(sizes.cumsum(0) - sizes).repeat_interleave(sizes)`",
        ),
        example=WrongAnswer(
            "This answer's window goes `size` keys back from the query.",
            "query - size + 1",
            "query - size",
        ),
    ),
    _in_triton(
        name="loop_bounds",
        title="Start late, stop early",
        question=questions.steps_in_a_window,
        cases=cases.loop_bounds,
        judge=kernel_judges.loop_bounds,
        budget=kernel_judges.no_idle_steps,
        counts=_steps,
        picture=drawings.learners_visits,
        hints=(
            "The loop must cover every row's span, and need cover nothing else.",
            "`tl.min` and `tl.max` with no axis give one number. But a row that sees nothing may "
            "have `first` = 0, and would drag `begin` down: give it `keys`, which cannot win.",
            "`begin = tl.min(tl.where(first < stop, first, keys))`",
        ),
        example=WrongAnswer(
            "This answer takes the least `first` of all the rows, even those that see nothing.",
            "tl.min(tl.where(first < stop, first, keys))",
            "tl.min(first)",
        ),
    ),
    _in_triton(
        name="bits",
        title="One bit for each score",
        question=questions.time_to_read,
        cases=cases.bits,
        judge=kernel_judges.bits,
        counts=_mask_traffic,
        hints=(
            "`1 << j` has only bit j set, and `word >> j` brings bit j down to the bottom.",
            "In `pack`, shift `runs` left by 0 to 31 along its last axis, and then add. In the "
            "kernel, shift `word` right by a row of 0 to 31, and keep the lowest bit.",
            "`seen = ((word >> tl.arange(0, 32)[None, :]) & 1) == 1`",
        ),
        example=WrongAnswer(
            "This answer shifts each key's bit down, and forgets the bits above it.",
            "((word >> tl.arange(0, 32)[None, :]) & 1) == 1",
            "(word >> tl.arange(0, 32)[None, :]) != 0",
        ),
    ),
)
