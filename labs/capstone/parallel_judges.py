"""Whether a split model is still the same model, and how good a plan for a cluster is."""

import re

import numpy as np

from labs.capstone import planning, ranking, reference
from labs.capstone.planning import Job, Plan
from labs.capstone.small_llama import CONFIG, HEAD_SIZE, PROJECTIONS
from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import collectives, compare, events, explain_ranks

LAYERS, KV_HEADS = CONFIG["num_hidden_layers"], CONFIG["num_key_value_heads"]
ENDS_A_BLOCK = ("self_attn.o_proj", "mlp.down_proj")
NEAR_ENOUGH = 1.02  # times the best plan's step
GIB = 2**30


def split(case: Case, seen: Seen) -> None:
    ranks = case.inputs["count"]
    for rank, own in enumerate(seen["ranks"]):
        if case.inputs["kv_heads"] % ranks:
            _require_a_refusal(own, ranks, case.inputs["heads"], case.inputs["kv_heads"])
            continue
        if "cannot share a side of" in own.get("refusal", ""):
            raise Mistake(
                f"A matrix is cut twice: {own['refusal']!r}. Does each line have the same name on "
                "both sides of its `=`?"
            )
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
        if own["given_calls"] < min(len(collectives(own)), 2 * LAYERS * case.inputs["steps"]):
            raise Mistake(
                "This calls the library's all-reduce. Use the `all_reduce` that `split` is given, "
                "so that your own ring can take its place."
            )
        tokens = own["tokens"][0, :-1]
        want = reference.logits(case.inputs["seed"], tokens, np.tri(len(tokens), dtype=bool))
        compare("logits", own["logits"][0], want[-case.inputs["steps"] :], {}, rank)


def _whole() -> dict[str, list[int]]:
    return {name: list(shape) for name, shape in PROJECTIONS.items()}


def explain_split(case: Case, failure: Failure) -> str | None:
    if "AssertionError" in failure.message and case.inputs["kv_heads"] % case.inputs["count"]:
        return "It is right to refuse this, but raise a ValueError that gives both numbers."
    return explain_ranks(case, failure)


def _require_a_refusal(own: Seen, ranks: int, heads: int, kv_heads: int) -> None:
    if "refusal" not in own:
        outputs = kv_heads * HEAD_SIZE
        raise Mistake(
            f"{ranks} ranks must be refused, and are not. They do divide `k_proj`'s {outputs} "
            f"outputs, but that leaves each rank {kv_heads / ranks:g} key heads, and a score needs "
            "all of a key. The ranks must divide the key/value heads."
        )
    numbers = set(re.findall(r"\d+", own["refusal"]))
    if str(ranks) not in numbers or not numbers & {str(kv_heads), str(heads)}:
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
    for own in [] if case.inputs["kv_heads"] % ranks else seen["ranks"]:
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


def explain_plan(case: Case, failure: Failure) -> str | None:
    if not re.search(r"min\(\).* empty|list index out of range", failure.message):
        return None
    if all(plan.recompute for plan in ranking.fitting(Job(**case.inputs))):
        why = "Here, only plans that recompute can fit."
    else:
        why = "Print what `obstacle` says of yours. Sizes are whole numbers, so divide with `//`."
    return f"{failure.message} Is any of your plans left to choose from? {why}"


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
