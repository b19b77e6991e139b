"""The ring lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.ring_allreduce import costs, training

MIB = 2**20


def message_time(draw: Draw) -> Derivable:
    kilobytes, latency, bandwidth = draw(200, 100, 400, 600), draw(3, 2, 5), draw(100, 50)
    moving = kilobytes / bandwidth
    return Derivable(
        f"A link has a latency of {latency} µs and a bandwidth of {bandwidth} GB/s. Four ranks "
        f"each send {kilobytes} kB to the next, all at the same moment. How long does that take?",
        TIME,
        (latency + moving) / 1e6,
        f"Each message has a link to itself, so four take as long as one: {latency} µs + "
        f"{kilobytes} kB / {bandwidth} GB/s = {latency + moving:g} µs.",
        mistakes=[
            (4 * (latency + moving) / 1e6, "The four links work at the same time."),
            (moving / 1e6, "That is the bytes alone. Add the latency."),
        ],
    )


def chunk_sent(draw: Draw) -> Derivable:
    ranks, rank, step = draw(8, 7, 9, 10), draw(2, 1, 0), draw(4, 3, 5)
    chunk = (rank - step - 1) % ranks
    return Derivable(
        f"{ranks} ranks do a reduce-scatter as in the figure, so that rank r finishes chunk r. "
        f"Counting everything from 0, which chunk does rank {rank} send in step {step}?",
        COUNT,
        chunk,
        f"It starts with the chunk of the rank before it, and goes back by one in each step: "
        f"({rank} − 1 − {step}) mod {ranks} = {chunk}.",
        mistakes=[
            ((chunk - 1) % ranks, "That is the chunk that it receives."),
            ((chunk + 1) % ranks, "A rank's own chunk ends with it, so it never sends that one."),
        ],
    )


def bytes_sent(draw: Draw) -> Derivable:
    size, ranks = draw(8, 16, 24, 40), draw(4, 8)
    sent = costs.ring_cost(size * MIB, ranks).bytes_sent
    return Derivable(
        f"{ranks} ranks each have an array of {size} MiB. They do a reduce-scatter, and then an "
        "all-gather. How much does one rank send?",
        BYTES,
        sent,
        f"A chunk is {size / ranks:g} MiB, and each half has {ranks - 1} steps: "
        f"2 × {ranks - 1} × {size / ranks:g} MiB = {show(sent, BYTES)}.",
        mistakes=[
            (sent / 2, "That is one of the two halves."),
            (2 * size * MIB, "Each half has n − 1 steps: one chunk is already where it belongs."),
            (sent * ranks, "That is all the ranks together."),
        ],
    )


def ring_time(draw: Draw) -> Derivable:
    size, ranks, latency = draw(8, 2, 4, 6), draw(4, 8), draw(3, 5)
    cost, steps = costs.ring_cost(size * MIB, ranks, latency), 2 * (ranks - 1)
    moving = cost.time_us - steps * latency
    return Derivable(
        f"{ranks} ranks all-reduce {size} MiB on a ring whose links have a latency of {latency} µs "
        "and a bandwidth of 100 GB/s. How long does it take?",
        TIME,
        cost.time_us / 1e6,
        f"{steps} messages wait {steps * latency} µs. They carry {cost.bytes_sent:,.0f} bytes, "
        f"which take {moving:.1f} µs. Together that is {cost.time_us:.1f} µs.",
        mistakes=[
            (moving / 1e6, "That is the bytes alone. Add the latencies."),
            ((moving + latency) / 1e6, "Every step pays the latency again."),
            (cost.time_us / 2e6, "That is one of the two halves."),
        ],
    )


def crossover(draw: Draw) -> Derivable:
    ranks, latency, bandwidth = draw(8, 16), draw(3, 2, 5), draw(100, 50, 400)
    size = costs.crossover_bytes(ranks, latency, bandwidth)
    assert size is not None
    steps, rounds = 2 * (ranks - 1), ranks.bit_length() - 1
    return Derivable(
        f"There are {ranks} ranks, and links of {latency} µs and {bandwidth} GB/s. At what size "
        "of array do the ring and recursive doubling take the same time?",
        BYTES,
        size,
        f"The ring waits for {steps} − {rounds} = {steps - rounds} more latencies, or "
        f"{(steps - rounds) * latency} µs. Doubling sends {rounds} − {steps / ranks:g} = "
        f"{rounds - steps / ranks:g} more arrays. So the size is {(steps - rounds) * latency} µs × "
        f"{bandwidth} GB/s / {rounds - steps / ranks:g} = {size / 1e6:.3g} MB.",
        mistakes=[
            (latency * bandwidth * 1e3, "That is where one message's two terms are equal."),
        ],
    )


def link_used(draw: Draw) -> Derivable:
    ranks, milliseconds = draw(8, 4, 16), draw(5, 6, 8, 10)
    algorithm, factor = 1000 / milliseconds, costs.bus_factor("all_reduce", ranks)
    return Derivable(
        f"{ranks} GPUs all-reduce 1 GB in {milliseconds} ms. Their links are rated at 450 GB/s. "
        "What share of that is the bus bandwidth?",
        SHARE,
        algorithm * factor / 450,
        f"The algorithm bandwidth is 1 GB / {milliseconds} ms = {algorithm:.0f} GB/s. Times "
        f"2 × {ranks - 1} / {ranks}, that is {algorithm * factor:.0f} GB/s, or "
        f"{show(algorithm * factor / 450, SHARE)} of 450.",
        mistakes=[
            (
                algorithm / 450,
                "That is the algorithm bandwidth. A link carries more than the array.",
            ),
            (algorithm * factor / 900, "That factor is for a reduce-scatter alone."),
        ],
    )


def balanced_batch(record: Record) -> int:
    """Of those measured, the one whose backward pass is nearest in time to its all-reduces."""
    talk = record.one("training", name="all-reduces alone").median
    steps = record.select("training", name="no communication")
    return min(steps, key=lambda each: abs(2 / 3 * each.median - talk)).settings["tokens"]


def gain_from_overlap(record: Record) -> float:
    after, during = (
        record.one("training", name=name, tokens=balanced_batch(record))
        for name in ("afterwards", "overlapped")
    )
    return after.median / during.median


def overlap_gain(draw: Draw) -> Empirical:
    return Empirical(
        "The all-reduces of a training step take about as long as its backward pass, "
        "and twice as long as its forward pass. How many "
        "times as fast does the whole step become when you overlap them with it?",
        RATIO,
        5 / 3,
        "If the forward pass takes 1, the backward pass takes 2, and so do the all-reduces. "
        "Perfect overlap brings the step from 5 to 3, which is 1.67×.",
        "ranks",
        gain_from_overlap,
    )


def critical_batch(draw: Draw) -> Derivable:
    teraflops, bandwidth, ranks = draw(800, 480, 640), draw(400, 50, 100), draw(8, 4, 16)
    tokens = training.critical_tokens(ranks, training.Chip(teraflops * 1e12, bandwidth * 1e9))
    ratio = 1000 * teraflops // bandwidth
    return Derivable(
        f"{ranks} chips train a model with FSDP in 16 bits. Each does {teraflops} TFLOP/s, and has "
        f"a link of {bandwidth} GB/s. With how many tokens on each rank does a layer's "
        "forward pass "
        "take just as long as all-gathering its weights?",
        COUNT,
        tokens,
        f"For each parameter, a token costs 2 operations, and the all-gather sends 2 × "
        f"{ranks - 1}/{ranks} bytes. The chip does {ratio:,} operations while the link sends a "
        f"byte, so it takes {ratio:,} × {ranks - 1}/{ranks} = {tokens:,g} tokens.",
        mistakes=[
            (ratio, "That is for very many ranks. A rank already has its own shard."),
            (2 * tokens, "An all-gather is only half of an all-reduce."),
            (tokens / 2, "A weight takes 2 bytes."),
        ],
    )
