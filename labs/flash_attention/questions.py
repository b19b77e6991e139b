"""The FlashAttention lab's predictions. The first value given to each `draw` is the book's."""

import math

from labs.flash_attention import costs
from labs.kit.measure.operations import operations
from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, TIME, show
from labs.kit.questions import Derivable, Draw, Empirical

ASKED_LENGTH = 4096  # the benchmark has it on every GPU


def score_bytes(draw: Draw) -> Derivable:
    heads, length = draw(32, 16, 24, 40), draw(8192, 4096, 16384, 32768)
    size = heads * length**2 * 2
    return Derivable(
        f"A layer has {heads} heads of size 128, and one sequence has {length:,} tokens. In fp16, "
        "how much memory do the scores of all the heads take?",
        BYTES,
        size,
        f"{heads} × {length:,}² × 2 bytes = {show(size, BYTES)}. The head size does not come into "
        f"it. q is only {show(heads * length * 256, BYTES)}.",
        mistakes=[
            (size / heads, "That is one head. Each has its own scores."),
            (size / 2, "That counts numbers, and each takes 2 bytes."),
            (size * 128, "A score is one number, whatever the size of the head."),
        ],
    )


def largest_weight(draw: Draw) -> Derivable:
    base, second, third = draw(1000, 500, 2000), draw(1, 2, 3), draw(2, 4, 5)
    total = 1 + math.exp(-second) + math.exp(-third)
    return Derivable(
        f"A row has three scores: {base}, {base - second} and {base - third}. In exact arithmetic, "
        "what share of the weight does the first get?",
        SHARE,
        1 / total,
        f"Subtract {base}, which leaves 0, −{second} and −{third}. Their exponentials are 1, "
        f"{math.exp(-second):.3f} and {math.exp(-third):.3f}, and 1 / {total:.3f} = "
        f"{show(1 / total, SHARE)}.",
        mistakes=[(1 / 3, "The scores are close as ratios, but a softmax sees only differences.")],
    )


def newcomers_weight(draw: Draw) -> Derivable:
    peak, total, rise = draw(2, 3, 5), draw(4, 3, 6, 8), draw(1, 2)
    shrunk = total * math.exp(-rise)
    return Derivable(
        f"A row's running peak is {peak}, and its total is {total}. The next block holds a single "
        f"score, {peak + rise}. What share of the weight so far does that score have?",
        SHARE,
        1 / (shrunk + 1),
        f"The peak rises by {rise}, so the old total shrinks to {total} × "
        f"{math.exp(-rise):.3f} = {shrunk:.3f}. The new term is 1, and 1 / {shrunk + 1:.3f} = "
        f"{show(1 / (shrunk + 1), SHARE)}.",
        mistakes=[
            (1 / (total + 1), "The old total was relative to the old peak. Shrink it first.")
        ],
    )


def _ratio(record: Record, slower: tuple[str, bool], faster: tuple[str, bool]) -> float | None:
    found = [
        record.select("lengths", name=name, backward=backward, length=ASKED_LENGTH)
        for name, backward in (slower, faster)
    ]
    return found[0][0].median / found[1][0].median if all(found) else None


def speed_up(draw: Draw) -> Empirical:
    work = operations(1, ASKED_LENGTH, 1, 128)
    naive = costs.seconds(work, costs.naive_traffic(ASKED_LENGTH, ASKED_LENGTH, 128))
    fused = costs.seconds(work, 4 * ASKED_LENGTH * 128)
    return Empirical(
        f"This kernel does all the arithmetic of the three lines of PyTorch, and a little more. "
        f"On {ASKED_LENGTH:,} tokens with heads of size 128, how many times as fast is it?",
        RATIO,
        naive / fused,
        f"For one head, the three lines move the scores four times, which takes "
        f"{show(naive, TIME)} at 3 TB/s. The kernel is left with its arithmetic, which takes "
        f"{show(fused, TIME)} at 750 TFLOP/s. The ratio is {show(naive / fused, RATIO)}.",
        "triton",
        lambda record: _ratio(record, ("naive", False), ("plain", False)),
    )


def numbers_moved(draw: Draw) -> Derivable:
    length, dim, rows = draw(1024, 512, 2048, 4096), draw(64, 32), draw(128, 256)
    once, programs = 2 * length * dim, length // rows
    total = costs.flash_traffic(length, length, dim, rows)
    return Derivable(
        f"One head has {length:,} queries and {length:,} keys of size {dim}. With BLOCK_Q = {rows} "
        "and BLOCK_K = 16, how many numbers do all the programs load and store between them?",
        COUNT,
        total,
        f"q and out move once: 2 × {length:,} × {dim} = {once:,}. Each of the {programs} programs "
        f"loads all of k and v, which is as much again. {programs + 1} × {once:,} = {total:,}. "
        f"The three lines of PyTorch move {costs.naive_traffic(length, length, dim):,}.",
        mistakes=[
            (2 * once, "That moves everything once, but each program loads k and v for itself."),
            (total - once, "That is k and v. Add q and out."),
            (total - once // 2, "That is the loads. Add the stores."),
            (once * (length // 16 + 1), "It is BLOCK_Q that says how many programs there are."),
        ],
    )


def shared_head(draw: Draw) -> Derivable:
    heads, kv_heads, head = draw((28, 4, 17), (32, 8, 22), (64, 8, 52), (40, 8, 31), (24, 4, 19))
    group = heads // kv_heads
    mistakes = [
        (head % kv_heads, "That deals the heads out in turn. It is neighbours that share."),
        (head // kv_heads, f"Divide by the size of a group, which is not {kv_heads}."),
    ]
    return Derivable(
        f"A layer has {heads} query heads and {kv_heads} key/value heads. Counting both from 0, "
        f"which key/value head does query head {head} use?",
        COUNT,
        head // group,
        f"A group has {heads} / {kv_heads} = {group} query heads, and ⌊{head} / {group}⌋ = "
        f"{head // group}.",
        mistakes=[mistake for mistake in mistakes if mistake[0] != head // group],
    )


def saved_bytes(draw: Draw) -> Derivable:
    heads, length = draw(32, 16, 24, 40), draw(8192, 4096, 16384, 32768)
    size = heads * length * 4
    return Derivable(
        f"A layer has {heads} heads, and one sequence has {length:,} tokens. How much memory does "
        "the log-sum-exp take, in fp32?",
        BYTES,
        size,
        f"There is one number for each query of each head: {heads} × {length:,} × 4 bytes = "
        f"{show(size, BYTES)}. It stands in for {show(heads * length**2 * 2, BYTES)} of weights.",
        mistakes=[
            (size / heads, "That is one head."),
            (size / 2, "An fp32 number takes 4 bytes."),
            (size * 2, "That keeps the peak and the total. Their log-sum-exp is one number."),
        ],
    )


def backward_ratio(draw: Draw) -> Empirical:
    return Empirical(
        "Count the matrix products in the kernel for dQ, and in the one for dK and dV. In a "
        "well-tuned attention, how many times as long as the forward pass do the two take?",
        RATIO,
        3.5,
        "The forward pass has 2 matrix products. The kernel for dQ makes S, dP and dQ, and the "
        "other makes S, dP, dV and dK. All are of one size, and 7 / 2 = 3.5.",
        "triton",
        lambda record: _ratio(record, ("tuned", True), ("tuned", False)),
    )
