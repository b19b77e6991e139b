"""Make launches compile and stop. Triton specialises on the arguments just as on a GPU."""

import re
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget

from labs.kernels import launching, triton_internals
from labs.kernels.gpus import Gpu

MAX_SHARED_BYTES = {75: 64 * 1024, 80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}


@contextmanager
def compiling_for(capability):
    kernels, run = [], triton.JITFunction.run

    def compile_only(kernel, *args, warmup, **kwargs):
        kernels.append(run(kernel, *args, warmup=True, **kwargs))
        return kernels[-1]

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


def compile_launches(capability, function, tensors, *settings):
    """What `replay` would compile. Each kernel must take the parameters that it would be given."""
    with compiling_for(capability) as kernels:
        for noted in launching.trace(function, Gpu(capability, 132), tensors, *settings).launches:
            kernel = noted.compile()
            if triton_internals.IS_TESTED_TRITON:
                given = [each.kind for each in triton_internals.parameters(kernel, noted.arguments)]
                assert [_PARAMETER_BITS[kind] for kind in given] == _declared_bits(kernel)
    return kernels


_PARAMETER_BITS = {"i32": 32, "fp32": 32, "i64": 64, "pointer": 64, "descriptor": 1024}


def _declared_bits(kernel):
    found = re.findall(
        r"\.param [^\n]*?\.[bfu](\d+) [^\n]*_param_\d+(?:\[(\d+)\])?", kernel.asm["ptx"]
    )
    return [int(bits) * int(count or 1) for bits, count in found]
