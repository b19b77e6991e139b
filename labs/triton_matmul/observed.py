"""What this lab's harness returns, where a plain `Trace` is not enough."""

from typing import TypedDict

from labs.kit.child.triton.observed import Trace


class TraceAndCasts(Trace):
    discarded_casts: list[int]  # the lines that call `.to` and ignore what it returns


class Traces(TypedDict):
    calls: list[Trace]  # of the same launcher, in order
