"""DeepSeek-V3's layer, with as few bytes as possible between nodes."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from labs.experts import costs, matching
from labs.experts.matching import as_mask, best, by_rank, clear_rows, is_clear
from labs.experts.observed import BothPasses
from labs.kit.child.rank_events import Event, Ranks
from labs.kit.exercise import Call, Case, Mistake
from labs.kit.judging import nccl_rules, replay
from labs.kit.judging.inputs import normal
from labs.kit.judging.line_costs import LineCost
from labs.kit.judging.rank_checks import explain_ranks
from labs.kit.project import Cost, Project

SMALL = costs.Layer(width=10, hidden=6, experts=12, top_k=3)
COUNTED = costs.Layer(width=128, hidden=32, experts=24, top_k=6)


class Routing(NamedTuple):
    chosen: np.ndarray
    is_clear: np.ndarray  # for each token, whether it is far from every tie


def routing(x: np.ndarray, inputs: dict[str, Any]) -> Routing:
    weights = inputs["weights"]
    biased = 1 / (1 + np.exp(-x @ weights["router"].T)) + weights["bias"]
    nodes = inputs["nodes"]
    by_node = biased.reshape(len(x), nodes, -1)
    node_scores = np.sort(by_node)[:, :, -2:].sum(-1)
    is_allowed = as_mask(best(node_scores, inputs["top_nodes"]), nodes)
    allowed = np.where(is_allowed[:, :, None], by_node, -1).reshape(biased.shape)
    return Routing(
        best(allowed, inputs["top_k"]),
        is_clear(node_scores, inputs["top_nodes"]) & is_clear(allowed, inputs["top_k"]),
    )


def cases(rng: Generator) -> list[Case]:
    def case(
        layer: costs.Layer,
        nodes: int,
        top_nodes: int,
        tokens: Sequence[int],
        favourites: Sequence[int] = (),
    ) -> Case:
        weights = matching.random_weights(rng, layer.experts, layer.width, layer.hidden)
        shared = matching.random_weights(rng, 1, layer.width, layer.hidden)
        weights["shared_gate"], weights["shared_up"] = np.split(shared["gate_up"][0], 2)
        weights["shared_down"] = shared["down"][0]
        spread = 0.1 if layer is COUNTED else 0.4
        weights["bias"] = rng.uniform(0, spread, layer.experts).astype(np.float32)
        weights["bias"][list(favourites)] += 4
        inputs: dict[str, Any] = {"weights": weights, "nodes": nodes}
        inputs |= {"top_k": layer.top_k, "top_nodes": top_nodes}
        x = clear_rows(
            lambda count: normal(rng, count, layer.width),
            lambda x: routing(x, inputs).is_clear,
            sum(tokens),
        )
        inputs |= {"x": by_rank(x, tokens), "d_y": by_rank(normal(rng, *x.shape), tokens)}
        label = f"{nodes} × {len(tokens) // nodes} ranks, top {layer.top_k} of {layer.experts}"
        return Case(
            label + ", every token to the last rank" * bool(favourites),
            inputs,
            cache(partial(_by_transformers, inputs)),
        )

    return [
        case(SMALL, 2, 1, (5, 3, 6, 4)),
        case(SMALL, 2, 2, (2, 4, 1, 3), favourites=[9, 10, 11]),
        case(SMALL, 3, 2, (4, 1, 7)),
        case(SMALL, 1, 1, (3, 5, 2)),
        case(COUNTED, 3, 2, (32, 30, 35, 31, 33, 31)),
    ]


def _by_transformers(inputs: dict[str, Any]) -> BothPasses:
    from labs.experts import blocks  # torch and transformers, which listing a project does not need

    weights = inputs["weights"]
    limits = {"n_group": inputs["nodes"], "topk_group": inputs["top_nodes"]}
    block = blocks.build("DeepSeek-V3", weights["down"].shape, inputs["top_k"], **limits)
    x = np.concatenate(inputs["x"])
    return blocks.both_passes(block, x, np.concatenate(inputs["d_y"]), weights)


def judge(case: Case, run: Ranks[BothPasses]) -> None:
    matching.require_outputs(case, run["ranks"], case.expected())
    matching.require_gradients(case, run["ranks"], case.expected())
    if found := nccl_rules.objection([result["events"] for result in run["ranks"]]):
        raise Mistake(found.message, found.line)
    if _flops_over_the_least(case, run) < 0.9:
        raise Mistake(
            "Some of the products with weights could not be counted. Multiply whole matrices, with "
            "`@`, `F.linear` or `einsum`."
        )


def _flops_over_the_least(case: Case, run: Ranks[BothPasses]) -> float:
    experts, width, hidden = case.inputs["weights"]["down"].shape
    active = experts * width + (case.inputs["top_k"] + 1) * 3 * width * hidden
    least = 6 * active * sum(map(len, case.inputs["x"]))
    return sum(event.get("flops", 0) for each in run["ranks"] for event in each["events"]) / least


def _crossings(case: Case, run: Ranks[BothPasses]) -> Iterator[tuple[Event, float]]:
    """Each call of each rank, and the bytes that it sends to other nodes."""
    ranks_in_a_node = len(run["ranks"]) // case.inputs["nodes"]
    for rank, result in enumerate(run["ranks"]):
        for call in filter(replay.is_call, result["events"]):
            sent = _sent_to(call).items()
            node = rank // ranks_in_a_node
            yield call, sum(size for peer, size in sent if peer // ranks_in_a_node != node)


def _sent_to(call: Event) -> dict[Any, float]:
    match call["kind"]:
        case "recv":
            return {}
        case "send":
            return {call["peer"]: call["bytes"]}
        case "all_reduce":  # a reduce-scatter, and then an all-gather
            return dict.fromkeys(call["group"], 2 * call["bytes"] / len(call["group"]))
    return dict(zip(call["group"], call["bytes_to"], strict=True))


def _least_crossings(case: Case) -> int:
    """The pairs of a token and another node that has an expert for it."""
    nodes = case.inputs["nodes"]
    ranks = len(case.inputs["x"])
    pairs = 0
    for rank, x in enumerate(case.inputs["x"]):
        for visited in routing(x, case.inputs).chosen * nodes // COUNTED.experts:
            pairs += len({*visited.tolist()} - {rank * nodes // ranks})
    return pairs


def count(case: Case, run: Ranks[BothPasses]) -> dict[str, float]:
    if len(case.inputs["weights"]["router"]) != COUNTED.experts:
        return {}
    least = costs.EXCHANGES * _least_crossings(case) * COUNTED.width * 4
    return {
        "bytes between nodes": sum(size for _, size in _crossings(case, run)) / least,
        "FLOPs": _flops_over_the_least(case, run),
    }


def by_line(case: Case, run: Ranks[BothPasses]) -> Iterator[LineCost]:
    for call, size in _crossings(case, run):
        yield LineCost(call["line"] or 0, counts={"calls": 1, "bytes_between_nodes": round(size)})


PROJECT = Project(
    name="nodes",
    title="DeepSeek-V3's layer, across nodes",
    signature="def moe(x, w, top_k: int, top_nodes: int, within, across) -> torch.Tensor: ...",
    specification=Path(__file__).with_suffix(".md"),
    cases=cases,
    harness=Call("on_nodes"),
    judge=judge,
    costs=(
        Cost(
            "bytes between nodes",
            "Sent by all the ranks in both passes, over the least: four rows for each token and "
            "each other node on which it has an expert.",
            bronze=3.6,
            silver=2.1,
            gold=1.15,
        ),
        Cost(
            "FLOPs",
            "Of all the ranks' matrix products in both passes, over six for each token and each "
            "active parameter.",
            bronze=4,
            silver=1.5,
            gold=1.5,
        ),
    ),
    count=count,
    by_line=by_line,
    explain=explain_ranks,
)
