"""A `.cu` file as a function of torch tensors: compiled for a GPU, and emulated for a CPU."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from labs.kit import machine
from labs.kit.child.cuda import building, emulator
from labs.kit.errors import UsageError
from labs.tiling import nvrtc
from labs.tiling.launches import Launch

MAX_ELEMENTS = 2**30  # the kernels index with `int`, and a tile may overhang
MAX_BLOCKS_DOWN = 65535


class CudaKernel:
    """Compiled at its first launch on each device."""

    def __init__(self, file: Path, name: str, output: str, macros: tuple[str, ...] = ()) -> None:
        self._file = file
        self._name = name
        self._output = output
        self._macros = macros
        is_dynamic = building.has_dynamic_shared(file.read_text(encoding="utf-8"))
        self._shared_bytes = emulator.DYNAMIC_BYTES if is_dynamic else 0
        self._built: dict[torch.device, Any] = {}

    def __call__(
        self, grid: tuple[int, ...], threads: tuple[int, ...], arguments: Mapping[str, Any]
    ) -> None:
        output = arguments[self._output]
        if output.is_cpu:
            arrays = {k: x if isinstance(x, int) else x.numpy() for k, x in arguments.items()}
            report = self._emulated(output.device).launch(grid, threads, arrays)
            output.copy_(torch.from_numpy(report["outputs"][self._output]))
            return
        with torch.cuda.device(output.device):
            kernel = self._compiled(output.device)
            stream = torch.cuda.current_stream().cuda_stream
            nvrtc.launch(kernel, grid, threads, [*arguments.values()], stream, self._shared_bytes)

    def _emulated(self, device: torch.device) -> emulator.Kernel:
        if device not in self._built:
            if obstacle := machine.emulator_obstacle():
                raise UsageError(obstacle)
            self._built[device] = emulator.Kernel(
                self._file, self._name, (self._output,), self._macros
            )
        return self._built[device]

    def _compiled(self, device: torch.device) -> Any:
        if device not in self._built:
            major, minor = torch.cuda.get_device_capability(device)
            cubin = nvrtc.to_cubin(self._file, 10 * major + minor, self._macros)
            self._built[device] = nvrtc.load(cubin, self._name)
        return self._built[device]


def multiply(
    kernel: CudaKernel, launch: Launch, a: torch.Tensor, b: torch.Tensor, pad_to: int = 1
) -> torch.Tensor:
    """`a @ b`, for any sizes and strides. Rows are padded with zeros to a multiple of `pad_to`."""
    m, k = a.shape
    n = b.shape[1]
    if 0 in (m, n, k):
        return a.new_zeros(m, n)
    # What is too large for one launch is cut in two, along its longest side.
    if max(m * k, k * n, m * n) > MAX_ELEMENTS or launch.grid(m, n)[1] > MAX_BLOCKS_DOWN:
        if m >= max(n, k) or launch.grid(m, n)[1] > MAX_BLOCKS_DOWN:
            return torch.cat([multiply(kernel, launch, part, b, pad_to) for part in a.chunk(2)])
        if n >= k:
            return torch.cat([multiply(kernel, launch, a, p, pad_to) for p in b.chunk(2, 1)], 1)
        halves = zip(a.chunk(2, 1), b.chunk(2), strict=True)
        return torch.add(*(multiply(kernel, launch, x, y, pad_to) for x, y in halves))
    a = _row_major(a, 0, -k % pad_to)
    b = _row_major(b, -k % pad_to, -n % pad_to)
    c = a.new_empty(m, n)
    arguments = {"a": a, "b": b, "c": c, "m": m, "n": n, "k": a.shape[1]}
    kernel(launch.grid(m, n), launch.threads, arguments)
    return c


def _row_major(x: torch.Tensor, more_rows: int, more_cols: int) -> torch.Tensor:
    """With no gaps, and starting at a multiple of 16 bytes. It is copied only if it must be."""
    if more_rows or more_cols:
        x = torch.nn.functional.pad(x, (0, more_cols, 0, more_rows))
    x = x.detach().resolve_neg().contiguous()
    return x.clone() if x.data_ptr() % 16 else x
