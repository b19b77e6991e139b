"""Inside a rank: note every torch.distributed call, and tell the supervisor before it can block.

A graded run is also *strict*. There a transfer works on a private copy until it is waited for, so
code that touches a buffer too early goes wrong every time, and not just when it is unlucky.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist

from labs.kit.child.outcome import Stop
from labs.kit.child.worker import learners_line, stands_in_for

# `send`, `recv` and `batch_isend_irecv` all call these two.
POINT_TO_POINT = {"isend": ("send", "dst"), "irecv": ("recv", "src")}
COLLECTIVES = {
    "all_gather": ("all_gather", "all_gather_into_tensor", "all_gather_single"),
    "reduce_scatter": ("reduce_scatter", "reduce_scatter_tensor", "reduce_scatter_single"),
    "all_to_all": ("all_to_all", "all_to_all_single"),
    **{name: (name,) for name in ("all_reduce", "broadcast", "reduce", "gather", "scatter")},
    "barrier": ("barrier",),
}
Event = dict[str, Any]


@dataclass
class Journal:
    """One rank's calls, in order. Each has a `kind`, and most have `bytes` and a `line`."""

    tell: Callable[[str, Any], None]
    strict: bool
    events: list[Event] = field(default_factory=list)
    unfinished: dict[int, Event] = field(default_factory=dict)
    annotate: Callable[[torch.Tensor], Event] | None = None  # adds to the event of each send
    inside_a_call: bool = False

    def note(self, kind: str, **details: Any) -> Event:
        self.events.append({"id": len(self.events), "kind": kind, **details})
        return self.events[-1]

    def require_all_finished(self) -> None:
        for event in self.unfinished.values() if self.strict else ():
            raise Stop(
                f"The {event['kind']} started here is never waited for. Keep what the call "
                "returns, and call its `wait()`: until then the transfer may not have happened.",
                event["line"],
            )


current: Journal | None = None


def _request(journal: Journal, event: Event, real: Any, land: Callable[[], None]) -> Any:
    """The learner holds the request, so the journal is not among its attributes."""
    journal.unfinished[event["id"]] = event

    class Request:
        """Stands for what an asynchronous call returns."""

        def wait(self, *args: Any, **kwargs: Any) -> bool:
            if journal.unfinished.pop(event["id"], None):  # gloo hangs on a second wait
                journal.tell("wait", journal.note("wait", of=event["id"], **_where()))
                real.wait(*args, **kwargs)
                journal.tell("resume", None)
                land()
            return True

        def __getattr__(self, name: str) -> Any:
            return getattr(real, name)

    return Request()


@functools.cache
def install() -> None:
    """Before the learner's file is loaded, since it may import these functions by name."""
    warnings.filterwarnings("ignore", "`torch.distributed", FutureWarning)  # it would repeat
    kinds = {name: kind for kind, names in COLLECTIVES.items() for name in names}
    for name in (*POINT_TO_POINT, *kinds):
        if hasattr(dist, name):
            watched = _watched(getattr(dist, name), name, kinds.get(name))
            for module in (dist, dist.distributed_c10d):
                setattr(module, name, watched)


def _watched(real: Callable[..., Any], name: str, collective: str | None) -> Callable[..., Any]:
    signature = inspect.signature(real)

    @stands_in_for(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        journal, given = current, signature.bind(*args, **kwargs).arguments
        if journal is None or journal.inside_a_call or dist.get_rank(given.get("group")) < 0:
            return real(*args, **kwargs)
        members = dist.get_process_group_ranks(given.get("group") or dist.group.WORLD)
        if collective:
            event = journal.note(collective, group=members, bytes=_largest(given), **_where())
        else:
            event = _note_message(journal, name, members, given)
        journal.tell("post", event)
        land = _on_a_copy(event, given) if journal.strict else lambda: None
        blocking = collective and not given.get("async_op")
        journal.inside_a_call = True
        try:
            started = real(**given | ({"async_op": True} if collective else {}))
        finally:
            journal.inside_a_call = False
        request = _request(journal, event, started, land)
        if not blocking:
            return request
        request.wait()
        return None

    return call


def _note_message(journal: Journal, name: str, members: list[int], given: Event) -> Event:
    (kind, end), tensor = POINT_TO_POINT[name], given["tensor"]
    within = given.get(f"group_{end}")
    peer = given.get(end) if within is None else dict(enumerate(members)).get(within, within)
    if not isinstance(tensor, torch.Tensor):
        raise Stop(f"A {kind} takes a tensor, and this is a {type(tensor).__name__}.")
    if peer is None and journal.strict:
        raise Stop("Name the rank to receive from, so that every run goes the same way.")
    if peer is not None and peer not in members:
        raise Stop(f"There is no rank {peer}: they run from 0 to {max(members)}.", no_rank=peer)
    if peer == dist.get_rank():
        raise Stop(f"A rank cannot {'send to' if kind == 'send' else 'receive from'} itself.")
    if not tensor.is_contiguous():
        raise Stop(f"A {kind} needs its tensor in one piece of memory. Use `.contiguous()`.")
    more = journal.annotate(tensor) if journal.annotate and kind == "send" else {}
    more |= {"peer": peer, "group": members, "tag": given.get("tag", 0), "bytes": tensor.nbytes}
    return journal.note(kind, **more, **_where())


def _on_a_copy(event: Event, given: Event) -> Callable[[], None]:
    """Swaps the call's tensor for a copy, and returns what to do once it has been waited for."""
    outputs = given.get("tensor_list", [])
    if isinstance(outputs, list) and len(set(map(id, outputs))) < len(outputs):
        raise Stop(
            "This list holds one tensor many times, as `[x] * n` does. Each rank needs its own."
        )
    if event["kind"] not in ("send", "recv", "all_reduce"):
        return lambda: None
    if not isinstance(given["tensor"], torch.Tensor):
        return lambda: None  # torch has its own message for that
    tensor = given["tensor"].data
    if event["kind"] == "recv" and tensor.is_floating_point():
        tensor.fill_(torch.nan)
    before, copy = tensor.clone(), tensor.clone()
    given["tensor"] = copy

    def land() -> None:
        if not torch.allclose(tensor, before, rtol=0, atol=0, equal_nan=True):
            raise Stop(
                f"The tensor of this {event['kind']} was changed before its `wait()`. While a "
                "transfer is under way, nothing else may write to its memory.",
                event["line"],
            )
        tensor.copy_(copy)

    return land


def _largest(given: Event) -> int:
    """A collective's size is that of the whole array, whether it goes in or comes out."""
    lists = (each if isinstance(each, list) else [each] for each in given.values())
    sizes = (sum(part.nbytes for part in each if isinstance(part, torch.Tensor)) for each in lists)
    return max(sizes, default=0)


def _where() -> Event:
    return {"line": learners_line()}
