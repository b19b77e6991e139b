"""Serve requests with the engine's own scheduler, and a modelled clock in place of the model."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from labs.kit.errors import UsageError, require_counts
from labs.serving.clock import LLAMA_ON_H100, Clock
from labs.serving.engine.block_manager import BlockManager
from labs.serving.engine.request import Request, SamplingParams
from labs.serving.engine.scheduler import Policy, Scheduler

STOP_TOKEN = -1


class Arrival(NamedTuple):
    seconds: float
    prompt: Sequence[int]
    output_length: int  # the stop token is the last of these, and no policy is told of it
    max_new_tokens: int


class Server(NamedTuple):
    """These mean what the engine's arguments of the same names do."""

    pages: int
    page_size: int = 16
    max_batch_tokens: int = 512
    max_running: int = 64
    share_prefixes: bool = True


class Work(NamedTuple):
    """One request's part in a step."""

    request: int  # its place among the arrivals
    cached: int  # the tokens that were in its cache already
    tokens: int  # those that the step computes
    decodes: bool
    gains: bool  # whether it gets a new token

    @property
    def keys(self) -> int:
        return self.cached + self.tokens


class Step(NamedTuple):
    start: float
    end: float
    work: list[Work]
    preempted: list[int]
    left_out: list[int]  # requests that have arrived and are not finished, but have no part in it

    @property
    def tokens(self) -> int:
        return sum(work.tokens for work in self.work)


def simulate(
    policy: Policy, arrivals: Sequence[Arrival], server: Server, clock: Clock = LLAMA_ON_H100
) -> Iterator[Step]:
    """Each step in turn, until every request has finished. With a bad policy, that is never."""
    if any(first.seconds > second.seconds for first, second in pairwise(arrivals)):
        raise UsageError("The arrivals must be in order of time.")
    blocks = BlockManager(server.pages, server.page_size, server.share_prefixes)
    scheduler = Scheduler(policy, blocks, server.max_batch_tokens, server.max_running)
    to_come = deque(_request(id, arrival) for id, arrival in enumerate(arrivals))
    now = 0.0
    while to_come or scheduler.unfinished:
        if not scheduler.unfinished:
            now = max(now, arrivals[to_come[0].id].seconds)
        while to_come and arrivals[to_come[0].id].seconds <= now:
            scheduler.add(to_come.popleft())
        batch = scheduler.schedule()
        work = [_work(request, tokens) for request, tokens in batch.tokens.items()]
        end = now + _seconds(work, clock)
        preempted = [request.id for request in batch.preempted]
        left_out = sorted(request.id for request in scheduler.unfinished.difference(batch.tokens))
        sampled = [_next_token(request, arrivals[request.id]) for request in batch.tokens]
        scheduler.update(batch, sampled)
        yield Step(now, end, work, preempted, left_out)
        now = end


def token_times(steps: Sequence[Step]) -> list[list[float]]:
    """For each request, when each of its new tokens came out."""
    times: dict[int, list[float]] = {}
    for step in steps:
        for work in step.work:
            if work.gains:
                times.setdefault(work.request, []).append(step.end)
    return [times[request] for request in sorted(times)]


def _request(id: int, arrival: Arrival) -> Request:
    require_counts(output_length=arrival.output_length)
    params = SamplingParams(arrival.max_new_tokens, stop_tokens=frozenset({STOP_TOKEN}))
    return Request(id, map(int, arrival.prompt), params)


def _work(request: Request, tokens: int) -> Work:
    gains = request.computed + tokens == len(request.tokens)
    return Work(request.id, request.computed, tokens, request.is_decoding, gains)


def _seconds(work: Sequence[Work], clock: Clock) -> float:
    tokens = sum(each.tokens for each in work)
    keys = sum(each.keys for each in work)
    return clock.step_seconds(tokens, keys)


def _next_token(request: Request, arrival: Arrival) -> int:
    """Each request repeats a token of its own, so that no two outputs look like a shared prefix."""
    produced = len(request.tokens) - request.prompt_length
    return STOP_TOKEN if produced + 1 == arrival.output_length else STOP_TOKEN - 1 - request.id
