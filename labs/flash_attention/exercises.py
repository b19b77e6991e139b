"""Eight steps from three lines of PyTorch to a FlashAttention kernel and its backward pass."""

from functools import partial

from labs.flash_attention import cases, costs, kernel_judges, questions, softmax_judges
from labs.flash_attention.attention_checks import explain_attention, traffic
from labs.flash_attention.figures import drawings
from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.judging.kernel_traces import recount


def _largest_tensor(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "numbers in the largest tensor": f"{seen['largest']['elements']:,}",
        "in the whole score matrix": f"{len(case.inputs['q']) * len(case.inputs['k']):,}",
    }


def _first_row(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "first row's scores": " ".join(f"{each:.1f}" for each in case.inputs["scores"][0]),
        "its weights": " ".join(f"{each:.2f}" for each in seen["weights"][0]),
    }


def _state_size(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "scores taken in": str(case.inputs["scores"].size),
        "numbers in the state": str(sum(each.size for each in seen["states"][-1].values())),
    }


def _against_naive(case: Case, seen: Seen) -> dict[str, str]:
    (queries, dim), keys = case.inputs["q"].shape, len(case.inputs["k"])
    naive = costs.naive_traffic(queries, keys, dim)
    return traffic(case, seen) | {"moved by the three lines of PyTorch": f"{naive:,}"}


_in_pytorch = partial(Exercise, has_kernel=False, explain=softmax_judges.explain_maximum)
_in_triton = partial(Exercise, counts=traffic, explain=explain_attention, recount=recount)

