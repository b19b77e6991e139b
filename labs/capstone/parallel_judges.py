"""Whether a split model is still the same model, and how good a plan for a cluster is."""

import re

import numpy as np

from labs.capstone import planning, ranking, reference
from labs.capstone.planning import Job, Plan
from labs.capstone.small_llama import CONFIG, HEAD_SIZE, PROJECTIONS
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import collectives, compare, events

LAYERS, KV_HEADS = CONFIG["num_hidden_layers"], CONFIG["num_key_value_heads"]
ENDS_A_BLOCK = ("self_attn.o_proj", "mlp.down_proj")
NEAR_ENOUGH = 1.02  # times the best plan's step
GIB = 2**30


def split(case: Case, seen: Seen) -> None:
    ranks = case.inputs["count"]
    for rank, own in enumerate(seen["ranks"]):
        if KV_HEADS % ranks:
            _require_a_refusal(own, ranks)
            continue
        if "refusal" in own:
            raise Mistake(
                f"{ranks} divides the {KV_HEADS} key/value heads, and yet: {own['refusal']!r}."
            )
        if "error" in own:
            for shapes in own["shapes"]:
                _require_matching_cuts(shapes)
            raise Mistake(f"The split model stops on rank {rank}: {own['error']}")
        if all(shapes == _whole() for shapes in own["shapes"]):
            raise Mistake("Every matrix is still whole. Assign each new module to its layer.")
        if not collectives(own) and not events(own, "send"):
            raise Mistake("No rank sends anything, so each goes on from its own partial sums.")
        tokens = own["tokens"][0, :-1]
        want = reference.logits(case.inputs["seed"], tokens, np.tri(len(tokens), dtype=bool))
        compare("logits", own["logits"][0], want[-case.inputs["steps"] :], {}, rank)


def _whole() -> dict[str, list[int]]:
    return {name: list(shape) for name, shape in PROJECTIONS.items()}


def _require_a_refusal(own: Seen, ranks: int) -> None:
    if "refusal" not in own:
        outputs = KV_HEADS * HEAD_SIZE
        raise Mistake(
            f"{ranks} ranks must be refused, and are not. They do divide `k_proj`'s {outputs} "
            f"outputs, but that leaves each rank {KV_HEADS / ranks:g} key heads, and a score needs "
            "all of a key."
        )
    numbers = set(re.findall(r"\d+", own["refusal"]))
    if str(ranks) not in numbers or not numbers & {
        str(KV_HEADS),
        str(CONFIG["num_attention_heads"]),
    }:
        raise Mistake(
            f"The error should give the ranks and the heads. It says: {own['refusal']!r}."
        )


def _require_matching_cuts(shapes: dict[str, list[int]]) -> None:
    for name, (outputs, inputs) in PROJECTIONS.items():
        short, by_rows = name.partition(".")[2], name in ENDS_A_BLOCK
        if by_rows and shapes[name][0] < outputs:
            raise Mistake(
                f"`{short}` is cut into columns. It is given a slice, and must give the whole "
                "output, so it needs `Rows`."
            )
        if not by_rows and shapes[name][1] < inputs:
            raise Mistake(
                f"`{short}` is cut into rows. It is given the whole input, so it needs `Columns`."
            )
    for block in ("self_attn.", "mlp."):
        names = [name for name in PROJECTIONS if name.startswith(block)]
        whole = [f"`{name[len(block) :]}`" for name in names if shapes[name] == _whole()[name]]
        if 0 < len(whole) < len(names):
            raise Mistake(
                f"These are still whole, and no longer fit the matrices that you did cut: "
                f"{', '.join(whole)}."
            )


def weights_held(own: Seen) -> int:
    return sum(rows * columns for shapes in own["shapes"] for rows, columns in shapes.values())


def a_third_each(case: Case, seen: Seen) -> str:
    ranks, allowed = case.inputs["count"], 2 * LAYERS * case.inputs["steps"]
    for own in [] if KV_HEADS % ranks else seen["ranks"]:
        for layer, shapes in enumerate(own["shapes"]):
            for name, shape in shapes.items():
                if np.prod(shape) * ranks > np.prod(PROJECTIONS[name]):
                    raise Mistake(f"A rank holds more than its share of layer {layer}'s `{name}`.")
        if len(collectives(own)) > allowed:
            raise Mistake(
                f"A pass makes {len(collectives(own)) / case.inputs['steps']:g} collective calls. "
                f"{LAYERS} layers need only {2 * LAYERS}."
            )
    return "Each rank holds only its share of the layers, and all-reduces twice in each."


def chosen(case: Case, seen: Seen) -> tuple[Job, Plan]:
    return Job(**case.inputs), Plan(**seen)


def fits(case: Case, seen: Seen) -> None:
    job, plan = chosen(case, seen)
    if why := planning.obstacle(job, plan):
        raise Mistake(f"{plan} cannot be set up. {why}")
    if (size := planning.memory_bytes(job, plan)) > job.memory:
        raise Mistake(
            f"{plan} does not fit. Its fullest GPU needs {size / GIB:,.1f} GiB, and has "
            f"{job.memory / GIB:g}."
        )


def over_the_best(job: Job, plan: Plan) -> float:
    return planning.step_seconds(job, plan) / planning.step_seconds(job, ranking.fitting(job)[0])


def near_the_best(case: Case, seen: Seen) -> str:
    job, plan = chosen(case, seen)
    if (ratio := over_the_best(job, plan)) <= NEAR_ENOUGH:
        return f"Every plan is within {NEAR_ENOUGH - 1:.0%} of the quickest that fits."
    best = ranking.fitting(job)[0]
    yours, theirs = planning.step_parts(job, plan), planning.step_parts(job, best)
    worst = max(yours, key=lambda part: yours[part] - theirs[part])
    why = f"It loses most to its {worst}: {yours[worst]:.2f} s against {theirs[worst]:.2f}."
    if best.pipeline.bit_count() > 1 and plan.pipeline.bit_count() == 1:
        why += " The stages need not be a power of two."
    elif plan.recompute and not best.recompute:
        why += " There is room enough here to do without recomputing."
    elif best.recompute and not plan.recompute:
        why += " Recomputing would let a better shape fit."
    raise Mistake(f"{plan} fits, but takes {ratio - 1:.0%} longer than the best plan. {why}")
