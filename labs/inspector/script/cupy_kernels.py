"""CuPy's `RawKernel` and `RawModule`, in the CUDA emulator."""

import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from labs.inspector import cuda
from labs.inspector.findings import Findings
from labs.inspector.script.program import Program
from labs.kit import machine
from labs.kit.child.cuda import building, faults, running
from labs.kit.child.cuda.emulator import shape_rows
from labs.kit.child.cuda.running import Row
from labs.kit.child.outcome import Stop

# By the letters of include/emulator/lone_kernel.h.
PARAMETERS = {"p": "a pointer", "f": "a float", "d": "a double", "i": "an int", "l": "a long long"}
PASSED_AS = {"f": "np.float32(...)", "d": "a Python float", "i": "an int", "l": "a Python int"}


class DeviceArray(np.ndarray):
    """What stands in for `cupy.ndarray`."""

    def get(self) -> np.ndarray:
        return np.array(self)

    def set(self, values: np.ndarray) -> None:
        self[...] = values


class RawKernel:
    def __init__(self, program: Program, code: str, name: str, options: Sequence[str]) -> None:
        self.name = name
        self.code = code
        self.max_dynamic_shared_size_bytes = 48 * 1024
        self._program = program
        self._macros = [option for option in options if option.startswith("-D")]
        self._folder = tempfile.TemporaryDirectory(prefix="labs-cuda-")
        self._first_line = _first_line_of(code, program)

    def compile(self) -> None:
        """It is compiled at its first launch."""

    def __call__(
        self, grid: Any, block: Any, args: Sequence[Any], *, shared_mem: int = 0, stream: Any = None
    ) -> None:
        if obstacle := machine.emulator_obstacle():
            self._program.refuse(obstacle)
        owners = list({id(x): x for x in map(_owner, args) if x is not None}.values())
        rows: list[Row] = [("global", x.nbytes, x.itemsize, 1) for x in owners]
        for position, value in enumerate(args):
            rows += self._argument_rows(position, value, owners)
        rows += shape_rows(tuple(grid), tuple(block), shared_mem)
        found = Findings()
        try:
            self._run(rows, owners, args, found)
        except Stop as stop:
            found.faults.append(
                cuda.fault_or_refusal(stop, stop.facts.get("fault", "compile_error"))
            )
        self._report(found)

    @cached_property
    def _built(self) -> building.Program:
        """Blank lines come first, so that each line of the kernel has its number in the script."""
        source = Path(self._folder.name, "kernel.cu")
        source.write_text("\n" * ((self._first_line or 1) - 1) + self.code, encoding="utf-8")
        return building.build_kernel(source, self.name, source.parent, self._macros)

    def _argument_rows(self, position: int, value: Any, owners: list[np.ndarray]) -> list[Row]:
        if isinstance(value, DeviceArray):
            label = next(at for at, owner in enumerate(owners) if owner is _owner(value))
            offset = value.ctypes.data - byte_bounds(owners[label])[0]
            return [("pointer", position, label, offset)]
        if np.size(value) != 1 or not isinstance(value, np.ndarray | np.generic | int | float):
            kind = f"{type(value).__module__}.{type(value).__name__}"
            raise TypeError(f"Argument {position} is a {kind}, which a kernel cannot be given.")
        raw = np.asarray(value).tobytes()
        words = np.frombuffer(raw + bytes(-len(raw) % 8), np.int64)
        return [("word", position, at, int(word)) for at, word in enumerate(words)]

    def _run(
        self, rows: list[Row], owners: list[np.ndarray], args: Sequence[Any], found: Findings
    ) -> None:
        built = self._built
        names = _parameter_names(self.code, self.name)
        arrays = []
        for owner in owners:
            position = next(at for at, value in enumerate(args) if _owner(value) is owner)
            name = names[position] if position < len(names) else f"argument {position}"
            arrays.append(faults.Array(name, owner.shape, owner.itemsize))
        arrays += [faults.Array(each.name) for each in built.variables]
        with tempfile.TemporaryDirectory(dir=self._folder.name) as name:
            files = [Path(name, f"{label}.values") for label in range(len(owners))]
            for file, owner in zip(files, owners, strict=True):
                _memory_of(owner).tofile(file)
            records = running.run(built, rows, cwd=name)
            self._require_matching(next(records)["types"], args)
            cuda.take_in(records, built, arrays, self._program.request, found)
            for file, owner in zip(files, owners, strict=True):
                _memory_of(owner)[:] = np.fromfile(file, owner.dtype)

    def _require_matching(self, letters: str, args: Sequence[Any]) -> None:
        """CuPy passes each argument's bytes as they are, whatever the kernel takes."""
        if len(letters) != len(args):
            message = f"`{self.name}` takes {len(letters)} arguments, and is given {len(args)}."
            raise Stop(message, fault="bad_launch")
        for position, (wanted, value) in enumerate(zip(letters, args, strict=True)):
            given = _letter(value)
            if wanted == "p" and given == "l" and value:
                self._program.refuse("An address that is passed as a number is not covered.")
            if wanted not in (given, "s") and (wanted, given) not in (("i", "l"), ("p", "l")):
                raise Stop(
                    f"Argument {position} of `{self.name}` is {PARAMETERS[wanted]}, and CuPy does "
                    f"not convert what it is given. Pass {PASSED_AS.get(wanted, 'a CuPy array')}.",
                    fault="bad_launch",
                )

    def _report(self, found: Findings) -> None:
        program = self._program
        for note in found.notes:
            program.note(note)
        for launch in found.launches:
            launch.line = program.line()
            launch.lines = launch.lines if self._first_line else []
            program.launched(launch)
        for fault in found.faults:
            line = (self._first_line and fault.line) or program.line()
            raise Stop(fault.message, line, fault=fault.kind)


def _letter(value: Any) -> str:
    if isinstance(value, DeviceArray):
        return "p"
    dtype = np.asarray(value).dtype
    if dtype.kind == "f":
        return {4: "f", 8: "d"}.get(dtype.itemsize, "s")
    return "s" if dtype.kind not in "iub" else "l" if dtype.itemsize == 8 else "i"


def _owner(value: Any) -> np.ndarray | None:
    """The array whose memory a view is of."""
    if not isinstance(value, DeviceArray):
        return None
    owner: np.ndarray = value
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return owner


def _memory_of(owner: np.ndarray) -> np.ndarray:
    return np.asarray(owner).ravel("K")


def _parameter_names(code: str, kernel: str) -> list[str]:
    found = re.search(rf"\b{re.escape(kernel.partition('<')[0])}\s*\(([^)]*)\)", code)
    return re.findall(r"(\w+)\s*(?:,|$)", found[1]) if found else []


def _first_line_of(code: str, program: Program) -> int | None:
    """None if the script does not hold the code as it is, having made it or read it."""
    script = Path(program.path).read_text(encoding="utf-8", errors="replace")
    return script.count("\n", 0, script.index(code)) + 1 if code in script else None
