"""The chapter's worked example: the quickest ways to train Llama 3 70B on a cluster."""

from typing import Annotated

import typer

from labs.capstone import planning, ranking
from labs.kit.errors import UsageError, run_command
from labs.kit.quantities import GIB

SHOWN = 8


def main(
    gpus: int = 512,
    batch: Annotated[int, typer.Option(help="Sequences in a step, on all GPUs together.")] = 512,
    length: Annotated[int, typer.Option(help="Tokens in a sequence.")] = 8192,
    memory_gib: Annotated[float, typer.Option(help="What tensors may take on a GPU.")] = 72,
    inside_gbs: Annotated[float, typer.Option(help="GB/s within a machine of 8.")] = 450,
    between_gbs: Annotated[float, typer.Option(help="GB/s between machines.")] = 50,
) -> None:
    """List the plans that fit, by their modelled time for a step.

    The last column is the share of a step for which the slowest stage computes.
    """
    memory = memory_gib * GIB
    job = planning.Job(gpus, batch, length, memory, inside_gbs=inside_gbs, between_gbs=between_gbs)
    possible = ranking.possible(job)
    if not possible:
        raise UsageError(f"No plan uses exactly {gpus} GPUs and shares {batch} sequences evenly.")
    plans = ranking.fitting(job)
    if not plans:
        least = min(planning.memory_bytes(job, plan) for plan in possible) / GIB
        raise UsageError(
            f"No plan fits in {memory_gib:g} GiB. The smallest needs {least:,.1f} GiB."
        )
    print(f"Modelled: {len(plans)} of {len(possible)} plans fit.")
    print(f"{'data × tensor × pipeline':<28}{'step':>9}{'memory':>11}{'computing':>11}")
    for plan in plans[:SHOWN]:
        seconds = planning.step_seconds(job, plan)
        size = planning.memory_bytes(job, plan) / GIB
        busy = planning.step_parts(job, plan)["compute"] / seconds
        print(f"{ranking.named(plan):<28}{seconds:>7.2f} s{size:>7.1f} GiB{busy:>11.0%}")


if __name__ == "__main__":
    run_command(main)
