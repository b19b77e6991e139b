"""Launches the Hopper kernel: its tiles, its slots and its blocks."""

import inspect
from functools import partial
from typing import Any, NamedTuple

import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from labs.double_buffering.hopper_kernel import kernel


class Plan(NamedTuple):
    rows: int  # in a tile
    slots: int  # for the input, and as many for the output; with 1, the kernel is serial
    blocks: int | None  # they deal the tiles out between them; None is a block for each tile


# The fastest plan has no pipeline of its own: each SM holds many small blocks, and runs one while
# the others wait for their copies. tools/tune_scale_shift.py times the alternatives.
CHOSEN = Plan(rows=6, slots=1, blocks=None)


@partial(jax.jit, static_argnums=1)
def scale_shift(x: jax.Array, plan: Plan) -> jax.Array:
    tiles = pl.cdiv(len(x), plan.rows)
    buffer = plgpu.SMEM((plan.slots, plan.rows, 128), x.dtype)
    loaded = plgpu.Barrier(num_barriers=plan.slots)
    # These two arguments were renamed in JAX 0.10.
    is_new = "out_type" in inspect.signature(plgpu.kernel).parameters
    out, scratch = ("out_type", "scratch_types") if is_new else ("out_shape", "scratch_shapes")
    types: dict[str, Any] = {
        out: jax.ShapeDtypeStruct(x.shape, x.dtype),
        scratch: [buffer, buffer, loaded],
    }
    grid = (min(plan.blocks or tiles, tiles),)
    return plgpu.kernel(kernel, grid=grid, grid_names=("block",), **types)(x)
