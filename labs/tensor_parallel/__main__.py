"""The chapter's worked example: a tiny MLP, split by hand."""

from typing import Annotated

import typer

from labs.kit.errors import UsageError, require_amounts, run_command
from labs.tensor_parallel import costs


def main(
    ranks: Annotated[int, typer.Option(min=1, max=64)] = 2,
    hidden: Annotated[
        int | None, typer.Option(min=1, max=4096, help="By default 2, or one for each rank.")
    ] = None,
    negate: Annotated[
        int | None, typer.Option(min=0, help="Negate this column of W1, to see what it changes.")
    ] = None,
    bandwidth_gbs: Annotated[float, typer.Option(help="For the modelled layer.")] = 450,
) -> None:
    """Split relu(x W1) W2 over some ranks, and model the time of a real layer on as many."""
    require_amounts(bandwidth_gbs=bandwidth_gbs, zero=False)
    w1, w2 = costs.worked_weights(hidden or max(ranks, 2))
    if negate is not None:
        if negate >= len(w2):
            raise UsageError(f"W1 has columns 0 to {len(w2) - 1}, and no column {negate}.")
        for row in w1:
            row[negate] *= -1
    partials = costs.partial_sums(costs.X, w1, w2, ranks)
    print(f"x = {costs.X}\nW1 = {w1}\nW2 = {w2}")
    for rank, partial in enumerate(partials):
        print(f"  rank {rank} has the partial sum {partial}")
    print(f"y = {costs.all_reduced(partials)}")
    compute, all_reduce = costs.forward_us(4096, 8192, 32768, ranks, 750, bandwidth_gbs)
    print(
        f"Modelled: 4,096 tokens through an MLP of 8,192 by 32,768 take {compute:,.0f} µs at "
        f"750 TFLOP/s, and {all_reduce:,.0f} µs to all-reduce at {bandwidth_gbs:g} GB/s."
    )


if __name__ == "__main__":
    run_command(main)
