"""The chapter's worked example: what each rung of the ladder loads, and how full it keeps an SM."""

from typing import Annotated

import typer

from labs.kit.quantities import KIB, SHARE, show
from labs.tiling import occupancy
from labs.tiling.launches import RUNGS

Size = Annotated[int, typer.Option(min=1)]


def main(
    m: Size = 4096,
    n: Size = 4096,
    k: Size = 4096,
    threads: Annotated[int, typer.Option(min=1, max=1024, help="In a block.")] = 256,
    registers: Annotated[int, typer.Option(min=1, max=255, help="For each thread.")] = 128,
    shared_kib: Annotated[int, typer.Option(min=0, help="For each block.")] = 16,
) -> None:
    """Work out each rung's loads from global memory, and the occupancy of one kind of block."""
    print(f"Modelled for {m}×{n}×{k}\n  {'rung':<16}{'elements loaded':>18}{'FLOP per byte':>15}")
    for name, launch in RUNGS.items():
        print(f"  {name:<16}{launch.loads(m, n, k):>18,}{launch.flops_per_byte(m, n, k):>15.2f}")
    block = (threads, registers, shared_kib * KIB)
    fits = occupancy.blocks_that_fit(*block)
    limit = min(fits, key=fits.__getitem__)
    print(
        f"Blocks on one SM of an H100: {fits[limit]}, limited by its {limit}. "
        f"Occupancy: {show(occupancy.share(*block), SHARE)}."
    )


if __name__ == "__main__":
    typer.run(main)
