"""What the benchmark measures. Every kernel's values are checked before it is timed."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from labs.kit.measure import methods
from labs.kit.measure.backend import MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.records import Series
from labs.tiling import nvrtc
from labs.tiling.bench import on_device
from labs.tiling.bench.on_device import Function
from labs.tiling.launches import RUNGS
from labs.tiling.product import matmul

Shape = tuple[int, int, int]  # m, n, k
LARGE_SHAPES: list[Shape] = [
    (2048, 2048, 2048),
    (3072, 3072, 3072),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (16384, 4096, 1024),
    (5000, 5000, 5000),
    (4097, 4095, 4099),
]
SMALL_SHAPES: list[Shape] = [(1024, 1024, 1024), (2048, 2048, 2048), (1500, 1000, 2000)]


def _kernel(exercise: str, folder: str = "solutions") -> Function:
    return on_device.as_function(Path(__file__).parents[1] / folder / f"{exercise}.cu", exercise)


def _start() -> Run:
    on_device.full_precision()
    if torch.cuda.is_available():
        return Run(backend_for((torch.zeros(1, device="cuda"),)), versions=nvrtc.version())
    return Run(backend_for((torch.zeros(1),)))


def ladder(quick: bool) -> Run:
    result = _start()
    if result.backend.platform == "cpu":
        print("No GPU here, so the ladder is not timed.", flush=True)
        return result
    is_large = torch.cuda.get_device_capability()[0] == 9 and not quick
    cube: Shape = (4096,) * 3 if is_large else (2048,) * 3
    # Each rung meets cuBLAS alone. In one long round, a kernel that leaves the chip cool would
    # flatter whichever came next.
    for rung in progress([*RUNGS, "tuned"], "ladder"):
        exercise = rung if rung in RUNGS else "warp_tiles"
        fn = _kernel(rung) if rung in RUNGS else matmul
        pair = {"cuBLAS": torch.matmul, rung: fn}
        result.series += check_and_time(
            "ladder", exercise, pair, cube, rounds=6, calls=3, rung=rung
        )
    for shape in progress(LARGE_SHAPES if is_large else SMALL_SHAPES, "shapes"):
        pair = {"cuBLAS": torch.matmul, "ours": matmul}
        result.series += check_and_time(
            "shapes", "warp_tiles", pair, shape, 10 if is_large else 6, calls=3
        )
    transposes = {
        "padded": _kernel("bank_conflicts"),
        "unpadded": _kernel("bank_conflicts", "starters"),
    }
    result.series += check_and_time(
        "transpose", "bank_conflicts", transposes, (8192, 8192, 1), 6, calls=3
    )
    copy = methods.device_clock(torch.clone, lambda: (torch.rand(2**27, device="cuda"),), 20)
    result.series.append(copy.series("copy", "clone", bytes_moved=2 * 4 * 2**27))
    return result


def sweep(depths: Sequence[int]) -> Run:
    result = _start()
    full: dict[str, Function] = {"torch.matmul": torch.matmul}
    half: dict[str, Function] = {}
    if result.backend.platform == "gpu":
        full |= {name: _kernel(name) for name in ("naive", "coalesced", "shared_tiles")}
        half = {"half_tiles": _kernel("half_tiles")}
    for k in progress(depths, "k"):
        for exercise, kernels in (("shared_tiles", full), ("half_tiles", half)):
            if kernels:
                result.series += check_and_time(
                    "sweep", exercise, kernels, (1024, 1024, k), 2, calls=3
                )
    return result


def check_and_time(
    experiment: str,
    exercise: str,
    kernels: dict[str, Function],
    shape: Shape,
    rounds: int,
    calls: int,
    **settings: Any,
) -> Iterator[Series]:
    """On inputs of the kind that `exercise` takes."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    make_inputs = partial(on_device.random_inputs, exercise, *shape, device)
    inputs = make_inputs()
    errors = {}
    for name, fn in kernels.items():
        errors[name] = on_device.worst_error(fn, on_device.library(exercise), inputs)
        if not errors[name] <= 1:
            raise MisleadingBenchmark(
                f"{name} is wrong at {shape}, by {errors[name]:.1f} times what rounding explains."
            )
    settings |= {"shape": list(shape), "dtype": str(inputs[0].dtype).removeprefix("torch.")}
    timed = methods.alternating(kernels, make_inputs, rounds, calls, "device")
    for name, times in timed.items():
        yield times.series(experiment, name, error=round(errors[name], 3), **settings)
