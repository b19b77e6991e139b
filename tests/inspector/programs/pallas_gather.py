"""Prefetched indices choose the blocks to copy, and there are two outputs."""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(order_ref, x_hbm, y_ref, doubled_ref, tile, semaphore):
    copy = pltpu.make_async_copy(x_hbm.at[order_ref[pl.program_id(0)]], tile, semaphore)
    copy.start()
    copy.wait()
    y_ref[...] = tile[...]
    doubled_ref[...] = 2 * tile[...]


x = jnp.arange(4 * 8 * 128.0).reshape(4, 8, 128)
order = jnp.array([2, 0, 3])
block = pl.BlockSpec((None, 8, 128), lambda i, order: (i, 0, 0))
spec = pltpu.PrefetchScalarGridSpec(
    num_scalar_prefetch=1,
    grid=(3,),
    in_specs=[pl.BlockSpec(memory_space=pl.ANY)],
    out_specs=[block, block],
    scratch_shapes=[pltpu.VMEM((8, 128), x.dtype), pltpu.SemaphoreType.DMA],
)
shape = jax.ShapeDtypeStruct((3, 8, 128), x.dtype)
y, doubled = pl.pallas_call(kernel, [shape, shape], grid_spec=spec)(order, x)
assert (y == x[order]).all() and (doubled == 2 * y).all()
print("right")
