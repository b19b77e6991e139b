"""The timing lab's predictions. The first value given to each `draw` is the book's."""

import math

from labs.kit.measure.records import Record
from labs.kit.quantities import COUNT, RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw, Empirical

US, MIB = 1e-6, 2**20


def stopwatch_reading(draw: Draw) -> Derivable:
    backlog, kernel = draw(500, 300, 400, 700, 900), draw(200, 120, 150, 250, 350)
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


def mean_time(draw: Draw) -> Derivable:
    first_ms, rest_us = draw(400, 250, 300, 600, 800), draw(200, 100, 300, 500)
    mean = (first_ms * 1000 + 99 * rest_us) / 100
    return Derivable(
        f"You time 100 calls. The first compiles the kernel and takes {first_ms} ms, and the "
        f"other 99 take {rest_us} µs each. What is their mean?",
        TIME,
        mean * US,
        f"({first_ms * 1000:,} + 99 × {rest_us}) / 100 = {mean:,.0f} µs, which is "
        f"{mean / rest_us:.0f} times what a call really takes.",
        mistakes=[
            (rest_us * US, "That is the median. The mean counts the first call in full."),
            ((first_ms + 99 * rest_us) / 100 * US, "The first call is in ms, the others in µs."),
            (first_ms * 10 * US, "That is the first call's share alone. Add the other 99."),
        ],
    )


def pool_size(draw: Draw) -> Derivable:
    cache, size = draw(50, 40, 60), draw(16, 7, 9, 11, 14)
    count = math.ceil(2 * cache / size)
    return Derivable(
        f"The cache holds {cache} MiB and one input is {size} MiB. How many inputs does the "
        "smallest pool have that is at least twice the size of the cache?",
        COUNT,
        count,
        f"2 × {cache} / {size} = {2 * cache / size:.2f}, which rounds up to {count}.",
        mistakes=[
            (count - 1, "Round up: that many fall just short."),
            (math.ceil(cache / size), "That fills the cache once, not twice."),
        ],
    )


def host_over_device(draw: Draw) -> Empirical:
    def measured(record: Record) -> float:
        wanted = {"name": "B", "bytes": 16 * MIB}
        host = record.one("five_ways", method="fresh inputs", **wanted)
        return host.median / record.one("five_ways", method="device clock", **wanted).median

    kernel_us = 32 * MIB / 3e12 / US
    return Empirical(
        "One kernel computes 2x + 1 on a cold 16 MiB input on an H100. How many times longer "
        "does it take by the host's clock than by the GPU's own? Allow 11 µs for the kernel, "
        "and the 6 µs launch and 4 µs wake-up of the simulated GPU.",
        RATIO,
        (6 + kernel_us + 4) / kernel_us,
        f"The kernel reads 16 MiB and writes 16 MiB, which takes {kernel_us:.1f} µs at 3 TB/s. "
        f"The host also sees the launch and the wait: (6 + {kernel_us:.1f} + 4) / {kernel_us:.1f} "
        f"= {(10 + kernel_us) / kernel_us:.1f}.",
        part="torch",
        measured=measured,
    )


def one_more_call(draw: Draw) -> Derivable:
    each, fixed = draw(3, 2, 4, 5, 7), draw(16, 12, 20, 24)
    short, long = fixed + 16 * each, fixed + 32 * each
    return Derivable(
        f"A graph of 16 calls replays in {short} µs, and a graph of 32 calls in {long} µs. How "
        "long does one call take?",
        TIME,
        each * US,
        f"({long} − {short}) / 16 = {each} µs. The other {fixed} µs are paid once per replay.",
        mistakes=[
            (long / 32 * US, "That still has a share of the fixed cost in it."),
            (short / 16 * US, "That still has a share of the fixed cost in it."),
            (each / 2 * US, "The two graphs differ by 16 calls, not by 32."),
        ],
    )


def false_gap(draw: Draw) -> Derivable:
    step, count = draw(1, 2, 3), draw(10, 6, 8, 12, 20)
    return Derivable(
        f"A and B are the same kernel. The GPU is heating up, so every measurement comes out "
        f"{step} µs slower than the one before. You measure A {count} times and then B {count} "
        "times. By how much does B's mean exceed A's?",
        TIME,
        step * count * US,
        f"Each of B's measurements comes {count} places after the matching one of A's: {count} × "
        f"{step} = {step * count} µs, although the kernels are the same.",
        mistakes=[
            (0, "The kernels are the same, but all of B's turns come when the GPU is hotter."),
            (step * US, "That is the gap if they take turns, ABAB."),
            (step * (2 * count - 1) * US, "That is last minus first. Compare the two means."),
        ],
    )


def clean_sweep(draw: Draw) -> Derivable:
    rounds = draw(6, 4, 5, 7, 8)
    chance = 2 / 2**rounds
    return Derivable(
        f"A and B are equally fast, so each round is a coin toss. What is the chance that one of "
        f"them, whichever it is, wins all of {rounds} rounds?",
        SHARE,
        chance,
        f"A wins them all with chance 1/{2**rounds}, and so does B: 2/{2**rounds} = "
        f"{show(chance, SHARE)}.",
        mistakes=[(chance / 2, "That is the chance for A alone. A sweep by B would fool you too.")],
    )
