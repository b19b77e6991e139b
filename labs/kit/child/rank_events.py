"""What a graded run on ranks gives back. No framework is loaded, so judges import this too."""

from typing import Generic, NotRequired, TypedDict, TypeVar


class Event(TypedDict):
    """One entry in a rank's journal."""

    id: int  # its place in the journal
    kind: str  # send, recv, wait, a collective's name, or compute, which a harness notes itself
    line: NotRequired[int | None]  # in the learner's file
    # For a send, a receive or a collective:
    group: NotRequired[list[int]]
    bytes: NotRequired[int]
    # For a send or a receive:
    peer: NotRequired[int | None]  # None is a receive from any rank
    tag: NotRequired[int]
    # For a wait:
    of: NotRequired[int]  # the id of the call that it waits for


class RankResult(TypedDict):
    """A lab extends this with what each of its ranks returns."""

    events: NotRequired[list[Event]]  # `ranks.graded` adds them


Result = TypeVar("Result", bound=RankResult)


class Ranks(TypedDict, Generic[Result]):
    ranks: list[Result]  # in order of rank
