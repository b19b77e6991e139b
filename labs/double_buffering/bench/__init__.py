"""Pipelines of several shapes beside XLA, and one comparison timed five ways."""

from pathlib import Path

from labs.double_buffering.bench.hlo import Findings
from labs.kit.measure.benchmarking import Part, Run
from labs.kit.measure.records import Record
from labs.kit.quantities import BYTES, TIME, show


def pipelines_part(quick: bool) -> Run:
    from labs.double_buffering.bench import experiments  # imports JAX

    return experiments.pipelines(quick)


def five_ways_part(quick: bool) -> Run:
    from labs.double_buffering.bench import experiments

    return experiments.five_ways(quick)


def programs_report(record: Record, path: Path) -> str:
    lines = ["What the compiler made of each, and the device's time for each operation:"]
    for program in record.extras["programs"]:
        lines.append(
            f"{program['name']}, {show(program['bytes'], BYTES)}: "
            f"{Findings(**program['findings'])}."
        )
        lines += [f"  {show(time, TIME):>9}  {name}" for name, time in program["seconds"].items()]
    return "\n".join(lines)


_KERNELS = ("double_buffering/hopper*.py", "double_buffering/tpu.py")
_SOLUTIONS = tuple(
    f"double_buffering/solutions/{name}.py" for name in ("serial", "input_buffers", "slots")
)
PARTS = {
    "pipelines": Part(pipelines_part, needs=("jax",), timed_code=_KERNELS + _SOLUTIONS),
    "five_ways": Part(
        five_ways_part,
        needs=("jax",),
        timed_code=_KERNELS,
        report=programs_report,
    ),
}
