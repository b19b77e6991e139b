"""Two ceilings, and what they say about kernels, training and decoding."""

from functools import partial

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.formulas import shown
from labs.roofline import cases, judges, questions
from labs.roofline.figures import drawings


def _returned(case: Case, seen: Seen) -> dict[str, str]:
    pairs = zip(case.expected, seen["values"], strict=True)
    return {name.removeprefix("the ") or "returned": shown(value) for name, value in pairs}


def _kernels(case: Case, seen: Seen) -> dict[str, str]:
    return {"kernels": str(len(seen["kernels"])), "bytes": f"{judges.moved(seen['kernels']):,}"}


_formula = partial(Exercise, judge=judges.formula, counts=_returned, has_kernel=False)

EXERCISES = (
    _formula(
        name="counting",
        title="Count a matmul",
        question=questions.square_intensity,
        cases=cases.counting,
        hints=(
            "Count the work for one entry of the result, and then count the entries.",
            "An entry takes k multiplications and k additions. The matrices are m×k, k×n and m×n.",
            "`flops = 2 * m * n * k`, and `moved` is `size` times the elements of all three.",
        ),
        example=WrongAnswer("This answer counts only the two inputs.", " + m * n)", ")"),
    ),
    _formula(
        name="roof",
        title="Find the floor",
        question=questions.addition_time,
        cases=cases.roof,
        hints=(
            "Within one kernel, loading and computing go on at the same time.",
            "A kernel's bytes take `moved / bandwidth`. It is done when both of its jobs are.",
            "`total += max(flops / peak, moved / bandwidth)`",
        ),
        example=WrongAnswer(
            "This answer adds the two times.",
            "max(flops / peak, moved / bandwidth)",
            "flops / peak + moved / bandwidth",
        ),
    ),
    Exercise(
        name="ceilings",
        title="Measure the two ceilings",
        question=questions.copy_share,
        cases=cases.ceilings,
        judge=judges.ceilings,
        counts=lambda case, seen: {
            "bandwidth (simulated)": f"{seen['values'][0] / 1e12:.3g} TB/s",
            "peak (simulated)": f"{seen['values'][1] / 1e12:.3g} TFLOP/s",
        },
        hints=(
            "Each kernel must be limited by the ceiling that it measures, and by nothing else.",
            "The copy should be many times larger than the cache, and it moves each byte twice. "
            "The matmul should take far longer than a launch's 5 µs.",
            "Copy `2**28` floats and count `2 * x.nbytes`. Use `n = 8192` and "
            "`dtype=torch.float16`.",
        ),
        example=WrongAnswer(
            "This answer counts correctly, but copies only 16 MiB.", "2**28", "2**22"
        ),
    ),
    Exercise(
        name="fusion",
        title="Make fewer passes",
        question=questions.eager_bytes,
        cases=cases.fusion,
        judge=judges.fusion,
        budget=judges.few_passes,
        counts=_kernels,
        picture=drawings.learners_passes,
        has_kernel=False,
        hints=(
            "Each line is one tensor plus a multiple of another, which is what `alpha` is for.",
            "`alpha` scales the second operand. For `w`, that is the one you want. For `v`, put "
            "`grad` first, and send the result to `v` with `out=`.",
            "`torch.add(grad, v, alpha=momentum, out=v)` and `w.add_(v, alpha=-lr)`",
        ),
        example=WrongAnswer(
            "This answer works in place, and takes that to be the same as fusing.",
            "torch.add(grad, v, alpha=momentum, out=v)",
            "v.mul_(momentum).add_(grad)",
        ),
    ),
    Exercise(
        name="launches",
        title="Launch once for all",
        question=questions.break_even,
        cases=cases.launches,
        judge=judges.launches,
        budget=judges.few_kernels,
        counts=_kernels,
        has_kernel=False,
        hints=(
            "Given tensors with three axes, `@` does one matmul for each index of the first.",
            "`x @ w` is [layers, rows, n]. The bias needs an axis of length 1 where the rows are.",
            "`torch.relu(x @ w + bias[:, None, :])`",
        ),
        example=WrongAnswer("This answer adds the bias as it is.", "bias[:, None, :]", "bias"),
    ),
    _formula(
        name="attention",
        title="Count attention",
        question=questions.cache_time,
        cases=cases.attention,
        hints=(
            "Both matmuls have the same three sizes, in a different order.",
            "Each of the `heads` does both. Q and the output have `queries * heads * dim` "
            "numbers, and K and V have `keys * kv_heads * dim`.",
            "`flops = 4 * queries * keys * dim * heads`, and `moved` is 2 bytes times the numbers "
            "in all four tensors.",
        ),
        example=WrongAnswer(
            "This answer gives every query head keys of its own.", "keys * kv_heads", "keys * heads"
        ),
    ),
    _formula(
        name="training",
        title="Price a training run",
        question=questions.utilisation,
        cases=cases.training,
        hints=(
            "The time is the work, divided by the speed that is really achieved.",
            "The work is 6ND. Each chip achieves `peak * mfu`.",
            "`6 * parameters * tokens / (chips * peak * mfu) / DAY`",
        ),
        example=WrongAnswer(
            "This answer takes the backward pass to cost one matmul.", "6 * p", "4 * p"
        ),
    ),
    _formula(
        name="decoding",
        title="Find the speed of a batch",
        question=questions.single_stream,
        cases=cases.decoding,
        hints=(
            "Ask of each cost whether the batch shares it.",
            "The weights are read once for all. The 2N operations and the cache are for each "
            "sequence.",
            "`max(2 * parameters * batch / peak, 2 * parameters / bandwidth)`, and "
            "`batch * cache_bytes / bandwidth`.",
        ),
        example=WrongAnswer(
            "This answer reads one cache for the whole batch.", "batch * cache_bytes", "cache_bytes"
        ),
    ),
)
