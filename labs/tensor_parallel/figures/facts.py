"""Every measured number in the tensor-parallel chapter's prose, from the book's record."""

from statistics import median

from labs.kit.measure.records import shipped
from labs.kit.quantities import TIME, show
from labs.tensor_parallel import LAB
from labs.tensor_parallel.figures.charts import gains


def facts() -> dict[str, str]:
    record = shipped(LAB.folder, "ranks")
    talk = median(each.median for each in record.select("mlp", name="all-reduces alone"))
    return {
        "narrow_gain": f"{gains(record)[256][0]:.1f}×",
        "wide_gain": f"{gains(record)[16384][0]:.1f}×",
        "talk": show(talk, TIME),
        "narrow_unsplit": show(record.one("mlp", name="unsplit", hidden=256).median, TIME),
        "narrow_shard": show(record.one("mlp", name="a shard alone", hidden=256).median, TIME),
    }
