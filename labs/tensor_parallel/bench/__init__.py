"""An MLP's forward and backward pass, split over the ranks and on one alone."""

from argparse import Namespace
from functools import partial

from labs.kit.measure.benchmarking import Part, Run
from labs.kit.measure.flags import rank_flags


def ranks_part(quick: bool, options: Namespace) -> Run:
    from labs.kit.measure.cluster import run_on_ranks  # imports torch
    from labs.tensor_parallel.bench import experiments

    return run_on_ranks(partial(experiments.run, quick), options, preferred=8)


PARTS = {
    "ranks": Part(
        ranks_part,
        needs=("torch",),
        timed_code=("tensor_parallel/solutions/backward.py",),
        book_platform="cpu",
        parser=partial(rank_flags, "tensor_parallel"),
    )
}
