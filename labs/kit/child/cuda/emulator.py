"""Launch a CUDA C++ kernel on this CPU, and return what it computed and what that cost."""

import json
import subprocess
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from labs.kit.child.cuda import building, faults
from labs.kit.child.cuda.report import Report
from labs.kit.child.outcome import Stop

Size = tuple[int, ...]  # x, then y and z if there are any
Arguments = Mapping[str, np.ndarray | int]
SHARED_LIMIT = 48 * 1024  # what a block may have on every GPU, without asking for more
DYNAMIC_BYTES = 32 * 1024  # what a kernel that declares `extern __shared__` is launched with
_TYPES = {"float32": "float", "float16": "__half", "int32": "int"}


class Kernel:
    """Compiled at its first launch. Only the arrays named in `outputs` may be written."""

    def __init__(
        self, source: Path, name: str, outputs: Collection[str], macros: Sequence[str] = ()
    ) -> None:
        self._macros = macros
        self._source = source.resolve()
        self._name = name
        self._outputs = outputs
        self._folder = tempfile.TemporaryDirectory(prefix="labs-cuda-")
        self._program: building.Program | None = None

    def launch(self, grid: Size, block: Size, arguments: Arguments) -> Report:
        """Raises `Stop` at a fault. The arrays that are passed in stay as they were."""
        program = self._built(arguments)
        shared_bytes = sum(map(_bytes_of, program.shared))
        if shared_bytes > SHARED_LIMIT:
            raise Stop(
                f"Your kernel needs {shared_bytes:,} bytes of shared memory, and a block may have "
                f"{SHARED_LIMIT:,}."
            )
        arrays = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
        plan = self._plan(program, grid, block, arguments)
        counted, outputs, loads = self._run(program, plan, arrays)

        # The runtime knows an array by its place in this list.
        known = [faults.Array(name, x.nbytes, x.shape, x.itemsize) for name, x in arrays.items()]
        known += [faults.Array(each.name, _bytes_of(each)) for each in program.shared]
        if "fault" in counted:
            raise faults.described(counted["fault"], program, known, grid, block)
        lines = program.lines([site["address"] for site in counted["sites"]])
        for site in counted["sites"]:
            array = known[site["array"]]
            site["line"] = lines[site.pop("address")]
            site["array"] = array.name
            site["shared"] = array.is_shared
            site["store"] = bool(site["store"])
        return Report(
            outputs=outputs,
            loads=loads,
            sites=counted["sites"],
            shared_bytes=shared_bytes,
            barriers=counted["barriers"],
            tensor_core_calls=counted["tensor_core_calls"],
            timeline=counted["timeline"],
        )

    def _plan(
        self, program: building.Program, grid: Size, block: Size, arguments: Arguments
    ) -> str:
        """The launch as the runtime reads it: a word and three numbers to a line."""
        rows = [("grid", *_three(grid)), ("block", *_three(block))]
        for name, value in arguments.items():
            if isinstance(value, np.ndarray):
                rows.append(("global", value.nbytes, value.itemsize, int(name in self._outputs)))
            else:
                rows.append(("int", value, 0, 0))
        rows += [("shared", each.offset, _bytes_of(each), 0) for each in program.shared]
        rows += [("flag", offset, 0, 0) for offset in program.flags]
        return "".join(" ".join(map(str, row)) + "\n" for row in rows)

    def _built(self, arguments: Arguments) -> building.Program:
        if self._program is None:
            types = {name: self._type(name, value) for name, value in arguments.items()}
            folder = Path(self._folder.name)
            self._program = building.build(self._source, self._name, types, self._macros, folder)
        return self._program

    def _type(self, name: str, value: np.ndarray | int) -> str:
        if not isinstance(value, np.ndarray):
            return "int"
        pointer = f"{_TYPES[value.dtype.name]}*"
        return pointer if name in self._outputs else f"const {pointer}"

    def _run(
        self, program: building.Program, plan: str, arrays: dict[str, np.ndarray]
    ) -> tuple[dict[str, Any], dict[str, np.ndarray], dict[str, np.ndarray]]:
        with tempfile.TemporaryDirectory(dir=self._folder.name) as name:
            folder = Path(name)
            for index, array in enumerate(arrays.values()):
                array.tofile(folder / f"{index}.values")
                np.zeros(array.size, np.uint32).tofile(folder / f"{index}.loads")
            done = subprocess.run([program.executable], input=plan.encode(), cwd=folder)
            try:
                counted = json.loads((folder / "report.json").read_bytes())
            except (OSError, ValueError):
                raise Stop(f"The kernel ended the emulator, with code {done.returncode}.") from None
            outputs = {}
            loads = {}
            for index, (name, array) in enumerate(arrays.items()):
                loads[name] = np.fromfile(folder / f"{index}.loads", np.uint32).reshape(array.shape)
                if name in self._outputs:
                    values = np.fromfile(folder / f"{index}.values", array.dtype)
                    outputs[name] = values.reshape(array.shape)
        return counted, outputs, loads


def _bytes_of(array: building.SharedArray) -> int:
    return array.bytes or DYNAMIC_BYTES


def _three(size: Size) -> Size:
    return (*size, 1, 1)[:3]
