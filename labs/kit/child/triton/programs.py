"""Run a kernel's IR, once for each program of a grid.

Programs run one after another, axis 0 fastest. Each is a generator, so that one which is waiting
for a lock or a flag can give way to the others.
"""

import itertools
import math
import re
from collections.abc import Generator, Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np

from labs.kit.child.triton import arithmetic
from labs.kit.child.triton.errors import KernelError, Places, Unsupported
from labs.kit.child.triton.ir import ENTRY, VALUE, Block, Module, Operation, Region, callee
from labs.kit.child.triton.memory import Descriptor, Memory, ProgramId
from labs.kit.child.triton.numbers import Value
from labs.kit.child.triton.transfers import Transfers, Watcher

Values = dict[str, Value]  # by their names in the IR
# It yields to give way: the places of a loop that is stuck, or None if it could go on.
Running = Generator[Places | None, None, list[Value]]

FOLDS: dict[str, np.ufunc] = {
    "arith.addf": np.add,
    "arith.addi": np.add,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
}
# Zeros would hide a masked load that has no `other`, and a maximum or a minimum would hide NaN.
POISON = (math.nan, math.inf, -math.inf)
NO_EFFECT = ("gpu.barrier", "ttg.barrier", "llvm.intr.assume")


class Meter(Watcher, Protocol):
    undefined: Sequence[float]  # what a masked load's lanes take in turn, if it has no `other`

    def multiplied(self, flops: int, operation: Operation) -> None: ...
    def worked(self, seconds: float, programs_done: int) -> None:
        """Called often, with `modelled_seconds` of all that this launch has run so far."""


