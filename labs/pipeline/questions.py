"""The pipeline lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.pipeline import costs


def busy_share(draw: Draw) -> Derivable:
    stages = draw(4, 3, 5, 8, 10)
    return Derivable(
        f"A model is cut into {stages} equal stages, and one batch goes through them and back. For "
        "what share of the step is any one rank at work?",
        SHARE,
        1 / stages,
        f"There is one batch, and it is on one rank at a time: 1 / {stages} = "
        f"{show(1 / stages, SHARE)}.",
        mistakes=[(1 - 1 / stages, "That is the share for which it is idle.")],
    )


def many_over_few(record: Record) -> float | None:
    found = [record.select("microbatches", microbatches=count) for count in (8, 128)]
    return found[0][0].median / found[1][0].median if all(found) else None


def more_microbatches(draw: Draw) -> Empirical:
    model = costs.pipeline_cost(4, 128).utilization / costs.pipeline_cost(4, 8).utilization
    return Empirical(
        "Four CPU ranks train on a batch of 512 rows. How many times as fast is the step with 128 "
        "microbatches as with 8? We have no formula yet, so guess from the figure.",
        RATIO,
        model,
        "If a row always cost the same, the ranks would go from being busy for 8/11 "
        "of the step to "
        f"128/131, which is {show(model, RATIO)}. But a microbatch of 4 rows reads all the weights "
        "just as one of 64 does.",
        "ranks",
        many_over_few,
    )


def idle_share(draw: Draw) -> Derivable:
    stages, microbatches = draw(4, 6, 8), draw(12, 8, 16, 24)
    share = costs.bubble_over_total(stages, microbatches)
    return Derivable(
        f"{stages} equal stages run {microbatches} microbatches. For what share of the whole step "
        "is a rank idle?",
        SHARE,
        share,
        f"The step has {microbatches} + {stages - 1} = {microbatches + stages - 1} slots, and a "
        f"rank is idle in {stages - 1}: {show(share, SHARE)}.",
        mistakes=[
            (
                costs.bubble_over_ideal(stages, microbatches),
                "That is the bubble over the ideal time. The whole step has the bubble in it too.",
            ),
            (1 - share, "That is the share for which it is busy."),
        ],
    )


def held_by_the_first(draw: Draw) -> Derivable:
    stages, microbatches, each = draw(4, 6, 8), draw(32, 24, 64), draw(3, 2, 5)
    return Derivable(
        f"{stages} stages run {microbatches} microbatches. One microbatch leaves {each} GiB of "
        "activations on one stage. With 1F1B, what is the most that rank 0 holds?",
        BYTES,
        stages * each * 2**30,
        f"It starts {stages} microbatches before the first comes back, and then frees one for each "
        f"that it starts: {stages} × {each} = {stages * each} GiB. GPipe would hold "
        f"{microbatches * each} GiB.",
        mistakes=[
            (microbatches * each * 2**30, "That is GPipe."),
            (each * 2**30, "That is the last rank."),
            (
                (stages - 1) * each * 2**30,
                "It does one more forward pass before its first backward.",
            ),
        ],
    )


def bubble_over_ideal(draw: Draw) -> Derivable:
    stages, microbatches, chunks = draw(8, 4), draw(32, 16, 24), draw(2, 3, 4)
    share = costs.bubble_over_ideal(stages, microbatches, chunks)
    return Derivable(
        f"{stages} ranks run {microbatches} microbatches, with {chunks} chunks on each rank. What "
        "is the bubble, as a share of the ideal time?",
        SHARE,
        share,
        f"A rank works for {chunks} × {microbatches} short slots, and is idle for {stages - 1}: "
        f"{stages - 1} / {chunks * microbatches} = {show(share, SHARE)}.",
        mistakes=[
            (share * chunks, "That is with one chunk on each rank."),
            (costs.bubble_over_total(stages, microbatches, chunks), "That is over the total time."),
        ],
    )


def zero_bubble_time(draw: Draw) -> Derivable:
    stages, microbatches, each = draw(4, 6, 8), draw(8, 12, 16), draw(2, 3, 5)
    slots = 3 * microbatches + stages - 1
    return Derivable(
        f"{stages} stages run {microbatches} microbatches, and F, B and W take {each} "
        "ms each. With "
        "the Ws out of the way, what is the shortest that the step can possibly be? Think of the "
        "last rank.",
        TIME,
        slots * each / 1000,
        f"The last rank waits for {stages - 1} forward passes, and then has 3 × {microbatches} "
        f"things to do: {slots} × {each} ms = {slots * each} ms. 1F1B takes "
        f"{3 * (microbatches + stages - 1) * each} ms.",
        mistakes=[
            (3 * (microbatches + stages - 1) * each / 1000, "That is 1F1B."),
            (3 * microbatches * each / 1000, "The last rank cannot start at once."),
        ],
    )


def with_a_slow_stage(draw: Draw) -> Derivable:
    microbatches, slow = draw(12, 8, 16, 20), draw(3, 4, 5)
    total = 6 + slow * microbatches
    return Derivable(
        f"Three stages take 2 ms for a microbatch, and the last takes {slow} ms. How long do "
        f"{microbatches} microbatches take?",
        TIME,
        total / 1000,
        f"The first takes 2 + 2 + 2 + {slow} = {6 + slow} ms, and the other {microbatches - 1} "
        f"follow {slow} ms apart: {total} ms. With four stages of 2 ms, it is "
        f"{2 * (microbatches + 3)} ms.",
        mistakes=[
            (
                (6 + slow) / 4 * (microbatches + 3) / 1000,
                "The slowest sets the pace, not the mean.",
            ),
            (
                slow * (microbatches + 3) / 1000,
                "The other stages fill the pipe at their own speed.",
            ),
        ],
    )
