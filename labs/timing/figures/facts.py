"""Every measured number in the timing chapter's prose, worked out from the book's records."""

import statistics

from labs.kit.measure.records import CLOCKS, shipped
from labs.kit.measure.stats import compare
from labs.kit.quantities import KIB, MIB, TIME, figures, show
from labs.timing import LAB
from labs.timing.bench.five_ways import METHODS
from labs.timing.figures.charts import (
    launch_microseconds,
    microseconds,
    ratio,
    terabytes_per_second,
    trace_spans,
)


def facts() -> dict[str, str]:
    torch = shipped(LAB.folder, "torch")
    jax = shipped(LAB.folder, "jax")
    calls = torch.one("matmul", name="first calls")
    no_wait = torch.one("matmul", name="no wait")
    early = statistics.median(calls.seconds[2:12])
    late = statistics.median(calls.seconds[-len(calls.seconds) // 2 :])
    noise = torch.one("noise").seconds
    rows = trace_spans(torch)
    twins = zip(
        torch.select("control", name="B"), torch.select("control", name="B again"), strict=True
    )
    controls = [compare(first.seconds, second.seconds) for first, second in twins]
    contest = compare(
        *(s.seconds for s in torch.select("five_ways", method="alternating", bytes=16 * MIB))
    )
    apparent_tflops = 2 * no_wait.settings["side"] ** 3 / no_wait.median / 1e12
    large = [ratio(torch, method, 256 * MIB) for method in METHODS]
    times = {
        "no_wait": no_wait.median,
        "matmul": early,
        "first_call": calls.seconds[0],
        "jax_first_call": jax.one("compile").seconds[0],
        "noise_median": statistics.median(noise),
        "noise_max": max(noise),
        "trace_operator": _length(rows["operator"][0]),
        "trace_launch": _length(rows["launch"][0]),
        "trace_multiply": _length(rows["kernel"][0]),
        "trace_add": _length(rows["kernel"][1]),
        "trace_busy": sum(map(_length, rows["kernel"])),
        "trace_total": rows["sync"][-1][1] / 1e6,
    }
    quoted_microseconds = {
        "host_b": microseconds(torch, "host clock", "B"),
        "fresh_b": microseconds(torch, "fresh inputs", "B"),
        "loop_b": microseconds(torch, "loop difference", "B"),
        "device_tiny": microseconds(torch, "device clock", "B", 64 * KIB),
        "loop_tiny": microseconds(torch, "loop difference", "B", 64 * KIB),
        "jax_device_a": microseconds(jax, "device clock", "A"),
        "jax_device_b": microseconds(jax, "device clock", "B"),
    }
    times |= {name: value / 1e6 for name, value in quoted_microseconds.items()}
    return (
        {name: show(seconds, TIME) for name, seconds in times.items()}
        | {f"{method.split()[0]}_ratio": f"{ratio(torch, method):.2f}×" for method in METHODS}
        | _of_launches()
        | {
            "gpu": torch.label,
            "no_wait_tflops": f"{round(apparent_tflops, -3):,.0f}",
            "no_wait_factor": figures(early / no_wait.median, 2),
            "drift": f"{late / early - 1:.0%}",
            "noise_count": f"{len(noise):,}",
            "warm_speed": f"{terabytes_per_second(torch, 'loop difference', 8 * MIB):.1f} TB/s",
            "memory_speed": f"{terabytes_per_second(torch, 'loop difference', 256 * MIB):.1f} TB/s",
            "control_races": str(len(controls)),
            "control_ties": str(sum(race.low <= 1 <= race.high for race in controls)),
            "control_interval": f"{controls[0].low:.3f} to {controls[0].high:.3f}",
            "contest_interval": f"{contest.low:.2f} to {contest.high:.2f}",
            "large_ratios": f"{min(large):.2f}× and {max(large):.2f}×",
            "jax_loop_ratio": f"{ratio(jax, 'loop difference', 256 * MIB):.2f}×",
        }
    )


def _of_launches() -> dict[str, str]:
    record = shipped(LAB.folder, "launch")
    names = {"cublas": "cuBLAS", "triton": "Triton's launcher", "replayed": "replayed"}
    return {
        f"launch_{short}_{clock}": show(launch_microseconds(record, clock, name)[2048] / 1e6, TIME)
        for short, name in names.items()
        for clock in CLOCKS
        if (short, clock) != ("replayed", "device")  # the same kernel as Triton's launcher runs
    }


def _length(span: tuple[float, float]) -> float:
    return (span[1] - span[0]) / 1e6
