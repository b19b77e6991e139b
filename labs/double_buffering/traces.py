"""Reads the log of a kernel's run: which copies it made, and when each was certainly over."""

import math
from dataclasses import dataclass

from labs.kit.child.pallas_events import Place, Trace, places


@dataclass
class Copy:
    """`started`, `waited` and `done` are positions in the log."""

    source: Place
    target: Place
    bytes: int
    semaphore: str
    line: int | None
    is_load: bool
    started: int
    waited: float = math.inf  # the first wait on its semaphore
    done: float = math.inf

    @property
    def kind(self) -> str:
        return "load" if self.is_load else "store"

    def in_flight(self, position: int) -> bool:
        return self.started < position < self.done


def copies(trace: Trace) -> list[Copy]:
    """A semaphore only counts bytes, and copies can overtake each other. So a copy is not known
    to be over until all that has been started on its semaphore has been waited for.
    """
    found: list[Copy] = []
    owed: dict[str, int] = {}
    for position, event in enumerate(trace["events"]):
        semaphore = event.get("semaphore")
        if "fault" in event or semaphore is None:
            continue
        size = event["bytes"]
        if event["kind"] == "start":
            source = event["source"]
            target = event["target"]
            is_load = not in_hbm(trace, target)
            found.append(Copy(source, target, size, semaphore, event["line"], is_load, position))
            owed[semaphore] = owed.get(semaphore, 0) + size
            continue
        owed[semaphore] -= size
        for copy in found:
            if copy.semaphore == semaphore and copy.in_flight(position):
                copy.waited = min(copy.waited, position)
                copy.done = math.inf if owed[semaphore] else position
    return found


def first_read(trace: Trace, load: Copy) -> float:
    """The position at which anything first reads where this load puts its data."""
    for position, event in enumerate(trace["events"][load.started :], load.started):
        if overlap(event.get("source"), load.target):
            return position
    return math.inf


def turns(trace: Trace) -> dict[int, int]:
    """A tile is computed when the core first reads it. Gives its number, by that position."""
    loads = [copy for copy in copies(trace) if copy.source["buffer"] == "x"]
    reads = [first_read(trace, load) for load in loads]
    return {int(position): tile for tile, position in enumerate(reads) if position < math.inf}


def in_hbm(trace: Trace, place: Place) -> bool:
    return trace["buffers"][place["buffer"]]["space"] == "hbm"


def overlap(one: Place | None, other: Place | None) -> bool:
    if one is None or other is None or one["buffer"] != other["buffer"]:
        return False
    return all(
        max(a, c) < min(b, d) for (a, b), (c, d) in zip(one["box"], other["box"], strict=True)
    )


def describe(trace: Trace, place: Place) -> str:
    name = place["buffer"]
    shape = list(trace["buffers"][name]["shape"])
    if not shape or place["box"][0] == [0, shape[0]]:
        return f"`{name}`"
    start, stop = place["box"][0]
    if len(shape) > 2:
        return f"`{name}[{start}]`" if stop == start + 1 else f"`{name}[{start}:{stop}]`"
    rows = f"row {start}" if stop == start + 1 else f"rows {start} to {stop - 1}"
    return f"{rows} of `{name}`"


def bytes_moved(trace: Trace, buffer: str) -> int:
    """To or from one array in HBM, by the kernel's own copies or by a `BlockSpec`'s."""
    return sum(
        event["bytes"]
        for event in trace["events"]
        for place in places(event)
        if place["buffer"] == buffer
    )


def vmem_bytes(trace: Trace) -> int:
    on_chip = [buffer for buffer in trace["buffers"].values() if buffer["space"] == "vmem"]
    return sum(math.prod(buffer["shape"]) * buffer["item"] for buffer in on_chip)
