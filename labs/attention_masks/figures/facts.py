"""Every measured number in the mask chapter's prose, from the book's records."""

from statistics import geometric_mean

from labs.attention_masks import LAB
from labs.attention_masks.figures.charts import PASSES, timed_rows
from labs.attention_masks.tables import speed_ups
from labs.kit.measure.records import Record, shipped


def facts() -> dict[str, str]:
    race = shipped(LAB.folder, "peers")
    return _of_sweep(shipped(LAB.folder, "sweep")) | _of_gains(race) | _of_race(race)


def milliseconds(
    race: Record, name: str, pattern: str = "all-true", backward: bool = False, dim: int = 128
) -> float:
    return 1000 * race.one("peers", name=name, pattern=pattern, backward=backward, dim=dim).median


def fitted_line(race: Record) -> tuple[float, float]:
    """Milliseconds for visiting no tile, and more for visiting all: from no mask and the window."""
    whole, window = milliseconds(race, "ours, no mask"), milliseconds(race, "ours", "window")
    slope = (whole - window) / (1 - race.extras["visited"]["window"])
    return whole - slope, slope


def _of_gains(race: Record) -> dict[str, str]:
    whole, (fixed, slope) = milliseconds(race, "ours, no mask"), fitted_line(race)
    found = {"whole": f"{whole:.2f} ms", "fixed": f"{fixed:.2f} ms", "slope": f"{slope:.2f} ms"}
    for pattern, visited in race.extras["visited"].items():
        name, taken = pattern.replace("-", "_"), milliseconds(race, "ours", pattern)
        found |= {
            f"{name}_visited": f"{visited:.0%}",
            f"{name}_model": f"{whole * visited:.2f} ms",
            f"{name}_fitted": f"{fixed + slope * visited:.2f} ms",
            f"{name}_time": f"{taken:.2f} ms",
            f"{name}_gain": f"{whole / taken:.1f}",
        }
    return found | {"random_cost": f"{milliseconds(race, 'ours', 'random') / whole - 1:.0%}"}


def _ratios(race: Record, backward: bool) -> dict[str, list[float]]:
    def over_unmasked(pattern: str, peer: str) -> list[float]:
        return [
            milliseconds(race, peer, "all-true", backward, dim)
            / milliseconds(race, "ours", pattern, backward, dim)
            for dim in (64, 128)
        ]

    return {
        "stock": speed_ups(race, "Flex and SDPA", backward),
        "every": speed_ups(race, "every peer", backward),
        "flex_rule": speed_ups(race, "Flex, by rule", backward),
        "flash_rule": speed_ups(race, "flash-attn, by rule", backward),
        "unprepared": speed_ups(race, "Flex and SDPA, unprepared", backward),
        "true_of_own": over_unmasked("all-true", "ours, no mask"),
        "random_of_flash": over_unmasked("random", "flash-attn, no mask"),
    }


def _of_race(race: Record) -> dict[str, str]:
    found = {"race_gpu": race.label}
    for backward, name in zip((False, True), PASSES, strict=True):
        for short, ratios in _ratios(race, backward).items():
            if ratios:
                found[f"{short}_{name}"] = f"{geometric_mean(ratios):.2f}×"
                found[f"{short}_{name}_worst"] = f"{min(ratios):.2f}×"
    for name in ("one read", "compile_mask", "create_block_mask"):
        times = [1000 * each.median for each in race.select("preparation", name=name)]
        ends = dict.fromkeys(f"{ms:.2f}" for ms in (min(times), max(times)))
        found[name.replace(" ", "_")] = f"{' to '.join(ends)} ms"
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
        "flash_attn_ms": f"{headline['flash_attn_ms']:.1f} ms",
        "rows": str(len(rows)),
        "mean_of_own": f"{geometric_mean(own):.1f}%",
        "worst_of_own": f"{min(own):.0f}%",
        "worst_of_flash_attn": f"{min(flash):.0f}%",
    } | {f"{name}_of_flash_attn": f"{mean:.0f}%" for name, mean in by_pass.items()}
