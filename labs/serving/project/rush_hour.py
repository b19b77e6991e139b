"""One policy for three kinds of traffic, each of which defeats first come, first served."""

from itertools import pairwise
from pathlib import Path
from statistics import fmean

from numpy.random import Generator

from labs.kit.exercise import Call, Case
from labs.kit.project import Cost, Project
from labs.kit.quantities import TIME, show
from labs.serving import metrics, workloads
from labs.serving.clock import LLAMA_ON_H100
from labs.serving.exercises import shared
from labs.serving.observed import Decisions
from labs.serving.project import traffic
from labs.serving.simulation import Arrival, Server, token_times


def cases(rng: Generator) -> list[Case]:
    def small(label: str, arrivals: list[Arrival], server: Server) -> Case:
        return shared.serving_case(label, arrivals, server, counted=False)

    def counted(label: str, arrivals: list[Arrival], pages: int) -> Case:
        server = Server(pages, page_size=32, max_batch_tokens=2048, max_running=128)
        return shared.serving_case(f"{label}, {pages:,} pages", arrivals, server)

    growing = shared.requests(rng, [(0, 6, 8), (0, 6, 8), (6, 13, 3)], max_new_tokens=8)
    long = shared.requests(rng, [(0, 30, 3), (0, 25, 2), (7, 12, 3), (12, 1, 1)], max_new_tokens=3)
    many = shared.requests(rng, [(0, 1, 6)] * 7 + [(500, 9, 2)], max_new_tokens=6)
    prompt = workloads.text(rng, 12)
    alike = [Arrival(0.006 * turn, prompt[: 12 - turn % 3], 5, 5) for turn in range(6)]
    return [
        small("three requests that outgrow the pool", growing, Server(5, 4, 12)),
        small("prompts that need the whole pool", long, Server(8, 4, 8)),
        small("more requests than a step has tokens", many, Server(64, 1, 3)),
        small("the same prompt, and two places", alike, Server(6, 4, 16, max_running=2)),
        counted("reports", traffic.reports(rng), pages=1024),
        counted("questions", traffic.questions(rng), pages=448),
        counted("stories", traffic.stories(rng), pages=240),
    ]


def least_tokens(case: Case) -> int:
    """If no page were ever computed twice. A prompt's last token is never taken from the cache."""
    size = shared.server_of(case).page_size
    prefixes: dict[tuple[int, ...], int] = {}
    tokens = 0
    for arrival in case.inputs["arrivals"]:
        tokens += len(arrival.prompt) + arrival.output_length - 1
        before = -1
        for start in range(0, len(arrival.prompt) - size, size):
            page = (before, *arrival.prompt[start : start + size])
            tokens -= size if page in prefixes else 0
            before = prefixes.setdefault(page, len(prefixes))
    return tokens


def _per_token(case: Case, times: metrics.Times, which: int) -> float:
    """The wait for each request's first or last token, over the least time for its whole output."""
    pairs = zip(case.inputs["arrivals"], times, strict=True)
    waits = [(own[which] - arrival.seconds) / len(own) for arrival, own in pairs]
    return fmean(waits) / LLAMA_ON_H100.weights


def count(case: Case, seen: Decisions) -> dict[str, float]:
    if not case.expected:
        return {}
    steps = shared.steps_of(case, seen)
    times = token_times(steps)
    return {
        "latency": _per_token(case, times, which=-1),
        "tokens": sum(step.tokens for step in steps) / least_tokens(case),
        "gap": 1000 * metrics.percentile(metrics.gaps(times), 99),
    }


def where_the_latency_goes(case: Case, seen: Decisions) -> str:
    steps = shared.steps_of(case, seen)
    times = token_times(steps)
    first = _per_token(case, times, which=0)
    rest = _per_token(case, times, which=-1) - first
    return f"Of that, {first:.2f} comes before the first token, and {rest:.2f} after it."


def where_the_tokens_go(case: Case, seen: Decisions) -> str:
    steps = shared.steps_of(case, seen)
    reached: dict[int, int] = {}
    again = 0
    for work in (work for step in steps for work in step.work):
        furthest = reached.get(work.request, 0)
        again += max(0, min(work.keys, furthest) - work.cached)
        reached[work.request] = max(furthest, work.keys)
    missed = sum(step.tokens for step in steps) - least_tokens(case) - again
    preemptions = sum(len(step.preempted) for step in steps)
    return (
        f"{again:,} tokens are computed again after {preemptions:,} pre-emptions, and {missed:,} "
        "are of prefixes that another request also computes."
    )


def where_the_long_gaps_come_from(case: Case, seen: Decisions) -> str:
    steps = shared.steps_of(case, seen)
    times = token_times(steps)
    p99 = metrics.percentile(metrics.gaps(times), 99)
    number = {step.end: number for number, step in enumerate(steps)}
    long = [(start, end) for own in times for start, end in pairwise(own) if end - start >= p99]
    sat_out = sum(number[end] - number[start] > 1 for start, end in long)
    slowest = max(steps, key=lambda step: step.end - step.start)
    return (
        f"Of the {len(long):,} gaps that are so long, {len(long) - sat_out:,} are one slow step, "
        f"and {sat_out:,} are of a request that was left out or pre-empted. Your longest step has "
        f"{slowest.tokens:,} tokens, and takes {show(slowest.end - slowest.start, TIME)}."
    )


PROJECT = Project(
    name="rush_hour",
    title="A scheduler for the rush hour",
    signature="def schedule(batch) -> None: ...",
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("serve"),
    libraries=shared.LIBRARIES,
    judge=shared.judge_policy,
    costs=(
        Cost(
            "latency",
            "Take a request's time from its arrival to its last token, and divide it by 4.8 ms "
            "for each token of its output. The count is the mean over the requests. A user who "
            "had the GPU alone, and a short prompt, would score about 1.",
            bronze=30,
            silver=6.5,
            gold=4.5,
            detail=where_the_latency_goes,
        ),
        Cost(
            "tokens",
            "The tokens that your steps compute, divided by the fewest possible: with nobody "
            "pre-empted, and every page that can be shared computed once.",
            bronze=3,
            silver=1.6,
            gold=1.15,
            detail=where_the_tokens_go,
        ),
        Cost(
            "gap",
            "The p99 of the time between tokens, in modelled milliseconds.",
            silver=12,
            gold=9,
            detail=where_the_long_gaps_come_from,
        ),
    ),
    count=count,
    picture=shared.draw_policy,
)
