"""Seven misleading benchmarks to repair."""

import statistics

from labs.kit.exercise import Case, Exercise, Seen, WrongAnswer
from labs.timing import cases, judges, questions
from labs.timing.figures import drawings
from labs.timing.judges import spans, us


def _reported(case: Case, seen: Seen) -> dict[str, str]:
    return {
        "simulated kernel": us(case.inputs["kernel_us"]),
        "reported": us(seen["seconds"] * 1e6),
        "kernels run": str(len(spans(seen, "kernel"))),
    }


def _cache_counts(case: Case, seen: Seen) -> dict[str, str]:
    timed = seen["calls"][-case.inputs["repeats"] :]
    return {
        "timed calls": str(len(timed)),
        "cache hits": str(sum(call["cached"] for call in timed)),
        "simulated cold kernel": us(statistics.median(call["cold_us"] for call in timed)),
        "median reported": us(statistics.median(seen["samples"]) * 1e6),
    }


EXERCISES = (
    Exercise(
        name="synchronize",
        title="Wait for the GPU",
        question=questions.stopwatch_reading,
        cases=cases.synchronize,
        judge=judges.synchronize,
        counts=_reported,
        picture=drawings.learners_timeline,
        hints=(
            "`fn(x)` returns when the kernel is queued, not when it is done. And the queue may "
            "not have been empty when you arrived.",
            "The GPU must be idle at both readings of the clock.",
            "Put `torch.cuda.synchronize()` above `start = ...`, and again below `fn(x)`.",
        ),
        example=WrongAnswer(
            "This answer waits after the call, but not before it.",
            "    torch.cuda.synchronize()  # earlier work ends before the clock starts\n",
            "",
        ),
    ),
    Exercise(
        name="warm_up",
        title="Warm up, and take the median",
        question=questions.mean_time,
        cases=cases.warm_up,
        judge=judges.warm_up,
        counts=lambda case, seen: {
            "untimed calls": str(len(seen["calls_us"]) - len(seen["samples"])),
            "median": us(seen["typical"] * 1e6),
            "mean": us(statistics.mean(seen["samples"]) * 1e6),
        },
        picture=drawings.learners_samples,
        hints=(
            "Two things spoil these samples: slow calls at the start, and interruptions later. "
            "Each has its own cure.",
            "Call `fn(x)` before the line that collects the samples, and change how they are "
            "summed up.",
            "`for _ in range(3): fn(x)` comes first, and `statistics.median` replaces the mean.",
        ),
        example=WrongAnswer("This answer warms up, but keeps the mean.", "median", "mean"),
    ),
    Exercise(
        name="fresh_inputs",
        title="Miss the cache",
        question=questions.pool_size,
        cases=cases.fresh_inputs,
        judge=judges.fresh_inputs,
        budget=judges.few_inputs,
        counts=_cache_counts,
        hints=(
            "An input leaves the cache only when other data pushes it out. Making an input puts "
            "it in.",
            "Make all the inputs before the first timing, twice `cache_bytes` in total. Then "
            "start with the oldest.",
            "`pool = [make_input() for _ in range(count)]`, and call number `i` takes "
            "`pool[i % count]`.",
        ),
        example=WrongAnswer(
            "This answer makes a new input just before each call.",
            "pool[i % count]",
            "make_input()",
        ),
    ),
    Exercise(
        name="device_clock",
        title="Ask the GPU for the time",
        question=questions.host_over_device,
        cases=cases.device_clock,
        judge=judges.device_clock,
        budget=judges.few_waits,
        counts=_cache_counts,
        picture=drawings.learners_timeline,
        hints=(
            "Whatever is in the queue between two events gets timed, and so does any idle gap.",
            "The flush goes before the first event, the kernel alone between the two, and the "
            "only wait after the loop.",
            "`flush(); start.record(); fn(x); end.record()`. After a synchronize, each sample is "
            "`start.elapsed_time(end) / 1000`.",
        ),
        example=WrongAnswer(
            "This answer synchronizes after the flush, to be safe.",
            "        start.record()\n",
            "        torch.cuda.synchronize()\n        start.record()\n",
        ),
    ),
    Exercise(
        name="loop_difference",
        title="Subtract two loops",
        question=questions.one_more_call,
        cases=cases.loop_difference,
        judge=judges.loop_difference,
        counts=_reported,
        picture=drawings.learners_last_interval,
        hints=(
            "A graph removes the cost paid for each launch. The subtraction removes the cost "
            "paid once.",
            "In `loop_time`, capture and replay before the first synchronize, and replay again "
            "between the clocks. In `time_per_call`, call `loop_time` twice.",
            "Inside `with torch.cuda.graph(graph):` goes the loop. Then return "
            "`(loop_time(fn, x, 32) - loop_time(fn, x, 16)) / 16`.",
        ),
        example=WrongAnswer(
            "This answer captures a graph, and times its very first replay.",
            "    graph.replay()  # the first replay also uploads the graph\n",
            "",
        ),
    ),
    Exercise(
        name="alternate",
        title="Take turns",
        question=questions.false_gap,
        cases=cases.alternate,
        judge=judges.alternate,
        counts=lambda case, seen: {
            "true ratio": f"{case.inputs['a_us'] / case.inputs['b_us']:.3f}",
            "median ratio": f"{statistics.median(seen['ratios']):.3f}",
        },
        picture=drawings.learners_rounds,
        hints=(
            "Whoever goes second meets a hotter GPU. Let each go second equally often.",
            "Write one loop over the rounds, with an `if` on whether the round is even.",
            "Even rounds do `a = time_a()` and then `b = time_b()`; odd rounds do the same two "
            "lines the other way round. Both append `a / b`.",
        ),
        example=WrongAnswer(
            "This answer takes turns, but A always goes first.", "i % 2 == 0", "True"
        ),
    ),
    Exercise(
        name="verdict",
        title="Know when it is too close to call",
        question=questions.clean_sweep,
        cases=cases.verdict,
        judge=judges.verdict,
        explain=judges.no_interval,
        counts=lambda case, seen: {
            "rounds": str(len(case.inputs["ratios"])),
            "won by A": str(sum(ratio < 1 for ratio in case.inputs["ratios"])),
            "verdict": f'"{seen["verdict"]}"',
        },
        picture=drawings.learners_ratios,
        hints=(
            "The median alone always names a winner. Ask instead whether 1 is a believable value "
            "for it.",
            "Sort the ratios and drop `ends_to_drop(len(ratios))` from each end. What remains is "
            "the interval. `None` means that there is no interval.",
            "`low, high = ordered[drop], ordered[-1 - drop]`. B is faster if `low > 1`, and A if "
            "`high < 1`.",
        ),
        example=WrongAnswer(
            "This answer drops nothing, so it wants every round to agree.",
            "ordered[drop], ordered[-1 - drop]",
            "ordered[0], ordered[-1]",
        ),
    ),
)
