"""A Pallas kernel's own order of copies and compute, timed by the chapter's model of a TPU v4."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from labs.double_buffering import cost, traces
from labs.double_buffering.cost import Step
from labs.inspector import findings
from labs.kit.child.pallas_events import Event, Trace
from labs.kit.quantities import KIB

FLOPS_PER_CYCLE = 65_536  # as in the chapter's matmul


@dataclass
class _GridStep:
    loads: list[Step] = field(default_factory=list)  # by a `BlockSpec`
    body: list[Step] = field(default_factory=list)
    stores: list[Step] = field(default_factory=list)


def timeline(trace: Trace, launch_line: int | None) -> list[findings.Step]:
    spans = cost.simulate(_pipelined(_grid_steps(trace, launch_line)))
    return [findings.Step(span.lane, span.start, span.end) for span in spans]


def _grid_steps(trace: Trace, launch_line: int | None) -> list[_GridStep]:
    """What has the launch's own line is the interpreter's doing, and not the kernel's."""
    events = trace["events"]
    reads = [e for e in events if e["kind"] == "read" and e["line"] != launch_line]
    product_cycles = trace["flops"] / FLOPS_PER_CYCLE / max(len(reads), 1)  # shared out evenly
    copies = traces.copies(trace)
    steps = [_GridStep()]
    for position, event in enumerate(events):
        if event["kind"] == "block" and "source" in event:
            if steps[-1].body:
                steps.append(_GridStep())
            steps[-1].loads.append(_start("load", position, event))
        elif event["kind"] == "block":
            steps[-1].stores.append(_start("store", position, event))
        elif event["kind"] == "read" and event["line"] != launch_line:
            cycles = _kib_read(trace, event) * cost.PER_KIB["compute"] + product_cycles
            steps[-1].body.append(Step("compute", "compute", position, cycles))
        for copy in copies:
            if position == copy.started:
                steps[-1].body.append(_start(copy.kind, position, event))
            elif position == copy.done:
                steps[-1].body.append(Step("wait", copy.kind, copy.started))
    return steps


def _pipelined(steps: list[_GridStep]) -> Iterator[Step]:
    """Pallas keeps two buffers for each block, so it loads one step ahead."""
    yield from steps[0].loads
    for number, step in enumerate(steps):
        if number + 1 < len(steps):
            yield from steps[number + 1].loads
        in_the_way = steps[number - 2].stores if number >= 2 else []
        yield from (Step("wait", copy.lane, copy.name) for copy in step.loads + in_the_way)
        yield from step.body
        yield from step.stores
    for step in steps[-2:]:
        yield from (Step("wait", copy.lane, copy.name) for copy in step.stores)


def _start(lane: str, position: int, event: Event) -> Step:
    return Step("start", lane, position, event["bytes"] / KIB * cost.PER_KIB[lane])


def _kib_read(trace: Trace, event: Event) -> float:
    place = event["source"]
    elements = math.prod(stop - start for start, stop in place["box"])
    return elements * trace["buffers"][place["buffer"]]["item"] / KIB
