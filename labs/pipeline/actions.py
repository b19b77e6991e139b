"""A schedule is data: for each rank, a list of actions in order.

With several chunks on each rank, the model is cut into ranks × chunks stages, dealt out in turn.
"""

from collections import Counter
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple


class Action(NamedTuple):
    kind: str  # F: forward. B: backward. W: the weights' gradient, if B leaves that for later.
    microbatch: int
    chunk: int = 0

    def named(self, chunks: int) -> str:
        chunk = f" of chunk {self.chunk}" if chunks > 1 or self.chunk else ""
        return f"{self.kind}{self.microbatch}{chunk}"


Schedule = list[list[Action]]


class InvalidSchedule(ValueError):
    """Says what is wrong, and on which rank."""


def read(written: list[Any], microbatches: int, chunks: int = 1, split: bool = False) -> Schedule:
    """From each rank's tuples. Every action must be there once; `split` asks for W too."""
    kinds = "FBW" if split else "FB"
    schedule = []
    wanted = [Action(*each) for each in product(kinds, range(microbatches), range(chunks))]
    for rank, entries in enumerate(written):
        if not isinstance(entries, list | tuple):
            raise InvalidSchedule(f"Rank {rank}'s schedule should be a list, and is {entries!r}.")
        actions = [_action(rank, entry) for entry in entries]
        for action, times in Counter(actions).items():
            if action not in wanted:
                raise InvalidSchedule(
                    f"Rank {rank} does {action.named(chunks)}, and there is no such "
                    "work. The kinds are "
                    f"{', '.join(kinds)}, and the microbatches run from 0 to {microbatches - 1}."
                )
            if times > 1:
                raise InvalidSchedule(f"Rank {rank} does {action.named(chunks)} {times} times.")
        missing = [action for action in wanted if action not in actions]
        if missing:
            listed = ", ".join(action.named(chunks) for action in missing[:4])
            raise InvalidSchedule(f"Rank {rank} never does {listed}.")
        schedule.append(actions)
    return schedule


def _action(rank: int, entry: Any) -> Action:
    match entry:
        case [str(kind), Integral() as microbatch]:
            return Action(kind, int(microbatch))
        case [str(kind), Integral() as microbatch, Integral() as chunk]:
            return Action(kind, int(microbatch), int(chunk))
    raise InvalidSchedule(f'Rank {rank} has {entry!r}, and an action looks like ("F", 0).')


def count_chunks(schedule: Schedule) -> int:
    return 1 + max(action.chunk for action in schedule[0])


def is_split(schedule: Schedule) -> bool:
    return any(action.kind == "W" for action in schedule[0])
