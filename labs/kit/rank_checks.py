"""What the judges of the many-chip labs ask about the ranks' journals and results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.quantities import BYTES, show
from labs.kit.tolerance import first_difference, wrong_entries

Event = dict[str, Any]
NOT_COLLECTIVE = ("send", "recv", "wait", "compute")
FLOAT32_SLACK = 2e-5  # of the largest entry: a few fp32 products, summed in any order


def events(rank: Seen, *kinds: str) -> list[Event]:
    return [event for event in rank["events"] if event["kind"] in kinds]


def collectives(rank: Seen) -> list[Event]:
    return [event for event in rank["events"] if event["kind"] not in NOT_COLLECTIVE]


def bytes_sent(rank: Seen) -> int:
    return sum(event["bytes"] for event in events(rank, "send"))


def is_close(got: np.ndarray, want: np.ndarray) -> bool:
    same_shape = got.shape == want.shape
    return same_shape and not wrong_entries(got, want, _slack(want)).any()


def _slack(want: np.ndarray) -> float:
    return FLOAT32_SLACK * abs(want).max(initial=0)


def compare(
    name: str,
    got: np.ndarray,
    want: np.ndarray,
    suspects: Mapping[str, np.ndarray],
    rank: int | None,
) -> None:
    """Each suspect is a diagnosis, and the result that this mistake gives."""
    if is_close(got, want):
        return
    where = "" if rank is None else f"On rank {rank}, "
    if np.isnan(got).any() and where:
        raise Mistake(
            f"{where}`{name}` has NaN in it. A buffer holds nothing of use until its "
            "receive has been waited for, and the check fills it with NaN to show that."
        )
    for diagnosis, suspect in suspects.items():
        if is_close(got, suspect):
            raise Mistake(diagnosis)
    wrong = wrong_entries(got, want, _slack(want))
    raise Mistake(where + first_difference(name, got, want, wrong))


def only_messages(seen: Seen) -> None:
    for rank in seen["ranks"]:
        for event in collectives(rank):
            raise Mistake(
                f"This calls the library's {event['kind']}. Here, use only sends and receives.",
                event["line"],
            )


def only_these(seen: Seen, allowed: list[tuple[str, int]], why: str) -> str:
    """A budget: no more collectives of each kind than `allowed` lists, and none larger."""
    for rank in seen["ranks"]:
        calls, left = [*collectives(rank), *events(rank, "send")], list(allowed)
        for call in calls:
            fits = [each for each in left if each[0] == call["kind"] and each[1] >= call["bytes"]]
            if not fits:
                raise Mistake(f"A rank makes these calls: {_listed(calls)}. {why}", call["line"])
            left.remove(min(fits))
    return f"Each rank makes only these calls: {_listed(calls)}."


def _listed(calls: list[Event]) -> str:
    return ", ".join(f"{call['kind']} of {show(call['bytes'], BYTES)}" for call in calls) or "none"


def calls_made(case: Case, seen: Seen) -> dict[str, str]:
    return {"calls on each rank": _listed(collectives(seen["ranks"][0]))}


def messages_sent(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "messages from each rank": str(max(len(events(each, "send")) for each in seen["ranks"])),
        "most bytes from one rank": f"{max(map(bytes_sent, seen['ranks'])):,}",
    }


def explain_ranks(case: Case, failure: Failure) -> str | None:
    known = {
        "'tuple'": "`chunk` gives a tuple, and a collective wants `list(...)` of it.",
        "it is None": "Or did you keep what a collective returns? It works in place, "
        "and gives None.",
        "NoneType": "Did you keep what a collective returns? It works in place, and gives None.",
        "invalid output tensor list": "`all_gather` fills a list that you have made: one tensor "
        "for each rank, such as `torch.empty_like(x)`.",
        "'int' object": "`recv` fills its tensor in place, and returns only the sender's rank.",
    }
    if "stuck_in" not in failure.facts:
        why = next((text for part, text in known.items() if part in failure.message), "")
        return f"{failure.message} {why}" if why else None
    if failure.facts["finished"]:
        why = "Every call needs its partner, on the rank that it names."
    elif failure.facts["stuck_in"] == ["send"]:
        why = "A send ends only when it is received, and nobody has got as far as that receive."
    elif failure.facts["stuck_in"] == ["recv"]:
        why = "Nobody has sent what they are waiting for."
    else:
        return None
    return f"{failure.message} {why}"
