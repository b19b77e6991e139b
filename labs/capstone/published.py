"""The planner beside training runs that others have published. Nothing in it is fitted to them.

Each was in bf16, on H100s in machines of 8 with 50 GB/s of network for each GPU, as `Job` assumes.
"""

from dataclasses import dataclass, replace
from typing import Any

from labs.capstone import planning, ranking
from labs.capstone.detailed.plans import DetailedPlan
from labs.capstone.jobs import Job, Plan
from labs.capstone.sizes import LLAMA_405B, QWEN3_235B
from labs.kit.quantities import GIB
from labs.memory import architecture


@dataclass(frozen=True)
class Run:
    name: str
    job: Job
    plan: DetailedPlan
    seconds: float  # for a step

    @property
    def modelled_seconds(self) -> float:
        return planning.step_seconds(self.job, self.plan)

    @property
    def error(self) -> float:
        """Above 0 if the planner's step is the longer."""
        return self.modelled_seconds / self.seconds - 1


def model_flops(job: Job) -> float:
    """Of a step, with half of attention's pairs: its time on one GPU that does one a second."""
    return planning.step_seconds(replace(job, gpus=1, peak=1), Plan(1, 1, 1))


def _seconds_at(teraflops: float, job: Job) -> float:
    return model_flops(job) / (job.gpus * teraflops * 1e12)


def _llama(gpus: int, length: int, data: int, context: int, teraflops: float) -> Run:
    """From Table 4 and section 3.3.2 of https://arxiv.org/abs/2407.21783

    It gives no count of chunks. Its first is the embedding alone, so we take each to be one layer.
    """
    job = Job(gpus, 2**24 // length, length, model=architecture.read(LLAMA_405B))
    plan = DetailedPlan(data, 8, 16, sequence_parallel=True, context=context, chunks=8, zero=2)
    return Run("Llama 3 405B", job, plan, _seconds_at(teraflops, job))


def _qwen(job: Job, seconds: float, data: int, tensor: int, pipeline: int, **settings: Any) -> Run:
    """From best_practice/qwen3/readme.md of https://github.com/yanring/Megatron-MoE-ModelZoo"""
    usual: dict[str, Any] = {"sequence_parallel": True, "expert": 8, "deduplicate": True}
    return Run("Qwen3 235B", job, DetailedPlan(data, tensor, pipeline, **usual | settings), seconds)


_SHORT = Job(gpus=256, batch=2048, length=4096, model=QWEN3_235B)
_LONG = Job(gpus=256, batch=256, length=131_072, model=QWEN3_235B)
RUNS = (
    _llama(gpus=8192, length=8192, data=64, context=1, teraflops=430),
    _llama(gpus=16_384, length=8192, data=128, context=1, teraflops=400),
    _llama(gpus=16_384, length=131_072, data=8, context=16, teraflops=380),
    _qwen(_SHORT, 19.7, 16, 2, 8, chunks=4, selective="elementwise", expert=32),
    _qwen(_SHORT, 24.2, 4, 2, 32, chunks=3, selective="elementwise", deduplicate=False),
    _qwen(_SHORT, 29.0, 8, 4, 8, chunks=4),
    _qwen(_LONG, _seconds_at(357, _LONG), 1, 4, 8, chunks=4, selective="mlp", context=8),
    _qwen(_SHORT, 17.6, 128, 2, 1, microbatch=4, zero=3, recompute=True),
)


def summary() -> str:
    errors = [run.error for run in RUNS]
    return (
        f"On {len(RUNS)} published runs, the modelled step was off by {min(errors):+.0%} to "
        f"{max(errors):+.0%}."
    )


def table() -> str:
    rows = [_row(run) for run in RUNS]
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _row(run: Run) -> dict[str, str]:
    bubble = planning.step_parts(run.job, run.plan)["bubble"]
    return {
        "Model": run.name,
        "GPUs": f"{run.job.gpus:,}",
        "Length": f"{run.job.length:,}",
        "Data × tensor × pipeline": ranking.named(replace(run.plan, sequence_parallel=False)),
        "Published step": f"{run.seconds:.1f} s",
        "Modelled step": f"{run.modelled_seconds:.1f} s",
        "Error": f"{run.error:+.0%}",
        "Modelled bubble": f"{bubble / run.modelled_seconds:.0%}",
        "Modelled memory": f"{planning.memory_bytes(run.job, run.plan) / GIB:.0f} GiB",
    }


if __name__ == "__main__":
    print(f"{table()}\n\n{summary()}")
