"""Match the ranks' calls with each other, and so prove a deadlock without waiting for a timeout."""

from collections import defaultdict
from typing import NamedTuple

from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event


class Channel(NamedTuple):
    """The ranks of a channel each keep a queue of calls in it, and those are matched in order."""

    group_name: str
    ranks: tuple[int, ...]  # a sender and its receiver, or a whole group
    tag: int | None = None  # None for collectives, which share a channel whatever their kind


class Posted(NamedTuple):
    call: Event
    channel: Channel
    turn: int  # its place in its queue


class Wait(NamedTuple):
    calls: list[int]  # any one of them will do
    line: int | None


class Ledger:
    def __init__(self, ranks: int) -> None:
        self.ranks = range(ranks)
        self.posted: list[dict[int, Posted]] = [{} for _ in self.ranks]  # by the call's id
        self.waiting: dict[int, Wait] = {}
        self._queues: dict[tuple[Channel, int], list[Event]] = defaultdict(list)
        self._misfits: dict[Channel, int] = {}  # the first turn whose calls do not fit
        # After a receive from any rank, there is no telling which message met which receive.
        self._unknown: set[int] = set()

    def post(self, rank: int, call: Event) -> bool:
        """False if the call must not start: gloo aborts on one that does not fit its partner."""
        if call["kind"] == "recv" and call["peer"] is None:
            self._unknown.add(rank)
        channel = _channel(rank, call)
        queue = self._queues[channel, _seat(rank, call)]
        posted = self.posted[rank][call["id"]] = Posted(call, channel, turn=len(queue))
        queue.append(call)
        if self._misfit_of(rank, posted):
            self._misfits[channel] = min(posted.turn, self._misfits.get(channel, posted.turn))
        return not self._is_held(posted)

    def calls(self, rank: int) -> list[Event]:
        return [posted.call for posted in self.posted[rank].values()]

    def partners(self, rank: int, call_id: int) -> list[tuple[int, Event | None]]:
        """Each other rank of the call, with the call that meets it, if that has been made."""
        call, channel, turn = self.posted[rank][call_id]
        if channel.tag is not None and channel.ranks[-1] in self._unknown:
            return []
        partners = []
        for seat, other in enumerate(channel.ranks):
            if seat != _seat(rank, call):
                queue = self._queues[channel, seat]
                partners.append((other, queue[turn] if turn < len(queue) else None))
        return partners

    def absent(self, rank: int, call_id: int) -> list[int]:
        return [other for other, theirs in self.partners(rank, call_id) if theirs is None]

    def is_met(self, rank: int, call_id: int) -> bool:
        return not self.absent(rank, call_id) and not self._is_held(self.posted[rank][call_id])

    def wait(self, rank: int, calls: list[int], line: int | None) -> None:
        self.waiting[rank] = Wait(calls, line)

    def release(self) -> dict[int, int]:
        """The ranks that need wait no more, each with its call that has been met."""
        released = {}
        for rank, wait in list(self.waiting.items()):
            if met := [call for call in wait.calls if self.is_met(rank, call)]:
                released[rank] = met[0]
                del self.waiting[rank]
        return released

    def waiting_in(self, rank: int) -> Event:
        return self.posted[rank][self.waiting[rank].calls[0]].call

    def awaited_by(self, rank: int) -> list[int]:
        """The ranks that must make a call, or another call, before this one can go on."""
        if rank not in self.waiting:
            return []
        call = self.waiting_in(rank)
        partners = self.partners(rank, call["id"])
        unfit = [other for other, met in partners if not met or _misfit(rank, call, other, met)]
        return unfit or [other for other, _ in partners]

    def deadlock(self, finished: list[int]) -> Stop:
        stuck = sorted(self.waiting)
        who = "; ".join(f"rank {rank} {self.describe_wait(rank)}" for rank in stuck)
        gone = f" {name_ranks(finished).capitalize()} had already returned." if finished else ""
        kinds = sorted({self.waiting_in(rank)["kind"] for rank in stuck})
        line = self.waiting[stuck[0]].line
        return Stop(f"Deadlock: {who}.{gone}", line, stuck_in=kinds, finished=finished)

    def describe_wait(self, rank: int) -> str:
        kind = self.waiting_in(rank)["kind"]
        others = name_ranks(self.awaited_by(rank))
        if kind == "send":
            return f"waits to send to {others}"
        if kind == "recv":
            return f"waits to receive from {others}"
        return f"waits in {kind} for {others}"

    @property
    def has_a_misfit(self) -> bool:
        return bool(self._misfits)

    def misfit(self) -> Stop | None:
        """The earliest, by each rank's own order of calls and not by when they came in."""
        suspects = [
            (posted.call["id"], rank)
            for rank in self.ranks
            for posted in self.posted[rank].values()
            if self._misfits.get(posted.channel) == posted.turn
        ]
        found = (self._misfit_of(rank, self.posted[rank][call]) for call, rank in sorted(suspects))
        return next(filter(None, found), None)

    def _is_held(self, posted: Posted) -> bool:
        return posted.channel in self._misfits and posted.turn >= self._misfits[posted.channel]

    def _misfit_of(self, rank: int, posted: Posted) -> Stop | None:
        for other, theirs in self.partners(rank, posted.call["id"]):
            if theirs and (stop := _misfit(rank, posted.call, other, theirs)):
                return stop
        return None


