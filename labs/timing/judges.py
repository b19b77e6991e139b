"""What is wrong with a benchmark, told from what it did on the simulated GPU."""

import math
import statistics

from labs.kit.child.outcome import Failure
from labs.kit.exercise import Case, Mistake, Seen
from labs.kit.quantities import BYTES, TIME, show
from labs.timing.simulator import LAUNCH_US, RECORD_US, SYNC_US, Span

OVERHEAD_US = LAUNCH_US + SYNC_US
TOO_CLOSE = "too close to call"
FEWEST_ROUNDS = 6  # that give a 95% interval


def us(microseconds: float) -> str:
    return show(microseconds / 1e6, TIME)


def spans(seen: Seen, what: str) -> list[Span]:
    return [span for span in seen["timeline"] if span["what"] == what]


def _covers(seconds: float, work_us: float, overhead_us: float = OVERHEAD_US) -> bool:
    """Whether a reading is this work, with at most the launch and the wait on top."""
    return work_us - 0.01 <= seconds * 1e6 <= work_us + overhead_us + 0.01


def _require_seconds(value: float, work_us: float, overhead_us: float = OVERHEAD_US) -> None:
    for scale, unit in ((1e3, "milliseconds"), (1e6, "microseconds"), (1e9, "nanoseconds")):
        if _covers(value / scale, work_us, overhead_us):
            raise Mistake(f"You return {value:.4g}, which is in {unit}. Return seconds.")


def _require_samples(samples: list[float], calls: int, repeats: int) -> None:
    if len(samples) != repeats:
        raise Mistake(f"You return {len(samples)} samples, and {repeats} were asked for.")
    if calls < repeats:
        raise Mistake(f"You return {repeats} samples from {calls} calls. Time a call for each.")


def synchronize(case: Case, seen: Seen) -> None:
    kernel_us, seconds = case.inputs["kernel_us"], seen["seconds"]
    kernels, clocks = spans(seen, "kernel"), spans(seen, "clock") + spans(seen, "event")
    if not kernels or len(clocks) < 2:
        raise Mistake("Nothing was timed. Call `fn(x)` between two readings of the clock.")
    if _covers(seconds, kernel_us):
        return
    _require_seconds(seconds, kernel_us)
    reading = f"You report {us(seconds * 1e6)} for a kernel that takes {us(kernel_us)}."
    started, stopped = clocks[0]["start"], clocks[-1]["start"]
    if stopped < kernels[-1]["end"] and case.inputs["stream"] == "side":
        why = "It ran on another stream. `torch.cuda.synchronize()` waits for every stream."
    elif stopped < kernels[-1]["end"]:
        why = "Your clock stopped before the kernel had finished, so you timed its launch."
    elif spans(seen, "copy to host"):
        why = "Copying the result to the host does wait, but the copy is now in your time."
    elif spans(seen, "sleep"):
        why = "A sleep is timed in full, however soon the kernel ends."
    elif any(span["end"] > started for span in spans(seen, "earlier work") + kernels[:-1]):
        why = "Earlier work was still running when your clock started, and you timed that too."
    elif any(
        started <= wait["start"] < kernels[-1]["start"] - LAUNCH_US for wait in spans(seen, "wait")
    ):
        why = "Your first wait comes after the clock has started. Move it up."
    else:
        why = f"Only one launch and one wait, {us(OVERHEAD_US)} in all, may come on top of it."
    raise Mistake(f"{reading} {why}")


