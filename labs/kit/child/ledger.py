"""Match the ranks' calls with each other, and so prove a deadlock without waiting for a timeout."""

from collections import defaultdict
from typing import NamedTuple

from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event


class Queue(NamedTuple):
    """Calls in one queue are matched, in order, with those in its partners' queues."""

    rank: int
    group: tuple[int, ...]
    kind: str = "collective"  # these all share a queue, whatever their kind
    peer: int | None = None
    tag: int = 0


class Posted(NamedTuple):
    call: Event
    turn: int  # its place in its queue


class Ledger:
    def __init__(self) -> None:
        self._queues: dict[Queue, list[Event]] = defaultdict(list)
        self._posted: dict[tuple[int, int], Posted] = {}  # by rank and the call's id
        self._waiting: dict[int, Event] = {}
        self._any_source = False  # after such a receive, there is no telling what it matched

    def post(self, rank: int, call: Event) -> None:
        """Raises Stop if the call does not fit the one that it meets."""
        if call["kind"] == "recv" and call["peer"] is None:
            self._any_source = True
        queue = self._queues[_queue(rank, call)]
        self._posted[rank, call["id"]] = Posted(call, turn=len(queue))
        queue.append(call)
        for other, theirs in self._partners(rank, call["id"]).items():
            if theirs is None:
                continue
            # The lower rank goes first, so that the message is the same whoever came first.
            if rank < other:
                _require_a_fit(rank, call, other, theirs)
            else:
                _require_a_fit(other, theirs, rank, call)

    def wait(self, rank: int, wait: Event) -> None:
        self._waiting[rank] = wait

    def resume(self, rank: int) -> None:
        self._waiting.pop(rank, None)

    def awaited_by(self, rank: int) -> list[int]:
        """The ranks that must make a call before this one can go on."""
        if rank not in self._waiting:
            return []
        partners = self._partners(rank, self._waiting[rank]["of"])
        return [other for other, theirs in partners.items() if theirs is None]

    def deadlock(self, finished: list[int]) -> Stop:
        stuck = sorted(rank for rank in self._waiting if self.awaited_by(rank))
        who = "; ".join(self._describe(rank) for rank in stuck)
        gone = f" {name_ranks(finished).capitalize()} had already returned." if finished else ""
        kinds = sorted({self._waiting_in(rank) for rank in stuck})
        line = self._waiting[stuck[0]]["line"]
        return Stop(f"Deadlock: {who}.{gone}", line, stuck_in=kinds, finished=finished)

    def _waiting_in(self, rank: int) -> str:
        """The kind of call that this rank waits for."""
        call_id = self._waiting[rank]["of"]
        return self._posted[rank, call_id].call["kind"]

    def _describe(self, rank: int) -> str:
        kind = self._waiting_in(rank)
        others = name_ranks(self.awaited_by(rank))
        if kind == "send":
            return f"rank {rank} waits to send to {others}"
        if kind == "recv":
            return f"rank {rank} waits to receive from {others}"
        return f"rank {rank} waits in {kind} for {others}"

    def _partners(self, rank: int, call_id: int) -> dict[int, Event | None]:
        """By rank, the call that meets this one, or None if it has not been made yet."""
        call, turn = self._posted[rank, call_id]
        partners = {}
        for queue in self._partner_queues(_queue(rank, call)):
            calls = self._queues[queue]
            partners[queue.rank] = calls[turn] if turn < len(calls) else None
        return partners

    def _partner_queues(self, own: Queue) -> list[Queue]:
        if own.kind == "collective":
            return [Queue(other, own.group) for other in own.group if other != own.rank]
        if self._any_source or own.peer is None:
            return []
        opposite = "recv" if own.kind == "send" else "send"
        return [Queue(own.peer, own.group, opposite, own.rank, own.tag)]


def _queue(rank: int, call: Event) -> Queue:
    group = tuple(call["group"])
    if "peer" not in call:
        return Queue(rank, group)
    return Queue(rank, group, call["kind"], call["peer"], call["tag"])


def _require_a_fit(rank: int, call: Event, other: int, theirs: Event) -> None:
    if call["kind"] == "recv":
        _require_the_same_size(other, theirs, rank, call)
    elif call["kind"] == "send":
        _require_the_same_size(rank, call, other, theirs)
    elif call["kind"] != theirs["kind"]:
        raise Stop(
            f"Rank {rank} calls {call['kind']} where rank {other} calls {theirs['kind']}. All "
            "ranks must make the same collective calls, in the same order.",
            call["line"],
        )
    elif call["bytes"] != theirs["bytes"] and call["kind"] in ("all_reduce", "broadcast"):
        raise Stop(
            f"Rank {rank} brings {call['bytes']:,} bytes to this {call['kind']}, and rank {other} "
            f"brings {theirs['bytes']:,}. They must all bring the same shape.",
            call["line"],
        )


def _require_the_same_size(sender: int, send: Event, receiver: int, receive: Event) -> None:
    if send["bytes"] != receive["bytes"]:
        raise Stop(
            f"Rank {sender} sends {send['bytes']:,} bytes, and rank {receiver} receives them into "
            f"a buffer of {receive['bytes']:,}. The two must be the same size.",
            receive["line"],
        )


def name_ranks(ranks: list[int]) -> str:
    *most, last = map(str, ranks)
    return f"ranks {', '.join(most)} and {last}" if most else f"rank {last}"
