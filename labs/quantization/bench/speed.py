"""`quantized_linear` beside 16-bit cuBLAS. Every contender's values are checked, and then timed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from labs.kernels.quant.api import quantized_linear
from labs.kernels.quant.packed import Format, QuantizedWeight, quantize
from labs.kit.measure import methods
from labs.kit.measure.backend import Function, MisleadingBenchmark, backend_for
from labs.kit.measure.benchmarking import Run, progress
from labs.kit.measure.clocks import by_both_clocks
from labs.kit.measure.records import Series
from labs.quantization.bench import peers

LARGE = (28672, 8192)  # outputs and inputs: one matrix of Llama 3 70B's MLP
MEDIUM = (14336, 4096)  # the same of Llama 3 8B's, for a GPU before Hopper
# A layer of Llama 3.2 1B, with q, k and v as one matrix, and gate and up as another.
SMALL = ((3072, 2048), (2048, 2048), (16384, 2048), (2048, 8192))
LAYERS = 16
BATCHES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096)
CUBES = (4096, 8192)
CHECKED_ROWS = 64


@dataclass(frozen=True)
class Contender:
    function: Function
    weight: Tensor  # the values that it multiplies by
    dtype: torch.dtype  # of x
    rounds_x: bool = False  # to fp8


def run(quick: bool) -> Run:
    if not torch.cuda.is_available():
        return _cpu_only()
    capability = torch.cuda.get_device_capability()
    is_hopper = capability == (9, 0)
    dtype = torch.bfloat16 if capability >= (8, 0) else torch.float16
    rounds = 4 if quick else 12 if is_hopper else 6
    weight = _random(*(LARGE if is_hopper else MEDIUM), dtype)
    result = Run(backend_for((weight,)))

    int4 = quantize(weight, "int4")
    formats: list[Format] = ["int4", "fp8"] if capability >= (8, 9) else ["int4"]
    contenders = _beside_cublas(weight, *formats)
    unfused = partial(peers.dequantize_then_cublas, packed=int4)
    contenders["dequantise first"] = replace(contenders["int4"], function=unfused)
    batches = (1, 16, 256) if quick else BATCHES if is_hopper else BATCHES[:-2]
    for rows in progress(batches, "batches"):
        host_calls = 50 if rows in (1, 16) else 0
        result.series += _race("batch", contenders, rows, rounds, host_calls)
    result.series += _floors(int4, dtype, rounds)
    if quick:
        return result

    for shape in progress(SMALL, "small matrices"):
        result.series += _race(
            "small", _beside_cublas(_random(*shape, dtype), *formats), 1, rounds, 200
        )
    result.series += _whole_model(formats, dtype, rounds)
    if is_hopper:
        for side in progress(CUBES, "fp8"):
            result.series += _fp8(_random(side, side, dtype), rounds)
    return result


def _random(rows: int, cols: int, dtype: torch.dtype) -> Tensor:
    return torch.randn(rows, cols, dtype=dtype, device="cuda")


def _beside_cublas(weight: Tensor, *formats: Format) -> dict[str, Contender]:
    contenders = {"cuBLAS": Contender(partial(linear, weight=weight), weight, weight.dtype)}
    for format in formats:
        packed = quantize(weight, format)
        function = partial(quantized_linear, packed=packed)
        values = packed.dequantize(torch.float32)
        contenders[format] = Contender(function, values, weight.dtype, rounds_x=format == "fp8")
    return contenders


def _exact_in_fp8(x: Tensor) -> Tensor:
    """Contenders settle a tie in different ways, which would hide the error of their sums."""
    codes = quantize(x, "fp8").codes.view(torch.float8_e4m3fn)
    powers = torch.randint(-8, -5, (len(x), 1), device=x.device)
    return (codes.float() * 2.0**powers).to(x.dtype)


def _error(contender: Contender, x: Tensor) -> float:
    """In units of the dtype's precision, on rows from every part of x. One rounding gives 0.2."""
    if contender.rounds_x:
        x = _exact_in_fp8(x)
    every = max(len(x) // CHECKED_ROWS - 1, 1)
    want = x[::every].float() @ contender.weight.float().T
    # The allocator will hand this block out again, so an unwritten tile cannot look right.
    x.new_full((len(x), len(contender.weight)), torch.nan)
    error = (contender.function(x)[::every] - want).norm() / want.norm()
    return error.item() / torch.finfo(x.dtype).eps


def _race(
    experiment: str,
    contenders: Mapping[str, Contender],
    rows: int,
    rounds: int,
    host_calls: int = 0,
) -> Iterator[Series]:
    first = next(iter(contenders.values()))
    make_x = partial(_random, rows, first.weight.shape[1], first.dtype)
    errors = {name: _error(contender, make_x()) for name, contender in contenders.items()}
    for name, error in errors.items():
        if not error < 1:
            raise MisleadingBenchmark(f"{name} is wrong at {rows} rows, by {error:.1f} roundings.")
    functions = {name: contender.function for name, contender in contenders.items()}
    settings: dict[str, Any] = {"rows": rows, "shape": list(first.weight.shape)}
    settings["dtype"] = str(first.dtype).removeprefix("torch.")
    for series in by_both_clocks(experiment, functions, lambda: (make_x(),), rounds, 5, host_calls):
        yield replace(series, settings=settings | {"error": round(errors[series.name], 3)})


def _floors(packed: QuantizedWeight, dtype: torch.dtype, rounds: int) -> Iterator[Series]:
    """The least that any kernel takes to read these codes, and to do nothing, by this clock."""
    functions: dict[str, Function] = {
        "nothing": torch.neg,
        "read": partial(peers.read, words=packed.codes, policy=""),
        "read, evict first": partial(peers.read, words=packed.codes, policy="evict_first"),
    }
    times = methods.alternating(functions, lambda: (_random(1, 1, dtype),), rounds, 5, "device")
    for name, samples in times.items():
        yield samples.series("floor", name, bytes=packed.codes.nbytes)


def _whole_model(formats: Sequence[Format], dtype: torch.dtype, rounds: int) -> Iterator[Series]:
    """All 64 small matrices, one after another in a CUDA graph, as a decode step meets them."""
    weights = [_random(*shape, dtype) for shape in SMALL * LAYERS]
    held = _random(1, max(inputs for _, inputs in SMALL), dtype)

    def captured(multiply: Function, matrices: list[Any]) -> Function:
        def step() -> list[Tensor]:
            return [multiply(held[:, : each.shape[1]], each) for each in matrices]

        step()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = step()

        def replayed(x: Tensor) -> Tensor:
            held.copy_(x)
            graph.replay()
            return results[-1]

        return replayed

    functions = {"cuBLAS": captured(linear, weights)}
    # A graph does not keep its weights alive.
    packed = {format: [quantize(weight, format) for weight in weights] for format in formats}
    functions |= {format: captured(quantized_linear, packed[format]) for format in formats}
    times = methods.alternating(functions, lambda: (torch.randn_like(held),), rounds, 5, "device")
    for name, samples in times.items():
        yield samples.series("model", name, matrices=len(weights))


def _fp8(weight: Tensor, rounds: int) -> Iterator[Series]:
    """Each peer races ours alone: a kernel that leaves the chip cool would flatter the next."""
    packed = quantize(weight, "fp8")
    codes = packed.codes.view(torch.float8_e4m3fn)
    compiled = torch.compile(peers.scaled_mm, dynamic=False)
    others = _beside_cublas(weight, "fp8")
    ours = others.pop("fp8")
    for name, fast in (("_scaled_mm", False), ("_scaled_mm, fast sums", True)):
        function = partial(compiled, codes=codes, scales=packed.scales, fast=fast)
        others[name] = replace(ours, function=function)
    for name, peer in others.items():
        for series in _race("fp8", {name: peer, "fp8": ours}, len(weight), rounds):
            yield replace(series, settings=series.settings | {"peer": name})


def _cpu_only() -> Run:
    """The interpreter's speed says nothing about a kernel, so only torch is timed."""
    print("No GPU here, so no quantised kernel is timed: only torch on this CPU.", flush=True)
    weight = torch.randn(2048, 2048)
    samples = methods.host_clock(
        partial(linear, weight=weight), lambda: (torch.randn(1, 2048),), 10
    )
    series = samples.series("cpu", "torch", rows=1, shape=list(weight.shape), dtype="float32")
    return Run(backend_for((weight,)), [series])
