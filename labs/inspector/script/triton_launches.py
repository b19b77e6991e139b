"""Count and check the Triton launches of anyone's script."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import triton.testing

from labs.inspector.findings import CannotRun, Fault, Launch, LineCost
from labs.inspector.script.program import Program
from labs.inspector.script.pytorch import placement
from labs.kit.child.outcome import Stop
from labs.kit.child.triton import runtime
from labs.kit.child.triton.errors import KernelError, Places, Unsupported
from labs.kit.child.triton.ir import Operation, Type
from labs.kit.child.triton.memory import Access
from labs.kit.child.triton.races import Race
from labs.kit.quantities import BYTES, power_of_two_from, show

# All in the emulator's modelled seconds, so that a busy machine gives the same answer.
LONGEST_LAUNCH = 60.0
COMFORTABLE_LAUNCH = 10.0  # what a suggested size aims for
SAMPLE = 0.2  # how much of a launch is run before the rest is projected from it
TUNING = 2.0  # after this much, an autotuner's other configs are not run
COMPILING = 0.2


@contextmanager
def watching(program: Program) -> Iterator[None]:
    """Inside this block, Triton launches run on the CPU, and are added to the findings.

    A launch that would fail on a GPU ends the block with a `Stop`, as CuPy's and Pallas's do.
    """
    counter = _Counter(program)
    with (
        runtime.emulating(counter),
        patch.object(triton.testing, "do_bench", counter.untimed),
        patch.object(triton.testing, "do_bench_cudagraph", counter.untimed),
        patch.object(triton.testing.Mark, "run", counter.skip_benchmark),
    ):
        try:
            yield
        except KernelError as error:
            stop = Stop(str(error), counter.line_of(error.places), fault=error.kind)
            raise stop.with_traceback(error.__traceback__) from None
        except Unsupported as error:
            refusal = CannotRun(str(error), counter.line_of(error.places))
            raise refusal.with_traceback(error.__traceback__) from None


class _Counter:
    """An observer for `runtime.emulating`."""

    undefined: Sequence[float] = (0.0,)

    def __init__(self, program: Program) -> None:
        self._program = program
        self._trials = 0
        self._trials_skipped = 0
        self._tuning_seconds = 0.0

    def started(self, launch: runtime.Launch) -> None:
        _require_tensors_on_the_gpu(launch)
        self._require_shared_memory(launch)
        self._launch = launch
        self._line = self._program.line()
        self._lines: dict[int, LineCost] = {}
        self._touched: dict[tuple[int, str, int], np.ndarray] = {}
        self._seconds = 0.0
        self._next_report = 1.0
        self._counted = Launch(launch.kernel.name, "triton", self._line, 0, 0, 0, grid=launch.grid)

    def access(self, access: Access) -> None:
        if access.outside is not None:
            self._fault("out_of_bounds", access.places, lambda: _out_of_bounds(access))
        if access.inside.size:
            self._require_a_value(access)
        loaded = access.bytes if access.kind != "store" else 0
        stored = access.bytes if access.kind != "load" else 0
        for cost in (self._counted, self._cost_at(access.places)):
            cost.bytes_loaded += loaded
            cost.bytes_stored += stored
        if loaded:
            self._touch(access, "loaded")
        if stored:
            self._touch(access, "stored")

    def race(self, race: Race) -> None:
        element = _element(race.later, race.index)
        other_line = self.line_of(race.earlier.places)
        if other_line == self.line_of(race.later.places):
            other_line = None
        where = f" on line {other_line}" if other_line else ""
        self._fault("race", race.later.places, lambda: race.describe(element, where))

    def multiplied(self, flops: int, operation: Operation) -> None:
        self._counted.flops += flops
        counts = self._cost_at(operation.places).counts
        counts["flops"] = counts.get("flops", 0) + flops
        if "tf32" in operation.text and "xf32> *" in operation.text:
            self._program.note(
                f"`{self._counted.kernel}` multiplies float32 blocks. An H100 would cut them to "
                "TF32, which is right to about three digits. Here they kept every bit."
            )

    def worked(self, seconds: float, programs_done: int) -> None:
        self._seconds = seconds
        if seconds < SAMPLE:
            return
        programs = math.prod(self._launch.grid)
        projected = seconds * programs / (programs_done + 1)
        if projected > LONGEST_LAUNCH:
            raise CannotRun(self._too_large(projected, programs_done), self._line)
        if seconds > self._next_report:
            self._next_report += 0.5
            self._program.request.progress(self._counted.kernel, programs_done / programs)

    def finished(self) -> None:
        if self._launch.tuning:
            self._trials += 1
            self._tuning_seconds += self._seconds + COMPILING
            return
        if self._trials:
            self._note_tuning()
        for (_, _, size), touched in self._touched.items():
            self._counted.least_bytes += size * int(np.count_nonzero(touched))
        self._counted.lines = [cost for line, cost in sorted(self._lines.items()) if line]
        self._program.launched(self._counted)

    def wants_trial(self) -> bool:
        wanted = self._tuning_seconds < TUNING
        self._trials_skipped += not wanted
        return wanted

    def untimed(
        self,
        fn: Callable[[], Any],
        *settings: Any,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        **more: Any,
    ) -> float | list[float]:
        """In place of `do_bench`."""
        self._program.note(
            f"Nothing was timed: `do_bench` on line {self._program.line()} ran its function once, "
            "and returned NaN."
        )
        fn()
        if quantiles is not None and len(quantiles) > 1:
            return [math.nan] * len(quantiles)
        return [math.nan] if return_mode == "all" and quantiles is None else math.nan

    def skip_benchmark(self, *arguments: Any, **options: Any) -> None:
        self._program.note(
            f"The `perf_report` benchmark on line {self._program.line()} was skipped: its times "
            "need a GPU."
        )

    def line_of(self, places: Places) -> int | None:
        return next((line for file, line in places if self._program.owns(file)), None)

    def _require_shared_memory(self, launch: runtime.Launch) -> None:
        """A product's operands pass through it. How many copies are kept is decided later."""
        limit = runtime.H100_PROPERTIES["max_shared_mem"]
        stages = launch.arguments["num_stages"]
        for product in (each for each in launch.kernel.module.operations if each.name == "tt.dot"):
            operands = map(Type.of, re.findall(r"tensor<\w+>", product.text)[:2])
            size = sum(math.prod(each.shape) * each.element.itemsize for each in operands)
            needs = f"{show(size, BYTES)} of shared memory, and an H100 has {show(limit, BYTES)}"
            if size > limit:
                error = KernelError("bad_launch", f"These two blocks need {needs}.", product.places)
                raise error from triton.OutOfResources(size, limit, "shared memory")
            if stages * size > limit:
                self._program.note(
                    f"`{launch.kernel.name}` may not fit: each of {stages} stages needs {needs}."
                )

    def _require_a_value(self, access: Access) -> None:
        label = placement.label_of(access.buffer.tensor)
        # CuPy's kernels write to a tensor unseen.
        if label.is_unset and access.kind != "store" and not self._program.mentions("cupy"):
            self._fault("uninitialised", access.places, lambda: _unset(access))
        label.is_unset = False

    def _cost_at(self, places: Places) -> LineCost:
        line = self.line_of(places) or 0  # for a kernel in another file
        return self._lines.setdefault(line, LineCost(line))

    def _touch(self, access: Access, how: str) -> None:
        size = access.dtype.itemsize
        key = access.buffer.address, how, size
        if key not in self._touched:
            self._touched[key] = np.zeros(len(access.buffer.bytes) // size, bool)
        self._touched[key][access.inside] = True

    def _fault(self, kind: str, places: Places, describe: Callable[[], str]) -> None:
        """The first of its kind on each line."""
        line = self.line_of(places) or self._line
        if any((fault.kind, fault.line) == (kind, line) for fault in self._program.findings.faults):
            return
        config = f" The autotuner was trying {self._config()}." if self._launch.tuning else ""
        message = f"In `{self._counted.kernel}`: {describe()}{config}"
        self._program.findings.faults.append(Fault(kind, line, message))

    def _note_tuning(self) -> None:
        configs = self._trials + self._trials_skipped
        self._program.note(
            f"`{self._counted.kernel}` is autotuned, and nothing was timed. It is counted once, "
            f"with its first config that can run: {self._config()}. {self._trials} of its "
            f"{configs} configs were checked for faults. As on a GPU, each of those ran on the "
            "real arguments, so a kernel that adds to its output needs `reset_to_zero`."
        )
        self._trials = 0
        self._trials_skipped = 0
        self._tuning_seconds = 0.0

    def _config(self) -> str:
        names = [*self._launch.kernel.constants, "num_warps", "num_stages"]
        return ", ".join(f"{name}={self._launch.arguments[name]}" for name in names)

    def _too_large(self, projected: float, programs_done: int) -> str:
        programs = math.prod(self._launch.grid)
        factor = power_of_two_from(projected / COMFORTABLE_LAUNCH)
        tensors = [value for value in self._launch.arguments.values() if hasattr(value, "numel")]
        advice = f"about 1/{factor:,} of the work"
        if programs_done == 0:  # so the projection is only a floor
            advice = f"1/{factor:,} of the work at most, and shorter loops"
        if programs >= factor:
            advice += f": {programs // factor:,} programs"
            if tensors:
                largest = max(tensor.numel() for tensor in tensors)
                advice += f", or {largest // factor:,} elements where it now has {largest:,}"
        return (
            f"`{self._counted.kernel}` is too large to emulate: its {programs:,} programs would "
            f"take {projected / 60:,.0f} min or more. Try {advice}."
        )


def _require_tensors_on_the_gpu(launch: runtime.Launch) -> None:
    for name, value in launch.arguments.items():
        is_on_host = (
            isinstance(value, torch.Tensor) and placement.device_of(value) == placement.HOST
        )
        if is_on_host and not placement.label_of(value).is_pinned:
            message = f"`{name}` is on the host, where `{launch.kernel.name}` cannot reach it."
            raise KernelError("exception", message)


def _out_of_bounds(access: Access) -> str:
    strays = access.indices[access.outside]
    verb = {"load": "loads", "store": "stores", "atomic": "updates"}[access.kind]
    what = f"Program {access.program} {verb} {strays.size:,} element{'s' * (strays.size > 1)}"
    if not access.buffer.name:
        return f"{what} through a pointer that is in no tensor."
    tensor = access.buffer.tensor
    offset = strays[0] - access.buffer.start // access.dtype.itemsize
    return (
        f"{what} outside `{access.buffer.name}`, which has shape {tuple(tensor.shape)}. "
        f"The first is at offset {offset:,}."
    )


def _unset(access: Access) -> str:
    verb = "updates" if access.kind == "atomic" else "loads"
    return (
        f"Program {access.program} {verb} `{access.buffer.name}`, which came from `torch.empty` "
        "and has never been written. Should it start as `torch.zeros`?"
    )


def _element(access: Access, index: int) -> str:
    offset = index - access.buffer.start // access.dtype.itemsize
    return f"offset {offset:,} of `{access.buffer.name}`"
