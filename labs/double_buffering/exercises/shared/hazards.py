"""Finds the first place where a kernel breaks a buffer's invariant, and says which.

It goes by the order of starts, waits and accesses, so a race is found even if it did no harm.
"""

import math

from labs.double_buffering import traces
from labs.double_buffering.traces import Copy, describe, overlap
from labs.kit.child.pallas_events import Event, Trace
from labs.kit.exercise import Mistake


def require_none(trace: Trace) -> None:
    copies = traces.copies(trace)
    for position, event in enumerate(trace["events"]):
        flying = [copy for copy in copies if copy.in_flight(position)]
        if "fault" in event:
            raise Mistake(_fault(trace, event, flying), event["line"])
        for copy in flying:
            if problem := _race(trace, position, copy, copies):
                raise Mistake(problem, event["line"])
        if problem := _empty(trace, position):
            raise Mistake(problem, event["line"])
    for copy in copies:
        if copy.done == math.inf:
            raise Mistake(_left_in_flight(trace, copy), copy.line)


def _name(trace: Trace, copy: Copy) -> str:
    if copy.is_load:
        return f"the load of {describe(trace, copy.source)}"
    return f"the store to {describe(trace, copy.target)}"


def _fault(trace: Trace, event: Event, flying: list[Copy]) -> str:
    match event["fault"]:
        case "never returns":
            return _endless_wait(event, flying)
        case "no such semaphore":
            return (
                "This indexes past the end of an array of semaphores. There is one for each slot."
            )
        case "sizes differ":
            source = describe(trace, event["source"])
            target = describe(trace, event["target"])
            return (
                f"This copies {source} to {target}, and they are not the same size. `pl.ds` takes "
                "a start and a size, not an end, and a copy fills or empties one whole slot."
            )
        case "outside":
            return _out_of_bounds(trace, event)
    return f"The kernel was stopped after {len(trace['events']):,} copies, waits and accesses."


def _endless_wait(event: Event, flying: list[Copy]) -> str:
    semaphore = event["semaphore"]
    said = "This wait can never return, and would hang the chip"
    if any(copy.semaphore == semaphore for copy in flying):
        return f"{said}: it wants more bytes than the copies on `{semaphore}` will bring."
    others = " and ".join(dict.fromkeys(f"`{copy.semaphore}`" for copy in flying))
    only = f", only on {others}" if others else ""
    return (
        f"{said}: no copy that signals `{semaphore}` is in flight{only}. Either it has not been "
        "started, or it has been waited for already."
    )


def _out_of_bounds(trace: Trace, event: Event) -> str:
    place = event["outside"]
    name = place["buffer"]
    shape = list(trace["buffers"][place["buffer"]]["shape"])
    start, stop = place["box"][0]
    if event["kind"] == "block":
        step = event["step"][0] if event["step"] else 0
        index = tuple(event["index"])
        sides = [stop - start for start, stop in place["box"]]
        blocks = "×".join(str(length // side) for length, side in zip(shape, sides, strict=True))
        said = f"Step {step} asks for block {index} of `{name}`, which has {blocks} blocks."
        if step and index[0] == step * sides[0]:
            return (
                f"{said} An index map counts in blocks, not in rows: Pallas does the multiplying."
            )
        return f"{said} The index is out of range: check the grid and the index map."
    if start >= 0 and stop <= shape[0]:
        return (
            f"Out of bounds: this goes past the last row or column of `{name}`, of shape {shape}."
        )
    if len(shape) > 2:
        return (
            f"Out of bounds: `{name}` has {shape[0]} slots, and this uses slot {start}. Tiles "
            "take turns in the slots, so the slot is a remainder."
        )
    said = f"Out of bounds: this uses {describe(trace, place)}, which has {shape[0]} rows."
    if start == shape[0] and traces.in_hbm(trace, place):
        return f"{said} There is no tile after the last one, so do not start a copy of it."
    return said


def _race(trace: Trace, position: int, copy: Copy, copies: list[Copy]) -> str | None:
    """What goes wrong, if this event touches memory that a copy in flight is using."""
    event = trace["events"][position]
    reads = event.get("source")
    writes = event.get("target")
    if (reads, writes) == (copy.source, copy.target):
        return (
            f"This starts {_name(trace, copy)} again, and it is already in flight. Start it once."
        )
    if overlap(reads, copy.target):
        place = copy.target
        said = _read_too_soon(trace, position, copy, copies)
    elif overlap(writes, copy.source):
        place = copy.source
        said = (
            f"An output slot is reused too early: this overwrites {describe(trace, place)} while "
            f"{_name(trace, copy)} may still be reading it. Wait for that store first."
        )
    elif overlap(writes, copy.target):
        place = copy.target
        said = (
            f"{'An input slot is reused too early' if copy.is_load else 'Two stores race'}: this "
            f"overwrites {describe(trace, place)} while {_name(trace, copy)} is still in flight."
        )
    else:
        return None
    if copy.waited > position:
        return said
    sharing = [c for c in copies if c.semaphore == copy.semaphore and c.in_flight(position)]
    if len(sharing) == 1:
        return f"The wait for {_name(trace, copy)} asks for fewer bytes than that copy moves."
    return (
        f"{describe(trace, place).capitalize()} may still be in use here. You did wait, but "
        f"{len(sharing)} copies share the semaphore `{copy.semaphore}`, and any of them could "
        "have ended that wait. Give each slot a semaphore of its own."
    )


def _read_too_soon(trace: Trace, position: int, copy: Copy, copies: list[Copy]) -> str:
    slot = describe(trace, copy.target)
    earlier = [c for c in copies if c.started < copy.started and overlap(c.target, copy.target)]
    if earlier and traces.first_read(trace, earlier[-1]) > copy.started:
        return (
            f"An input slot is reused too early: this reads {slot} to get "
            f"{describe(trace, earlier[-1].source)}, but {_name(trace, copy)} is already "
            "overwriting it. That load needs another slot."
        )
    for ready in copies:
        is_unread = ready.done < position < traces.first_read(trace, ready)
        if is_unread and ready.target["buffer"] == copy.target["buffer"]:
            return (
                f"This reads the wrong slot. {slot} is still being loaded, and the tile that has "
                f"arrived is in {describe(trace, ready.target)}."
            )
    if copy.waited == math.inf:
        return (
            f"This reads {slot}, and nothing has waited for {_name(trace, copy)}. `start()` only "
            "asks for a copy. The data is not there until `wait()` returns."
        )
    return (
        f"The wait comes after the use: this reads {slot} while {_name(trace, copy)} is still in "
        "flight. Wait for it before this line."
    )


def _empty(trace: Trace, position: int) -> str | None:
    event = trace["events"][position]
    source = event.get("source")
    if source is None or traces.in_hbm(trace, source):
        return None
    if any(overlap(earlier.get("target"), source) for earlier in trace["events"][:position]):
        return None
    verb = "This copy sends" if event["kind"] == "start" else "This reads"
    return f"{verb} {describe(trace, source)} before anything has been put there."


def _left_in_flight(trace: Trace, copy: Copy) -> str:
    said = f"The kernel ends while {_name(trace, copy)} is still in flight"
    if copy.is_load:
        return f"{said}. Every start needs its wait, so start no load that will not be used."
    return f"{said}, so the output may not be complete. Every store needs its wait, even the last."
