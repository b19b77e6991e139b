"""Inside a rank: note every torch.distributed call, and wait for it through the supervisor.

A graded run is *strict*. There, code that touches a buffer too early goes wrong every time, and
not just when it is unlucky.
"""

import functools
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, cast

import torch
import torch.distributed as dist
from torch import Tensor

from labs.kit.child import c10d, transfers
from labs.kit.child.c10d import Call
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event
from labs.kit.child.transfers import Started, size_of
from labs.kit.child.worker import learners_line, stands_in_for

Manner = Literal["strictly", "on copies", "natively"]
SPIN = 100  # polls in a row, which amount to a wait


class Supervisor(Protocol):
    def ask(self, name: str, value: Any) -> bool: ...

    def wait(self, calls: list[int], line: int | None) -> int:
        """Blocks until the other ranks have met one of these calls, and says which."""


@dataclass
class Transfer:
    """A call that has been made, and not yet waited for."""

    event: Event
    call: Call
    started: Started | None  # None if it does not fit the call that it meets, and so never ends
    before: list[Tensor]  # in a strict run, the bytes of its tensors when it began
    future: torch.futures.Future[Any] | None = None


@dataclass
class Journal:
    """One rank's calls, in order."""

    supervisor: Supervisor
    manner: Manner
    line: Callable[[], int | None] = learners_line
    events: list[Event] = field(default_factory=list)
    unfinished: dict[int, Transfer] = field(default_factory=dict)
    annotate: Callable[[Tensor], Mapping[str, object]] | None = None  # given what a call sends
    batch: int | None = None  # inside `batch_isend_irecv`, the id of its first call
    # C++ may hold a request for ever, and does not keep its Python half alive.
    requests: dict["Request", int] = field(default_factory=dict)
    results: dict[int, list[weakref.ref[Tensor]]] = field(default_factory=dict)
    sources: dict[int, int] = field(default_factory=dict)  # of each receive from any rank
    _polls: dict[int, list[int]] = field(default_factory=dict)  # by the events made so far
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def note(self, kind: str, **details: Any) -> Event:
        with self._lock:
            event = cast(Event, {"id": len(self.events), "kind": kind, **details})
            self.events.append(event)
        return event

    def begin(self, call: Call) -> dist.Work | None:
        tensors = call.inputs + call.outputs
        if any(tensor.is_sparse for tensor in tensors) or call.reduction == "PREMUL_SUM":
            if self.manner == "natively":
                return None
            what = "of a sparse tensor" if call.reduction != "PREMUL_SUM" else "by PREMUL_SUM"
            raise Stop(f"The {call.kind} {what} is not covered.", not_covered=True)
        with c10d.unwatched():
            self.require_sense(call)
            event = self.note(call.kind, **self.details(call))
            fits = self.supervisor.ask("post", event)
            if fits and not all(tensor.is_cpu for tensor in tensors):
                return None  # a wait for a GPU does not block, so there is no more to see
            started = self.start(call) if fits else None
            before = _poison(call) if self.manner == "strictly" else []
        self.unfinished[event["id"]] = Transfer(event, call, started, before)
        self.results[event["id"]] = [weakref.ref(each) for each in call.outputs or call.inputs]
        request = Request()
        self.requests[request] = event["id"]
        return request

    def start(self, call: Call) -> Started:
        if self.manner == "natively":
            return Started(call.natively(), lambda: None)
        return transfers.start(call)

    def start_batch(self, start: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """`start` is the real `batch_isend_irecv`."""
        self.batch = len(self.events)
        try:
            return start(*args, **kwargs)
        except IndexError as error:
            if any([*args, *kwargs.values()]):
                raise
            raise IndexError(  # and not `Stop`, since the answer may mean to catch it
                "`batch_isend_irecv` fails on an empty list, as it does on a GPU. A rank with "
                "nothing to send or receive must skip the call"
            ) from error
        finally:
            self.batch = None

    def require_sense(self, call: Call) -> None:
        size = call.group.size()
        own = call.group.rank()
        if call.peer is not None and not 0 <= call.peer < size:
            message = f"There is no rank {call.peer}: they run from 0 to {size - 1}."
            raise Stop(message, no_rank=call.peer)
        if call.kind in ("send", "recv"):
            self._require_a_message(call)
        elif size_of(call.outgoing[own]) != size_of(call.incoming[own]):
            raise Stop(
                f"The sizes in this {call.kind} do not agree: the rank's own piece goes in as "
                f"{size_of(call.outgoing[own]):,} bytes, and has {size_of(call.incoming[own]):,} "
                "to land in."
            )
        places = [tensor.data_ptr() for tensor in call.outputs if tensor.numel()]
        if self.manner == "strictly" and len(set(places)) < len(places):
            raise Stop(
                "This list holds one tensor many times, as `[x] * n` does. Each rank needs its own."
            )

    def _require_a_message(self, call: Call) -> None:
        if call.peer is None and self.manner == "strictly":
            raise Stop("Name the rank to receive from, so that every run goes the same way.")
        if call.peer == call.group.rank() and self.batch is None:
            verb = "send to" if call.kind == "send" else "receive from"
            raise Stop(f"A rank cannot {verb} itself, outside a batch.")
        if not all(map(is_in_one_piece, call.unpacked)):
            raise Stop(
                f"A {call.kind} needs its tensor in one piece of memory. Use `.contiguous()`."
            )

    def details(self, call: Call) -> dict[str, Any]:
        members = dist.get_process_group_ranks(call.group)
        tensors = call.inputs + call.outputs
        details: dict[str, Any] = {
            "group": members,
            "group_name": call.group.group_name,
            "bytes": max(size_of(call.inputs), size_of(call.outputs)),
            "line": self.line(),
        }
        if self.annotate and call.inputs:
            details |= self.annotate(call.inputs[0])
        peer = None if call.peer is None else members[call.peer]
        if call.kind in ("send", "recv"):
            return details | {"peer": peer, "tag": call.tag, "batch": self.batch}
        return details | {
            "root": peer,
            "group_rank": call.group.rank(),
            "bytes_to": [size_of(pieces) for pieces in call.outgoing],
            "bytes_from": [size_of(pieces) for pieces in call.incoming],
            "reduction": call.reduction,
            "dtype": str(tensors[0].dtype).removeprefix("torch.") if tensors else None,
            "contiguous": all(map(is_in_one_piece, call.unpacked)),
        }

    def wait(self, calls: list[int]) -> None:
        """For whichever of these calls the other ranks meet first."""
        line = self.line()
        met = self.first_met(calls, line)
        self.note("wait", of=met, line=line)
        self.finish(met)

    def first_met(self, calls: list[int], line: int | None) -> int:
        # Only the main thread's waits can hold the whole rank up.
        is_main = threading.current_thread() is threading.main_thread()
        return self.supervisor.wait(calls, line) if is_main else calls[0]

    def poll(self, call: int) -> bool:
        """Whether the call has finished. In a strict run, it has only once the rank spins."""
        if call not in self.unfinished:
            return True
        if self.manner != "strictly":
            if self.supervisor.ask("is met", call):
                self.finish(call)
            return call not in self.unfinished
        polled = self._polls.setdefault(len(self.events), [])
        polled.append(call)
        if len(polled) > SPIN:
            self.wait(sorted(set(polled)))
        return call not in self.unfinished

    def finish(self, call: int) -> None:
        transfer = self.unfinished.pop(call, None)
        if transfer is None:
            return
        if transfer.started is None:
            threading.Event().wait()  # the supervisor will end the run
            return
        work, deliver = transfer.started
        with c10d.unwatched():
            if work is not None:
                work.wait()
            _require_unchanged(transfer)
            deliver()
        if transfer.call.kind == "recv" and transfer.call.peer is None:
            self.sources[call] = c10d.source_of(work)
        if transfer.future is not None:
            transfer.future.set_result(transfer.call.outputs or transfer.call.inputs)

    def future_of(self, call: int) -> torch.futures.Future[Any]:
        """It completes only when it is waited for, so that its callbacks run at a known moment."""
        transfer = self.unfinished.get(call)
        if transfer is None:
            done: torch.futures.Future[Any] = torch.futures.Future()
            done.set_result([result() for result in self.results[call]])
            return done
        if transfer.future is None:
            transfer.future = torch.futures.Future()
            c10d.after_backward(self.finish_futures)  # DDP waits next, in C++
        return transfer.future

    def advance(self, future: Any, may_block: bool) -> bool:
        """Finish one call that `future` may depend on. False if there is none to finish."""
        futures = {call: each.future for call, each in self.unfinished.items() if each.future}
        calls = [call for call in futures if futures[call] is future] or list(futures)
        if calls and may_block:
            self.wait(calls)
            return True
        return any(map(self.poll, calls))

    def finish_futures(self) -> None:
        while self.advance(None, may_block=True):
            pass

    def require_all_finished(self) -> None:
        if self.manner == "strictly" and self.unfinished:
            event = next(iter(self.unfinished.values())).event
            raise Stop(
                f"The {event['kind']} started here is never waited for. Keep what the call "
                "returns, and call its `wait()`: until then the transfer may not have happened.",
                event["line"],
            )


current: Journal | None = None


def journal() -> Journal:
    assert current is not None, "Only a rank that is being watched has a journal."
    return current


class Request(dist.Work):
    """What an asynchronous call returns. The learner holds it, so it has no attributes."""

    def wait(self, timeout: Any = None) -> bool:
        call = journal().requests[self]
        if call in journal().unfinished:
            journal().wait([call])
        return True

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return journal().poll(journal().requests[self])

    def get_future(self) -> torch.futures.Future[Any]:
        return journal().future_of(journal().requests[self])

    def result(self) -> list[Tensor]:
        return self.get_future().wait()

    def _source_rank(self) -> int:
        """`dist.recv` asks for this, after a receive from any rank."""
        return journal().sources[journal().requests[self]]


@functools.cache
def install() -> object:
    """Before the learner's file is loaded, since it may import `batch_isend_irecv` by name."""
    warnings.filterwarnings("ignore", "`torch.distributed", FutureWarning)  # it would repeat
    real_batch = dist.batch_isend_irecv

    @stands_in_for(real_batch)
    def batch(*args: Any, **kwargs: Any) -> Any:
        if current is None:
            return real_batch(*args, **kwargs)
        return current.start_batch(real_batch, *args, **kwargs)

    dist.batch_isend_irecv = dist.distributed_c10d.batch_isend_irecv = batch
    c10d.drive_futures(lambda *args: current is not None and current.advance(*args))
    return c10d.intercept(lambda call: current.begin(call) if current else None)  # cached, so kept


def is_in_one_piece(tensor: Tensor) -> bool:
    layouts = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    return any(tensor.is_contiguous(memory_format=layout) for layout in layouts)


def _poison(call: Call) -> list[Tensor]:
    """Fills with NaN what holds nothing of use yet, and returns the bytes of every tensor."""
    in_use = {tensor.untyped_storage().data_ptr() for tensor in call.inputs}
    for tensor in call.outputs:
        if tensor.is_floating_point() and tensor.untyped_storage().data_ptr() not in in_use:
            tensor.data.fill_(torch.nan)
    return [transfers.as_bytes(tensor) for tensor in call.inputs + call.outputs]


def _require_unchanged(transfer: Transfer) -> None:
    tensors = transfer.call.inputs + transfer.call.outputs
    for before, tensor in zip(transfer.before, tensors, strict=False):
        if not torch.equal(before, transfers.as_bytes(tensor)):
            raise Stop(
                f"The tensor of this {transfer.event['kind']} was changed before its `wait()`. "
                "While a transfer is under way, nothing else may write to its memory.",
                transfer.event["line"],
            )
