"""Every measured number in the quantisation chapter's prose, worked out from the book's records."""

from labs.kit.measure.records import Record, Series, by_clock, shipped
from labs.kit.measure.stats import compare
from labs.kit.quantities import TIME, show
from labs.quantization import LAB, costs
from labs.quantization.figures.charts import chip_of, shape_of, speed_ups

PEERS = {"bf16": "cuBLAS", "exact": "_scaled_mm", "fast": "_scaled_mm, fast sums"}


def facts() -> dict[str, str]:
    speed = shipped(LAB.folder, "speed")
    error = shipped(LAB.folder, "error")
    return _of_batches(speed) | _of_small_layers(speed) | _of_fp8(speed) | _of_error(error)


def ratio(peer: Series, ours: Series) -> float:
    return compare(peer.seconds, ours.seconds).ratio


def fp8_race(record: Record, peer: str, side: int) -> tuple[Series, Series]:
    """The peer's series, and ours from the same rounds."""
    name = PEERS[peer]
    theirs = record.one("fp8", name=name, peer=name, rows=side)
    return theirs, record.one("fp8", name="fp8", peer=name, rows=side)


def quickest_read(record: Record) -> float:
    return min(each.median for each in record.select("floor") if each.name.startswith("read"))


def _of_batches(record: Record) -> dict[str, str]:
    int4 = speed_ups(record, "int4")
    fp8 = speed_ups(record, "fp8")
    by_host = speed_ups(record, "int4", by_clock("batch", "host"))
    chip = chip_of(record)
    cublas = record.one("batch", name="cuBLAS", rows=1).median
    return {
        "gpu": record.label,
        "cublas_time": show(cublas, TIME),
        "int4_time": show(record.one("batch", name="int4", rows=1).median, TIME),
        "read_time": show(quickest_read(record), TIME),
        "read_ratio": f"{cublas / quickest_read(record):.2f}×",
        "nothing_time": show(record.one("floor", name="nothing").median, TIME),
        "int4_crossover": f"{costs.crossover(*shape_of(record), costs.INT4, chip):.0f}",
        "bf16_crossover": f"{costs.crossover(*shape_of(record), costs.BF16, chip):.0f}",
        "unfused_1": f"{speed_ups(record, 'dequantise first')[1]:.2f}×",
        **{f"int4_{rows}": f"{int4[rows]:.2f}×" for rows in (1, 16, 32, 64, 512, 4096)},
        **{f"int4_host_{rows}": f"{by_host[rows]:.2f}×" for rows in (1, 16)},
        **{f"fp8_{rows}": f"{fp8[rows]:.2f}×" for rows in (1, 4096)},
    }


def _of_small_layers(record: Record) -> dict[str, str]:
    peer, int4, fp8 = (record.one("model", name=name) for name in ("cuBLAS", "int4", "fp8"))
    pairs = zip(*(record.select("small", name=name) for name in ("cuBLAS", "int4")), strict=True)
    ratios = [ratio(*pair) for pair in pairs]
    calls = record.select(by_clock("small", "host"), name="int4")
    return {
        "call_time": show(min(each.median for each in calls), TIME),
        "model_ratio": f"{ratio(peer, int4):.2f}×",
        "model_ratio_fp8": f"{ratio(peer, fp8):.2f}×",
        "small_least": f"{min(ratios):.2f}×",
        "small_most": f"{max(ratios):.2f}×",
    }


def _of_fp8(record: Record) -> dict[str, str]:
    ratios = {
        f"over_{peer}_{side}": f"{ratio(*fp8_race(record, peer, side)):.2f}×"
        for peer in PEERS
        for side in (4096, 8192)
    }
    fast, ours = (each.settings["error"] for each in fp8_race(record, "fast", 8192))
    return ratios | {"fast_error": f"{fast / ours:.1f}×"}


def _of_error(record: Record) -> dict[str, str]:
    def of(name: str, bits: int, measure: str) -> float:
        return record.one("error", name=name, bits=bits).settings[measure]

    scales = ("tensor", "channel", "group")
    return {
        "group": str(record.extras["group"]),
        "loss": f"{of('original', 16, 'loss'):.2f}",
        "loss_group": f"{of('group', 4, 'loss'):.2f}",
        "loss_int4": f"{of('int4', 4, 'loss'):.2f}",
        "loss_fp8": f"{of('fp8', 8, 'loss'):.2f}",
        **{f"same_{name}": f"{of(name, 4, 'agreement'):.0%}" for name in scales},
    }
