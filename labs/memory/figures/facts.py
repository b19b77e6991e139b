"""Every measured number in the memory chapter's prose, worked out from the book's record."""

from statistics import mean

from labs.kit.measure.records import shipped
from labs.kit.quantities import BYTES, show
from labs.memory import LAB
from labs.memory.figures.charts import error, largest, missed, modelled


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "torch")
    plain, recomputing = largest(record, False), largest(record, True)
    weights, peak = modelled(plain)["weights"], plain.settings["peak_bytes"]
    return {
        "device": record.label,
        "weights": show(weights, BYTES),
        "peak": show(peak, BYTES),
        "peak_over_weights": f"{peak / weights:.0f}",
        "peak_recomputing": show(recomputing.settings["peak_bytes"], BYTES),
        "missed": f"{round(mean(map(missed, record.select('step'))) / 2**20, -1):.0f} MiB",
        "worst_error": f"{max(abs(error(step)) for step in record.select('step')):.1%}",
    }
