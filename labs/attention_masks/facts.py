"""Every measured number in the mask chapter's prose, from the book's record."""

from statistics import geometric_mean

from labs.attention_masks import LAB
from labs.attention_masks.charts import PASSES, timed_rows
from labs.kit.measure.records import shipped


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "sweep")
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
