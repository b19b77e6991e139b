"""Every measured number in the mask chapter's prose, from the book's records."""

import itertools
from statistics import geometric_mean

from labs.attention_masks import LAB
from labs.attention_masks.bench.tables import speed_ups
from labs.attention_masks.figures.charts import PASSES, timed_rows
from labs.kit.measure.records import CLOCKS, Record, by_clock, shipped
from labs.kit.quantities import TIME, show


def facts() -> dict[str, str]:
    race = shipped(LAB.folder, "peers")
    launches = _of_launches(shipped(LAB.folder, "launch"))
    return _of_sweep(shipped(LAB.folder, "sweep")) | _of_gains(race) | _of_race(race) | launches


def milliseconds(
    race: Record,
    name: str,
    pattern: str = "all-true",
    backward: bool = False,
    dim: int = 128,
    clock: str = "device",
) -> float:
    row = {"pattern": pattern, "backward": backward, "dim": dim}
    return 1000 * race.one(by_clock("peers", clock), name=name, **row).median


def fitted_line(race: Record) -> tuple[float, float]:
    """Milliseconds for visiting no tile, and more for visiting all: from no mask and the window."""
    whole = milliseconds(race, "ours, no mask")
    window = milliseconds(race, "ours", "window")
    slope = (whole - window) / (1 - race.extras["visited"]["window"])
    return whole - slope, slope


def _of_gains(race: Record) -> dict[str, str]:
    whole = milliseconds(race, "ours, no mask")
    fixed, slope = fitted_line(race)
    found = {"whole": f"{whole:.2f} ms", "fixed": f"{fixed:.2f} ms", "slope": f"{slope:.2f} ms"}
    for pattern, visited in race.extras["visited"].items():
        name = pattern.replace("-", "_")
        taken = milliseconds(race, "ours", pattern)
        found |= {
            f"{name}_visited": f"{visited:.0%}",
            f"{name}_model": f"{whole * visited:.2f} ms",
            f"{name}_time": f"{taken:.2f} ms",
        }
        if pattern in ("documents", "padding"):
            found[f"{name}_fitted"] = f"{fixed + slope * visited:.2f} ms"
    found["window_gain"] = f"{whole / milliseconds(race, 'ours', 'window'):.1f}"
    random = milliseconds(race, "ours", "random", dim=64)
    unmasked = milliseconds(race, "ours, no mask", dim=64)
    return found | {"random_cost": f"{random / unmasked - 1:.0%}"}


def _ratios(race: Record, backward: bool, clock: str) -> dict[str, list[float]]:
    def over_unmasked(pattern: str, peer: str) -> list[float]:
        return [
            milliseconds(race, peer, "all-true", backward, dim, clock)
            / milliseconds(race, "ours", pattern, backward, dim, clock)
            for dim in (64, 128)
        ]

    return {
        "stock": speed_ups(race, "Flex and SDPA", backward, clock),
        "every": speed_ups(race, "every peer", backward, clock),
        "flex_rule": speed_ups(race, "Flex, by rule", backward, clock),
        "flash_rule": speed_ups(race, "flash-attn, by rule", backward, clock),
        "unprepared": speed_ups(race, "Flex and SDPA, unprepared", backward, clock),
        "true_of_own": over_unmasked("all-true", "ours, no mask"),
        "random_of_flash": over_unmasked("random", "flash-attn, no mask"),
    }


def _of_race(race: Record) -> dict[str, str]:
    found = {}
    for backward, clock in itertools.product((False, True), CLOCKS):
        name = PASSES[backward] + "_host" * (clock == "host")
        for short, ratios in _ratios(race, backward, clock).items():
            if ratios:
                found[f"{short}_{name}"] = f"{geometric_mean(ratios):.2f}×"
                found[f"{short}_{name}_worst"] = f"{min(ratios):.2f}×"
    for name in ("one read", "compile_mask", "create_block_mask"):
        times = [1000 * each.median for each in race.select("preparation", name=name)]
        ends = dict.fromkeys(f"{ms:.2f}" for ms in (min(times), max(times)))
        found[name.replace(" ", "_")] = f"{' to '.join(ends)} ms"
    return found


def window_speed_ups(record: Record, peer: str, clock: str) -> list[float]:
    """Ours over a peer, at each of three sizes, forward and in both passes."""
    ours, theirs = (record.select(by_clock("window", clock), name=name) for name in ("ours", peer))
    return [other.median / mine.median for mine, other in zip(ours, theirs, strict=True)]


def _of_launches(record: Record) -> dict[str, str]:
    found = {}
    for clock in CLOCKS:
        for short, peer in (("flex", "Flex"), ("flash", "flash-attn")):
            ratios = window_speed_ups(record, peer, clock)
            found[f"window_over_{short}_{clock}"] = f"{min(ratios):.2f}× to {max(ratios):.2f}×"
        smallest = record.one(by_clock("window", clock), name="ours", length=256, passes="both")
        found[f"smallest_{clock}"] = show(smallest.median, TIME)
    return found


def _of_sweep(record: Record) -> dict[str, str]:
    rows = timed_rows(record)
    largest = {"seqlen": 2048, "headdim": 128, "causal": False, "pass": "forward"}
    (headline,) = (row for row in rows if largest.items() <= row.items())
    own, flash = (
        [row[f"percent_of_{name}"] for row in rows] for name in ("unmasked", "flash_attn")
    )
    by_pass = {
        name: geometric_mean(row["percent_of_flash_attn"] for row in rows if row["pass"] == name)
        for name in PASSES
    }
    return {
        "gpu": record.label,
        "unmasked_ms": f"{headline['unmasked_ms']:.1f} ms",
        "masked_ms": f"{headline['masked_ms']:.1f} ms",
        "rows": str(len(rows)),
        "mean_of_own": f"{geometric_mean(own):.1f}%",
        "worst_of_own": f"{min(own):.0f}%",
        "worst_of_flash_attn": f"{min(flash):.0f}%",
    } | {f"{name}_of_flash_attn": f"{mean:.0f}%" for name, mean in by_pass.items()}
