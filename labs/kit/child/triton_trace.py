"""Run a learner's Triton kernels in the interpreter, checking and logging every access."""

import ast
import linecache
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labs.kernels.interpreter import Access, Launch, interpreting
from labs.kit.child import triton_observed as observed
from labs.kit.child.outcome import Stop
from labs.kit.child.worker import MODULE_NAME, learners_line

SLOT_BYTES = 2**22
Strides = dict[str, list[int]]  # by name, for the tensors that are not row-major


class Arena:
    """Places tensors far apart at fixed distances, so a stray address has one obvious owner."""

    def __init__(self, slots: int) -> None:
        self._memory = torch.empty(slots * SLOT_BYTES, dtype=torch.uint8)
        self.tensors: dict[str, torch.Tensor] = {}

    def place(
        self, name: str, values: np.ndarray, strides: list[int] | None = None
    ) -> torch.Tensor:
        source = torch.from_numpy(values)
        start = len(self.tensors) * SLOT_BYTES + SLOT_BYTES // 4
        flat = self._memory[start : start + SLOT_BYTES // 2].view(source.dtype)
        self.tensors[name] = flat.as_strided(source.shape, strides or source.stride()).copy_(source)
        return self.tensors[name]

    def owner(self, address: int) -> str | None:
        slot = (address - self._memory.data_ptr()) // SLOT_BYTES
        return list(self.tensors)[slot] if 0 <= slot < len(self.tensors) else None


@dataclass(frozen=True)
class _Layout:
    """For each position in a tensor's span of memory, its element's number, or -1 in a gap."""

    name: str
    tensor: torch.Tensor
    element_at: np.ndarray

    @classmethod
    def of(cls, name: str, tensor: torch.Tensor) -> "_Layout":
        offsets = np.tensordot(tensor.stride(), np.indices(tuple(tensor.shape)), 1).ravel()
        element_at = np.full(int(offsets.max(initial=-1)) + 2, -1)  # the last is "outside"
        element_at[offsets.astype(int)] = np.arange(offsets.size)
        return cls(name, tensor, element_at)

    def offsets(self, addresses: np.ndarray) -> np.ndarray:
        return (addresses - self.tensor.data_ptr()) // self.tensor.element_size()

    def elements(self, addresses: np.ndarray) -> np.ndarray:
        offsets = self.offsets(addresses)
        inside = (offsets >= 0) & (offsets < self.element_at.size)
        return self.element_at[np.where(inside, offsets, -1)]


class Tracer:
    """An observer for `interpreting`. `launches` is plain data for the parent."""

    def __init__(self, arena: Arena, output: str) -> None:
        self.launches: list[observed.Launch] = []
        self._arena = arena
        self._output = arena.tensors[output]
        self._layouts = {name: _Layout.of(name, tensor) for name, tensor in arena.tensors.items()}
        self._scratch: list[_Layout] = []

    def started(self, launch: Launch) -> None:
        if launch.function.__module__ != MODULE_NAME:
            raise Stop("This launches a kernel from a library. Launch the one in your file.")
        _require_compilable(str(sys.modules[MODULE_NAME].__file__))
        if not self.launches or launch.tuning or self.launches[-1]["tuning"]:
            self._output.fill_(torch.nan)  # so that no config is credited with another's work
        self._scratch = [
            _Layout.of("scratch", tensor)
            for tensor in launch.tensors.values()
            if self._arena.owner(tensor.data_ptr()) is None
        ]
        self.launches.append(
            {
                "grid": (),  # known only once it has finished
                "options": {k: v for k, v in launch.arguments.items() if isinstance(v, int)},
                "tuning": launch.tuning,
                "writes": np.zeros(tuple(self._output.shape), np.int16),
                "accesses": [],
                "output": self._output.numpy(),
            }
        )

    def access(self, access: Access) -> None:
        if access.addresses.size == 0:
            return
        layout = self._layout_at(int(access.addresses[0]), access)
        elements = layout.elements(access.addresses)
        if (elements < 0).any():
            raise _out_of_bounds(access, layout, elements)
        indices = np.unravel_index(elements, tuple(layout.tensor.shape))
        if access.kind == "store" and layout.tensor is self._output:
            np.add.at(self.launches[-1]["writes"], indices, 1)
        self.launches[-1]["accesses"].append(
            {
                "tensor": layout.name,
                "kind": access.kind,
                "program": access.program,
                "line": learners_line(),
                "count": elements.size,
                "bytes": elements.size * layout.tensor.element_size(),
                "box": [(index.min(), index.max() + 1) for index in indices],
                "descriptor": access.through_descriptor,
            }
        )

    def finished(self, grid: tuple[int, int, int]) -> None:
        self.launches[-1]["grid"] = grid
        self.launches[-1]["output"] = self._output.numpy().copy()

    def _layout_at(self, address: int, access: Access) -> _Layout:
        if (name := self._arena.owner(address)) is not None:
            return self._layouts[name]
        for layout in self._scratch:
            if layout.elements(np.array([address]))[0] >= 0:
                return layout
        raise Stop(f"Out of bounds: program {access.program} {access.kind}s far from any tensor.")


def trace_launcher(
    launcher: Callable[..., Any],
    inputs: dict[str, Any],
    outputs: dict[str, np.ndarray],
    strides: Strides | None = None,
) -> tuple[observed.Trace, dict[str, torch.Tensor]]:
    """Call `launcher` with the arrays among `inputs`, then `outputs`, then the other inputs.

    Returns its trace, which follows the first of `outputs`, and every tensor afterwards.
    """
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    others = [value for name, value in inputs.items() if name not in arrays]
    arena = Arena(slots=len(arrays) + len(outputs))
    for name, values in (arrays | outputs).items():
        arena.place(name, values, (strides or {}).get(name))
    tracer = Tracer(arena, output=next(iter(outputs)))
    with interpreting(tracer):
        launcher(*arena.tensors.values(), *others)
    return {"launches": tracer.launches}, arena.tensors


@cache
def _require_compilable(file: str) -> None:
    """The interpreter runs a kernel as Python, and so accepts what the compiler would not."""
    for function in ast.walk(ast.parse(Path(file).read_text(encoding="utf-8"))):
        decorators = getattr(function, "decorator_list", [])
        if not any("jit" in ast.unparse(decorator) for decorator in decorators):
            continue
        for node in ast.walk(function):
            if isinstance(node, ast.Continue | ast.Break):
                word = ast.unparse(node)
                raise Stop(
                    f"Triton cannot compile `{word}`. Put the work under an `if`.", node.lineno
                )


def _running_code() -> str:
    file = str(sys.modules[MODULE_NAME].__file__)
    return linecache.getline(file, learners_line() or 0).partition("#")[0]


def _out_of_bounds(access: Access, layout: _Layout, elements: np.ndarray) -> Stop:
    outside = layout.offsets(access.addresses)[elements < 0]
    shape = "×".join(map(str, layout.tensor.shape))
    return Stop(
        f"Out of bounds: program {access.program[:2]} {access.kind}s {outside.size} elements that "
        f"are not part of `{layout.name}` ({shape}), the first at offset {outside[0]:,}.",
        tensor=layout.name,
        code=_running_code(),
    )
