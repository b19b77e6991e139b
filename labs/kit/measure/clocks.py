"""Race by the device's clock, which judges a kernel, and by the host's, which a caller feels."""

from collections.abc import Iterator, Mapping
from typing import Any

from labs.kit.measure.backend import Function
from labs.kit.measure.methods import MakeInputs, alternating
from labs.kit.measure.records import Series, by_clock


def by_both_clocks(
    experiment: str,
    contenders: Mapping[str, Function],
    make_inputs: MakeInputs,
    rounds: int,
    device_calls: int,
    host_calls: int,
    **settings: Any,
) -> Iterator[Series]:
    """With no `host_calls`, by the device's alone."""
    for name, times in alternating(contenders, make_inputs, rounds, device_calls, "device").items():
        yield times.series(experiment, name, **settings)
    if host_calls:
        by_host = alternating(contenders, make_inputs, rounds, host_calls, "back to back")
        for name, times in by_host.items():
            yield times.series(by_clock(experiment, "host"), name, **settings)
