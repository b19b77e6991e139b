"""The same two contenders in JAX, where each jitted function becomes one kernel."""

import jax

_double = jax.jit(lambda x: 2 * x)
_increment = jax.jit(lambda x: x + 1)


def two_kernels(x: jax.Array) -> jax.Array:
    return _increment(_double(x))


@jax.jit
def one_kernel(x: jax.Array) -> jax.Array:
    return 2 * x + 1
