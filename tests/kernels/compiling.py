"""Make launches compile and stop. Triton specialises on the arguments just as on a GPU."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget

MAX_SHARED_BYTES = {75: 64 * 1024, 80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}


@contextmanager
def compiling_for(capability):
    kernels, run = [], triton.JITFunction.run

    def compile_only(kernel, *args, warmup, **kwargs):
        kernels.append(run(kernel, *args, warmup=True, **kwargs))

    driver = SimpleNamespace(
        get_current_device=lambda: f"sm_{capability}",
        get_current_stream=lambda device: None,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    with (
        patch.object(type(triton.runtime.driver), "active", driver),
        patch.object(triton.JITFunction, "run", compile_only),
    ):
        yield kernels
