"""The double-buffering lab's predictions. The first value given to each `draw` is the book's."""

import math

from labs.double_buffering import cost
from labs.double_buffering.cost import Pipeline
from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, COUNT, RATIO, SHARE, show
from labs.kit.questions import Derivable, Draw, Empirical

FIXED, PER_KIB = 450, 1.08  # the chapter's round figures, midway between a load's and a store's


def _tile(kib: int) -> tuple[int, int]:
    """The cycles to move it, and to compute it."""
    return round(PER_KIB * kib), round(cost.PER_KIB["compute"] * kib)


def fixed_share(draw: Draw) -> Derivable:
    rows = draw(128, 64, 256, 512, 1024, 2048)
    kib = rows // 2
    moving = PER_KIB * kib
    share = FIXED / (FIXED + moving)
    return Derivable(
        f"One copy brings f32[{rows},128] into VMEM. What share of its time is the fixed cost?",
        SHARE,
        share,
        f"It is {rows} × 128 × 4 bytes = {kib} KiB, which take {kib} × 1.08 = {moving:.0f} cycles "
        f"to move. So the share is 450 / (450 + {moving:.0f}) = {show(share, SHARE)}.",
        mistakes=[
            (1 - share, "That is the share in which bytes move."),
            (FIXED / (FIXED + moving / 4), "That takes an element to be one byte, and it is four."),
        ],
    )


def serial_cycles(draw: Draw) -> Derivable:
    rows = draw(256, 128, 1024, 2048, 4096)
    tiles, (moving, compute) = 32768 // rows, _tile(rows // 2)
    turn = 2 * (FIXED + moving) + compute
    return Derivable(
        f"The serial loop goes through f32[32768,128] in tiles of {rows:,} rows. Such a tile "
        f"takes {moving:,} cycles to move, after the fixed cost, and {compute} to compute. How "
        "many cycles does the whole loop take?",
        COUNT,
        tiles * turn,
        f"There are 32,768 / {rows:,} = {tiles} tiles. A turn is two copies and the compute: "
        f"2 × (450 + {moving:,}) + {compute} = {turn:,}. That makes {tiles * turn:,} cycles.",
        mistakes=[
            (turn, "That is one turn of the loop."),
            (tiles * (FIXED + moving + compute), "Each tile is copied twice: in, and out."),
            (tiles * (turn - FIXED), "The load and the store each pay the fixed cost."),
            (tiles * (turn - compute), "That leaves out the compute."),
        ],
    )


def turn_cycles(draw: Draw) -> Derivable:
    kib = draw(512, 64, 128, 1024, 2048)
    moving, compute = _tile(kib)
    return Derivable(
        f"A tile of {show(kib * 1024, BYTES)} takes {moving:,} cycles to move, after the fixed "
        f"cost, and {compute} to compute. With the next "
        "load started before the compute, how many cycles does a turn take?",
        COUNT,
        FIXED + 2 * moving,
        f"Nothing moves for the first 450 cycles. Then the load begins to move, and the store "
        f"joins it {compute} cycles later. The bandwidth is busy until both are through, so the "
        f"turn is 450 + 2 × {moving:,} = {FIXED + 2 * moving:,} cycles.",
        mistakes=[
            (FIXED + moving + compute, "That gives each copy the whole bandwidth. They share it."),
            (2 * (FIXED + moving) + compute, "That is the serial loop's turn."),
            (FIXED + 2 * moving + compute, "The compute is over before the load's fixed cost is."),
        ],
    )


def _gain_from_output_slots(record: Record) -> float | None:
    if not record.select("slots", name="input only"):
        return None
    return record.one("slots", name="input only").median / record.one("slots", slots=2).median


def second_gain(draw: Draw) -> Empirical:
    before, after = Pipeline(256, 2, 1), Pipeline(256, 2, 2)
    published = cost.PUBLISHED[before], cost.PUBLISHED[after]
    return Empirical(
        "On a TPU v4 with tiles of 256 KiB, a second input slot made the loop 1.5 times as fast. "
        "How many times faster again will a second output slot make it?",
        RATIO,
        cost.cycles(before) / cost.cycles(after),
        "The load and the store were already paying their fixed costs at the same time, and the "
        f"core must still wait for the load. The published counts are {published[0]:,} cycles and "
        f"{published[1]:,}, a ratio of {published[0] / published[1]:.3f}.",
        "pipelines",
        _gain_from_output_slots,
    )


