import functools

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(x_ref, w_ref, y_ref, sums_ref, *, steps):
    @pl.when(pl.program_id(2) == 0)
    def _():
        sums_ref[...] = jnp.zeros_like(sums_ref)

    sums_ref[...] += jnp.dot(x_ref[...], w_ref[...], preferred_element_type=jnp.float32)

    @pl.when(pl.program_id(2) == steps - 1)
    def _():
        y_ref[...] = sums_ref[...].astype(y_ref.dtype)


@jax.jit
def matmul(x, w):
    return pl.pallas_call(
        functools.partial(kernel, steps=3),
        out_shape=jax.ShapeDtypeStruct((256, 256), x.dtype),
        grid=(2, 2, 3),
        in_specs=[
            pl.BlockSpec((128, 128), lambda i, j, k: (i, k)),
            pl.BlockSpec((128, 128), lambda i, j, k: (k, j)),
        ],
        out_specs=pl.BlockSpec((128, 128), lambda i, j, k: (i, j)),
        scratch_shapes=[pltpu.VMEM((128, 128), jnp.float32)],
    )(x, w)


x = jax.random.normal(jax.random.key(0), (256, 384), jnp.bfloat16)
assert jnp.allclose(matmul(x, x.T), x @ x.T, atol=0.1, rtol=0.02)
print("right")
