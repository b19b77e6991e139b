"""The ladder beside cuBLAS, and a sweep of k from 1 to 1023."""

import statistics
from argparse import ArgumentParser, Namespace
from pathlib import Path

from labs.kit.measure.benchmarking import Part, Run
from labs.kit.measure.flags import Flags, count
from labs.kit.measure.records import Record

# Both divide 1022, and so end on 1023.
K_STEP = 7
QUICK_K_STEP = 146


def ladder_part(quick: bool) -> Run:
    from labs.tiling.bench import experiments  # imports torch

    return experiments.ladder(quick)


def sweep_part(quick: bool, flags: Namespace) -> Run:
    from labs.tiling.bench import experiments

    step = flags.k_step or (QUICK_K_STEP if quick else K_STEP)
    return experiments.sweep(sorted({*range(1, 1024, step), 1023}))


def sweep_flags() -> ArgumentParser:
    flags = Flags("tiling", "This lab's own flag. With it, only the sweep runs.")
    flags.add_argument("--k-step", type=count, metavar="N", help=f"default: {K_STEP}")
    return flags


def time_saved(record: Record, untiled: str) -> float:
    """The mean over the sweep of the share of that kernel's time which shared tiles save."""
    before = record.select("sweep", name=untiled)
    after = record.select("sweep", name="shared_tiles")
    return statistics.mean(1 - b.median / a.median for a, b in zip(before, after, strict=True))


def sweep_report(record: Record, path: Path) -> str:
    if record.platform == "cpu":
        return "With no GPU, only torch.matmul was timed: an emulated kernel has no time."
    return (
        f"On average, tiling saves {time_saved(record, 'naive'):.0%} of the naive kernel's time, "
        f"and {time_saved(record, 'coalesced'):.0%} of the coalesced kernel's."
    )


_SWEPT = ("naive", "coalesced", "shared_tiles", "half_tiles")
PARTS = {
    "ladder": Part(
        ladder_part,
        needs=("torch",),
        timed_code=("tiling/solutions/*.cu", "tiling/starters/bank_conflicts.cu", "tiling/tuned.*"),
    ),
    "sweep": Part(
        sweep_part,
        needs=("torch",),
        timed_code=tuple(f"tiling/solutions/{name}.cu" for name in _SWEPT),
        parser=sweep_flags,
        report=sweep_report,
    ),
}
