"""Time to first token, time between tokens and throughput, from a server's log."""

import math

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.judging.formulas import Expected, require
from labs.kit.quantities import RATIO, TIME, show
from labs.kit.questions import Derivable, Draw
from labs.serving import metrics
from labs.serving.observed import Measures


def tail_over_mean(draw: Draw) -> Derivable:
    stall = draw(105, 55, 155, 255)
    stalls = draw(4, 6, 10)
    mean = ((200 - stalls) * 5 + stalls * stall) / 200
    return Derivable(
        f"A user sees 200 gaps between tokens. Of those, {200 - stalls} take 5 ms, and {stalls} "
        f"take {stall} ms. How many times as long as the mean gap is the p99 gap?",
        RATIO,
        stall / mean,
        f"The mean is ({200 - stalls} × 5 + {stalls} × {stall}) / 200 = {mean:g} ms. The p99 is "
        f"the 198th in order, which is {stall} ms. That is {show(stall / mean, RATIO)}.",
        mistakes=[
            (stall / 5, "That compares it with the median. The long gaps raise the mean."),
            (5 / mean, "More than 1% of the gaps are long, so the p99 is one of those."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, lengths: list[int]) -> Case:
        arrived = rng.uniform(1, 1.2, len(lengths)).round(3).tolist()
        times = [
            (start + rng.uniform(0.005, 0.1, length).cumsum()).round(3).tolist()
            for start, length in zip(arrived, lengths, strict=True)
        ]
        return Case(label, {"arrived": arrived, "times": times})

    def out_of_order(label: str) -> Case:
        first = round(float(rng.uniform(1, 2)), 3)
        # Nothing else marks that request out: not its length, nor when its first token comes.
        times = [[4.0], [2.5, 2.75, 9.0], [2.375, 3.0, 3.25, 3.5], [2.625, 2.875]]
        return Case(label, {"arrived": [2.5, first, 2.25, 2.125], "times": times})

    return [
        case("one request", [4]),
        out_of_order("the second request comes first and ends last"),
        case("two requests", [5, 3]),
        case("an output of one token", [1, 3]),
        case("twelve requests", [9, 40, 2, 17, 1, 60, 5, 5, 23, 3, 31, 8]),
    ]


def _same(got: list[float], wanted: list[float]) -> bool:
    pairs = zip(sorted(got), sorted(wanted), strict=False)
    return len(got) == len(wanted) and all(math.isclose(a, b, abs_tol=1e-9) for a, b in pairs)


def _listed(values: list[float]) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in values[:8])}{', ...' * (len(values) > 8)}]"


def _judge_waits(got: list[float], arrived: list[float], times: list[list[float]]) -> None:
    wanted = metrics.first_token_waits(arrived, times)
    if _same(got, wanted):
        return
    said = f"`first_token_waits` returns {_listed(got)}, and it should be {_listed(wanted)}."
    if _same(got, [own[0] for own in times]):
        said += " A user's wait begins when their request arrives."
    elif _same(got, [own[-1] - start for start, own in zip(arrived, times, strict=True)]):
        said += " That is the wait for the last token."
    raise Mistake(said)


def _judge_gaps(got: list[float], arrived: list[float], times: list[list[float]]) -> None:
    wanted = metrics.gaps(times)
    if _same(got, wanted):
        return
    said = f"`gaps` returns {_listed(got)}, and it should be {_listed(wanted)}."
    together = [time for own in times for time in own]
    if _same(got, metrics.gaps([together])) or _same(got, metrics.gaps([sorted(together)])):
        said += " A gap is between two tokens of the same request."
    elif len(got) != len(wanted):
        said += " A request with n tokens has n - 1 gaps."
    raise Mistake(said)


def judge(case: Case, got: Measures) -> None:
    arrived = case.inputs["arrived"]
    times = case.inputs["times"]
    _judge_waits(got["first_token_waits"], arrived, times)
    _judge_gaps(got["gaps"], arrived, times)
    tokens = sum(map(len, times))
    spans = [own[-1] - start for start, own in zip(arrived, times, strict=True)]
    end = max(map(max, times))
    seconds = end - min(arrived)
    mistakes = [
        (tokens / end, "Start from the first arrival, and not from 0."),
        (tokens / sum(spans), "Requests overlap, so adding their times counts a second twice."),
        (tokens / (times[-1][-1] - min(arrived)), "The last in the list need not end last."),
        (tokens / (end - arrived[0]), "The first in the list need not be first."),
        (tokens / (end - min(map(min, times))), "The wait for the first token counts too."),
        (len(times) / seconds, "That counts requests. Count their tokens."),
    ]
    expected = Expected(metrics.throughput(arrived, times), mistakes)
    require(got["throughput"], expected, of="`throughput`")


def counts(case: Case, got: Measures) -> dict[str, str]:
    return {
        "median TTFT": show(metrics.percentile(got["first_token_waits"], 50), TIME),
        "p99 gap": show(metrics.percentile(got["gaps"], 99), TIME),
        "tokens a second": f"{got['throughput']:.1f}",
    }


EXERCISE = Exercise(
    name="measures",
    position=2,
    title="Read a server's log",
    question=tail_over_mean,
    cases=cases,
    harness=Call("measure"),
    judge=judge,
    counts=counts,
    hints=(
        "The first two belong to one user, so take each request by itself. The third belongs to "
        "the server, so take all the requests together.",
        "`itertools.pairwise(own)` gives each token's time with the next. The run lasts from the "
        "least of `arrived` to the greatest of all the times.",
        "`[later - earlier for own in times for earlier, later in pairwise(own)]`",
    ),
    example=WrongAnswer(
        "This answer merges all the users' tokens, which makes a busy server's gaps look tiny.",
        "for own in times for earlier, later in pairwise(own)",
        "for earlier, later in pairwise(sorted(sum(times, [])))",
    ),
)
