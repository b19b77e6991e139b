"""A sliding window over packed documents: each rank fetches only the keys that it can see."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from labs.context_parallel import reference
from labs.context_parallel.exercises import shared
from labs.context_parallel.observed import BACKWARD_FLOPS, FORWARD_FLOPS, BothPasses
from labs.kit.child.rank_events import Event, Ranks
from labs.kit.exercise import Call, Case, Mistake
from labs.kit.judging import nccl_rules, replay
from labs.kit.judging.inputs import normal
from labs.kit.judging.line_costs import LineCost
from labs.kit.judging.rank_checks import compare, explain_ranks, is_close
from labs.kit.project import Cost, Project

MACHINE = replay.Machine(flops_per_second=10e9, latency=3e-6, bandwidth=0.5e9)
NAMES = ("out", "d_q", "d_k", "d_v")


def cases(rng: Generator) -> list[Case]:
    def case(ranks: int, lengths: list[int], width: int, is_counted: bool = False) -> Case:
        tokens = sum(lengths) // ranks
        heads = (4, 2) if tokens > 4 else (3, 1)
        shards = shared.sharded(rng, ranks, tokens, *heads).inputs
        inputs = {
            "lengths": lengths,
            "width": width,
            "d_out": normal(rng, *shards["q"].shape),
        }
        label = f"{ranks} rank{'s' * (ranks > 1)} of {tokens}, lengths={lengths}, window={width}"
        return Case(label, inputs | shards, is_counted)

    return [
        case(3, [2, 11, 2], 7),
        case(1, [3, 4], 2),
        case(2, [6], 1),
        case(4, [3, 9], 100),
        case(4, [50, 145, 61], 80, is_counted=True),
    ]


def seen_by(lengths: list[int], width: int) -> np.ndarray:
    document = np.repeat(range(len(lengths)), lengths)
    query, key = np.indices((len(document),) * 2)
    return (document[query] == document[key]) & (query - width < key) & (key <= query)


def _seen(case: Case) -> np.ndarray:
    return seen_by(case.inputs["lengths"], case.inputs["width"])


def _both_passes(case: Case, seen: np.ndarray) -> dict[str, np.ndarray]:
    """Each is [rank, token, head, dim]."""
    q, k, v, d_out = (shared.whole(case, name) for name in ("q", "k", "v", "d_out"))
    out, lse = reference.attention(q, k, v, seen)
    results = out, *reference.gradients(q, k, v, out, lse, d_out, seen)
    ranks = len(case.inputs["q"])
    return {name: np.array(np.split(x, ranks)) for name, x in zip(NAMES, results, strict=True)}


def _mistakes(case: Case) -> dict[str, np.ndarray]:
    """Each diagnosis, and the mask that it amounts to."""
    lengths = case.inputs["lengths"]
    width = case.inputs["width"]
    query, key = np.indices((sum(lengths),) * 2) // case.inputs["q"].shape[1]
    return {
        "The window is one key too long: it counts the query's own.": seen_by(lengths, width + 1),
        "The window is one key too short.": seen_by(lengths, width - 1),
        "Queries see the keys of the document before.": seen_by([sum(lengths)], width),
        "No query sees a key of another rank.": _seen(case) & (key == query),
        "Only the rank before is heard from, and this window reaches further back.": _seen(case)
        & (key >= query - 1),
    }


def judge(case: Case, run: Ranks[BothPasses]) -> None:
    want = _both_passes(case, _seen(case))
    for name in NAMES:
        got = np.array([result["tensors"][name] for result in run["ranks"]])
        for rank in range(len(got)):
            if not _is_right(got[rank], want[name][rank]):
                _diagnose(case, name, got)
                compare(name, got[rank], want[name][rank], {}, rank)
    if found := nccl_rules.objection(_journals(run)):
        raise Mistake(found.message, found.line)
    if case.expected:
        _require_counted_work(case, run)


def _require_counted_work(case: Case, run: Ranks[BothPasses]) -> None:
    """Work that the journal misses would take no time. Neither pass can make up for the other."""
    forward = sum(_flops(each["events"][: each["forward_events"]]) for each in run["ranks"])
    backward = sum(_flops(each["events"][each["forward_events"] :]) for each in run["ranks"])
    heads, dim = case.inputs["q"].shape[2:]
    product = 2 * heads * dim * _seen(case).sum()
    # A backward pass that kept its weights needs four products, and not five.
    for name, flops, products in (("forward", forward, 2), ("backward", backward, 4)):
        if flops < 0.99 * products * product:  # a query with one key needs no matmul
            raise Mistake(
                f"Some of the {name} pass was not computed by `attend`, `attend_backward` or a "
                "matmul, so it cannot be timed."
            )


def _flops(events: list[Event]) -> float:
    return sum(event.get("flops", 0) for event in events)


def _is_right(got: np.ndarray, want: np.ndarray) -> bool:
    """A query that sees one key has gradients of exactly 0, which rounding need not give."""
    if abs(want).max() < 1e-9:
        return bool((abs(got) < 1e-4).all())
    return is_close(got, want)


def _diagnose(case: Case, name: str, got: np.ndarray) -> None:
    """Only if one mistake explains every rank."""
    if name == "out":
        for diagnosis, seen in _mistakes(case).items():
            if is_close(got, _both_passes(case, seen)["out"]):
                raise Mistake(diagnosis)
    elif name != "d_q" and is_close(got, _from_own_queries(case)[name]):
        raise Mistake(
            f"`{name}` has only the share of the rank's own queries. Later ranks used these keys "
            "too, and must send their shares back."
        )


def _from_own_queries(case: Case) -> dict[str, np.ndarray]:
    q, k, v, d_out = (shared.whole(case, name) for name in ("q", "k", "v", "d_out"))
    query, key = np.indices((len(q),) * 2) // case.inputs["q"].shape[1]
    saved = reference.attention(q, k, v, _seen(case))
    _, d_k, d_v = reference.gradients(q, k, v, *saved, d_out, _seen(case) & (query == key))
    return {"d_k": d_k.reshape(case.inputs["k"].shape), "d_v": d_v.reshape(case.inputs["k"].shape)}


def _journals(run: Ranks[BothPasses]) -> list[list[Event]]:
    return [result["events"] for result in run["ranks"]]


def _calls(run: Ranks[BothPasses]) -> Iterator[Event]:
    """Of every rank, without the harness's own."""
    for result in run["ranks"]:
        yield from filter(replay.is_call, result["events"][result["step"]["first_event"] :])