class Grid:
    def __init__(self, module: Module, sizes: ProgramId, memory: Memory, meter: Meter) -> None:
        self._module = module
        self._sizes = sizes
        self._memory = memory
        self._meter = meter
        self._transfers = Transfers(memory, meter)
        self._seconds = 0.0
        self._done = 0

    def run(self, arguments: list[Value]) -> None:
        ids = itertools.product(*map(range, reversed(self._sizes)))
        body = self._module.kernel.regions[0]
        waiting = (((x, y, z), self._region(body, {}, arguments)) for z, y, x in ids)
        with np.errstate(all="ignore"):
            while unfinished := self._give_each_a_turn(waiting):
                waiting = (pair for pair in unfinished.copy())

    def _give_each_a_turn(self, programs: Any) -> list[tuple[ProgramId, Running]]:
        before = self._transfers.changes
        unfinished = []
        stuck_at = []
        for program, running in programs:
            self._transfers.program = program
            try:
                stuck_at.append(next(running))
                unfinished.append((program, running))
            except StopIteration:
                self._done += 1
        if unfinished and None not in stuck_at and self._transfers.changes == before:
            message = (
                f"Program {unfinished[0][0]} never leaves this loop: nothing that it tests "
                "changes, and no other program is left to change it."
            )
            raise KernelError("deadlock", message, stuck_at[0] or ())
        return unfinished

    def _region(self, region: Region, values: Values, arguments: Sequence[Value]) -> Running:
        block = region[ENTRY]
        while True:
            values.update(zip(block.arguments, arguments, strict=True))
            self._seconds += modelled_seconds(block)
            self._meter.worked(self._seconds, self._done)
            operations = block.operations
            for operation in operations:
                operands = [values[name] for name in operation.operands]
                if _is_last(operation):
                    break
                try:
                    if compute := arithmetic.function(operation):
                        values[operation.results[0]] = compute(*operands)
                        continue
                    if operation.regions or operation.name == "tt.call":
                        results = yield from self._nested(operation, values, operands)
                    else:
                        results = self._effect(operation, operands)
                except (KernelError, Unsupported) as error:
                    error.places = error.places or operation.places
                    raise
                values.update(zip(operation.results, results, strict=False))
            else:
                return []  # the IR leaves out a `yield` of nothing
            if not operation.name.startswith("cf."):
                return operands
            taken = operation.name == "cf.br" or operands[0]
            label, names = _targets(operation)[0 if taken else 1]
            block = region[label]
            arguments = [values[name] for name in names]

    def _nested(self, operation: Operation, values: Values, operands: list[Value]) -> Running:
        match operation.name:
            case "scf.for":
                return (yield from self._for(operation, values, *operands))
            case "scf.while":
                return (yield from self._while(operation, values, operands))
            case "scf.if":
                taken = operation.regions[:1] if operands[0] else operation.regions[1:]
                return (yield from self._region(taken[0], values, [])) if taken else []
            case "tt.call":
                function = self._module.functions[callee(operation)]
                return (yield from self._region(function.regions[0], {}, operands))
            case "tt.reduce":
                return self._reduce(operation, values, operands)
            case "tt.scan":
                return self._scan(operation, values, operands)
            case "tt.map_elementwise" if operation.attribute("pack") == "1":
                return self._apply(operation, values, operands)
        raise Unsupported(f"Triton's `{operation.name}`")

    def _for(
        self, loop: Operation, values: Values, first: Value, stop: Value, step: Value, *start: Value
    ) -> Running:
        if step <= 0 and first < stop:
            raise KernelError("deadlock", f"This loop never ends: its step is {step}.")
        carried = list(start)
        for index in range(int(first), int(stop), max(int(step), 1)):
            arguments = [first.dtype.type(index), *carried]
            carried = yield from self._region(loop.regions[0], values, arguments)
        return carried

    def _while(self, loop: Operation, values: Values, carried: list[Value]) -> Running:
        test, body = loop.regions
        while True:
            changes = self._transfers.changes
            polls = self._transfers.polls
            goes_on, *passed = yield from self._region(test, values, carried)
            if not goes_on:
                return passed
            previous = carried
            carried = yield from self._region(body, values, passed)
            if changes == self._transfers.changes and all(map(np.array_equal, previous, carried)):
                yield loop.places
            elif polls != self._transfers.polls:
                yield None

    def _reduce(self, operation: Operation, values: Values, blocks: list[Value]) -> list[Value]:
        axis = int(operation.attribute("axis") or 0)
        body = operation.regions[0][ENTRY].operations
        if len(blocks) == 1 and len(body) == 2 and blocks[0].dtype.itemsize >= 4:
            of_both = set(body[0].operands) == set(operation.regions[0][ENTRY].arguments)
            if of_both and body[0].name in FOLDS:
                return [FOLDS[body[0].name].reduce(blocks[0], axis, blocks[0].dtype)]
        blocks = [np.moveaxis(block, axis, 0) for block in blocks]
        while len(blocks[0]) > 1:  # every side is a power of two
            pairs = [block[0::2] for block in blocks] + [block[1::2] for block in blocks]
            blocks = self._apply(operation, values, pairs)
        return [block[0] for block in blocks]

    def _scan(self, operation: Operation, values: Values, blocks: list[Value]) -> list[Value]:
        axis = int(operation.attribute("axis") or 0)
        direction = -1 if operation.attribute("reverse") == "true" else 1
        blocks = [np.moveaxis(block, axis, 0)[::direction].copy() for block in blocks]
        reach = 1
        while reach < len(blocks[0]):
            pairs = [block[:-reach] for block in blocks] + [block[reach:] for block in blocks]
            combined = [result.copy() for result in self._apply(operation, values, pairs)]
            for block, result in zip(blocks, combined, strict=True):
                block[reach:] = result
            reach *= 2
        return [np.moveaxis(block[::direction], 0, axis) for block in blocks]

    def _apply(self, operation: Operation, values: Values, blocks: list[Value]) -> list[Value]:
        """Its function of scalars, on every element: at once, unless the function branches."""
        region = operation.regions[0]
        shape = blocks[0].shape

        def call(arguments: Sequence[Value]) -> list[Value]:
            try:
                next(self._region(region, values, arguments))
            except StopIteration as end:
                return end.value
            raise Unsupported("A function of elements that waits")

        if all(map(arithmetic.function, region[ENTRY].operations[:-1])) and len(region) == 1:
            return [np.broadcast_to(result, shape) for result in call(blocks)]
        each = [call(scalars) for scalars in zip(*(block.flat for block in blocks), strict=True)]
        return [np.reshape(result, shape) for result in zip(*each, strict=True)]

    def _effect(self, operation: Operation, operands: list[Value]) -> list[Value]:
        transfers = self._transfers
        match operation.name, operands:
            case "tt.get_program_id", _:
                return [np.int32(transfers.program["xyz".index(operation.mode)])]
            case "tt.get_num_programs", _:
                return [np.int32(self._sizes["xyz".index(operation.mode)])]
            case "tt.load", [pointers, *rest]:
                mask = rest[0] if rest else np.True_
                other = rest[1] if rest[1:] else _in_turn(self._meter.undefined, mask, operation)
                return [transfers.load(operation, pointers, mask, other)]
            case "tt.store", [pointers, values, *masks]:
                transfers.store(operation, pointers, masks[0] if masks else np.True_, values)
            case "tt.atomic_rmw", [pointers, values, *masks]:
                mask = masks[0] if masks else np.True_
                return [transfers.update(operation, operation.mode, pointers, mask, values)]
            case "tt.atomic_cas", [pointers, expected, new]:
                return [transfers.update(operation, "cas", pointers, np.True_, expected, new)]
            case "tt.dot", [a, b, accumulator]:
                flops = 2 * accumulator.size * a.shape[-1]
                self._seconds += flops / 2e10
                self._meter.multiplied(flops, operation)
                return [arithmetic.dot(a, b, accumulator)]
            case "tt.split", [pairs]:
                return [pairs[..., 0][()], pairs[..., 1][()]]
            case "tt.ptr_to_int", [pointers]:
                return [self._memory.to_addresses(pointers)]
            case "tt.int_to_ptr", [addresses]:
                return [self._memory.from_addresses(addresses)]
            case "tt.make_tensor_descriptor", [pointer, *sizes]:
                return [self._descriptor(operation, pointer, [int(size) for size in sizes])]
            case "tt.descriptor_load", [descriptor, *corner]:
                dtype = operation.type.dtype
                other = _filler(math.nan if descriptor.pads_with_nan else 0, dtype)
                pointers, mask = descriptor.block(corner, dtype)
                block = transfers.load(operation, pointers, mask, other)
                return [block.reshape(operation.type.shape)]
            case "tt.descriptor_store", [descriptor, *corner, values]:
                pointers, mask = descriptor.block(corner, values.dtype)
                transfers.store(operation, pointers, mask, values)
            case "tt.descriptor_reduce", [descriptor, *corner, values]:
                is_unsigned = operation.mode in ("min", "max") and "xui" in operation.text
                how = "u" * is_unsigned + operation.mode
                transfers.update(operation, how, *descriptor.block(corner, values.dtype), values)
            case "tt.print", _:
                print(f"pid {transfers.program}{operation.string().rstrip()}", *operands)
            case "tt.assert", [holds]:
                if not holds.all():
                    message = f"An assertion failed in program {transfers.program}"
                    raise KernelError("exception", f"{message}: {operation.string()}")
            case name, _ if name not in NO_EFFECT:
                raise Unsupported(f"`tl.{name.partition('.')[2]}`")
        return []

    def _descriptor(self, operation: Operation, pointer: Value, sizes: list[int]) -> Descriptor:
        shape = sizes[: len(sizes) // 2]
        strides = sizes[len(sizes) // 2 :]
        row_bytes = [stride * operation.type.element.itemsize for stride in strides[:-1]]
        if any(size % 16 for size in [self._memory.to_addresses(pointer), *row_bytes]):
            message = "Each row of a descriptor's tensor must start on a multiple of 16 bytes."
            raise KernelError("exception", message)
        pads_with_nan = operation.attribute("padding") == "2"
        return Descriptor(pointer, shape, strides, operation.type.shape, pads_with_nan)


@cache
def modelled_seconds(block: Block) -> float:
    """Roughly how long it takes here. A limit on this, unlike one on a clock, never wavers."""
    seconds = 0.0
    for operation in block.operations:
        shapes = re.findall(r"tensor<((?:\d+x)+)", operation.text)
        size = max((math.prod(map(int, shape[:-1].split("x"))) for shape in shapes), default=1)
        if re.search("load|store|atomic|descriptor_reduce", operation.name):
            seconds += 40e-6 + 20e-9 * size
        elif operation.name != "arith.constant":
            seconds += 3e-6 + 1e-9 * size
    return seconds


@cache
def _is_last(operation: Operation) -> bool:
    return operation.name.endswith(("return", "yield", "condition", "br"))


def _targets(branch: Operation) -> list[tuple[str, list[str]]]:
    """Each block that it may go to, and the values that it passes there."""
    found = re.findall(r"(\^\w+)([^^]*)", branch.text)
    return [(label, re.findall(VALUE, passed)) for label, passed in found]


def _in_turn(numbers: Sequence[float], mask: Value, load: Operation) -> Value:
    """The lanes that are masked off take the numbers, round and round."""
    if load.pointee.kind in "ib" or mask.all():
        return _filler(numbers[0], load.pointee)
    turns = np.cumsum(~mask) - 1
    return np.array(numbers, load.pointee)[turns % len(numbers)]


def _filler(number: float, dtype: np.dtype) -> Value:
    return dtype.type(0 if dtype.kind in "ib" else number)
