"""Time sizes of labs/tiling/tuned.cu against cuBLAS, on this GPU. Prints a Markdown table."""

from dataclasses import astuple
from functools import partial
from typing import Annotated

import torch
import typer

from labs.kit.measure.stats import compare
from labs.tiling import tuned
from labs.tiling.bench import experiments, on_device
from labs.tiling.figures.charts import shape_name, teraflops

CANDIDATES = [
    tuned.Sizes(128, 128, 8, 8, 8, 2),
    tuned.Sizes(128, 128, 16, 8, 8, 2),
    tuned.Sizes(128, 256, 8, 8, 16, 1),
    tuned.Sizes(256, 128, 8, 16, 8, 1),
    tuned.Sizes(256, 128, 8, 8, 16, 1),
    tuned.Sizes(128, 128, 8, 16, 8, 2),
    tuned.Sizes(128, 128, 8, 8, 16, 2),
    tuned.Sizes(128, 128, 16, 16, 8, 2),
    tuned.Sizes(128, 128, 16, 8, 16, 2),
    tuned.Sizes(64, 128, 8, 8, 8, 4),
    tuned.Sizes(64, 64, 16, 8, 8, 6),
    tuned.Sizes(64, 64, 8, 4, 8, 4),
]


def main(sides: Annotated[list[int], typer.Argument(help="Of square matrices.")]) -> None:
    if not torch.cuda.is_available():
        raise typer.BadParameter("This needs an NVIDIA GPU.")
    on_device.full_precision()
    ours = {str(astuple(sizes)): partial(tuned.multiply_with, sizes) for sizes in CANDIDATES}
    kernels: dict[str, on_device.Function] = {"cuBLAS": torch.matmul, **ours}
    print("| Shape | Sizes | TFLOP/s | Of cuBLAS |\n|---|---|--:|--:|")
    for side in sides:
        peer, *rest = experiments.check_and_time(
            "tune", "warp_tiles", kernels, (side,) * 3, 4, calls=2
        )
        for each in (peer, *rest):
            ratio = compare(peer.seconds, each.seconds).ratio
            print(f"| {shape_name([side])} | {each.name} | {teraflops(each):.1f} | {ratio:.3f} |")


if __name__ == "__main__":
    typer.run(main)
