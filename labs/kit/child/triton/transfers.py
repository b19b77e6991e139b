"""Loads, stores and atomics: each is shown to the observer, and then done where it is in bounds."""

import operator
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from labs.kit.child.triton.errors import KernelError, Unsupported
from labs.kit.child.triton.ir import Operation
from labs.kit.child.triton.memory import Access, Kind, Memory, ProgramId
from labs.kit.child.triton.numbers import Function, Value, on_unsigned, unsigned
from labs.kit.child.triton.races import Race, RaceFinder

UPDATES: dict[str, Function] = {
    "add": operator.add,
    "fadd": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "max": np.maximum,
    "min": np.minimum,
    "umax": on_unsigned(np.maximum),
    "umin": on_unsigned(np.minimum),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(unsigned(old) == unsigned(expected), new, old),
}


class Watcher(Protocol):
    """Raising from either method ends the launch."""

    def access(self, access: Access) -> None: ...
    def race(self, race: Race) -> None: ...


class Transfers:
    def __init__(self, memory: Memory, watcher: Watcher) -> None:
        self.program: ProgramId = (0, 0, 0)  # the one that is running
        self.changes = 0  # how many accesses have changed memory
        self.polls = 0  # how many could have been waiting for another program
        self._memory = memory
        self._watcher = watcher
        self._races = RaceFinder()

    def load(self, operation: Operation, pointers: Value, mask: Value, other: Value) -> Value:
        """`other` has the dtype to load. A lane that is out of bounds gets it too."""
        is_volatile = "isVolatile = true" in operation.text
        self.polls += is_volatile
        loaded = np.full(pointers.size, other.ravel(), other.dtype)
        for access, lanes in self._accesses("load", operation, pointers, mask, other.dtype):
            loaded[lanes] = access.buffer.view(other.dtype)[access.inside]
            self._report(self._races.load(access, is_volatile))
        return loaded.reshape(pointers.shape)[()]

    def store(self, operation: Operation, pointers: Value, mask: Value, values: Value) -> None:
        for access, lanes in self._accesses("store", operation, pointers, mask, values.dtype):
            elements = access.buffer.view(values.dtype)
            before = elements[access.inside]
            elements[access.inside] = values.ravel()[lanes]
            changes = self._changes(before, elements[access.inside])
            self._report(self._races.store(access, changes))

    def update(
        self, operation: Operation, how: str, pointers: Value, mask: Value, *operands: Value
    ) -> Value:
        """An atomic. Returns what each lane found there."""
        if how not in UPDATES:
            raise Unsupported(f"The atomic `{how}`")
        self.polls += operation.is_used
        dtype = operands[0].dtype
        found = np.zeros(pointers.size, dtype)
        for access, lanes in self._accesses("atomic", operation, pointers, mask, dtype):
            elements = access.buffer.view(dtype)
            before = elements[access.inside]
            own = [operand.ravel()[lanes] for operand in operands]
            found[lanes] = _update_in_turn(elements, access.inside, UPDATES[how], own)
            changes = self._changes(before, elements[access.inside])
            adds = how in ("add", "fadd")
            self._report(self._races.atomic(access, changes, adds, operation.is_used))
        return found.reshape(pointers.shape)[()]

    def _accesses(
        self, kind: Kind, operation: Operation, pointers: Value, mask: Value, dtype: np.dtype
    ) -> Iterator[tuple[Access, Any]]:
        """One for each tensor that the pointers reach, with the lanes that are inside it."""
        all_lanes = np.arange(pointers.size)
        active: Any = slice(None) if mask.all() else all_lanes[mask.ravel()]
        if not mask.any():
            return
        for buffer, own, offsets in self._memory.split(pointers.ravel()[active]):
            if dtype.itemsize > buffer.tensor.element_size() and (offsets % dtype.itemsize).any():
                message = f"This address is not a multiple of {dtype.itemsize} bytes."
                raise KernelError("exception", message)
            indices = offsets >> (dtype.itemsize.bit_length() - 1)
            lanes = active if isinstance(own, slice) else all_lanes[active][own]
            size = len(buffer.bytes) // dtype.itemsize
            outside = None
            if unsigned(indices).max() >= size:  # which a negative index is too
                outside = unsigned(indices) >= size
                lanes = all_lanes[lanes][~outside]
            by_descriptor = "descriptor" in operation.name
            places = operation.places
            is_masked = mask.ndim > 0 and not by_descriptor
            access = Access(
                kind,
                buffer,
                dtype,
                indices,
                self.program,
                places,
                by_descriptor,
                is_masked,
                outside,
            )
            self._watcher.access(access)
            yield access, lanes

    def _changes(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        changes = (unsigned(before) != unsigned(after)) & (before != after)  # NaN, and -0
        self.changes += bool(changes.any())
        return changes

    def _report(self, race: Race | None) -> None:
        if race is not None:
            self._watcher.race(race)


def _update_in_turn(
    elements: np.ndarray, at: np.ndarray, update: Function, operands: list[np.ndarray]
) -> np.ndarray:
    """Lanes that share an element take turns, and each finds what the one before left."""
    order = np.argsort(at, kind="stable")
    turns = np.empty_like(order)
    turns[order] = np.arange(len(at)) - np.searchsorted(at[order], at[order])
    found = np.empty(len(at), elements.dtype)
    for turn in range(turns.max(initial=-1) + 1):
        lanes = np.flatnonzero(turns == turn)
        found[lanes] = elements[at[lanes]]
        elements[at[lanes]] = update(found[lanes], *(operand[lanes] for operand in operands))
    return found
