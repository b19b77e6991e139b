"""CUDA streams for a rank that has no GPU. Work runs at once, and only its order is tracked.

A wait on a side stream holds up that stream alone. The journal notes it again, as the program's
own, when the default stream waits for that one.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from labs.kit.child import messages
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event as Entry
from labs.kit.child.worker import learners_line

_follows: dict["Stream | Event", set[int]] = {}  # the entries of the journal that it comes after
_entered: list["Stream"] = []


class Stream:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _follows[self] = set()

    def __enter__(self) -> "Stream":
        _catch_up()
        _entered.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _catch_up()
        _entered.pop()

    def wait_stream(self, other: "Stream | Event") -> None:
        _catch_up()
        joined = _follows[other] - _follows[self]
        _follows[self] |= joined
        if self is _entered[0]:
            for entry in (messages.journal().events[number] for number in sorted(joined)):
                if entry["kind"] == "wait":
                    again = messages.journal().note("wait", of=entry["of"], line=learners_line())
                    _follows[self].add(again["id"])

    wait_event = wait_stream

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def synchronize(self) -> None:
        _host_waits_for(self)


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _follows[self] = set()

    def record(self, stream: Stream | None = None) -> None:
        _catch_up()
        _follows[self] = set(_follows[stream or _entered[-1]])

    def wait(self, stream: Stream | None = None) -> None:
        (stream or _entered[-1]).wait_event(self)

    def synchronize(self) -> None:
        _host_waits_for(self)


@contextlib.contextmanager
def imitated() -> Iterator[None]:
    """For the rest of this rank's life. At the end, every stream's work must have been joined."""
    default = Stream()
    _entered.append(default)
    replacements: dict[str, Any] = {
        "Stream": Stream,
        "Event": Event,
        "stream": lambda stream: stream or contextlib.nullcontext(),
        "current_stream": lambda device=None: _entered[-1],
        "default_stream": lambda device=None: default,
        "synchronize": _synchronize,
    }
    vars(torch.cuda).update(replacements)
    torch.Tensor.record_stream = lambda tensor, stream: None  # type: ignore[method-assign, assignment]
    yield
    _catch_up()
    for entry in messages.journal().events:
        if entry["kind"] == "wait" and entry["id"] not in _follows[default]:
            raise Stop(
                "This runs on a side stream, and the default stream never waits for that one. Use "
                "`torch.cuda.current_stream().wait_stream(...)` before the gradients are read.",
                entry["line"],
            )


def _catch_up() -> None:
    """Gives the current stream the entries that have been made since the last change of stream."""
    stream = _entered[-1]
    known = set().union(*_follows.values())
    entries = messages.journal().events
    for entry in entries:
        if entry["id"] in known:
            continue
        _follows[stream].add(entry["id"])
        if entry["kind"] == "wait" and stream is not _entered[0]:
            entry["on_a_side_stream"] = True
        if "group" in entry:
            _require_a_gradient(entry, stream, entries)


def _require_a_gradient(call: Entry, stream: Stream, entries: list[Entry]) -> None:
    """The n-th all-reduce needs the n-th gradient, so its stream must come after that many."""
    earlier = entries[: call["id"] + 1]
    computed = [entry["id"] for entry in earlier if entry["kind"] == "compute"]
    needed = computed[: sum("group" in entry for entry in earlier)]
    if not _follows[stream].issuperset(needed):
        raise Stop(
            f"This {call['kind']} is on a stream that has not waited for the layer's backward "
            "pass, so it may send the gradient before it is there. Use `wait_stream` first.",
            call["line"],
        )


def _host_waits_for(source: Stream | Event) -> None:
    for each in list(_follows):
        if isinstance(each, Stream):
            each.wait_stream(source)


def _synchronize(device: Any = None) -> None:
    for call in list(messages.journal().unfinished):
        messages.journal().wait([call])
    for each in list(_follows):
        _host_waits_for(each)
