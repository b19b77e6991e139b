"""Launches the learner's CUDA kernel in the emulator, and reports what each access cost."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np

from labs.kit.child.cuda.building import runtime_object
from labs.kit.child.cuda.emulator import Kernel
from labs.kit.child.cuda.report import Report
from labs.tiling import calls

_kernel = cache(Kernel)  # one build serves all the cases


def preload() -> None:
    runtime_object()


def matmul(
    answer: ModuleType, a: np.ndarray, b: np.ndarray, threads: Sequence[int], rows: int, cols: int
) -> Report:
    """With one block of `threads` for each tile of c, which is `rows` by `cols`."""
    return _emulate(answer, calls.matmul(a, b, threads, rows, cols))


def block_sums(answer: ModuleType, x: np.ndarray) -> Report:
    return _emulate(answer, calls.block_sums(x))


def transpose(answer: ModuleType, a: np.ndarray) -> Report:
    return _emulate(answer, calls.transpose(a))


def _emulate(answer: ModuleType, call: calls.KernelCall) -> Report:
    kernel = _kernel(Path(str(answer.__file__)), call.kernel, (call.output,))
    return kernel.launch(call.grid, call.threads, call.arguments)


def on_device(answer: ModuleType, exercise: str) -> dict[str, str]:
    # It needs torch and CuPy, which a graded run does not.
    from labs.tiling.bench.on_device import summary

    return {"summary": summary(Path(str(answer.__file__)), exercise)}
