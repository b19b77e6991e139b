"""Match the ranks' calls with each other, and so prove a deadlock without waiting for a timeout."""

from collections import defaultdict
from typing import Any

from labs.kit.child.outcome import Stop

Event = dict[str, Any]
Queue = tuple[Any, ...]  # calls in one queue are matched in order with those in its partners


class Ledger:
    def __init__(self) -> None:
        self._queues: dict[Queue, list[Event]] = defaultdict(list)
        self._posted: dict[tuple[int, int], tuple[Event, int]] = {}
        self._waiting: dict[int, Event] = {}
        self._any_source = False  # after such a receive, there is no telling what it matched

    def post(self, rank: int, call: Event) -> None:
        """Raises Stop if the call does not fit the one that it meets."""
        self._any_source |= call["kind"] == "recv" and call["peer"] is None
        queue = self._queues[_queue(rank, call)]
        self._posted[rank, call["id"]] = call, len(queue)
        queue.append(call)
        for other, theirs in self._partners(rank, call["id"]).items():
            if theirs is not None:
                pair = sorted([(rank, call), (other, theirs)], key=lambda each: each[0])
                _require_a_fit(*pair[0], *pair[1])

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
        stuck = sorted(filter(self.awaited_by, self._waiting))
        calls = [self._posted[rank, self._waiting[rank]["of"]][0] for rank in stuck]
        who = "; ".join(map(self._describe, stuck, calls))
        gone = f" {named(finished).capitalize()} had already returned." if finished else ""
        kinds = sorted({call["kind"] for call in calls})
        line = self._waiting[stuck[0]]["line"]
        return Stop(f"Deadlock: {who}.{gone}", line, stuck_in=kinds, finished=finished)

    def _describe(self, rank: int, call: Event) -> str:
        others = named(self.awaited_by(rank))
        doing = {"send": f"to send to {others}", "recv": f"to receive from {others}"}
        return (
            f"rank {rank} waits {doing.get(call['kind'], 'in ' + call['kind'] + ' for ' + others)}"
        )

    def _partners(self, rank: int, call_id: int) -> dict[int, Event | None]:
        call, turn = self._posted[rank, call_id]
        if "peer" not in call:
            queues = {each: _queue(each, call) for each in call["group"] if each != rank}
        elif self._any_source:
            queues = {}
        else:
            answer = call | {"kind": "recv" if call["kind"] == "send" else "send", "peer": rank}
            queues = {call["peer"]: _queue(call["peer"], answer)}
        found = {other: self._queues[queue] for other, queue in queues.items()}
        return {other: calls[turn] if turn < len(calls) else None for other, calls in found.items()}


def _queue(rank: int, call: Event) -> Queue:
    own = (call["kind"], call["peer"], call["tag"]) if "peer" in call else ()
    return rank, tuple(call["group"]), *own


def _require_a_fit(rank: int, call: Event, other: int, theirs: Event) -> None:
    if call["kind"] == "recv":
        rank, call, other, theirs = other, theirs, rank, call
    if call["kind"] == "send":
        if call["bytes"] != theirs["bytes"]:
            raise Stop(
                f"Rank {rank} sends {call['bytes']:,} bytes, and rank {other} receives them into "
                f"a buffer of {theirs['bytes']:,}. The two must be the same size.",
                theirs["line"],
            )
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


def named(ranks: list[int]) -> str:
    *most, last = map(str, ranks)
    return f"ranks {', '.join(most)} and {last}" if most else f"rank {last}"
