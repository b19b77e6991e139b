"""Play a schedule forward. An action starts once its rank is free and its input exists."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from labs.pipeline.actions import Action, InvalidSchedule, Schedule, count_chunks, is_split


class Span(NamedTuple):
    action: Action
    start: float
    end: float


class Blocked(NamedTuple):
    """`rank` cannot do `action` until rank `source` has done `needed`."""

    rank: int
    action: Action
    source: int
    needed: Action


Timeline = list[list[Span]]  # for each rank


def ticks(schedule: Schedule) -> dict[str, float]:
    """A tick is one stage's forward pass. The backward pass is two products, and so two ticks."""
    whole = {"F": 1, "B": 1, "W": 1} if is_split(schedule) else {"F": 1, "B": 2}
    return {kind: time / count_chunks(schedule) for kind, time in whole.items()}


def simulate(
    schedule: Schedule, times: Mapping[str, float] | None = None, slowness: Sequence[float] = ()
) -> Timeline:
    """Messages take no time. `slowness` multiplies each rank's times."""
    times = times or ticks(schedule)
    ranks = len(schedule)
    chunks = count_chunks(schedule)
    slowness = slowness or [1] * ranks
    timeline: Timeline = [[] for _ in schedule]
    ended: dict[tuple[int, Action], float] = {}
    while len(ended) < sum(map(len, schedule)):
        before = len(ended)
        stuck = []
        for rank, (actions, spans) in enumerate(zip(schedule, timeline, strict=True)):
            for action in actions[len(spans) :]:
                inputs = _inputs(rank, action, ranks, chunks)
                late = [each for each in inputs if each not in ended]
                if late:
                    source, needed = late[0]
                    stuck.append(Blocked(rank, action, source, needed))
                    break
                free = spans[-1].end if spans else 0
                start = max([free, *(ended[each] for each in inputs)])
                ended[rank, action] = start + times[action.kind] * slowness[rank]
                spans.append(Span(action, start, ended[rank, action]))
        if len(ended) == before:
            raise InvalidSchedule(_why_stuck(stuck, chunks))
    return timeline


def _inputs(rank: int, action: Action, ranks: int, chunks: int) -> list[tuple[int, Action]]:
    """The actions that must have ended first, each with its rank."""
    own = {"F": [], "B": ["F"], "W": ["B"]}[action.kind]
    inputs = [(rank, action._replace(kind=kind)) for kind in own]
    source = action.chunk * ranks + rank + (-1 if action.kind == "F" else 1)
    if action.kind != "W" and 0 <= source < ranks * chunks:
        inputs.append((source % ranks, action._replace(chunk=source // ranks)))
    return inputs


def _why_stuck(stuck: list[Blocked], chunks: int) -> str:
    waits = []
    for rank, action, source, needed in stuck:
        if source == rank:
            return (
                f"Rank {rank} does {action.named(chunks)} before {needed.named(chunks)}, whose "
                "result it needs."
            )
        waits.append(f"rank {rank} waits for {needed.named(chunks)} from rank {source}")
    return f"Deadlock: {'; '.join(waits)}."


def total_time(timeline: Timeline) -> float:
    return max(spans[-1].end for spans in timeline)


def idle_share(timeline: Timeline) -> float:
    """The bubble over the total time."""
    busy = sum(span.end - span.start for spans in timeline for span in spans)
    return 1 - busy / (len(timeline) * total_time(timeline))


def most_held(schedule: Schedule) -> list[float]:
    """For each rank, in microbatches' worth: activations live from F until their last use."""
    change = {"F": 1, "W" if is_split(schedule) else "B": -1}
    peaks = []
    for actions in schedule:
        held = accumulate(change.get(action.kind, 0) for action in actions)
        peaks.append(max(held) / count_chunks(schedule))
    return peaks
