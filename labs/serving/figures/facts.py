"""Every measured number in the serving chapter's prose, from the book's records."""

from labs.kit.measure.records import Record, shipped
from labs.kit.quantities import TIME, show
from labs.quantization import costs
from labs.serving import LAB
from labs.serving.figures import charts, modelled

KEY_BYTES = 16 * 2 * 8 * 64 * 2  # a token's keys and values, in all the layers of Llama 3.2 1B
HEAD_BYTES = 128_256 * 2048 * 2  # its LM head, which the engine does not quantise


def facts() -> dict[str, str]:
    token = shipped(LAB.folder, "token")
    bandwidth = token.extras["weight_bytes"] / token.one("token", name="one read").median
    return (
        _at_batch_1(token)
        | _with_four_bits(token)
        | _in_a_crowd(shipped(LAB.folder, "requests"))
        | _under_load(shipped(LAB.folder, "load"), bandwidth)
    )


def _at_batch_1(record: Record) -> dict[str, str]:
    times = {each.name: each.median for each in record.select("token")}
    alone, crowd = charts.step_parts(record).values()
    return {
        "gpu": record.label,
        "weights": f"{record.extras['weight_bytes'] / 1e9:.2f} GB",
        "one_read": show(times["one read"], TIME),
        "token_ours": show(times["ours"], TIME),
        "token_compiled": show(times["static cache"], TIME),
        "token_generate": show(times["generate"], TIME),
        "token_speedup": f"{times['static cache'] / times['ours']:.2f}",
        "read_share": f"{times['one read'] / times['ours']:.0%}",
        "alone_gemms": show(alone["GEMMs"], TIME),
        "crowd_slowdown": f"{sum(crowd.values()) / sum(alone.values()):.1f}",
        "crowd_idle": f"{crowd[charts.IDLE] / sum(crowd.values()):.0%}",
    }


def int4_bytes(record: Record) -> float:
    layers = record.extras["weight_bytes"] - HEAD_BYTES
    return HEAD_BYTES + layers * costs.INT4.bits / costs.BF16.bits


def int4_floor(record: Record) -> float:
    """A token's time if the GEMMs shrank just as their bytes do, and nothing else changed."""
    saved_share = 1 - int4_bytes(record) / record.extras["weight_bytes"]
    gemms = charts.step_parts(record)[1]["GEMMs"]
    return record.one("token", name="ours").median - saved_share * gemms


def _with_four_bits(record: Record) -> dict[str, str]:
    plain, int4 = (record.one("token", name=name).median for name in ("ours", "int4"))
    _, crowd = charts.step_parts(record).values()
    alone_int4, crowd_int4 = charts.step_parts(record, "int4").values()
    return {
        "weights_int4": f"{int4_bytes(record) / 1e9:.2f} GB",
        "int4_floor": show(int4_floor(record), TIME),
        "token_int4": show(int4, TIME),
        "int4_speedup": f"{plain / int4:.1f}",
        "int4_gemms": show(alone_int4["GEMMs"], TIME),
        "int4_crowd_cost": f"{sum(crowd_int4.values()) / sum(crowd.values()) - 1:.0%}",
    }


def _in_a_crowd(record: Record) -> dict[str, str]:
    rates = charts.tokens_a_second(record)
    ours = rates.pop("ours")
    return {
        "rate_ours": f"{round(ours, -2):,.0f}",
        "rate_generate": f"{round(rates['generate'], -2):,.0f}",
        "rate_compiled": f"{round(rates['static cache'], -2):,.0f}",
        "rate_continuous": f"{round(rates['continuous'], -2):,.0f}",
        "rate_speedup": f"{ours / max(rates.values()):.1f}",
    }


def _under_load(record: Record, bandwidth: float) -> dict[str, str]:
    clock = modelled.fitted_clock(record)
    measured = modelled.measured(record)
    lightest, *_, heaviest = measured
    pairs = list(zip(modelled.predicted(record), measured, strict=True))

    def worst_error(tail: str) -> str:
        errors = (getattr(model, tail) / getattr(real, tail) - 1 for model, real in pairs)
        return f"{max(map(abs, errors)):.0%}"

    return {
        "clock_floor": show(clock.fixed + clock.weights, TIME),
        "clock_token": show(clock.token, TIME),
        "clock_key": f"{clock.key * 1e9:.0f} ns",
        "light_wait": show(lightest.p99_first_token, TIME),
        "heavy_wait": show(heaviest.p99_first_token, TIME),
        "light_gap": show(lightest.p99_gap, TIME),
        "heavy_gap": show(heaviest.p99_gap, TIME),
        "wait_error": worst_error("p99_first_token"),
        "gap_error": worst_error("p99_gap"),
        "key_over_read": f"{clock.key / (KEY_BYTES / bandwidth):.1f}",
    }
