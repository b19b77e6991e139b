"""One comparison by all five timing methods, as the `five_ways` series of a record."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from labs.kit.measure import methods
from labs.kit.measure.backend import Function
from labs.kit.measure.benchmarking import progress
from labs.kit.measure.methods import MakeInputs
from labs.kit.measure.records import Series

METHODS = ("host clock", "fresh inputs", "device clock", "loop difference", "alternating")
Maker = Callable[[int], MakeInputs]  # takes a size in bytes


def in_turns(
    contenders: Mapping[str, Function], maker: Maker, sizes: Sequence[int], repeats: int
) -> Iterator[Series]:
    """By alternating rounds. Take these first, before any profiler has run."""
    for nbytes in progress(sizes, "alternating"):
        times = methods.alternating(contenders, maker(nbytes), *rounds_and_calls(repeats))
        for name, samples in times.items():
            yield samples.series("five_ways", name, bytes=nbytes)


def one_by_one(
    contenders: Mapping[str, Function], maker: Maker, sizes: Sequence[int], repeats: int
) -> Iterator[Series]:
    """By the other four methods."""
    counts = {
        methods.host_clock: repeats,
        methods.fresh_inputs: repeats,
        methods.loop_difference: rounds_and_calls(repeats)[0],
        # The device clock goes last: a profiler can leave launches slower after it has stopped.
        methods.device_clock: repeats,
    }
    for method, count in counts.items():
        for nbytes in progress(sizes, method.__name__):
            for name, fn in contenders.items():
                yield method(fn, maker(nbytes), count).series("five_ways", name, bytes=nbytes)


def rounds_and_calls(repeats: int) -> tuple[int, int]:
    return min(repeats, 20), min(repeats // 2, 10)
