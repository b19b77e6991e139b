"""`scale_shift`, which picks the kernel for the device. JAX is imported at the first call."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from labs.double_buffering.libtpu import advice_if_too_old
from labs.kit.lab import is_installed

if TYPE_CHECKING:
    import jax


@advice_if_too_old()
def scale_shift(x: jax.typing.ArrayLike) -> jax.Array:
    """Return 2x + 1 for a float32 array, computed by a Pallas kernel on the device that holds it.

    The kernels take f32[rows,128], for any number of rows. Any other shape is copied into that
    one and back. Without a TPU or a Hopper GPU, the TPU's kernel runs in the interpreter.
    """
    import jax
    import jax.numpy as jnp
    import numpy as np

    if not isinstance(x, jax.Array | np.ndarray):
        raise TypeError(f"x must be a JAX or NumPy array, not {type(x).__name__}")
    if x.dtype != np.float32:
        raise TypeError(f"x must be float32, not {x.dtype}; convert it with x.astype('float32')")
    x = jnp.asarray(x)
    # Under `jit`, an array has no device yet.
    devices = jax.devices()[:1] if isinstance(x, jax.core.Tracer) else list(x.devices())
    if len(devices) > 1:
        raise ValueError(f"x must be on one device, and it is spread over {len(devices)}")
    if x.size == 0:
        return x
    kernel = kernel_for(devices[0])
    if x.shape[1:] == (128,):
        return kernel(x)
    padded = jnp.pad(x.ravel(), (0, -x.size % 128)).reshape(-1, 128)
    return kernel(padded).ravel()[: x.size].reshape(x.shape)


def why_interpreted(device: Any) -> str | None:
    """Why neither kernel can run on this device, or None if one can."""
    if device.platform == "tpu":
        return None
    if device.platform != "gpu":
        return "There is no TPU or GPU here that JAX can use."
    if not str(getattr(device, "compute_capability", "")).startswith(("9.", "10.")):
        return (
            f"The GPU kernel drives the copy engine that came with Hopper, and is not built for a "
            f"{device.device_kind}."
        )
    if not is_installed("absl"):
        return "Pallas's Mosaic GPU back end needs absl. Install it with `pip install absl-py`."
    return None


def kernel_for(device: Any) -> Callable[[jax.Array], jax.Array]:
    from labs.double_buffering import tpu

    if reason := why_interpreted(device):
        if device.platform == "gpu":
            warnings.warn(
                f"{reason} scale_shift is using the interpreter, which is slow.", stacklevel=3
            )
        return partial(tpu.scale_shift, interpret=True)
    if device.platform == "tpu":
        return tpu.scale_shift
    from labs.double_buffering import hopper

    return partial(hopper.scale_shift, plan=hopper.CHOSEN)
