"""One matmul kernel launched in two ways, beside cuBLAS, from a tiny size to a large one."""

from functools import partial

import torch

from labs import kernels
from labs.kernels.gemm.paths import choose_kernel
from labs.kernels.gpus import gpu_at
from labs.kit.measure.backend import Function, Inputs, MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.clocks import by_both_clocks

SIDES = [256, 512, 1024, 1536, 2048, 3072, 4096]


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        print("A CPU launches nothing, so the cost of a launch is not timed here.")
        return Run(backend_for((torch.empty(0),)))
    gpu = gpu_at(torch.cuda.current_device())
    result = Run(backend_for(_operands(1)))
    for side in progress(SIDES if gpu.capability >= 90 and not quick else SIDES[:3], "launches"):
        a, b = _operands(side)
        contenders: dict[str, Function] = {
            "cuBLAS": torch.matmul,
            "Triton's launcher": partial(choose_kernel(gpu, a, b), bias=None, gelu=False),
            "replayed": kernels.matmul,
        }
        want = a.double() @ b.double()
        for name, multiply in contenders.items():
            if not (multiply(a, b) - want).norm() < torch.finfo(a.dtype).eps * want.norm():
                raise MisleadingBenchmark(f"{name} is wrong at a side of {side}.")
        rounds = 3 if quick else 10
        make_inputs = partial(_operands, side)
        result.series += by_both_clocks(
            "launch", contenders, make_inputs, rounds, 5, 200, side=side
        )
    return result


def _operands(side: int) -> Inputs:
    return tuple(torch.randn(2, side, side, dtype=torch.float16, device="cuda"))
