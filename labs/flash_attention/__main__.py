"""The chapter's worked example: what one layer's attention costs, with the scores and without."""

from typing import Annotated

import typer

from labs.flash_attention import costs
from labs.flash_attention.operations import operations
from labs.kit.quantities import BYTES, TIME, show

Size = Annotated[int, typer.Option(min=1)]


def main(length: Size = 8192, heads: Size = 32, dim: Size = 128, block_q: Size = 128) -> None:
    """Work out the memory, traffic and time of attention over one sequence, in fp16."""
    work = operations(1, length, heads, dim)
    naive = heads * costs.naive_traffic(length, length, dim)
    flash = heads * costs.flash_traffic(length, length, dim, block_q)
    moved = {
        "three lines of PyTorch": naive,
        "tiled, with no cache": flash,
        "tiled, k and v in L2": heads * 4 * length * dim,
    }
    print(f"Modelled for an H100: {length:,} tokens, {heads} heads of size {dim}")
    print(f"  {'the scores':<24}{show(heads * length**2 * costs.ELEMENT_BYTES, BYTES)}")
    print(f"  {'the arithmetic alone':<24}{show(costs.seconds(work, 0), TIME)}")
    for name, elements in moved.items():
        size = elements * costs.ELEMENT_BYTES
        time = costs.seconds(work, elements)
        print(f"  {name:<24}{show(time, TIME)}, moving {show(size, BYTES)}")


if __name__ == "__main__":
    typer.run(main)
