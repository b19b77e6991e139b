"""Every measured number in the capstone's prose, from the book's records."""

from labs.capstone import LAB
from labs.capstone.exercises.shared import PARAMETERS
from labs.capstone.figures.charts import predicted_and_found
from labs.kit.measure.records import Record, shipped
from labs.kit.quantities import TIME, show
from labs.roofline.chips import DATASHEETS

LAUNCH_SECONDS = 5e-6  # as the prose supposes


def facts() -> dict[str, str]:
    return _of_token(shipped(LAB.folder, "token")) | _of_step(shipped(LAB.folder, "step"))


def _of_step(record: Record) -> dict[str, str]:
    seconds = {f"{s.name}_{s.settings['length']}".lower(): s.median for s in record.select("step")}
    breakdowns = predicted_and_found(record)
    for kind, parts in breakdowns.items():
        seconds |= {f"{kind}_{part.replace(' ', '_')}": time for part, time in parts.items()}
    del seconds["predicted_idle"]  # the model has no term for it
    seconds["predicted_step"] = sum(breakdowns["predicted"].values())
    seconds |= {f"compiled_{s.name}".lower(): s.median for s in record.select("compiled step")}
    profile = record.extras["profile"]
    seconds["products"] = profile["aten::mul"]
    ours = seconds["ours_8192"]
    sdpa = record.one("step", name="SDPA", length=8192)
    seconds |= {
        "busy": sum(profile.values()),
        "flex_extra": seconds["flexattention_8192"] - ours,
        "sdpa_predicted": sdpa.settings["predicted"]["attention"],
        "sdpa_inferred": sdpa.median - ours + seconds["measured_attention"],
    }
    compiled_lead = seconds["compiled_flexattention"] / seconds["compiled_ours"]
    matmul, copy = record.select("ceiling")
    return {name: f"{1000 * time:.0f} ms" for name, time in seconds.items()} | {
        "gpu": record.label,
        "peak": f"{matmul.settings['flops'] / matmul.median / 1e12:.0f} TFLOP/s",
        "bandwidth": f"{copy.settings['moved'] / copy.median / 1e12:.2f} TB/s",
        "over_flex": f"{seconds['flexattention_8192'] / ours:.2f}×",
        "compiled_over_flex": f"{compiled_lead:.2f}×",
        "attention_share": f"{seconds['measured_attention'] / ours:.0%}",
    }


def _of_token(record: Record) -> dict[str, str]:
    read, token = (record.one("token", name=name).median for name in ("one read", "whole model"))
    launching = record.extras["kernels"] * LAUNCH_SECONDS
    floor = 2 * PARAMETERS / DATASHEETS["H100"].bandwidth
    return {
        "read": show(read, TIME),
        "token": show(token, TIME),
        "over_the_floor": f"{token / read:.1f}",
        "one_matmul": show(record.one("token", name="one large matmul").median, TIME),
        "matmuls": str(record.extras["matmuls"]),
        "kernels": f"{record.extras['kernels']:,}",
        "launching": f"{1000 * launching:.0f} ms",
        "launching_over_floor": f"{launching / floor:.0f}",
    }
