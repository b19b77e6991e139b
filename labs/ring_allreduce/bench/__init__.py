"""Ways to all-reduce, and data-parallel training steps, on real ranks."""

from argparse import Namespace
from functools import partial

from labs.kit.measure.benchmarking import Part, Run
from labs.kit.measure.flags import rank_flags
from labs.ring_allreduce.bench import tables


def ranks_part(quick: bool, options: Namespace) -> Run:
    from labs.kit.measure.cluster import run_on_ranks  # imports torch
    from labs.ring_allreduce.bench import experiments

    return run_on_ranks(partial(experiments.run, quick), options, preferred=8)


TIMED = ("all_reduce", "doubling", "overlap", "sharded")
PARTS = {
    "ranks": Part(
        ranks_part,
        needs=("torch",),
        timed_code=tuple(f"ring_allreduce/solutions/{name}.py" for name in TIMED),
        book_platform="cpu",
        parser=partial(rank_flags, "ring_allreduce"),
        report=tables.report,
    )
}
