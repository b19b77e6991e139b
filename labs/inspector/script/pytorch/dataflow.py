"""Follow values from operator to operator, to find the passes over memory that fusing would save.

A chain is operators in a row, each elementwise or row-wise, that hand values to each other.
"""

import enum
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from labs.inspector.findings import Fusion, Launch
from labs.inspector.script.pytorch import internals
from labs.inspector.script.pytorch.accesses import Access
from labs.inspector.script.pytorch.call import Call
from labs.inspector.script.pytorch.placement import label_of

ELEMENTWISE = {"_to_copy", "clone", "copy", "native_dropout", "tril", "triu"}
NORMS = {"native_layer_norm", "rms_norm"}
REDUCTIONS = {
    *("sum", "mean", "prod", "amax", "amin", "max", "min", "argmax", "argmin", "any", "all"),
    *("var", "std", "var_mean", "std_mean", "logsumexp", "linalg_vector_norm"),
}
ALONG_ONE_AXIS = {
    *("_softmax", "_log_softmax", "_safe_softmax", "cumsum", "cat"),
    *("_softmax_backward_data", "_log_softmax_backward_data"),
}


class Reach(enum.Enum):
    """How much of its input one piece of an operator's result depends on."""

    ELEMENT = enum.auto()
    ROW = enum.auto()
    COLUMN = enum.auto()  # or all of it: a kernel can end with this, and cannot go on from it
    OTHER = enum.auto()


@dataclass(eq=False)
class Value:
    """What a tensor's memory holds, from one write to the next."""

    writer: "Node | None" = None
    bytes: int = 0
    row: tuple[int, int] = (1, 1)  # the length and stride of its last axis
    is_needed: bool = False  # by something that is not an operator on the GPU
    replaced: "Value | None" = None  # if it was written in place
    overwriter: "Node | None" = None
    readers: list["Node"] = field(default_factory=list)


@dataclass(eq=False)
class Node:
    launch: Launch
    reach: Reach
    loads: list[tuple[Value, Any, int]] = field(default_factory=list)  # which part, and its bytes
    stores: list[Value] = field(default_factory=list)


@functools.cache
def is_pointwise(func: Any) -> bool:
    """Some in-place overloads lack the tag that their others have."""
    name = func.overloadpacket.__name__
    if name in ("max", "min", "clone"):
        return False
    overloads = [func]
    if name.endswith("_") and (packet := getattr(torch.ops.aten, name[:-1], None)):
        overloads += [getattr(packet, overload) for overload in packet.overloads()]
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


def reach_of(call: Call, is_elementwise: bool) -> Reach:
    name = call.family
    if name.startswith("_foreach_"):
        return Reach.COLUMN if name.endswith(("norm", "max")) else Reach.ELEMENT
    if is_elementwise or name in ELEMENTWISE:
        return Reach.ELEMENT
    if name in NORMS:
        return Reach.ROW
    if name not in REDUCTIONS and name not in ALONG_ONE_AXIS:
        return Reach.OTHER
    axes = call.tensors()[0].ndim
    dim = call.get("dim", 0 if name == "cat" else None)
    along = sorted(axis % max(axes, 1) for axis in ([dim] if isinstance(dim, int) else dim or []))
    if 0 < len(along) < axes and along == list(range(axes - len(along), axes)):
        return Reach.ROW
    return Reach.COLUMN if name in REDUCTIONS else Reach.OTHER


def _row(x: torch.Tensor) -> tuple[int, int]:
    return (x.shape[-1], x.stride(-1)) if x.ndim else (1, 1)


class Dataflow:
    def __init__(self) -> None:
        self._runs: list[list[Node]] = [[]]
        self._in_run: set[Node] = set()
        self._has_rows = False
        self._backward_pass: int | None = None

    def end_run(self) -> None:
        if self._runs[-1]:
            self._runs.append([])
            self._in_run = set()
            self._has_rows = False

    def escapes(self, x: torch.Tensor) -> None:
        """Something else reads it, such as the host."""
        if value := label_of(x).value:
            value.is_needed = True
            if value.writer in self._in_run:
                self.end_run()

    def add(self, launch: Launch, reach: Reach, loads: list[Access], stores: list[Access]) -> None:
        node = Node(launch, reach)
        if internals.backward_pass() != self._backward_pass:
            self._backward_pass = internals.backward_pass()
            self.end_run()
        for x, size, _ in loads:
            label = label_of(x)
            label.value = label.value or Value()
            if not self._can_stay_on_chip(label.value, x, reach):
                self.end_run()
            label.value.readers.append(node)
            part = (x.storage_offset(), size)
            node.loads.append((label.value, part, size))
        for x, size, _ in stores:
            label = label_of(x)
            value = Value(node, size, _row(x), replaced=label.value)
            if label.value:
                label.value.overwriter = node
            if size < x.untyped_storage().nbytes():  # the rest of it is still wanted
                value.is_needed = True
                self.escapes(x)
            label.value = value
            node.stores.append(value)
        if reach is Reach.OTHER:
            self.end_run()
        else:
            self._runs[-1].append(node)
            self._in_run.add(node)
            self._has_rows |= reach is Reach.ROW

    def _can_stay_on_chip(self, value: Value, x: torch.Tensor, reach: Reach) -> bool:
        if value.writer is None or value.writer not in self._in_run:
            return True
        if value.writer.reach is Reach.COLUMN:
            return False
        length, stride = _row(x)
        keeps_rows = length == 1 or stride in (0, value.row[1]) or value.row[0] == 1
        return keeps_rows or not (self._has_rows or reach is Reach.ROW)

    def fusions(self) -> list[Fusion]:
        found: dict[Any, Fusion] = {}
        for chain in (chain for run in self._runs for chain in _chains(run)):
            now = sum(node.launch.bytes_loaded + node.launch.bytes_stored for node in chain)
            fused = _fused_bytes(chain)
            if fused < now:
                names = [node.launch.kernel for node in chain]
                lines = sorted({node.launch.line for node in chain if node.launch.line})
                fusion = found.setdefault((*names, *lines), Fusion(names, lines, 0, 0, 0))
                fusion.times += 1
                fusion.bytes_now += now
                fusion.bytes_fused += fused
        return sorted(found.values(), key=lambda each: each.bytes_fused - each.bytes_now)


def _chains(run: list[Node]) -> Iterator[list[Node]]:
    """The parts of a run that are joined by the values that they hand on."""
    neighbours: dict[Node, list[Node]] = {node: [] for node in run}
    for node in run:
        for value, *_ in node.loads:
            if value.writer in neighbours:
                neighbours[node].append(value.writer)
                neighbours[value.writer].append(node)
    position = {node: at for at, node in enumerate(run)}
    while neighbours:
        chain = []
        reached = [next(iter(neighbours))]
        for node in reached:
            if node in neighbours:
                chain.append(node)
                reached += neighbours.pop(node)
        if len(chain) > 1:
            yield sorted(chain, key=position.__getitem__)


def _fused_bytes(chain: list[Node]) -> int:
    inside = set(chain)
    loads = {load for node in chain for load in node.loads if load[0].writer not in inside}
    stores = [value for node in chain for value in node.stores if _is_kept(value, inside)]
    return sum(size for *_, size in loads) + sum(value.bytes for value in stores)


def _is_kept(value: Value, inside: set[Node]) -> bool:
    if value.is_needed or not inside.issuperset(value.readers):
        return True
    if value.overwriter in inside:
        return False
    first = value
    while first.replaced and first.writer in inside:
        first = first.replaced
    updates_older_memory = first.writer not in inside  # as an optimiser does its state
    return updates_older_memory or not value.readers
