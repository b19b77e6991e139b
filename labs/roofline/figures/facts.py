"""Every measured number in the roofline chapter's prose, worked out from the book's record."""

from labs.kit.measure.records import shipped
from labs.kit.quantities import TIME, show
from labs.roofline import LAB
from labs.roofline.chips import DATASHEETS
from labs.roofline.figures.charts import modelled_step
from labs.roofline.readings import ceilings, cost, share_of_roof


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "torch")
    chip = ceilings(record)
    promised = DATASHEETS[record.label]
    steps = {each.settings["batch"]: each for each in record.select("decode")}
    loop = record.one("launches", name="loop").median
    batched = record.one("launches", name="batched").median
    middling = record.one("matmul", name="1024³")
    timed = {
        "tiny_on_device": record.select("copy", method="device clock")[0].median,
        "tiny_on_host": record.select("copy", method="fresh inputs")[0].median,
        "loop": loop,
        "batched": batched,
        "step_1_model": modelled_step(record, steps[1]),
        **{f"passes_{n}": record.one("fusion", name=f"{n} passes").median for n in (14, 6, 5)},
        **{f"rows_{m}": record.one("roof", name=f"matmul, m = {m}").median for m in (1, 128)},
        **{f"step_{batch}": steps[batch].median for batch in (1, 16, 256)},
    }
    return {name: show(seconds, TIME) for name, seconds in timed.items()} | {
        "gpu": record.label,
        "bandwidth": f"{chip.bandwidth / 1e12:.2f} TB/s",
        "bandwidth_share": f"{chip.bandwidth / promised.bandwidth:.0%}",
        "peak": f"{chip.peak / 1e12:.0f} TFLOP/s",
        "peak_share": f"{chip.peak / promised.peak:.0%}",
        "balance": f"{chip.balance:.0f}",
        "middling_share": f"{cost(middling).flops / middling.median / chip.peak:.0%}",
        "small_cube_share": f"{share_of_roof(record, record.one('roof', name='matmul, 256³')):.0%}",
        "fusion_gain": f"{timed['passes_14'] / timed['passes_6']:.2f}",
        "batching_gain": f"{loop / batched:.0f}",
    }
