"""What the benchmark measures. Every kernel's values are checked before it is timed."""

import importlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from labs import kernels
from labs.kit.measure import methods
from labs.kit.measure.backend import Function, MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.clocks import by_both_clocks
from labs.kit.measure.records import Series
from labs.triton_matmul.bench.on_device import as_function, library, random_inputs, relative_error
from labs.triton_matmul.tiles import Tile

Shape = tuple[int, int, int]  # m, n, k
HOPPER_SHAPES: list[Shape] = [
    (2048, 2048, 2048),
    (3072, 3072, 3072),
    (4096, 4096, 4096),
    (8192, 8192, 8192),
    (4096, 14336, 4096),
    (4096, 4096, 14336),
    (8192, 1024, 8192),
    (16384, 4096, 1024),
    (24576, 576, 576),
    (576, 1536, 24576),
    (256, 256, 65536),
    (16, 4096, 14336),
    (1, 14336, 4096),
    (4200, 4200, 4200),
    (5000, 5000, 5000),
    (3000, 7000, 2504),
    (4097, 4095, 4099),
]
# On a T4, Triton's dot uses no tensor cores and large tiles compile slowly.
SMALL_SHAPES: list[Shape] = [(1024, 1024, 1024), (2048, 2048, 2048), (1500, 1000, 2000)]
HOPPER_TILES = [
    Tile(16, 16, 32, warps=1),
    Tile(32, 32, 32, warps=2),
    Tile(64, 64, 64),
    Tile(128, 128, 64, warps=8),
    Tile(128, 256, 64, warps=8),
]
SMALL_TILES = [Tile(16, 16, 32, warps=1), Tile(32, 32, 32, warps=2), Tile(64, 64, 32)]
HOST_ROUND_PRODUCTS = 3e12  # multiply-adds in a round back to back: about 8 ms on an H100


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        return _cpu_only()
    generation = torch.cuda.get_device_capability()[0]
    hopper = generation == 9
    check_and_time = partial(_check_and_time, rounds=6 if quick else 20 if hopper else 10)
    dtype = torch.bfloat16 if generation >= 8 else torch.float16
    cube: Shape = (4096,) * 3 if hopper else (2048,) * 3
    tiles = HOPPER_TILES if hopper else SMALL_TILES
    result = Run(backend_for(random_inputs(1, 1, 1, dtype)))

    tuned: dict[str, Function] = {"cuBLAS": library, "ours": kernels.matmul}
    shapes = [cube] if quick else HOPPER_SHAPES if hopper else SMALL_SHAPES
    for shape in progress(shapes, "shapes"):
        result.series += check_and_time("shapes", tuned, shape, dtype, by_host=True)
    result.series += check_and_time("shapes", tuned, cube, dtype, transposed=True, by_host=True)
    fused = {
        "torch": library,
        "cuBLASLt": _library_epilogue,
        "ours": lambda a, b, bias: kernels.matmul(a, b, bias=bias, activation="gelu"),
    }
    result.series += check_and_time("fused", fused, cube, dtype, with_bias=True, by_host=True)

    # Each rung races cuBLAS alone. In one long round, a kernel that leaves the chip cool would
    # flatter whichever came next.
    for shape in [cube, (8192, 8192, 8192)] if hopper and not quick else [cube]:
        for rung, fn in progress(list(_ladder(tiles[-1]).items()), "ladder"):
            pair = {"cuBLAS": library, "ours": fn}
            result.series += check_and_time("ladder", pair, shape, torch.float16, rung=rung)
    by_tile = {str(tile): _solution("ragged_edges", tile) for tile in tiles}
    result.series += check_and_time("tiles", {"cuBLAS": library} | by_tile, cube, torch.float16)
    if hopper and not quick:
        by_stages = {
            str(count): _solution("ragged_edges", Tile(128, 256, 64, warps=8, stages=count))
            for count in (1, 2, 3, 4)
        }
        result.series += check_and_time("stages", by_stages, cube, torch.float16)
    copy = methods.device_clock(torch.clone, lambda: (torch.rand(2**27, device="cuda"),), 20)
    result.series.append(copy.series("copy", "clone", bytes_moved=2 * 4 * 2**27))
    return result


def _library_epilogue(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """cuBLASLt's own bias and GELU, in the tanh form. PyTorch has no public name for it."""
    return torch._addmm_activation(bias, a, b, use_gelu=True)


def _solution(exercise: str, tile: Tile) -> Function:
    module = importlib.import_module(f"labs.triton_matmul.solutions.{exercise}")
    return as_function(module, exercise, tile)


def _ladder(large: Tile) -> dict[str, Function]:
    return {
        "large tiles": _solution("ragged_edges", large),
        "grouped order": _solution("grouped_order", large),
        "descriptors": _solution("descriptors", large),
        "persistent": _solution("persistent", large),
        "labs.kernels": kernels.matmul,
    }


def _check_and_time(
    experiment: str,
    contenders: dict[str, Function],
    shape: Shape,
    dtype: torch.dtype,
    rounds: int,
    with_bias: bool = False,
    transposed: bool = False,
    by_host: bool = False,
    **settings: Any,
) -> Iterator[Series]:
    def make_inputs() -> tuple[torch.Tensor, ...]:
        a, b, *bias = random_inputs(*shape, dtype, with_bias)
        return a, b.T.contiguous().T if transposed else b, *bias

    errors = {name: relative_error(fn, make_inputs()) for name, fn in contenders.items()}
    for name, error in errors.items():
        if not error < 1:
            raise MisleadingBenchmark(f"{name} is wrong at {shape}, by {error:.1f} roundings.")
    settings |= {"shape": list(shape), "dtype": str(dtype).removeprefix("torch.")}
    settings |= {"transposed": transposed}
    host_calls = min(max(int(HOST_ROUND_PRODUCTS / math.prod(shape)), 10), 200) if by_host else 0
    for series in by_both_clocks(experiment, contenders, make_inputs, rounds, 10, host_calls):
        yield replace(series, settings=settings | {"error": round(errors[series.name], 3)})


def _cpu_only() -> Run:
    """The interpreter's speed says nothing about a kernel, so only torch is timed."""
    print("No GPU here, so no Triton kernel is timed: only torch.matmul on this CPU.", flush=True)
    make_inputs = partial(random_inputs, 1024, 1024, 1024, torch.float32, device="cpu")
    samples = methods.host_clock(library, make_inputs, repeats=10)
    series = samples.series("cpu", "torch.matmul", shape=[1024] * 3, dtype="float32")
    return Run(backend_for(make_inputs()), [series])
