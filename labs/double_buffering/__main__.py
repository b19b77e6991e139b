"""The chapter's worked example: what the cost model says of one pipeline on a TPU v4."""

from typing import Annotated

import typer

from labs.double_buffering import cost
from labs.double_buffering.cost import Pipeline
from labs.double_buffering.limits import VMEM_BYTES
from labs.kit.errors import UsageError, run_command
from labs.kit.quantities import BYTES, KIB, SHARE, TIME, show


def main(
    rows: Annotated[int, typer.Option(min=8, help="In a tile of f32[32768,128].")] = 512,
    slots: Annotated[int, typer.Option(min=1, max=64, help="On each side; 1 is serial.")] = 2,
    compute: Annotated[
        int | None, typer.Option(min=0, help="Cycles for each tile. By default, those of 2x + 1.")
    ] = None,
) -> None:
    """Model the time of a pipeline, beside that of the serial loop with the same tiles."""
    if rows % 8 or 32768 % rows:
        raise UsageError(f"--rows must be a multiple of 8 that divides 32,768, and {rows} is not.")
    kib = rows // 2
    needed = 2 * slots * kib
    if needed > VMEM_BYTES / KIB:
        raise UsageError(
            f"{2 * slots} buffers of {show(kib * KIB, BYTES)} take {show(needed * KIB, BYTES)}, "
            "and a v4 has 16 MiB of VMEM. Use fewer rows or fewer slots."
        )
    print(f"Modelled for a TPU v4, with {32768 // rows:,} tiles of {show(kib * KIB, BYTES)}")
    for count in sorted({1, slots}):
        cycles = cost.cycles(Pipeline(kib, count, count), compute=compute)
        name = f"{count} slots" if count > 1 else "serial"
        print(
            f"  {name:<9}{cycles:>10,.0f} cycles  "
            f"{show(cycles / cost.CYCLES_PER_SECOND, TIME):>8}  "
            f"{show(cost.least_cycles() / cycles, SHARE)} of the bandwidth"
        )


if __name__ == "__main__":
    run_command(main)