EXERCISES = (
    _in_pytorch(
        name="chunks",
        title="A few queries at a time",
        question=questions.score_bytes,
        cases=cases.chunks,
        judge=softmax_judges.chunks,
        budget=softmax_judges.small_tensors,
        counts=_largest_tensor,
        hints=(
            "A row of `out` depends on one row of `q`, and on all of `k` and `v`.",
            "Loop over `range(0, len(q), chunk)`. Slice `q` and `out`, and leave `k` and `v` "
            "whole. A slice that runs past the end is simply shorter.",
            "`scores = q[top : top + chunk] @ k.T * scale`",
        ),
        example=WrongAnswer(
            "This answer slices the scores, after it has made them all.",
            "q[top : top + chunk] @ k.T * scale",
            "(q @ k.T)[top : top + chunk] * scale",
        ),
    ),
    _in_pytorch(
        name="stable_softmax",
        title="Subtract the peak",
        question=questions.largest_weight,
        cases=cases.stable_softmax,
        judge=softmax_judges.stable_softmax,
        counts=_first_row,
        hints=(
            "Adding one number to a whole row changes none of its weights.",
            "Find each row's maximum, and subtract it before `torch.exp`. It must be a column, "
            "[queries, 1], to line up with the rows.",
            "`peak = scores.amax(dim=1, keepdim=True)`",
        ),
        example=WrongAnswer(
            "This answer subtracts the maximum of the whole matrix. Nothing overflows.",
            "scores.amax(dim=1, keepdim=True)",
            "scores.max()",
        ),
    ),
    _in_pytorch(
        name="online_softmax",
        title="Take in one block",
        question=questions.newcomers_weight,
        cases=cases.online_softmax,
        judge=softmax_judges.online_softmax,
        counts=_state_size,
        hints=(
            "Everything in the old state is too large by one factor for each row.",
            "`torch.maximum` gives the new peak. The factor is `exp(peak - new_peak)`, and it "
            "multiplies the old `total` and the old `sums`, but not the new block.",
            "`sums = sums * shrink[:, None] + weights @ v`",
        ),
        example=WrongAnswer(
            "This answer shrinks the total, and forgets the sums.", "sums * shrink[:, None]", "sums"
        ),
    ),
    _in_triton(
        name="tiled_forward",
        title="Write FlashAttention",
        question=questions.speed_up,
        cases=cases.tiled_forward,
        judge=kernel_judges.forward,
        counts=_against_naive,
        picture=drawings.learners_walk,
        hints=(
            "The loop's body is the online softmax, line for line, with `tl` for `torch`.",
            "First replace the scores where `cols[None, :] >= keys` with −∞. Then find `new_peak`, "
            "`shrink` and `weights`, update `total` and `sums`, and set `peak`. Divide after the "
            "loop.",
            '`scores = tl.where(cols[None, :] < keys, scores, float("-inf"))`, and later '
            "`sums = sums * shrink[:, None] + tl.dot(weights.to(tl.float16), v)`.",
        ),
        example=WrongAnswer(
            "This answer trusts `other=0.0` to deal with the last block, as it did in a matmul.",
            '        scores = tl.where(cols[None, :] < keys, scores, float("-inf"))\n',
            "",
        ),
    ),
    _in_triton(
        name="traffic",
        title="Spend the room well",
        question=questions.numbers_moved,
        cases=cases.traffic,
        judge=kernel_judges.within_room,
        budget=kernel_judges.little_traffic,
        counts=_against_naive,
        picture=drawings.learners_traffic,
        hints=(
            "Only one side of the block appears in the formula for the traffic.",
            "Move the load of `q` above the loop. In the launcher, leave `block_k` at 16, and "
            "double `block_q` for as long as the doubled block still fits.",
            "`while 2 * block_q * (block_k + dim) <= room: block_q *= 2`",
        ),
        example=WrongAnswer(
            "This answer loads `q` once, and still spends the room on `block_k`.",
            "2 * block_q * (block_k + dim) <= room:\n        block_q",
            "block_q * (2 * block_k + dim) <= room:\n        block_k",
        ),
    ),
    _in_triton(
        name="grouped_heads",
        title="Share the keys",
        question=questions.shared_head,
        cases=cases.grouped_heads,
        judge=kernel_judges.grouped_heads,
        budget=kernel_judges.no_copies,
        explain=kernel_judges.explain_heads,
        hints=(
            "Several programs can read the same memory. Nothing needs to be repeated.",
            "Delete both copies. `k` then has `kv_heads` heads, so two things in `kv_offsets` "
            "change: how many heads there are, and which of them this program wants.",
            "`kv_head = head // (heads // kv_heads)`",
        ),
        example=WrongAnswer(
            "This answer picks the head with `%`. It stays in bounds, and it is right whenever "
            "there is one key/value head, or one for every query head.",
            "head // (heads // kv_heads)",
            "head % kv_heads",
        ),
    ),
    _in_triton(
        name="log_sum_exp",
        title="Keep one number for each row",
        question=questions.saved_bytes,
        cases=cases.log_sum_exp,
        judge=kernel_judges.log_sum_exp,
        hints=(
            "After the loop, `peak` and `total` are all that you need.",
            "`tl.log` is the natural logarithm. `lse` has one entry for each query, so its offsets "
            "are just `rows`, and the store needs the same mask as `out`'s.",
            "`tl.store(lse_ptr + rows, lse[:, None], rows < queries)`",
        ),
        example=WrongAnswer(
            "This answer forgets that the total is relative to the peak.",
            "peak + tl.log(total)",
            "tl.log(total)",
        ),
    ),
    _in_triton(
        name="backward",
        title="Make the weights again",
        question=questions.backward_ratio,
        cases=cases.backward,
        judge=kernel_judges.backward,
        hints=(
            "With `lse`, a block's weights need nothing from any other block.",
            "One line for each of P, dP, dS and dQ. `lse` and `delta` are already columns. The "
            "last product needs dS in fp16, and a factor of `scale`.",
            "`d_scores = weights * (tl.dot(d_out, v.T) - delta)`",
        ),
        example=WrongAnswer(
            "This answer treats the softmax as if each weight depended on its own score alone.",
            "(d_weights - delta)",
            "d_weights",
        ),
    ),
)
