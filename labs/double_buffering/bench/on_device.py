"""The exercises' kernels at the chapter's full size, compiled for a real TPU."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import numpy as np

from labs.double_buffering.libtpu import advice_if_too_old
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import defined
from labs.kit.errors import UsageError
from labs.kit.measure import methods
from labs.kit.quantities import TIME, show

ARRAY = (32768, 128)
# The shapes of each exercise's arrays, and its other arguments.
CALLS: dict[str, tuple[list[tuple[int, int]], tuple[int, ...]]] = {
    "one_copy": ([(2048, 128)], ()),
    "serial": ([ARRAY], (512,)),
    "input_buffers": ([ARRAY], (512,)),
    "both_buffers": ([ARRAY], (512,)),
    "slots": ([ARRAY], (512, 4)),
    "block_specs": ([ARRAY], (512,)),
    "resident_weights": ([(16384, 1024), (1024, 1024)], (256,)),
}


def call_of(answer: ModuleType, exercise: str) -> Callable[..., jax.Array]:
    """The answer's function, taking only its arrays."""
    function = defined(answer, "layer" if exercise == "resident_weights" else "scale_shift")
    return lambda *arrays: function(*arrays, *CALLS[exercise][1])


def compile_for_tpu(function: Callable[..., Any], *arrays: Any) -> Any:
    try:
        with advice_if_too_old():
            return jax.jit(function).lower(*arrays).compile()
    except jax.errors.JaxRuntimeError as error:
        if not re.search(r"RESOURCE_EXHAUSTED.*vmem", str(error), re.IGNORECASE | re.DOTALL):
            raise
        raise UsageError(
            "The kernel's buffers do not fit in VMEM. Use fewer rows in a tile, or fewer slots. "
            f"The compiler said: {str(error).splitlines()[0][:300]}"
        ) from None


def summary(answer: ModuleType, exercise: str) -> str:
    """Runs a right answer on the TPU here, checks its values, and times it."""
    if exercise not in CALLS:
        return "This exercise is not run on a device."
    device = jax.devices()[0]
    rng = np.random.default_rng(0)

    def make_inputs() -> tuple[jax.Array, ...]:
        # Small whole numbers, which even a matrix unit that rounds to bf16 multiplies exactly.
        shapes = CALLS[exercise][0]
        return tuple(jax.device_put(rng.integers(-9, 10, s).astype(np.float32)) for s in shapes)

    inputs = make_inputs()
    x, *weights = inputs
    try:
        program = compile_for_tpu(call_of(answer, exercise), *inputs)
    except UsageError as error:
        raise Stop(str(error)) from None
    want = np.asarray(x) @ np.asarray(weights[0]) if weights else 2 * np.asarray(x) + 1
    if not np.array_equal(program(*inputs), want):
        return f"On {device.device_kind}, its values are wrong for f32{list(x.shape)}."
    seconds = methods.device_clock(program, make_inputs, 10).median
    return (
        f"On {device.device_kind}, it is right for f32{list(x.shape)}, and takes "
        f"{show(seconds, TIME)}."
    )
