"""What a pipeline of copies costs on one core of a TPU v4, in cycles.

A copy first sits through a fixed cost, which any number of copies can do at once. Then its bytes
move, and all the copies that are moving share one bandwidth equally.

The costs of a copy, and the counts in PUBLISHED, were measured by ayaka14732/pallas-tpu-tutorial
(chapter02/02_dma_pipeline).
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

FIXED = {"load": 483.6, "store": 417.5}
PER_KIB = {"load": 1.105, "store": 1.051, "compute": 90 / 256}  # to compute is to do 2x + 1
CYCLES_PER_SECOND = 1.05e9
ARRAY_KIB = 16 * 1024  # f32[32768,128]


class Pipeline(NamedTuple):
    tile_kib: int
    input_slots: int
    output_slots: int


PUBLISHED = {
    Pipeline(256, 1, 1): 102_958,
    Pipeline(256, 2, 1): 67_660,
    Pipeline(256, 2, 2): 67_425,
    Pipeline(512, 2, 2): 53_147,
    Pipeline(1024, 2, 2): 43_872,
}


class Step(NamedTuple):
    """One thing that the core does. A wait names the start that it is for."""

    action: Literal["start", "wait", "compute"]
    lane: str  # load, store or compute
    name: int | str
    cycles: float = 0  # to move its bytes with the whole bandwidth, or to compute


@dataclass
class Span:
    lane: str
    name: int | str
    start: float
    moving: float  # when the fixed cost is over
    left: float  # cycles of the whole bandwidth that it still needs
    end: float = math.inf


def steps_of(
    pipeline: Pipeline, total_kib: int = ARRAY_KIB, compute: float | None = None
) -> Iterator[Step]:
    """The order in which the chapter's kernels do things. `compute` is in cycles for each tile."""
    kib = pipeline.tile_kib
    ahead = pipeline.input_slots - 1
    slots = pipeline.output_slots
    tiles = math.ceil(total_kib / kib)
    if compute is None:
        compute = kib * PER_KIB["compute"]
    behind = slots if slots > 1 else 0  # with one slot, a store is waited for at once

    def start(lane: str, tile: int) -> Step:
        return Step("start", lane, tile, kib * PER_KIB[lane])

    yield from (start("load", tile) for tile in range(min(ahead, tiles)))
    for tile in range(tiles):
        if not ahead:
            yield start("load", tile)
        yield Step("wait", "load", tile)
        if ahead and tile + ahead < tiles:
            yield start("load", tile + ahead)
        if behind and tile >= behind:
            yield Step("wait", "store", tile - behind)
        yield Step("compute", "compute", tile, compute)
        yield start("store", tile)
        if not behind:
            yield Step("wait", "store", tile)
    yield from (Step("wait", "store", tile) for tile in range(max(tiles - behind, 0), tiles))


def simulate(steps: Iterable[Step]) -> list[Span]:
    """When each copy and each piece of compute begins and ends."""
    now = 0.0
    spans: list[Span] = []
    in_flight: dict[tuple[str, int | str], Span] = {}
    for action, lane, name, cycles in steps:
        if action == "start":
            spans.append(Span(lane, name, now, now + FIXED[lane], cycles))
            in_flight[lane, name] = spans[-1]
        elif action == "compute":
            spans.append(Span(lane, name, now, now, 0, now + cycles))
            while now < spans[-1].end:
                now = _advance(in_flight.values(), now, spans[-1].end)
        else:
            while in_flight[lane, name].left:
                now = _advance(in_flight.values(), now)
            del in_flight[lane, name]
    while any(span.left for span in in_flight.values()):
        now = _advance(in_flight.values(), now)
    return spans


def _advance(copies: Iterable[Span], now: float, latest: float = math.inf) -> float:
    """Move on to the next moment at which a copy begins or ceases to use the bandwidth."""
    unfinished = [copy for copy in copies if copy.left]
    moving = [copy for copy in unfinished if copy.moving <= now]
    ends = [now + copy.left * len(moving) for copy in moving]
    starts = [copy.moving for copy in unfinished if copy.moving > now]
    then = min([latest, *ends, *starts])
    for copy, end in zip(moving, ends, strict=True):
        copy.left = (end - then) / len(moving)
        if not copy.left:
            copy.end = then
    return then


def cycles(pipeline: Pipeline, total_kib: int = ARRAY_KIB, compute: float | None = None) -> float:
    return max(span.end for span in simulate(steps_of(pipeline, total_kib, compute)))


def least_cycles(total_kib: int = ARRAY_KIB) -> float:
    """With every fixed cost hidden, each byte must still go in and come out."""
    return total_kib * (PER_KIB["load"] + PER_KIB["store"])