def warm_up(case: Case, seen: Seen) -> None:
    samples, calls, repeats = seen["samples"], seen["calls_us"], case.inputs["repeats"]
    _require_samples(samples, len(calls), repeats)
    untimed = len(calls) - repeats
    if untimed == 0:
        raise Mistake(
            f"Your first sample is the call that compiles, {us(calls[0])}. Warm up before you time."
        )
    if untimed < 3:
        raise Mistake(
            f"You warm up with {untimed} of the three slow calls, so your first sample is still "
            f"one of them: {us(calls[untimed])}."
        )
    for index, (sample, call_us) in enumerate(zip(samples, calls[untimed:], strict=True)):
        if not any(_covers(sample, other) for other in calls[3:]):
            _require_seconds(sample, call_us)
            raise Mistake(f"Sample {index} is {us(sample * 1e6)}, for a call of {us(call_us)}.")
    typical, middle = seen["typical"], sorted(samples)[(repeats - 1) // 2 : repeats // 2 + 1]
    if middle[0] - 1e-9 <= typical <= middle[-1] + 1e-9:
        return
    said, slower = f"You report {us(typical * 1e6)}", sum(sample > typical for sample in samples)
    if math.isclose(typical, statistics.mean(samples)):
        raise Mistake(
            f"{said}, the mean. Only {slower} of {repeats} calls took that long: they were "
            "interrupted, and they pulled it up."
        )
    if typical == min(samples):
        raise Mistake(f"{said}, the minimum. That is the luckiest call, not the typical one.")
    raise Mistake(
        f"{said}, and the median of your samples is {us(statistics.median(samples) * 1e6)}."
    )


def fresh_inputs(case: Case, seen: Seen) -> None:
    repeats, cold_us = case.inputs["repeats"], case.inputs["cold_us"]
    _require_samples(seen["samples"], len(seen["calls"]), repeats)
    timed = seen["calls"][-repeats:]
    cached, distinct = sum(call["cached"] for call in timed), len({call["input"] for call in timed})
    pool_bytes, cache_bytes = distinct * case.inputs["nbytes"], case.inputs["cache_bytes"]
    sizes = f"{show(pool_bytes, BYTES)}, and the cache holds {show(cache_bytes, BYTES)}"
    if all(_covers(sample, cold_us) for sample in seen["samples"]):
        if pool_bytes >= 2 * cache_bytes:
            return
        raise Mistake(
            f"Your {distinct} inputs come to {sizes}. That defeats the simulated cache, but a real "
            "one would keep some of them. Use at least twice its size."
        )
    clocks = spans(seen, "clock")
    windows = list(zip(clocks[::2], clocks[1::2], strict=False))
    if any(
        start["start"] < made["end"] <= stop["start"]
        for made in spans(seen, "make input")
        for start, stop in windows
    ):
        raise Mistake("You make an input while the clock is running, so that is timed as well.")
    if not cached:
        _require_seconds(seen["samples"][0], cold_us)
        worst = max(seen["samples"], key=lambda sample: abs(sample * 1e6 - cold_us))
        raise Mistake(f"One sample is {us(worst * 1e6)}, for a cold call of {us(cold_us)}.")
    found = f"{cached} of your {repeats} calls found their input in the cache."
    if distinct == 1:
        why = "They all use the same input."
    elif distinct == repeats:
        why = "A new input is not a cold one: it has just been written, through the cache."
    elif pool_bytes <= cache_bytes:
        why = f"Your {distinct} inputs come to {sizes}: they all fit."
    else:
        why = "The pool is large enough. Go round it in order, oldest input first."
    raise Mistake(f"{found} {why}")


def few_inputs(case: Case, seen: Seen) -> str:
    made, nbytes = len(spans(seen, "make input")), case.inputs["nbytes"]
    allowed = math.ceil(2 * case.inputs["cache_bytes"] / nbytes) + 2
    if made > allowed:
        raise Mistake(
            f"You make {made} inputs, {show(made * nbytes, BYTES)} in all, and {allowed} are "
            "allowed. An input is cold again once twice the cache has gone by: reuse it."
        )
    return f"{made} inputs made, of {allowed} allowed."


def device_clock(case: Case, seen: Seen) -> None:
    repeats, samples = case.inputs["repeats"], seen["samples"]
    _require_samples(samples, len(seen["calls"]), repeats)
    events = spans(seen, "event")
    if len(events) < 2 * repeats:
        raise Mistake(f"You record {len(events)} events. {repeats} calls need two each.")
    truths = [call["cold_us"] for call in seen["calls"][-repeats:]]
    wrong = [index for index in range(repeats) if not _covers(samples[index], truths[index], 0)]
    if not wrong:
        return
    sample, cold_us = samples[wrong[0]], truths[wrong[0]]
    _require_seconds(sample, cold_us, 0)
    start, end = (event["start"] for event in events[2 * wrong[0] : 2 * wrong[0] + 2])
    between = {
        span["what"]
        for span in seen["timeline"]
        if span["lane"] == "gpu" and start <= span["start"] < end
    }
    if "flush" in between:
        why = "The flush runs between your two events, so it is timed too."
    elif "kernel" not in between:
        why = "The kernel is not between your two events."
    elif seen["calls"][-repeats:][wrong[0]]["cached"]:
        why = "Its input was still in the cache. Call `flush()` before every call."
    elif sample < 0:
        why = "The earlier event goes first: `start.elapsed_time(end)`."
    elif any(_covers(sample, other, 0) for other in truths):
        why = "That is another call's time. Read each sample from its own pair of events."
    elif end - start > cold_us + 0.01:
        why = (
            "The GPU was idle, so it stamped `start` at once and then waited for the launch "
            f"({us(LAUNCH_US)}, more than the {us(RECORD_US)} of an event). Do not wait after the "
            "flush: it is what keeps the GPU busy."
        )
    else:
        why = "Your events are in the right places. `elapsed_time` gives their gap in ms."
    raise Mistake(f"You report {us(sample * 1e6)} for a cold kernel of {us(cold_us)}. {why}")


def few_waits(case: Case, seen: Seen) -> str:
    waits = len(spans(seen, "wait"))
    if waits > 2:
        raise Mistake(
            f"The host waits for the GPU {waits} times, and 2 are allowed. Events keep their "
            "stamps: queue every call first, and wait once after the loop."
        )
    return f"Waits for the GPU: {waits}, of 2 allowed."


def loop_difference(case: Case, seen: Seen) -> None:
    kernel_us, got_us = case.inputs["kernel_us"], round(seen["seconds"] * 1e6, 6)
    replays = len(spans(seen, "replay"))
    if replays and math.isclose(got_us, kernel_us, rel_tol=0.002):
        return
    if not replays and spans(seen, "capture"):
        why = "Capturing only writes the launches down. Nothing runs until `graph.replay()`."
    elif not replays:
        why = f"A Python loop launches one kernel every {us(LAUNCH_US)}, however short they are."
    elif replays == len(spans(seen, "upload")):
        why = "You time each graph's first replay, which also uploads it. Replay it once before."
    elif math.isclose(got_us, kernel_us / 2, rel_tol=0.002):
        why = "That is half: t(32) − t(16) is the time of 16 calls, not of 32."
    elif math.isclose(got_us, kernel_us * 16, rel_tol=0.002):
        why = "That is the time of all 16 extra calls. Divide."
    elif len(spans(seen, "upload")) == 1:
        why = "With one graph, a share of the replay's fixed cost stays in. Subtract a shorter one."
    else:
        _require_seconds(seen["seconds"], kernel_us, 0)
        why = _subtraction_mistake(seen)
    raise Mistake(f"You report {us(got_us)} for a kernel that takes {us(kernel_us)}. {why}")


def _subtraction_mistake(seen: Seen) -> str:
    clocks, kernels = spans(seen, "clock"), spans(seen, "kernel")
    timed = [
        (
            sum(start["start"] <= k["start"] and k["end"] <= stop["start"] for k in kernels),
            stop["start"] - start["start"],
        )
        for start, stop in zip(clocks[::2], clocks[1::2], strict=False)
    ]
    if len(timed) != 2 or not all(count for count, _ in timed):
        return "Time one replay of each of two graphs, with a synchronize on both sides."
    if timed[0][0] == timed[1][0]:
        return "Both graphs hold the same number of kernels. Capture the whole loop of `calls`."
    readings = " and ".join(f"t({count}) = {us(time)}" for count, time in timed)
    return f"Your clocks read {readings}. Check what you do with them, parentheses included."


def alternate(case: Case, seen: Seen) -> None:
    order, rounds, ratios = seen["order"], case.inputs["rounds"], seen["ratios"]
    if (order.count("A"), order.count("B"), len(ratios)) != (rounds,) * 3:
        raise Mistake(
            f"{rounds} rounds need {rounds} of each. You measure A {order.count('A')} times and B "
            f"{order.count('B')} times, and return {len(ratios)} ratios."
        )
    pairs = [order[first : first + 2] for first in range(0, len(order), 2)]
    shown, truth = " ".join(pairs), case.inputs["a_us"] / case.inputs["b_us"]
    bias = f"Your median is {statistics.median(ratios):.3f}, and the truth is {truth:.3f}."
    if "AA" in pairs or "BB" in pairs:
        raise Mistake(f"Your order is {shown}, so one of them gets the cooler GPU. {bias}")
    if len(set(pairs)) == 1:
        raise Mistake(f"Your order is {shown}: {order[1]} always runs second, and hotter. {bias}")
    if len(set(pairs[::2])) > 1 or len(set(pairs[1::2])) > 1:
        raise Mistake(
            f"Your order is {shown}. Swap every round, so that the drift cancels at once."
        )
    right = []
    for index, pair in enumerate(pairs):
        times = dict(zip(pair, seen["seconds"][2 * index :], strict=False))
        right.append(times["A"] / times["B"])
    flipped = [math.isclose(got * want, 1) for got, want in zip(ratios, right, strict=True)]
    if all(flipped):
        raise Mistake("You return B's time over A's. Return A's over B's.")
    if any(flipped):
        raise Mistake("Half of your ratios are upside down. Swap the order of the calls only.")
    for index, (got, want) in enumerate(zip(ratios, right, strict=True)):
        if not math.isclose(got, want):
            raise Mistake(
                f"In round {index}, A's time over B's is {want:.4f}; you return {got:.4f}."
            )


def verdict(case: Case, seen: Seen) -> None:
    ratios, said = case.inputs["ratios"], seen["verdict"].strip()
    truth, why = case.expected
    allowed = {text.lower(): text for text in ("A is faster", "B is faster", TOO_CLOSE)}
    if said.lower() not in allowed:
        raise Mistake(f"You return {said!r:.40}. Return one of {list(allowed.values())}.")
    if said.lower() == truth.lower():
        return
    if TOO_CLOSE not in (said.lower(), truth):
        why = "A ratio is A's time over B's, so above 1 it is A that took longer."
    wins = f"B won {sum(ratio > 1 for ratio in ratios)} of {len(ratios)} rounds"
    raise Mistake(f'You say "{said}", and the verdict is "{truth}": {wins}. {why}')


def no_interval(case: Case, failure: Failure) -> str | None:
    """The crash of an answer that takes `None` for a number."""
    if failure.kind != "TypeError" or "NoneType" not in failure.message:
        return None
    if len(case.inputs["ratios"]) >= FEWEST_ROUNDS:
        return None
    return (
        "With so few rounds there is no interval, and `ends_to_drop` returns `None`. Test for that "
        f'before you use it: the verdict is then "{TOO_CLOSE}".'
    )
