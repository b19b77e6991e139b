"""Races between the programs of one launch, which a GPU runs in any order, or at once.

Two accesses to one element race if they are by different programs, one changes it, and nothing
orders them. Any atomic after the first, together with any whose result is read before the second,
is taken to order them. That covers locks, flags and counters, and leaves out what is in doubt.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labs.kit.child.triton.errors import Places
from labs.kit.child.triton.memory import Access, Kind, ProgramId

VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically adds to"}


class Event(NamedTuple):
    kind: Kind
    program: ProgramId
    places: Places
    atomics_before: int  # by its program


@dataclass(frozen=True)
class Race:
    earlier: Event
    later: Access
    index: int  # of the first element in the storage that they share

    def describe(self, element: str, where_earlier: str) -> str:
        """Words to show at the later access's line."""
        other = "stores a different value there"
        if {self.earlier.kind, self.later.kind} != {"store"}:
            other = f"{VERBS[self.earlier.kind]} it"
        return (
            f"Programs race: {self.later.program} {VERBS[self.later.kind]} {element}, and "
            f"{self.earlier.program} {other}{where_earlier}. Nothing orders "
            "the two, so on a GPU the result depends on which comes first."
        )


class _Shadow:
    """For each element of a storage, the numbers of some events. 0 is none."""

    def __init__(self, size: int) -> None:
        self.first_load = np.zeros(size, np.int32)
        self.last_write = np.zeros(size, np.int32)
        self.last_change = np.zeros(size, np.int32)
        self.is_signal = np.zeros(size, bool)  # a lock, a flag or a ticket counter
        self.is_written = False


class RaceFinder:
    """Each method is told of an access as it happens, and returns the race that it completes."""

    def __init__(self) -> None:
        self._events = [Event("load", (0, 0, 0), (), 0)]
        self._shadows: dict[tuple[int, int], _Shadow] = {}
        self._atomics: Counter[ProgramId] = Counter()
        self._has_acquired: set[ProgramId] = set()
        self._polls: set[ProgramId] = set()

    def load(self, access: Access, is_volatile: bool) -> Race | None:
        if is_volatile:  # it may be waiting for a plain store, so nothing that follows is sure
            self._polls.add(access.program)
            return None
        shadow = self._shadow(access)
        at = access.inside
        first = shadow.first_load[at]
        if not first.all():
            shadow.first_load[at] = np.where(first, first, self._log(access))
        return self._race(access, at, shadow.last_change) if shadow.is_written else None

    def store(self, access: Access, changes: np.ndarray) -> Race | None:
        """`changes` says which lanes store something other than what is there."""
        shadow = self._shadow(access)
        if access.program in self._has_acquired and shadow.is_signal[access.inside].all():
            self._atomics[access.program] += 1  # a lock that is released by a plain store
            return None
        return self._write(access, changes)

    def atomic(self, access: Access, changes: np.ndarray, adds: bool, is_read: bool) -> Race | None:
        """Only an addition that nobody reads can race, and only with a plain load or store."""
        race = None
        if is_read:
            self._has_acquired.add(access.program)
            self._shadow(access).is_signal[access.inside] = True
        elif adds:
            race = self._write(access, changes)
        self._atomics[access.program] += 1
        return race

    def _write(self, access: Access, changes: np.ndarray) -> Race | None:
        shadow = self._shadow(access)
        at = access.inside
        changed = at[changes]
        race = self._race(access, changed, shadow.last_write)
        race = race or self._race(access, changed, shadow.first_load)
        event = self._log(access)
        if shadow.is_written:  # a program that stores the same value again may then load it
            changed = at[changes | (shadow.last_change[at] > 0)]
        shadow.last_write[at] = event
        shadow.last_change[changed] = event
        shadow.is_written = True
        return race

    def _race(self, access: Access, at: np.ndarray, numbers: np.ndarray) -> Race | None:
        found = numbers[at]
        if not found.any() or access.program in self._polls:
            return None
        for number in np.unique(found[found > 0]):
            earlier = self._events[number]
            if earlier.program == access.program or earlier.kind == access.kind == "atomic":
                continue
            released = self._atomics[earlier.program] > earlier.atomics_before
            if not (released and access.program in self._has_acquired):
                return Race(earlier, access, int(at[found == number][0]))
        return None

    def _log(self, access: Access) -> int:
        atomics = self._atomics[access.program]
        self._events.append(Event(access.kind, access.program, access.places, atomics))
        return len(self._events) - 1

    def _shadow(self, access: Access) -> _Shadow:
        key = access.buffer.address, access.dtype.itemsize
        if key not in self._shadows:
            self._shadows[key] = _Shadow(len(access.buffer.bytes) // access.dtype.itemsize)
        return self._shadows[key]
