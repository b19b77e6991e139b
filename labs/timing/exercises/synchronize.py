"""A launch returns at once, so the GPU must be idle at both readings of the clock."""

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import TIME
from labs.kit.questions import Derivable, Draw
from labs.timing.exercises.shared import (
    OVERHEAD_US,
    US,
    between,
    count_reading,
    covers,
    require_seconds,
    us,
)
from labs.timing.figures import pictures
from labs.timing.observed import Reading, spans
from labs.timing.simulator import LAUNCH_US


def stopwatch_reading(draw: Draw) -> Derivable:
    backlog = draw(500, 300, 400, 700, 900)
    kernel = draw(200, 120, 150, 250, 350)
    total = backlog + kernel + 4
    return Derivable(
        f"The GPU has {backlog} µs of earlier work left when you start the clock. You launch a "
        f"{kernel} µs kernel, which takes the host 6 µs, and synchronize, which returns 4 µs after "
        "the GPU goes idle. What does the clock read?",
        TIME,
        total * US,
        f"The launch happens while the GPU is still busy, so it adds nothing: {backlog} + {kernel} "
        f"+ 4 = {total} µs.",
        mistakes=[
            ((kernel + 10) * US, "Your kernel cannot start until the earlier work is done."),
            (kernel * US, "That is the kernel alone, but the wait covers the whole queue."),
            ((total + 6) * US, "The launch happens while the GPU is still busy with earlier work."),
            (6 * US, "That would be the reading without the synchronize."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    situations = {
        "an idle GPU": (0.0, "main"),
        "a function that uses a second stream": (0.0, "side"),
        "a GPU with earlier work queued": (between(rng, 90, 130), "main"),
    }
    return [
        Case(label, {"kernel_us": between(rng, 60, 110), "backlog_us": backlog, "stream": stream})
        for label, (backlog, stream) in situations.items()
    ]


def judge(case: Case, reading: Reading) -> None:
    kernel_us = case.inputs["kernel_us"]
    seconds = reading["seconds"]
    kernels = spans(reading, "kernel")
    clocks = spans(reading, "clock") + spans(reading, "event")
    if not kernels or len(clocks) < 2:
        raise Mistake("Nothing was timed. Call `fn(x)` between two readings of the clock.")
    if covers(seconds, kernel_us):
        return
    require_seconds(seconds, kernel_us)
    said = f"You report {us(seconds * 1e6)} for a kernel that takes {us(kernel_us)}."
    started = clocks[0]["start"]
    stopped = clocks[-1]["start"]
    earlier_work = spans(reading, "earlier work") + kernels[:-1]
    launched = kernels[-1]["start"] - LAUNCH_US
    if stopped < kernels[-1]["end"] and case.inputs["stream"] == "side":
        why = "It ran on another stream. `torch.cuda.synchronize()` waits for every stream."
    elif stopped < kernels[-1]["end"]:
        why = "Your clock stopped before the kernel had finished, so you timed its launch."
    elif spans(reading, "copy to host"):
        why = "Copying the result to the host does wait, but the copy is now in your time."
    elif spans(reading, "sleep"):
        why = "A sleep is timed in full, however soon the kernel ends."
    elif any(span["end"] > started for span in earlier_work):
        why = "Earlier work was still running when your clock started, and you timed that too."
    elif any(started <= wait["start"] < launched for wait in spans(reading, "wait")):
        why = "Your first wait comes after the clock has started. Move it up."
    else:
        why = f"Only one launch and one wait, {us(OVERHEAD_US)} in all, may come on top of it."
    raise Mistake(f"{said} {why}")


EXERCISE = Exercise(
    name="synchronize",
    position=1,
    title="Wait for the GPU",
    question=stopwatch_reading,
    cases=cases,
    harness=Call("synchronize"),
    judge=judge,
    counts=count_reading,
    picture=pictures.whole_timeline,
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
)