def vmem_needed(draw: Draw) -> Derivable:
    rows, width = draw(512, 256, 1024, 2048), draw(160, 72, 200, 300)
    padded = -(-width // 128) * 128
    answer = 4 * rows * padded * 4
    return Derivable(
        f"A tile is f32[{rows},{width}]. How much VMEM do two input slots and two output slots "
        "take?",
        BYTES,
        answer,
        f"A row of {width} is padded to {padded}, so one slot is {rows} × {padded} × 4 bytes = "
        f"{show(answer / 4, BYTES)}, and four are {show(answer, BYTES)}.",
        mistakes=[
            (
                4 * rows * width * 4,
                "That is the data alone. Each row is padded to a multiple of 128.",
            ),
            (answer / 4, "That is one slot, or else it takes an element to be one byte."),
            (answer / 2, "That is the input's two slots. The output has two as well."),
        ],
    )


def loads_in_flight(draw: Draw) -> Derivable:
    kib = draw(32, 8, 16, 24, 48, 64)
    moving, _ = _tile(kib)
    exact = (FIXED + moving) / (2 * moving)
    return Derivable(
        f"A tile of {kib} KiB takes {moving} cycles to move, after the fixed cost. By Little's "
        "law, what is the least number of loads in flight that "
        "could keep the bandwidth busy all the time?",
        COUNT,
        math.ceil(exact),
        f"A tile uses the bandwidth for 2 × {moving} = {2 * moving} cycles, so a load must arrive "
        f"that often. Each takes at least 450 + {moving} = {FIXED + moving}. {FIXED + moving} / "
        f"{2 * moving} = {exact:.1f}, so fewer than {math.ceil(exact)} cannot be enough.",
        mistakes=[
            (math.floor(exact), "That is not quite enough. Round up."),
            (math.ceil(exact) + 1, "That is the number of slots. The core is using one of them."),
            (math.ceil(2 * exact), "That gives the loads all of the bandwidth. Stores take half."),
        ],
    )


def first_row_fetched(draw: Draw) -> Derivable:
    rows, step = draw(64, 8, 16, 32, 128), draw(3, 2, 5)
    return Derivable(
        f"A block is {rows} rows, and someone writes its index map as "
        f"`lambda step: (step * {rows}, 0)`. At which row of x does the block for step {step} "
        "begin?",
        COUNT,
        step * rows * rows,
        f"The map returns block number {step} × {rows} = {step * rows}, and Pallas multiplies that "
        f"by the block's height: row {step * rows * rows:,}. The author meant row {step * rows}.",
        mistakes=[(step * rows, "That is what the author meant. The map's answer is in blocks.")],
    )


def overlap_gain(draw: Draw) -> Derivable:
    rows = draw(128, 192, 256, 384, 512)
    moving, compute = _tile(4 * rows)[0], 16 * rows
    copies = 2 * (FIXED + moving)
    return Derivable(
        f"w is 1024×1024, and a tile of x is {rows} rows. It takes {moving:,} cycles to move, "
        f"after the fixed cost, and {compute:,} to compute. Over many tiles, how many times faster "
        "than the serial loop is double buffering on both sides?",
        RATIO,
        (copies + compute) / compute,
        f"A serial turn is 2 × (450 + {moving:,}) + {compute:,} = {copies + compute:,} cycles. "
        f"Overlapped, the copies need 450 + 2 × {moving:,} = {copies - FIXED:,}, which is less "
        f"than the compute, so a turn is just {compute:,}. The ratio is "
        f"{(copies + compute) / compute:.2f}.",
        mistakes=[
            ((copies + compute) / (copies - FIXED), "A turn cannot be shorter than its compute."),
            (compute / (copies + compute), "That is the new time over the old. Turn it over."),
        ],
    )
