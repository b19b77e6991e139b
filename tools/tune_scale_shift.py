"""Time plans for the Hopper kernel behind `scale_shift` beside XLA, to choose `hopper.CHOSEN`."""

import itertools
import sys
from functools import partial
from typing import Annotated

import jax
import typer

from labs.double_buffering import hopper
from labs.double_buffering.bench import experiments
from labs.double_buffering.dispatch import why_interpreted
from labs.kit.quantities import MIB
from labs.triton_matmul.tiles import SHARED_LIMIT


def plans(sms: int) -> list[hopper.Plan]:
    found = [hopper.Plan(rows, 1, None) for rows in (2, 4, 6, 8, 16, 32, 64)]
    for rows, slots, per_sm in itertools.product((8, 16, 32, 64), (2, 4), (1, 2, 4, 32)):
        if 2 * slots * rows * experiments.ROW_BYTES < SHARED_LIMIT:
            found.append(hopper.Plan(rows, slots, per_sm * sms))
    return found


def main(mib: Annotated[int, typer.Option(min=1, help="The size of x.")] = 1024) -> None:
    device = jax.devices()[0]
    if device.platform != "gpu" or why_interpreted(device):
        sys.exit("This needs a Hopper GPU.")
    for plan in plans(device.core_count):
        kernel = partial(hopper.scale_shift, plan=plan)
        timed = experiments.check_and_time("tuning", {"Pallas": (kernel, {})}, mib * MIB, rounds=2)
        peer, own = [series.median for series in timed]
        print(f"{plan}: {1e6 * own:.1f} µs, {peer / own:.3f} of XLA's speed", flush=True)


if __name__ == "__main__":
    typer.run(main)
