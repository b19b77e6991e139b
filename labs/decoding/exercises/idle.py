"""A program cannot have all of the bandwidth, so a launch is as slow as its longest one."""

from numpy.random import Generator

from labs.decoding import costs
from labs.kit.exercise import Call, Case, Exercise, WrongAnswer
from labs.kit.judging.formulas import Expected, count_returned, judge_number
from labs.kit.quantities import BYTES, TIME, show
from labs.kit.questions import Derivable, Draw


def one_user(draw: Draw) -> Derivable:
    heads = draw(12, 16, 20, 8)
    keys = draw(32768, 16384, 49152, 131072)
    each = costs.cache_bytes(keys, 1, 128)
    time = costs.seconds([each] * heads)
    roofline = heads * each / costs.BYTES_PER_SECOND
    return Derivable(
        f"A layer has {heads} heads of size 128, each with keys and values of its own, in 16 bits. "
        f"One user has {keys:,} tokens so far, and each head gets one program. If memory delivers "
        "3 TB/s, and one program can take 30 GB/s, how long does the launch last?",
        TIME,
        time,
        f"A program reads 2 × {keys:,} × 128 × 2 bytes = {show(each, BYTES)}, which takes it "
        f"{show(time, TIME)}. All {heads} do so side by side. The roofline would have said "
        f"{show(roofline, TIME)}.",
        mistakes=[
            (roofline, f"That is the roofline. Can {heads} programs take 3 TB/s between them?"),
            (time * heads, "The programs run side by side, each on an SM of its own."),
            (time / 2, "There is a key and a value, at 2 bytes for each number."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, short: int, long: int) -> Case:
        sizes = [int(size) for size in rng.integers(100_000, 200_000, short)]
        sizes[short // 2 : short // 2] = map(int, rng.integers(8_000_000, 9_000_000, long))
        one = float(rng.integers(30, 70)) * 1e9
        whole = float(rng.integers(20, 40)) * 1e11
        served = sum(sizes) / whole
        longest = max(sizes) / one
        pooled = sum(sizes) / min(whole, len(sizes) * one)
        mistakes = [
            (served, "That is the roofline. The longest program cannot finish by then."),
            (longest, "Together, these programs would take more than memory can deliver."),
            (served + longest, "The two limits hold at once, so take the larger and not the sum."),
            (
                pooled,
                "That shares the bytes out evenly. One that has finished cannot help another.",
            ),
            (sum(sizes) / one, "The programs run side by side, and not one after another."),
        ]
        inputs = {"program_bytes": sizes, "program_bandwidth": one, "bandwidth": whole}
        return Case(label, inputs, Expected(costs.seconds(sizes, one, whole), mistakes))

    return [
        case("8 long programs", 0, 8),
        case("one long program among 100 short ones", 100, 1),
        case("one long program among 400 short ones", 400, 1),
        case("400 short programs", 400, 0),
    ]


EXERCISE = Exercise(
    name="idle",
    position=1,
    title="Time a launch of few programs",
    question=one_user,
    cases=cases,
    harness=Call("formula", function="launch_seconds"),
    judge=judge_number,
    counts=count_returned,
    has_kernel=False,
    hints=(
        "The launch cannot end before memory has delivered every byte, or before its last program "
        "has finished.",
        "Work out the second time from the program that has most to read, and take the later one.",
        "`longest_done = max(program_bytes) / program_bandwidth`",
    ),
    example=WrongAnswer(
        "This answer gives every program the average load.",
        "max(program_bytes) /",
        "sum(program_bytes) / len(program_bytes) /",
    ),
)
