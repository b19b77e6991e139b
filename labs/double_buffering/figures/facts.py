"""The numbers in the double-buffering chapter's prose: the cost model's, and the measured ones."""

import math
from statistics import linear_regression

from labs.double_buffering import LAB, cost
from labs.double_buffering.cost import Pipeline
from labs.double_buffering.figures.charts import gigabytes_per_second
from labs.kit.measure.records import Record, shipped
from labs.kit.measure.stats import compare
from labs.kit.quantities import KIB, MIB, TIME, show

SMS = 132  # of the book's GPU, each with one block


def serial_turns(record: Record) -> dict[int, float]:
    """The seconds that one turn of the serial loop takes, for each size of tile in bytes."""
    seconds = {}
    for series in record.select("tiles", slots=1):
        tile_bytes = series.settings["tile_bytes"]
        turns = series.settings["bytes"] / tile_bytes / SMS
        seconds[tile_bytes] = series.median / turns
    return seconds


def facts() -> dict[str, str]:
    miss = max(abs(cost.cycles(each) / cycles - 1) for each, cycles in cost.PUBLISHED.items())
    return (
        _pipelines()
        | _five_ways()
        | {
            "worst_miss": f"{math.ceil(100 * miss)}%",
            "three_slots": f"{round(cost.cycles(Pipeline(256, 3, 3)), -3):,.0f}",
        }
    )


def _pipelines() -> dict[str, str]:
    record = shipped(LAB.folder, "pipelines")
    serial = record.one("slots", slots=1)
    double = record.one("slots", slots=2)
    xla = record.one("chosen", name="XLA")
    ours = record.one("chosen", name="scale_shift")
    small = [record.select("tiles", slots=count)[0].median for count in (1, 2)]
    turns = serial_turns(record)
    fixed = linear_regression(list(turns), list(turns.values())).intercept
    bandwidth = 1e9 * gigabytes_per_second(xla)
    return {
        "gpu": record.label,
        "serial": f"{gigabytes_per_second(serial):,.0f} GB/s",
        "double": f"{gigabytes_per_second(double):,.0f} GB/s",
        "double_gain": f"{compare(serial.seconds, double.seconds).ratio:.2f}",
        "small_tile_gain": f"{small[0] / small[1]:.1f}",
        "of_xla": f"{compare(xla.seconds, ours.seconds).ratio:.2f}×",
        "fixed": f"{1e6 * fixed:.1f} µs",
        "bandwidth": f"{bandwidth / 1e12:.1f} TB/s",
        "in_flight": f"{fixed * bandwidth / SMS / KIB:.0f} KiB",
    } | {f"turn_{kib}": f"{1e6 * turns[kib * KIB]:.2f} µs" for kib in (2, 4, 8, 16)}


def _five_ways() -> dict[str, str]:
    record = shipped(LAB.folder, "five_ways")
    return {
        f"{name.lower()}_{method.split()[0]}": show(
            record.one("five_ways", name=name, method=method, bytes=16 * MIB).median, TIME
        )
        for name in ("XLA", "Pallas")
        for method in ("host clock", "alternating")
    }
