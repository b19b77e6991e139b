"""Seven steps from a model cut into stages to a schedule with hardly any waiting."""

from functools import partial

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.kit.quantities import SHARE, show
from labs.pipeline import cases, judges, questions
from labs.pipeline.figures import drawings
from labs.pipeline.simulation import idle_share, most_held, simulate, total_time


def _messages(case: Case, seen: Seen) -> dict[str, str]:
    return {"messages": judges.traffic(seen)}


def _passes(case: Case, seen: Seen) -> dict[str, str]:
    return {"rows in each pass": " ".join(map(str, seen["rows"]))}


def _simulated(case: Case, seen: Seen) -> dict[str, str]:
    schedule = judges.schedule_of(seen)
    return {
        "ticks (simulated)": f"{total_time(simulate(schedule)):.4g}",
        "idle": show(idle_share(simulate(schedule)), SHARE),
        "held by each rank": " ".join(f"{held:.3g}" for held in most_held(schedule)),
    } | _messages(case, seen)


def _loads(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "layers in each stage": " ".join(str(len(run)) for run in seen["runs"]),
        "their times": " ".join(f"{sum(run):g}" for run in seen["runs"]),
    }


_schedule = partial(
    Exercise,
    cases=cases.plain,
    judge=judges.executed,
    counts=_simulated,
    picture=drawings.learners_schedule,
)

EXERCISES = (
    Exercise(
        name="stage",
        title="There and back",
        question=questions.busy_share,
        cases=cases.stage,
        judge=judges.stage,
        counts=_messages,
        explain=judges.explain_stage,
        hints=(
            "This rank's y is the next rank's x. So the gradient of its y is that rank's `x.grad`.",
            "Receive into a tensor shaped like `y`, and hand it to `y.backward`. Every rank but "
            "the first then sends `x.grad` on.",
            "`dist.recv(d_y, rank + 1)`, then `y.backward(d_y)`.",
        ),
        example=WrongAnswer(
            "This answer sends `x` back, where it should send its gradient.",
            "dist.send(x.grad,",
            "dist.send(x.detach(),",
        ),
    ),
    Exercise(
        name="accumulate",
        title="Cut the batch, keep the gradient",
        question=questions.more_microbatches,
        cases=cases.accumulate,
        judge=judges.accumulate,
        budget=judges.small_passes,
        counts=_passes,
        hints=(
            "The mean of a batch is a weighted mean of its microbatches' means.",
            "Scale each loss before `backward`. The microbatches can differ in size by a row.",
            "`(loss * len(x) / len(batch)).backward()`",
        ),
        example=WrongAnswer(
            "This answer divides by the number of microbatches.",
            "* len(x) / len(batch)",
            "/ microbatches",
        ),
    ),
    _schedule(
        name="gpipe",
        title="Fill the pipe",
        question=questions.idle_share,
        budget=judges.as_gpipe,
        hints=(
            "A rank can start microbatch 1 as soon as it has passed microbatch 0 on.",
            "Every rank has the same list: all the forward passes, and then all the backward ones.",
            '`[("F", i) for i in range(microbatches)]`, and the same again with "B".',
        ),
        example=WrongAnswer(
            "This answer has each rank start its backward passes with a different microbatch.",
            '("B", i)',
            '("B", (i + rank) % microbatches)',
        ),
    ),
    _schedule(
        name="one_f_one_b",
        title="One forward, one backward",
        question=questions.held_by_the_first,
        budget=judges.as_one_f_one_b,
        hints=(
            "The last rank can turn each microbatch straight round. Each rank before it must be "
            "one further ahead.",
            "Start with `stages - 1 - rank` forward passes, or all of them if there are fewer. "
            "Then, before each backward pass, do one more forward pass if any is left.",
            '`if i + ahead < microbatches: actions.append(("F", i + ahead))`, and then '
            '`actions.append(("B", i))`.',
        ),
        example=WrongAnswer(
            "This answer has the ranks the wrong way round: the last is furthest ahead.",
            "stages - 1 - rank",
            "rank",
        ),
    ),
    _schedule(
        name="interleaved",
        title="Go round twice",
        question=questions.bubble_over_ideal,
        cases=cases.interleaved,
        budget=judges.as_interleaved,
        explain=judges.explain_interleaved,
        hints=(
            "A microbatch takes `stages` slots to come round again. Fill them with other work.",
            "Take the microbatches in groups of `stages`. Put a whole group through one chunk, "
            "then through the next, and only then start another group.",
            "Three loops, from the outside in: `first in range(0, microbatches, stages)`, "
            "`chunk in chunks`, and `i in range(first, first + stages)`.",
        ),
        example=WrongAnswer(
            "This answer puts every microbatch through one chunk before it starts the next.",
            "range(0, microbatches, stages)\n        for chunk in chunks\n"
            "        for i in range(first, first + stages)",
            "[0]\n        for chunk in chunks\n        for i in range(microbatches)",
        ),
    ),
    _schedule(
        name="zero_bubble",
        title="Put off what can wait",
        question=questions.zero_bubble_time,
        budget=judges.as_zero_bubble,
        hints=(
            "Rank r finishes its Bs before the earlier ranks do, and has r "
            "microbatches' room to spare.",
            "Let each W trail its B by `rank` microbatches. Those that are left over go at the "
            "very end. There may be fewer microbatches than that.",
            '`if i >= behind: actions.append(("W", i - behind))`, where `behind = min(rank, '
            "microbatches)`.",
        ),
        example=WrongAnswer(
            "This answer puts each W off by one microbatch more than it need.",
            "min(rank, microbatches)",
            "min(rank + 1, microbatches)",
        ),
    ),
    Exercise(
        name="balance",
        title="Cut by time",
        question=questions.with_a_slow_stage,
        cases=cases.balance,
        judge=judges.balance,
        budget=judges.well_balanced,
        counts=_loads,
        picture=drawings.learners_cut,
        hints=(
            "A cut is a choice of `stages - 1` places among the gaps between layers.",
            "`combinations(range(1, len(times)), stages - 1)` gives every choice. Make "
            "the runs for "
            "each, and keep the one whose largest sum is least.",
            "`min(options, key=lambda runs: max(map(sum, runs)))`",
        ),
        example=WrongAnswer(
            "This answer looks for the cut whose longest stage has the fewest layers.",
            "map(sum, runs)",
            "map(len, runs)",
        ),
    ),
)
