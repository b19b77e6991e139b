"""Inside a rank: note every torch.distributed call, and tell the supervisor before it can block.

A graded run is also *strict*. There a transfer works on a private copy until it is waited for, so
code that touches a buffer too early goes wrong every time, and not just when it is unlucky.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import torch
import torch.distributed as dist

from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event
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
Arguments = dict[str, Any]  # of one call, by name


@dataclass
class Journal:
    """One rank's calls, in order."""

    report: Callable[[str, Any], None]  # to the supervisor
    strict: bool
    events: list[Event] = field(default_factory=list)
    unfinished: dict[int, Event] = field(default_factory=dict)
    annotate: Callable[[torch.Tensor], Mapping[str, object]] | None = None  # adds to each send
    inside_a_call: bool = False

    def note(self, kind: str, **details: Any) -> Event:
        event = cast(Event, {"id": len(self.events), "kind": kind, **details})
        self.events.append(event)
        return event

    def require_all_finished(self) -> None:
        if self.strict and self.unfinished:
            event = next(iter(self.unfinished.values()))
            raise Stop(
                f"The {event['kind']} started here is never waited for. Keep what the call "
                "returns, and call its `wait()`: until then the transfer may not have happened.",
                event["line"],
            )


current: Journal | None = None


def _request(journal: Journal, event: Event, real: Any, finish: Callable[[], None]) -> Any:
    """The learner holds the request, so the journal is not among its attributes."""
    journal.unfinished[event["id"]] = event

    class Request:
        """Stands for what an asynchronous call returns."""

        def wait(self, *args: Any, **kwargs: Any) -> bool:
            if journal.unfinished.pop(event["id"], None):  # gloo hangs on a second wait
                waiting = journal.note("wait", of=event["id"], line=learners_line())
                journal.report("wait", waiting)
                real.wait(*args, **kwargs)
                journal.report("resume", None)
                finish()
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
        journal = current
        given = signature.bind(*args, **kwargs).arguments
        if journal is None or journal.inside_a_call or dist.get_rank(given.get("group")) < 0:
            return real(*args, **kwargs)
        members = dist.get_process_group_ranks(given.get("group") or dist.group.WORLD)
        if collective:
            size = _collective_bytes(given)
            event = journal.note(collective, group=members, bytes=size, line=learners_line())
        else:
            event = _note_message(journal, name, members, given)
        journal.report("post", event)
        finish = _on_a_copy(event, given) if journal.strict else _do_nothing
        blocking = collective and not given.get("async_op")
        if collective:
            given["async_op"] = True
        journal.inside_a_call = True
        try:
            started = real(**given)
        finally:
            journal.inside_a_call = False
        request = _request(journal, event, started, finish)
        if not blocking:
            return request
        request.wait()
        return None

    return call


def _note_message(journal: Journal, name: str, members: list[int], given: Arguments) -> Event:
    kind, peer_argument = POINT_TO_POINT[name]
    tensor = given["tensor"]
    peer = _peer(given, peer_argument, members)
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
    annotations = journal.annotate(tensor) if journal.annotate and kind == "send" else {}
    return journal.note(
        kind,
        **annotations,
        peer=peer,
        group=members,
        tag=given.get("tag", 0),
        bytes=tensor.nbytes,
        line=learners_line(),
    )


def _peer(given: Arguments, argument: str, members: list[int]) -> int | None:
    """A call names its peer by global rank, as `dst`, or by rank in the group, as `group_dst`."""
    group_rank = given.get(f"group_{argument}")
    if group_rank is None:
        return given.get(argument)
    global_ranks = dict(enumerate(members))
    return global_ranks.get(group_rank, group_rank)


def _do_nothing() -> None:
    pass


def _on_a_copy(event: Event, given: Arguments) -> Callable[[], None]:
    """Swaps the call's tensor for a copy, and returns what to do once it has been waited for."""
    outputs = given.get("tensor_list", [])
    if isinstance(outputs, list) and len(set(map(id, outputs))) < len(outputs):
        raise Stop(
            "This list holds one tensor many times, as `[x] * n` does. Each rank needs its own."
        )
    if event["kind"] not in ("send", "recv", "all_reduce"):
        return _do_nothing
    if not isinstance(given["tensor"], torch.Tensor):
        return _do_nothing  # torch has its own message for that
    tensor = given["tensor"].data
    if event["kind"] == "recv" and tensor.is_floating_point():
        tensor.fill_(torch.nan)
    before = tensor.clone()
    copy = tensor.clone()
    given["tensor"] = copy

    def finish() -> None:
        if not torch.allclose(tensor, before, rtol=0, atol=0, equal_nan=True):
            raise Stop(
                f"The tensor of this {event['kind']} was changed before its `wait()`. While a "
                "transfer is under way, nothing else may write to its memory.",
                event["line"],
            )
        tensor.copy_(copy)

    return finish


def _collective_bytes(given: Arguments) -> int:
    """A collective's size is that of the whole array, whether it goes in or comes out."""
    largest = 0
    for argument in given.values():
        parts = argument if isinstance(argument, list) else [argument]
        size = sum(part.nbytes for part in parts if isinstance(part, torch.Tensor))
        largest = max(largest, size)
    return largest
