"""Whether a pipeline gives the unsplit model's gradients, and how long it keeps its ranks idle."""

from functools import cache

import numpy as np

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.rank_checks import compare, events, explain_ranks, only_messages
from labs.pipeline import schedules
from labs.pipeline.actions import Action, Schedule
from labs.pipeline.simulation import most_held, simulate, total_time


def gradients(case: Case, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Of the mean squared error over these rows, for the whole model, in float64."""
    weights, batch, target = (case.inputs[k].astype(float) for k in ("weights", "batch", "target"))
    values, grads = [batch[rows]], []
    for w in weights:
        values.append(np.tanh(values[-1] @ w))
    d_y = 2 * (values[-1] - target[rows]) / values[-1].size
    for w, x, y in zip(weights[::-1], values[-2::-1], values[::-1], strict=False):
        grads.append(x.T @ (d_y * (1 - y * y)))
        d_y = d_y * (1 - y * y) @ w.T
    return np.stack(grads[::-1])


def stage(case: Case, seen: Seen) -> None:
    only_messages(seen)
    want = gradients(case)
    for rank, own in reversed(list(enumerate(seen["ranks"]))):
        if own["grads"] is None:
            raise Mistake(
                f"Rank {rank}'s layers have no gradient. It never went back through them."
            )
        if not own["grads"].any():
            raise Mistake(f"Rank {rank}'s gradient is all zeros. Receive `d_y` before you use it.")
        try:
            compare("grad", own["grads"][0], want[rank], {}, rank)
        except Mistake as mistake:
            raise Mistake(
                f"{mistake} The later ranks are right, so look at what reaches this one. It needs "
                "the gradient of the next rank's input, in a buffer of its own, with `y` untouched."
            ) from None


def explain_stage(case: Case, failure: Failure) -> str | None:
    if "no_rank" in failure.facts:
        return f"{failure.message} The first rank has none before it, and the last none after."
    return explain_ranks(case, failure)


def accumulate(case: Case, seen: Seen) -> None:
    if seen["grads"] is None:
        raise Mistake("The model has no gradient. Was `backward` called?")
    count, rows = case.inputs["count"], len(case.inputs["batch"])
    pieces = np.array_split(np.arange(rows), count)
    each = np.stack([gradients(case, piece) for piece in pieces])
    want = gradients(case)
    suspects = {
        f"The gradient is about {count} times too large. Each loss is a mean, and you added the "
        "means.": each.sum(0),
        "Every microbatch has the same say, but they are of different sizes. Weight each by its "
        "share of the rows.": each.mean(0),
        "Only the last microbatch counts. Call `backward` for each, and do not zero in "
        "between.": each[-1] * len(pieces[-1]) / rows,
        "Each loss is already a mean over its microbatch, and was divided by the rows again.": (
            each.sum(0) / rows
        ),
        f"The gradient is {rows} times too large. A microbatch's share is its rows divided by the "
        "whole batch's.": want * rows,
    }
    width = case.inputs["batch"].shape[1]
    suspects[f"It is {width} times too large: the mean is over a row's entries too."] = want * width
    compare("grad", seen["grads"], want, suspects, None)


def small_passes(case: Case, seen: Seen) -> str:
    allowed = -(-len(case.inputs["batch"]) // case.inputs["count"])
    if max(seen["rows"]) > allowed:
        raise Mistake(f"The model was given {max(seen['rows'])} rows at once, and {allowed} fit.")
    if seen["held"] > 1:
        raise Mistake(
            f"The activations of {seen['held']} microbatches are alive at once. Call `backward` on "
            "each before you start the next."
        )
    return f"The model was never given more than {allowed} rows at once."


def schedule_of(seen: Seen) -> Schedule:
    return [[Action(*entry) for entry in own] for own in seen["schedule"]]


def executed(case: Case, seen: Seen) -> None:
    """A schedule that cannot run has been refused by now, with the reason."""
    want, ranks = gradients(case), len(seen["ranks"])
    for rank, own in enumerate(seen["ranks"]):
        compare("grad", own["grads"][:, 0], want[rank::ranks], {}, rank)


def explain_interleaved(case: Case, failure: Failure) -> str | None:
    if "whose result it needs" in failure.message:
        return (
            f"{failure.message} `schedule` turns back early, so the first microbatches must get "
            "through every chunk before the later ones begin."
        )
    if failure.message.startswith("Deadlock") and "waits for F" not in failure.message:
        return f"{failure.message} Going back, the last chunk is first. Keep the order of `chunks`."
    return None


def _in_time(case: Case, seen: Seen, name: str, advice: str) -> str:
    took = total_time(simulate(schedule_of(seen)))
    best = total_time(simulate(schedules.build(name, *case.inputs["sizes"])))
    if took > best + 1e-9:
        raise Mistake(f"The step takes {took:.4g} ticks, and {best:.4g} are enough. {advice}")
    return f"{took:.4g} ticks"


def _in_memory(seen: Seen, allowed: list[float], advice: str) -> str:
    held = most_held(schedule_of(seen))
    for rank, (has, most) in enumerate(zip(held, allowed, strict=True)):
        if has > most:
            raise Mistake(
                f"Rank {rank} holds the activations of {has:.3g} microbatches at once, and "
                f"{most:.3g} would do. {advice}"
            )
    return f"at most {max(held):.3g} microbatches held"


def as_gpipe(case: Case, seen: Seen) -> str:
    advice = "A rank should not wait for a gradient while it has forward passes to do."
    return f"{_in_time(case, seen, 'gpipe', advice)}, which is the least possible."


def as_one_f_one_b(case: Case, seen: Seen) -> str:
    stages, microbatches = case.inputs["sizes"]
    time = _in_time(case, seen, "1f1b", "Some rank starts too few before it first turns back.")
    allowed = [float(min(stages - rank, microbatches)) for rank in range(stages)]
    return f"{time}, with {_in_memory(seen, allowed, 'Start its backward passes sooner.')}."


def as_interleaved(case: Case, seen: Seen) -> str:
    advice = "Give a rank just enough other microbatches to fill one microbatch's trip round."
    time = _in_time(case, seen, "interleaved", advice)
    allowed = most_held(schedules.build("interleaved", *case.inputs["sizes"]))
    return f"{time}, with {_in_memory(seen, allowed, 'Start its backward passes sooner.')}."


def as_zero_bubble(case: Case, seen: Seen) -> str:
    stages, microbatches = case.inputs["sizes"]
    allowed = [float(min(stages, microbatches))] * stages
    memory = _in_memory(seen, allowed, "They stay until their W.")
    advice = "Look for a W that runs while the rank before waits for this rank's B."
    return f"{_in_time(case, seen, 'zero-bubble', advice)}, with {memory}."


def traffic(seen: Seen) -> str:
    sends = [event for own in seen["ranks"] for event in events(own, "send")]
    return f"{len(sends)}, of {sum(event['bytes'] for event in sends):,} bytes in all"


def balance(case: Case, seen: Seen) -> None:
    runs, times, stages = seen["runs"], case.inputs["times"], case.inputs["stages"]
    joined = [time for run in runs for time in run]
    if len(runs) != stages:
        raise Mistake(
            f"There should be {stages} stages, and you return {len(runs)}. It takes one cut fewer "
            "than there are stages."
        )
    if not all(runs):
        raise Mistake(f"{stages} stages each need a layer, and yours have {list(map(len, runs))}.")
    if sorted(joined) != sorted(times):
        raise Mistake(f"There are {len(times)} layers, and yours are not those {len(times)}.")
    if joined != times:
        raise Mistake("The layers are out of order. Each needs the output of the one before it.")


@cache
def _best_cut(times: tuple[int, ...], stages: int) -> int:
    if stages == 1:
        return sum(times)
    places = range(1, len(times) - stages + 2)
    return min(max(sum(times[:at]), _best_cut(times[at:], stages - 1)) for at in places)


def well_balanced(case: Case, seen: Seen) -> str:
    loads = [sum(run) for run in seen["runs"]]
    best = _best_cut(tuple(case.inputs["times"]), case.inputs["stages"])
    if max(loads) > best:
        listed = ", ".join(f"{load:g}" for load in loads)
        raise Mistake(f"Your stages take {listed}. There is a cut whose slowest takes only {best}.")
    return f"The slowest stage takes {best}, which is the least possible."
