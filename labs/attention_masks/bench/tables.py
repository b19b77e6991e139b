"""The benchmark's records as tables: to read, and as TSV."""

import csv
import io
import itertools
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from labs.flash_attention.operations import teraflops
from labs.kit.files import write_whole
from labs.kit.measure.records import CLOCKS, Record, by_clock

Row = dict[str, Any]
# Each column's name in the TSV, and its heading and format on the screen.
SWEEP_COLUMNS = {
    "batch": ("\nbatch", "d"),
    "seqlen": ("\nseqlen", "d"),
    "unmasked_ms": ("no mask\nms", ".3f"),
    "unmasked_tflops": ("\nTFLOP/s", ".3g"),
    "masked_ms": ("masked\nms", ".3f"),
    "masked_tflops": ("\nTFLOP/s", ".3g"),
    "time_ratio": ("time\nratio", ".2f"),
    "percent_of_unmasked": ("% of\nno mask", ".1f"),
    "flash_attn_ms": ("flash-attn\nms", ".3f"),
    "flash_attn_tflops": ("\nTFLOP/s", ".3g"),
    "percent_of_flash_attn": ("% of\nflash-attn", ".1f"),
}


# Our entry, and the peers that were given the mask in the same form. The first two are of a matrix,
# prepared beforehand.
CONTESTS = {
    "Flex and SDPA": ("ours", ("Flex", "SDPA")),
    "every peer": ("ours", ("Flex", "SDPA", "Flex on flash-attn")),
    "Flex, by rule": ("ours, rule", ("Flex, rule", "Flex on flash-attn, rule")),
    "flash-attn, by rule": ("ours, rule", ("flash-attn, rule",)),
    "Flex and SDPA, unprepared": ("ours, unprepared", ("Flex, unprepared", "SDPA, unprepared")),
}


def pass_name(settings: Row) -> str:
    return "backward" if settings["backward"] else "forward"


def sweep_rows(record: Record) -> list[Row]:
    """One for each size that was asked for, whether or not it could be timed."""
    rows = []
    for asked in record.extras["rows"]:
        row = {"pass": pass_name(asked), "causal": asked["causal"], "headdim": asked["dim"]}
        row |= {"nheads_q": asked["heads"], "nheads_kv": asked["kv_heads"], "dtype": asked["dtype"]}
        row |= {"pattern": record.extras["pattern"], **dict.fromkeys(SWEEP_COLUMNS)}
        row |= {"batch": asked["batch"], "seqlen": asked["length"]}
        for series in record.select("sweep", **{k: v for k, v in asked.items() if k != "note"}):
            name = series.name.replace("-", "_")
            row |= {f"{name}_ms": 1000 * series.median, f"{name}_tflops": teraflops(series)}
        if masked := row["masked_ms"]:
            row["time_ratio"] = masked / row["unmasked_ms"]
            for name in ("unmasked", "flash_attn"):
                row[f"percent_of_{name}"] = row[f"{name}_ms"] and 100 * row[f"{name}_ms"] / masked
        rows.append(row | {"timed": record.extras["timed"], "note": asked["note"]})
    return rows


def sweep_report(record: Record, path: Path) -> str:
    rows = sweep_rows(record)
    absent = record.extras["flash_attn_absent"]
    columns = {k: v for k, v in SWEEP_COLUMNS.items() if not (absent and "flash" in k)}
    first = rows[0]
    lines = [
        f"{record.extras['timed']} on {record.label}: {first['pattern']} mask, {first['dtype']}, "
        f"{first['nheads_q']} query and {first['nheads_kv']} key heads."
    ]
    if record.platform == "cpu":
        lines.append("There is no GPU here, so no Triton kernel is timed.")
    groups: dict[str, list[Row]] = {}
    for row in rows:
        title = (
            f"{row['pass']}, {'causal' if row['causal'] else 'not causal'}, dim {row['headdim']}"
        )
        groups.setdefault(title, []).append(row)
    for title, group in groups.items():
        headings = list(zip(*(heading.split("\n") for heading, _ in columns.values()), strict=True))
        body = [[_cell(row[name], form) for name, (_, form) in columns.items()] for row in group]
        notes = ["", "", *(row["note"] for row in group)]
        table = zip(_aligned([*map(list, headings), *body]), notes, strict=True)
        lines += ["", title.capitalize(), *(f"{line}  {note}".rstrip() for line, note in table)]
    lines += ["", "TFLOP/s counts 4·B·H·S²·D, halved when causal, and 2.5 times that backward."]
    lines.append("A % is the masked call's speed, as a share of the speed with no mask.")
    lines += [f"flash-attn is absent: {absent}."] if absent else []
    return "\n".join([*lines, _write_tsv(rows, path)])


