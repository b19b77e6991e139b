"""Seven steps from a matrix cut in two to a transformer block that trains on many ranks."""

from functools import partial

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.rank_checks import calls_made, explain_ranks
from labs.tensor_parallel import cases, judges, questions
from labs.tensor_parallel.figures import drawings


def _weights_kept(case: Case, seen: Seen) -> dict[str, str]:
    whole = case.inputs["w1"].size + case.inputs["w2"].size
    return {"weights on each rank": f"{sum(each.size for each in seen['shards'][0])} of {whole}"}


def _heads_kept(case: Case, seen: Seen) -> dict[str, str]:
    dim, wk = case.inputs["dim"], case.inputs["weights"][1]
    kept = [judges.places(own["pieces"][1], wk)[0] // dim for own in seen["ranks"]]
    return {"each rank's first key head": " ".join(map(str, kept))} | calls_made(case, seen)


_exercise = partial(Exercise, counts=calls_made, explain=explain_ranks)

EXERCISES = (
    _exercise(
        name="split",
        title="Deal out the hidden units",
        question=questions.weights_on_a_rank,
        cases=cases.split,
        judge=judges.split,
        explain=judges.explain_split,
        counts=_weights_kept,
        picture=drawings.learners_shards,
        hints=(
            "Hidden unit j is column j of `w1` and row j of `w2`.",
            "Each rank gets `hidden // ranks` units, starting at `rank` times that. Use one slice "
            "on the second axis of `w1`, and on the first of `w2`.",
            "`mine = slice(rank * size, (rank + 1) * size)`, and then `w1[:, mine], w2[mine]`.",
        ),
        example=WrongAnswer(
            "This answer starts each rank's share at `rank`, and not at `rank * size`.",
            "rank * size, (rank + 1) * size",
            "rank, rank + size",
        ),
    ),
    _exercise(
        name="mlp",
        title="One all-reduce",
        question=questions.changed_output,
        cases=cases.mlp,
        judge=judges.mlp,
        budget=judges.one_all_reduce,
        hints=(
            "On its own shards, a rank runs an ordinary MLP.",
            "`dist.all_reduce` works in place and returns nothing, so give it a line of its own.",
            "`y = (x @ w1).relu() @ w2`, and then `dist.all_reduce(y)`.",
        ),
        example=WrongAnswer(
            "This answer moves the ReLU to after the sum.",
            "(x @ w1).relu() @ w2\n    dist.all_reduce(y)\n    return y",
            "x @ w1 @ w2\n    dist.all_reduce(y)\n    return y.relu()",
        ),
    ),
    _exercise(
        name="bias",
        title="Two biases, two places",
        question=questions.with_a_bias,
        cases=cases.bias,
        judge=judges.bias,
        explain=judges.explain_bias,
        budget=judges.one_all_reduce,
        hints=(
            "`b1` has an entry for each hidden unit. `b2` has one for each entry of the output.",
            "Slice `b1` as `w1` was sliced, and add it inside the ReLU. Add `b2` to the finished "
            "sum.",
            "`b1[rank * size : (rank + 1) * size]`, and `return y + b2`.",
        ),
        example=WrongAnswer(
            "This answer adds `b2` just where an `nn.Linear` would.",
            "hidden @ w2\n    dist.all_reduce(y)\n    return y + b2",
            "hidden @ w2 + b2\n    dist.all_reduce(y)\n    return y",
        ),
    ),
    _exercise(
        name="gated",
        title="Keep each gate with its unit",
        question=questions.bytes_all_reduced,
        cases=cases.gated,
        judge=judges.gated,
        explain=judges.explain_gated,
        budget=judges.one_all_reduce,
        hints=(
            "A rank's shard must look like a small `gate_up`: its gates, and then its ups.",
            "Cut `gate_up` into its two matrices. Take this rank's columns of each, and join those "
            "with `torch.cat`.",
            "`torch.cat([gate.chunk(ranks, dim=1)[rank], up.chunk(ranks, dim=1)[rank]], dim=1)`",
        ),
        example=WrongAnswer(
            "This answer joins the two halves in the other order.",
            "gate, up = gate_up",
            "up, gate = gate_up",
        ),
    ),
    _exercise(
        name="heads",
        title="Split attention by heads",
        question=questions.cache_on_a_rank,
        cases=cases.heads,
        judge=judges.heads,
        budget=judges.only_own_heads,
        counts=_heads_kept,
        hints=(
            "`wk` can be cut into at most `kv_heads` pieces.",
            "Cut it into `min(ranks, kv_heads)`. If that is fewer than the ranks, neighbouring "
            "ranks take the same piece, just as neighbouring query heads share.",
            "`piece = rank * pieces // ranks`",
        ),
        example=WrongAnswer(
            "This answer cuts `wk` and `wv` just as it cuts `wq`.",
            "min(ranks, kv_heads)",
            "ranks",
        ),
    ),
    _exercise(
        name="backward",
        title="Mirror it for the gradients",
        question=questions.speed_up,
        cases=cases.backward,
        judge=judges.backward,
        budget=judges.one_each_way,
        hints=(
            "The gradient of a copy is a sum, and the gradient of a sum is a copy.",
            "`Enter` hands one x to every rank, so their gradients must be added. `Leave` adds, so "
            "each rank just takes the gradient that it already has.",
            "In `Enter.backward`, `return summed(d_x)`.",
        ),
        example=WrongAnswer(
            "This answer all-reduces in both backward functions, to be safe.",
            "return d_y",
            "return summed(d_y)",
        ),
    ),
    _exercise(
        name="sequence",
        title="Split the tokens, too",
        question=questions.saved_on_a_rank,
        cases=cases.sequence,
        judge=judges.sequence,
        budget=judges.two_halves,
        hints=(
            "Open the all-reduce into its two halves, and put one at each end of the MLP.",
            "All-gather `normed` into a list, and `torch.cat` it. Afterwards, reduce-scatter the "
            "partial sum's blocks of rows into a tensor shaped like `x`.",
            "`dist.reduce_scatter(y, list(partial.chunk(ranks)))`",
        ),
        example=WrongAnswer(
            "This answer gathers the tokens, all-reduces, and then keeps its own.",
            "dist.reduce_scatter(y, list(partial.chunk(ranks)))",
            "dist.all_reduce(partial)\n    y = partial.chunk(ranks)[dist.get_rank()]",
        ),
    ),
)
