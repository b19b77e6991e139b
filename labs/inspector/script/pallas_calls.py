"""Check and count a script's Pallas TPU kernels, with the tracer of the double buffering lab."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import pallas

from labs.double_buffering import limits, traces
from labs.double_buffering.exercises.shared import hazards
from labs.inspector.findings import Launch, LineCost
from labs.inspector.script.pallas_timeline import timeline
from labs.inspector.script.patching import replace
from labs.inspector.script.program import Program
from labs.kit.child import pallas_trace
from labs.kit.child.outcome import Stop
from labs.kit.child.pallas_events import Trace, places
from labs.kit.exercise import Mistake

MOST_EVENTS = 6000
MOST_STEPS = 512  # in a grid
UNCOUNTED = "Only Pallas kernels are counted. The rest of JAX ran without `jit`, and uncounted."
KINDS = {"outside": "out_of_bounds", "never returns": "deadlock"}


@contextmanager
def watching(program: Program) -> Iterator[None]:
    real = pallas.pallas_call

    def pallas_call(kernel: Any, *args: Any, **options: Any) -> Callable[..., Any]:
        options.pop("interpret", None)
        return lambda *arrays: _launch(program, real, kernel, args, options, arrays)

    def not_covered(*args: Any, **kwargs: Any) -> None:
        program.refuse(f"`{program.source()}` is not covered: only `pallas_call` is.")

    with ExitStack() as stack:
        replace(stack, pallas, pallas_call=pallas_call, core_map=not_covered, kernel=not_covered)
        stack.enter_context(jax.disable_jit())  # so that each kernel is given real arrays
        yield


def _launch(
    program: Program,
    pallas_call: Callable[..., Any],
    kernel: Any,
    args: tuple[Any, ...],
    options: dict[str, Any],
    arrays: tuple[Any, ...],
) -> Any:
    program.note(UNCOUNTED)
    name = getattr(kernel, "func", kernel).__name__
    spec = options.get("grid_spec")
    grid = tuple(map(int, np.ravel(spec.grid if spec else options.get("grid", ()))))
    leaves = jax.tree.leaves(arrays)
    if any(isinstance(each, jax.core.Tracer) for each in leaves):
        program.refuse("A `pallas_call` under `vmap`, `grad` or `shard_map` is not covered.")
    if math.prod(grid) > MOST_STEPS:
        program.refuse(
            f"`{name}` is too large to emulate, with {math.prod(grid):,} steps in its grid. Make "
            f"its arrays smaller, so that it has at most {MOST_STEPS}."
        )
    inputs = len(leaves) - getattr(spec, "num_scalar_prefetch", 0)
    outputs = len(jax.tree.leaves(args[0] if args else options["out_shape"]))
    names = [f"input_{at}" for at in range(inputs)] + [f"output_{at}" for at in range(outputs)]
    with jax.disable_jit(False):
        result, trace = pallas_trace.watch(
            lambda *given: pallas_call(kernel, *args, **options)(*given),
            arrays,
            names,
            program.path,
            MOST_EVENTS,
        )
    _require_no_hazard(program, name, trace)
    program.launched(_counted(trace, name, grid, program.line()))
    return result


def _require_no_hazard(program: Program, name: str, trace: Trace) -> None:
    fault = trace["events"][-1].get("fault") if trace["events"] else None
    if fault == "too long":
        program.refuse(
            f"`{name}` is too large to emulate: it makes over {MOST_EVENTS:,} copies, waits and "
            "accesses. A few tiles are enough to show a race."
        )
    kind = KINDS.get(str(fault), "race")
    try:
        hazards.require_none(trace)
        _require_each_block_stored_once(trace)
        kind = "compile_error"
        limits.require_whole_patches(trace)
    except Mistake as mistake:
        kind = "uninitialised" if "before anything has been put" in str(mistake) else kind
        raise Stop(str(mistake), mistake.line, fault=kind) from None


def _require_each_block_stored_once(trace: Trace) -> None:
    stored = []
    for event in trace["events"]:
        if event["kind"] == "block" and "target" in event:
            if event["target"] in stored:
                raise Mistake(
                    f"Block {tuple(event['index'])} of `{event['target']['buffer']}` is left and "
                    "then visited again, but an output is never loaded back. Make the axis that "
                    "it is summed over the last of the grid."
                )
            stored.append(event["target"])


def _counted(trace: Trace, name: str, grid: tuple[int, ...], line: int | None) -> Launch:
    launch = Launch(name, "pallas", line, 0, 0, 0, trace["flops"], grid)
    costs: dict[int, LineCost] = {}
    touched: dict[tuple[str, bool], np.ndarray] = {}
    for event in trace["events"]:
        for place in places(event):
            if not traces.in_hbm(trace, place):
                continue
            is_load = place is event.get("source")
            own_line = event["line"] or line or 0
            for cost in (launch, costs.setdefault(own_line, LineCost(own_line))):
                cost.bytes_loaded += event["bytes"] * is_load
                cost.bytes_stored += event["bytes"] * (not is_load)
            shape = trace["buffers"][place["buffer"]]["shape"]
            elements = touched.setdefault((place["buffer"], is_load), np.zeros(shape, bool))
            elements[tuple(slice(*edges) for edges in place["box"])] = True
    for (buffer, _), elements in touched.items():
        launch.least_bytes += int(elements.sum()) * trace["buffers"][buffer]["item"]
    launch.lines = list(costs.values())
    launch.timeline = timeline(trace, line)
    return launch
