"""What a ledger of the ranks' calls comes to: each rank's bytes, and why a run stopped."""

from labs.inspector.findings import Exchange, Fault, Rank
from labs.kit.child.ledger import Ledger
from labs.kit.child.outcome import Stop
from labs.kit.child.rank_events import Event

UNEVEN_BATCHES = (
    "DDP made that call: in each step it needs every rank, so all must run the same number of "
    "batches. Give them equal shares, as `DistributedSampler` does, or put the loop in "
    "`with model.join():`."
)


def of_rank(ledger: Ledger, rank: int) -> Rank:
    groups: dict[tuple[str, int | None], Exchange] = {}
    for call in ledger.calls(rank):
        kind = call["kind"]
        exchange = groups.setdefault(
            (kind, call["line"]), Exchange(kind, call["line"], 0, 0, 0, [])
        )
        sent, received = _bytes_of(call, rank)
        exchange.messages += 1
        exchange.bytes_sent += sent
        exchange.bytes_received += received
        peers = [other for other, _ in ledger.partners(rank, call["id"])]
        exchange.peers = sorted({*exchange.peers, *peers})
    exchanges = list(groups.values())
    return Rank(
        rank,
        messages=sum(each.messages for each in exchanges),
        bytes_sent=sum(each.bytes_sent for each in exchanges),
        bytes_received=sum(each.bytes_received for each in exchanges),
        exchanges=exchanges,
        waits_for=ledger.awaited_by(rank),
    )


def _bytes_of(call: Event, rank: int) -> tuple[int, int]:
    """Sent and received. An all-reduce goes round a ring, and a broadcast leaves its root once."""
    size = call["bytes"]
    ranks = len(call["group"])
    match call["kind"]:
        case "send":
            return size, 0
        case "recv":
            return 0, size
        case _ if ranks == 1:
            return 0, 0
        case "all_reduce":
            each_way = 2 * (ranks - 1) * size // ranks
            return each_way, each_way
        case "broadcast":
            return (size, 0) if rank == call["root"] else (0, size)
        case "reduce":
            return (0, size) if rank == call["root"] else (size, 0)
    own = call["group"].index(rank)
    sent = sum(call["bytes_to"]) - call["bytes_to"][own]
    return sent, sum(call["bytes_from"]) - call["bytes_from"][own]


def fault_of(stop: Stop, ledger: Ledger) -> Fault:
    if "died" in stop.facts:
        return Fault("crash", None, str(stop))
    calls = [call for _, call in stop.facts.get("misfit", [])]
    kind = "mismatch" if calls else "deadlock"
    calls = calls or [ledger.waiting_in(rank) for rank in sorted(ledger.waiting)]
    by_ddp = [call for call in calls if call.get("library") == "DDP"]
    # Some rank has left its loop: it has returned, or is in a call that is not DDP's.
    if by_ddp and (stop.facts.get("finished") or len(by_ddp) < len(calls)):
        return Fault("deadlock", by_ddp[0]["line"], f"{stop} {UNEVEN_BATCHES}")
    return Fault(kind, stop.line, str(stop))