def _flops_by_rank(case: Case) -> np.ndarray:
    ranks, _, heads, dim = case.inputs["q"].shape
    scores = _seen(case).reshape(ranks, -1).sum(1)
    return (FORWARD_FLOPS + BACKWARD_FLOPS) * heads * dim * scores


def _least_bytes(case: Case) -> int:
    """Each key goes once to each other rank that sees it, and its gradient comes once back."""
    ranks, tokens = case.inputs["k"].shape[:2]
    needed = _seen(case).reshape(ranks, tokens, -1).any(1).sum() - ranks * tokens
    return int(2 * needed * 2 * case.inputs["k"][0, 0].nbytes)


def count(case: Case, run: Ranks[BothPasses]) -> dict[str, float]:
    if not case.expected:
        return {}
    start, end = replay.step_ends(_journals(run), MACHINE)
    return {
        "time": float((end - start) / (_flops_by_rank(case).max() / MACHINE.flops_per_second)),
        "bytes": sum(map(replay.bytes_sent, _calls(run))) / _least_bytes(case),
    }


def where_the_time_went(case: Case, run: Ranks[BothPasses]) -> str:
    """On the rank with the most to compute. The others are bound to wait for it."""
    journals = _journals(run)
    flops = list(map(_flops, journals))
    rank = int(np.argmax(flops))
    least = _flops_by_rank(case).max()
    clocks = replay.clocks_after(journals, MACHINE)[rank]
    waited: dict[str, float] = defaultdict(float)
    for event in journals[rank][run["ranks"][rank]["step"]["first_event"] :]:
        if event["kind"] == "wait":
            seconds = clocks[event["id"]] - clocks[event["id"] - 1]
            waited[journals[rank][event["of"]]["kind"]] += (
                seconds * MACHINE.flops_per_second / least
            )
    waits = [f"{share:.2f} waiting for `{kind}`" for kind, share in waited.items() if share > 0.005]
    parts = ", and ".join([f"{flops[rank] / least:.2f} computing", *waits])
    return f"Of that, rank {rank}, which has the most to do, spends {parts}."


def by_line(case: Case, run: Ranks[BothPasses]) -> Iterator[LineCost]:
    for call in _calls(run):
        counts = {"calls": 1, "bytes_sent": round(replay.bytes_sent(call))}
        yield LineCost(call["line"] or 0, counts=counts)


PROJECT = Project(
    name="window",
    title="A sliding window across ranks",
    signature=(
        "def window_attention(\n"
        "    q: Tensor, k: Tensor, v: Tensor, lengths: list[int], window: int\n"
        ") -> Tensor: ..."
    ),
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("window"),
    judge=judge,
    costs=(
        Cost(
            "time",
            "Modelled, until the last rank has finished, over the time of the scores that the "
            "busiest rank's queries see.",
            bronze=5,
            silver=1.5,
            gold=1.12,  # with the transfer of only one pass hidden, we reached 1.14
            detail=where_the_time_went,
        ),
        Cost(
            "bytes",
            "Sent by all the ranks, over sending each key and value once to each other rank that "
            "sees it, and their gradients once back.",
            silver=2,
            gold=1.1,
        ),
    ),
    count=count,
    by_line=by_line,
    explain=explain_ranks,
    libraries=shared.BLOCKS,
)
