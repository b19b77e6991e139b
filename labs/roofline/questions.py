"""The roofline lab's predictions. The first value given to each `draw` is the book's."""

from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, SHARE, TIME, figures, show
from labs.kit.questions import Derivable, Draw, Empirical
from labs.roofline import costs, readings
from labs.roofline.chips import DATASHEETS


def square_intensity(draw: Draw) -> Derivable:
    n = draw(1200, 600, 900, 1500, 2400, 3000)
    return Derivable(
        f"Two {n:,}×{n:,} fp16 matrices are multiplied. How many operations is that for each byte?",
        COUNT,
        n // 3,
        "There are 2n³ operations, and three matrices of 2n² bytes. 2n³ / 6n² = n / 3 = "
        f"{n // 3:,}.",
        mistakes=[
            (2 * n // 3, "That is for each element. An fp16 number has 2 bytes."),
            (n // 2, "The result has to be written too."),
            (n // 6, "Count the additions as well as the multiplications."),
        ],
    )


def addition_time(draw: Draw) -> Derivable:
    name, billions = draw("H100", "T4", "A100", "H200"), draw(1, 0.5, 2)
    chip, cost = DATASHEETS[name], costs.add(int(billions * 1e9))
    seconds = cost.seconds(chip)
    return Derivable(
        f"`x` and `y` each have {billions:g} × 10⁹ fp16 elements. By the table, what is the least "
        f"time that `x + y` could take on the {name}?",
        TIME,
        seconds,
        f"It moves {cost.moved / 1e9:g} GB, at {chip.bandwidth / 1e9:,.0f} GB/s: "
        f"{show(seconds, TIME)}. The additions take a tiny share of that, and overlap with it.",
        mistakes=[
            (cost.flops / chip.peak, "That is the arithmetic. How long do the bytes take?"),
            (seconds * 2 / 3, "The result has to be written too."),
            (seconds / 3, "Two tensors are read, and one is written."),
            (seconds / 2, "An fp16 number has 2 bytes."),
        ],
    )


def _copy_share(record: Record) -> float | None:
    promised = readings.datasheet(record)
    return readings.ceilings(record).bandwidth / promised.bandwidth if promised else None


def copy_share(draw: Draw) -> Empirical:
    return Empirical(
        "What share of the datasheet's bandwidth does a large copy really reach?",
        SHARE,
        1,
        "The datasheet multiplies the width of the memory's bus by its clock, as if it never "
        "paused.",
        "torch",
        _copy_share,
    )


def eager_bytes(draw: Draw) -> Derivable:
    mib = draw(100, 20, 30, 50, 200, 300)
    return Derivable(
        f"`a`, `b` and `x` take {mib} MiB each. How many bytes does PyTorch move to work out "
        "`torch.relu(a * x + b)`?",
        BYTES,
        8 * mib * 2**20,
        "The product reads two tensors and writes one, and so does the sum. The ReLU reads one and "
        f"writes one. That is 8 passes, or {8 * mib:,} MiB. One fused kernel would make 4.",
        mistakes=[
            (4 * mib * 2**20, "That is for one fused kernel. PyTorch launches three."),
            (5 * mib * 2**20, "That is the reads alone."),
            (6 * mib * 2**20, "A kernel with two operands reads them both."),
            (9 * mib * 2**20, "The ReLU has only one operand."),
        ],
    )


def break_even(draw: Draw) -> Derivable:
    launch, speed = draw(5, 4, 6, 10), draw(3, 2, 0.3)
    moved = launch * speed * 1e6
    return Derivable(
        f"The host launches a kernel every {launch} µs, and memory delivers {speed:g} TB/s. How "
        "many bytes must each memory-bound kernel move to keep the GPU busy?",
        BYTES,
        moved,
        f"{launch} × 10⁻⁶ s × {speed:g} × 10¹² bytes a second = {moved / 1e6:g} MB, which is "
        f"{moved / 2**20:.3g} MiB.",
        mistakes=[(moved / 1000, "A TB is 10¹² bytes."), (moved * 1000, "A µs is 10⁻⁶ s.")],
    )


def cache_time(draw: Draw) -> Derivable:
    keys, name = draw(8192, 4096, 16384, 32768), draw("H100", "A100", "H200")
    chip, moved = DATASHEETS[name], 32 * 2 * keys * 8 * 128 * 2
    seconds = moved / chip.bandwidth
    return Derivable(
        "Llama 3 8B has 32 layers. Each has 32 query heads and 8 key/value heads, with d = 128, in "
        f"16 bits. One sequence has {keys:,} tokens so far. By the table, how long must attention "
        f"take on the {name}, over all the layers, to decode the next one?",
        TIME,
        seconds,
        f"K and V take 2 × {keys:,} × 8 × 128 × 2 bytes in each layer, which is {moved / 1e9:.3g} "
        f"GB in all, or {show(seconds, TIME)}. There are only 4 operations for each of those "
        "bytes, so the arithmetic does not matter.",
        mistakes=[
            (seconds * 4, "K and V have only 8 heads."),
            (seconds / 2, "There is a key and a value, at 2 bytes a number."),
            (seconds / 32, "That is for one layer."),
            (4 * moved / chip.peak, "That is the arithmetic. How long do the bytes take?"),
        ],
    )


def utilisation(draw: Draw) -> Derivable:
    billions, work = draw(8, 4, 2), draw(72, 48, 56, 80, 88)
    speed, peak = 1000 * work // billions * 16, DATASHEETS["H100"].peak
    share = 6 * billions * 1e9 * speed / (16 * peak)
    return Derivable(
        f"Sixteen H100s train a model of {billions} billion parameters, at {speed:,} tokens a "
        "second between them. What is the MFU?",
        SHARE,
        share,
        f"6 × {billions} × 10⁹ × {speed:,} is {6 * work * 16:,} TFLOP/s, of a possible 16 × 989: "
        f"{show(share, SHARE)}.",
        mistakes=[
            (share / 3, "That is the forward pass alone."),
            (share / 6, "Each parameter costs 6 operations for each token."),
            (share / 2, "Either the peak is the sparse one, or the additions are not counted."),
        ],
    )


def single_stream(draw: Draw) -> Derivable:
    billions, name = draw(32, 3, 14), draw("H200", "A100", "H100")
    chip = DATASHEETS[name]
    seconds = 2e9 * billions / chip.bandwidth
    return Derivable(
        f"A model has {billions} billion parameters in 16 bits, and one user, whose KV cache is "
        f"too small to matter. By the table, what is the least time for each token on the {name}?",
        TIME,
        seconds,
        f"Each token reads all {2 * billions} GB of weights, at {chip.bandwidth / 1e9:,.0f} GB/s: "
        f"{show(seconds, TIME)}, or {figures(1 / seconds)} tokens a second.",
        mistakes=[
            (2e9 * billions / chip.peak, "That is the arithmetic. How long do the bytes take?"),
            (seconds / 2, "A parameter has 2 bytes."),
        ],
    )
