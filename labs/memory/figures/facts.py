"""Every measured number in the memory chapter's prose, worked out from the book's record."""

from statistics import mean

from labs.kit.measure.records import shipped
from labs.kit.quantities import BYTES, MIB, show
from labs.memory import LAB
from labs.memory.figures.charts import error, largest, missed, modelled


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "torch")
    plain = largest(record, False)
    recomputing = largest(record, True)
    weights = modelled(plain)["weights"]
    peak = plain.settings["peak_bytes"]
    steps = record.select("step")
    missed_mib = mean(missed(step) for step in steps) / MIB
    return {
        "device": record.label,
        "weights": show(weights, BYTES),
        "peak": show(peak, BYTES),
        "peak_over_weights": f"{peak / weights:.0f}",
        "peak_recomputing": show(recomputing.settings["peak_bytes"], BYTES),
        "missed": f"{round(missed_mib, -1):.0f} MiB",
        "worst_error": f"{max(abs(error(step)) for step in steps):.1%}",
    }