def _channel(rank: int, call: Event) -> Channel:
    if "peer" not in call:
        return Channel(call["group_name"], tuple(call["group"]))
    peer = rank if call["peer"] is None else call["peer"]
    ends = (rank, peer) if call["kind"] == "send" else (peer, rank)
    return Channel(call["group_name"], ends, call["tag"])


def _seat(rank: int, call: Event) -> int:
    """The rank's place among its channel's."""
    if "peer" not in call:
        return call["group"].index(rank)
    return 0 if call["kind"] == "send" else 1


def _misfit(rank: int, call: Event, other: int, theirs: Event) -> Stop | None:
    """The sender goes first, or else the lower rank, so that both sides say the same."""
    if call["kind"] == "recv" or (call["kind"] != "send" and other < rank):
        return _misfit(other, theirs, rank, call)
    if call["kind"] == "send":
        message = _unequal_message(rank, call, other, theirs)
        line = theirs["line"]
    else:
        message = _unequal_collective(rank, call, other, theirs)
        line = call["line"]
    return Stop(message, line, misfit=[[rank, call], [other, theirs]]) if message else None


def _unequal_message(sender: int, send: Event, receiver: int, receive: Event) -> str | None:
    if send["bytes"] == receive["bytes"]:
        return None
    return (
        f"Rank {sender} sends {send['bytes']:,} bytes, and rank {receiver} receives them into "
        f"a buffer of {receive['bytes']:,}. The two must be the same size."
    )


def _unequal_collective(rank: int, call: Event, other: int, theirs: Event) -> str | None:
    kind = call["kind"]
    if kind != theirs["kind"]:
        return (
            f"Rank {rank} calls {kind} where rank {other} calls {theirs['kind']}. All "
            "ranks must make the same collective calls, in the same order."
        )
    if "bytes_to" not in call:  # the making of a group, which moves nothing
        return None
    if call["root"] != theirs["root"]:
        return (
            f"Rank {rank} names rank {call['root']} as the root of this {kind}, and rank {other} "
            f"names rank {theirs['root']}. They must all name the same one."
        )
    if call["bytes"] != theirs["bytes"] and kind in ("all_reduce", "broadcast", "reduce"):
        return (
            f"Rank {rank} brings {call['bytes']:,} bytes to this {kind}, and rank {other} "
            f"brings {theirs['bytes']:,}. They must all bring the same shape."
        )
    ours = f"{call['reduction']} of {call['dtype']}"
    others = f"{theirs['reduction']} of {theirs['dtype']}"
    if call["reduction"] and ours != others:
        return (
            f"In this {kind}, rank {rank} asks for the {ours}, and rank {other} for the {others}. "
            "They must all ask for the same."
        )
    return _unequal_piece(rank, call, other, theirs) or _unequal_piece(other, theirs, rank, call)


def _unequal_piece(sender: int, send: Event, receiver: int, receive: Event) -> str | None:
    sent = send["bytes_to"][send["group"].index(receiver)]
    expected = receive["bytes_from"][send["group"].index(sender)]
    if sent == expected:
        return None
    return (
        f"In this {send['kind']}, rank {sender} has {sent:,} bytes for rank {receiver}, which "
        f"expects {expected:,}. The two must be the same size."
    )


def name_ranks(ranks: list[int]) -> str:
    *most, last = map(str, ranks)
    return f"ranks {', '.join(most)} and {last}" if most else f"rank {last}"
