"""Every measured number in the tiling chapter's prose, worked out from the book's records."""

from statistics import geometric_mean

from labs.kit.measure.records import shipped
from labs.kit.quantities import TIME, show
from labs.tiling import LAB
from labs.tiling.bench import time_saved
from labs.tiling.figures.charts import FULL, HALF, by_shape, rung, share_of_cublas, teraflops

ON_THE_PAGE = (*FULL, "tensor_cores")
TIMES = ("naive", "coalesced", "shared_tiles", "padded", "unpadded")
GAINS = {  # a rung, and the one that it is compared with
    "shared_tiles": "coalesced",
    "register_tiles": "shared_tiles",
    "tensor_cores": "tuned",
}


def facts() -> dict[str, str]:
    ladder = shipped(LAB.folder, "ladder")
    sweep = shipped(LAB.folder, "sweep")
    seconds = {name: rung(ladder, name).median for name in (*FULL, *HALF)}
    seconds |= {name: ladder.one("transpose", name=name).median for name in ("padded", "unpadded")}
    ratios = by_shape(ladder)
    return (
        {f"{name}_time": show(seconds[name], TIME) for name in TIMES}
        | {f"{name}_gain": f"{seconds[old] / seconds[name]:.1f}" for name, old in GAINS.items()}
        | {f"{name}_share": f"{share_of_cublas(ladder, name):.0%}" for name in ON_THE_PAGE}
        | {f"{name}_tflops": f"{teraflops(rung(ladder, name)):.3g}" for name in ON_THE_PAGE}
        | {f"saved_{name}": f"{time_saved(sweep, name):.0%}" for name in ("naive", "coalesced")}
        | {
            "gpu": ladder.label,
            "whole_gain": f"{seconds['naive'] / seconds['warp_tiles']:.0f}",
            "mean": f"{geometric_mean(ratios.values()):.2f}×",
            "worst": f"{min(ratios.values()):.2f}×",
        }
    )