def speed_ups(record: Record, contest: str, backward: bool, clock: str = "device") -> list[float]:
    """Ours over the fastest peer, for each mask and head size where one of them ran."""
    entry, peers = CONTESTS[contest]
    experiment = by_clock("peers", clock)
    ratios = []
    for ours in record.select(experiment, name=entry, backward=backward):
        row = {key: ours.settings[key] for key in ("pattern", "dim", "backward")}
        rivals = [each for each in record.select(experiment, **row) if each.name in peers]
        if rivals:
            ratios.append(min(each.median for each in rivals) / ours.median)
    return ratios


def peers_report(record: Record, path: Path) -> str:
    if not record.series:
        return "There is no GPU here, so the kernel is not raced against its peers."
    rows: list[Row] = [
        {"pass": pass_name(each.settings), "headdim": each.settings["dim"], "clock": clock}
        | {"pattern": each.settings["pattern"], "name": each.name, "ms": 1000 * each.median}
        for clock in CLOCKS
        for each in record.select(by_clock("peers", clock))
    ]
    patterns = list(record.extras["visited"])
    first = record.series[0].settings
    groups: dict[str, dict[str, Row]] = {}
    for row in rows:
        title = f"{row['pass'].capitalize()}, dim {row['headdim']}, {row['clock']}"
        groups.setdefault(title, {}).setdefault(row["name"], {})[row["pattern"]] = row["ms"]
    for each in record.select("preparation"):
        group = groups.setdefault("Preparing the mask", {})
        group.setdefault(each.name, {})[each.settings["pattern"]] = 1000 * each.median
    lines = [f"Milliseconds on {record.label}: batch {first['batch']}, length {first['length']}."]
    for title, group in groups.items():
        width = max(map(len, [title, *group]))
        body = [
            [name.ljust(width), *(_cell(group[name].get(each), ".3f") for each in patterns)]
            for name in sorted(group, key=lambda name: name.partition(",")[2])
        ]
        lines += ["", *_aligned([[title.ljust(width), *patterns], *body])]
    for clock in CLOCKS:
        lines += ["", f"By the {clock} clock, our speed over the fastest of:"]
        for title, backward in itertools.product(CONTESTS, (False, True)):
            if ratios := speed_ups(record, title, backward, clock):
                lines.append(
                    f"  {title}, {pass_name({'backward': backward})}: geometric mean "
                    f"{geometric_mean(ratios):.2f}×, worst {min(ratios):.2f}×"
                )
    lines += ["", *(f"{who} failed: {why}" for who, why in record.extras["failed"].items())]
    absent = record.extras["flash_attn_absent"]
    lines += [f"flash-attn is absent: {absent}."] if absent else []
    return "\n".join([*lines, _write_tsv(rows, path)])


def size_name(settings: Row) -> str:
    return f"{settings['batch']} × {settings['length']:,} × {settings['heads']}"


def launch_report(record: Record, path: Path) -> str:
    if not record.series:
        return "There is no GPU here, so no launch is timed."
    rows: list[Row] = [
        {"size": size_name(each.settings), "passes": each.settings["passes"], "clock": clock}
        | {"name": each.name, "ms": 1000 * each.median}
        for clock in CLOCKS
        for each in record.select(by_clock("window", clock))
    ]
    names = list(dict.fromkeys(row["name"] for row in rows))
    times: dict[tuple[str, ...], Row] = {}
    for row in rows:
        times.setdefault((row["size"], row["passes"], row["clock"]), {})[row["name"]] = row["ms"]
    body = [[*key, *(_cell(ms.get(name), ".3f") for name in names)] for key, ms in times.items()]
    lines = [f"Milliseconds for a causal window on {record.label}.", ""]
    lines += _aligned([["batch × length × heads", "passes", "clock", *names], *body])
    lines += ["", *(f"{who} failed: {why}" for who, why in record.extras["failed"].items())]
    return "\n".join([*lines, _write_tsv(rows, path)])


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in rows]


def _write_tsv(rows: list[Row], record_path: Path) -> str:
    text = io.StringIO()
    path = record_path.with_suffix(".tsv")
    writer = csv.DictWriter(text, list(rows[0]), delimiter="\t", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({k: f"{v:.5g}" if isinstance(v, float) else v for k, v in row.items()})
    write_whole(path, text.getvalue())
    return f"Wrote {path}"
