"""Run a learner's Triton launcher in the emulator, checking and logging every access."""

import contextlib
import linecache
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from labs.kit.child.outcome import Stop
from labs.kit.child.triton import observed, runtime
from labs.kit.child.triton.errors import KernelError, Places, Unsupported, line_in
from labs.kit.child.triton.ir import Operation
from labs.kit.child.triton.memory import Access
from labs.kit.child.triton.programs import POISON
from labs.kit.child.triton.races import Race
from labs.kit.child.worker import MODULE_NAME

Strides = dict[str, list[int]]  # by name, for the tensors that are not row-major


def prepare(on_device: bool) -> None:
    """For a harness to import: it runs before the learner's file is loaded."""
    runtime.ignore_interpreter_switch()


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
    tensors = {
        name: _laid_out(values, (strides or {}).get(name))
        for name, values in (arrays | outputs).items()
    }
    output = tensors[next(iter(outputs))]
    tracer = _Tracer(tensors, output, dict(inputs.get("tile", {})))
    with stops_for_faults(), runtime.emulating(tracer):
        launcher(*tensors.values(), *others)
    if tracer.launches:
        tracer.launches[-1]["afterwards"] = output.numpy().copy()
    return {"launches": tracer.launches}, tensors


@contextlib.contextmanager
def stops_for_faults() -> Iterator[None]:
    """Puts what goes wrong in a launch at the learner's line."""
    try:
        yield
    except KernelError as error:
        raise _stop(str(error), error.places) from error
    except Unsupported as error:
        message = f"{error} Your code may be right, but write this another way for the check."
        raise _stop(message, error.places) from error


def _laid_out(values: np.ndarray, strides: list[int] | None) -> torch.Tensor:
    source = torch.from_numpy(values)
    strides = strides or list(source.stride())
    span = 1 + sum((size - 1) * step for size, step in zip(source.shape, strides, strict=True))
    tensor = torch.zeros(max(span, 0), dtype=source.dtype).as_strided(source.shape, strides)
    return tensor.copy_(source)


@dataclass(frozen=True)
class _Layout:
    """For each position in a tensor's storage, its element's number, or -1 in a gap."""

    name: str
    shape: tuple[int, ...]
    element_at: np.ndarray

    @classmethod
    def of(cls, name: str, tensor: torch.Tensor) -> "_Layout":
        shape = tuple(tensor.shape)
        offsets = np.tensordot(tensor.stride(), np.indices(shape), 1).ravel().astype(int)
        element_at = np.full(int(offsets.max(initial=-1)) + 2, -1)  # the last is "outside"
        element_at[offsets] = np.arange(offsets.size)
        return cls(name, shape, element_at)

    def elements(self, offsets: np.ndarray) -> np.ndarray:
        inside = (offsets >= 0) & (offsets < self.element_at.size)
        return self.element_at[np.where(inside, offsets, -1)]


class _Tracer:
    """An observer for `runtime.emulating`. `launches` is plain data for the parent."""

    undefined: Sequence[float] = POISON

    def __init__(
        self, tensors: dict[str, torch.Tensor], output: torch.Tensor, tile: dict[str, int]
    ) -> None:
        self.launches: list[observed.Launch] = []
        self._tile = tile
        self._output = output
        self._given = {
            tensor.data_ptr(): (_Layout.of(name, tensor), tensor)
            for name, tensor in tensors.items()
        }

    def started(self, launch: runtime.Launch) -> None:
        if launch.kernel.python_module != MODULE_NAME:
            raise Stop("This launches a kernel from a library. Launch the one in your file.")
        numbers = {name: value for name, value in launch.arguments.items() if type(value) is int}
        self.launches.append(
            {
                "grid": launch.grid,
                "options": self._tile | numbers,  # a kernel may have its own names for the tile
                "tuning": launch.tuning,
                "writes": np.zeros(tuple(self._output.shape), np.int16),
                "accesses": [],
                "race": None,
                "output": self._output.numpy(),
                "afterwards": None,
            }
        )

    def access(self, access: Access) -> None:
        layout, tensor = self._owner(access)
        offsets = _offsets(access, tensor)
        elements = layout.elements(offsets)
        if (elements < 0).any():
            raise _out_of_bounds(access, layout, offsets[elements < 0])
        indices = np.unravel_index(elements, layout.shape)
        if access.kind != "load" and tensor is self._output:
            np.add.at(self.launches[-1]["writes"], indices, 1)
        for kind in ("load", "store") if access.kind == "atomic" else (access.kind,):
            self.launches[-1]["accesses"].append(
                {
                    "tensor": layout.name,
                    "kind": kind,
                    "program": access.program,
                    "line": line_of(access.places),
                    "count": elements.size,
                    "bytes": access.bytes,
                    "box": [(index.min(), index.max() + 1) for index in indices],
                    "descriptor": access.through_descriptor,
                }
            )

    def race(self, race: Race) -> None:
        if self.launches[-1]["race"] is None:
            layout, _ = self._owner(race.later)
            element = f"offset {race.index:,} of `{layout.name}`"
            self.launches[-1]["race"] = race.describe(element, ""), line_of(race.later.places)

    def finished(self) -> None:
        self.launches[-1]["output"] = self._output.numpy().copy()

    def multiplied(self, flops: int, operation: Operation) -> None:
        """No exercise counts operations."""

    def worked(self, seconds: float, programs_done: int) -> None:
        """The supervisor keeps the time."""

    def wants_trial(self) -> bool:
        return True

    def _owner(self, access: Access) -> tuple[_Layout, torch.Tensor]:
        buffer = access.buffer
        if not buffer.name:
            message = f"Out of bounds: program {access.program} {access.kind}s far from any tensor."
            raise _stop(message, access.places)
        if buffer.address not in self._given:  # and holding it keeps its address its own
            storage = torch.empty(0, dtype=buffer.tensor.dtype).set_(
                buffer.tensor.untyped_storage()
            )
            self._given[buffer.address] = _Layout.of("scratch", storage), storage
        return self._given[buffer.address]


def _offsets(access: Access, tensor: torch.Tensor) -> np.ndarray:
    """In the tensor's own elements, though the kernel may read them as wider or narrower ones."""
    first = access.indices * access.dtype.itemsize // tensor.element_size()
    covered = access.dtype.itemsize // tensor.element_size()
    return first if covered < 2 else (first[:, None] + np.arange(covered)).ravel()


def line_of(places: Places) -> int | None:
    return line_in(str(sys.modules[MODULE_NAME].__file__), places)


def _stop(message: str, places: Places, **facts: Any) -> Stop:
    line = line_of(places)
    code = linecache.getline(str(sys.modules[MODULE_NAME].__file__), line or 0)
    return Stop(message, line, code=code.partition("#")[0], **facts)


def _out_of_bounds(access: Access, layout: _Layout, outside: np.ndarray) -> Stop:
    verb = "updates" if access.kind == "atomic" else f"{access.kind}s"
    shape = "×".join(map(str, layout.shape))
    return _stop(
        f"Out of bounds: program {access.program[:2]} {verb} {outside.size} elements that "
        f"are not part of `{layout.name}` ({shape}), the first at offset {outside[0]:,}.",
        access.places,
        tensor=layout.name,
        is_masked=access.is_masked,
        is_negative=bool((outside < 0).any()),
    )
