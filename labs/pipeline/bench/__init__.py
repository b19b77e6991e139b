"""The four schedules on real ranks, and one batch in more and more microbatches."""

from argparse import Namespace
from functools import partial

from labs.kit.measure.benchmarking import Part, Run
from labs.kit.measure.flags import rank_flags


def ranks_part(quick: bool, options: Namespace) -> Run:
    from labs.kit.measure.cluster import run_on_ranks  # imports torch
    from labs.pipeline.bench import experiments

    return run_on_ranks(partial(experiments.run, quick), options, preferred=4)


SCHEDULES = ("gpipe", "one_f_one_b", "interleaved", "zero_bubble")
PARTS = {
    "ranks": Part(
        ranks_part,
        needs=("torch",),
        timed_code=("pipeline/execution.py", *(f"pipeline/solutions/{n}.py" for n in SCHEDULES)),
        book_platform="cpu",
        parser=partial(rank_flags, "pipeline"),
    )
}
