"""The planner beside training runs that others have published. No constant is fitted to them.

Each was in bf16 on H100s, and is priced on `Job`'s machines of 8, with 50 GB/s of network a GPU.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from labs.capstone import planning, ranking
from labs.capstone.detailed import memory, step
from labs.capstone.detailed.plans import DetailedPlan
from labs.capstone.jobs import Job, Plan
from labs.capstone.sizes import LLAMA_70B, LLAMA_405B, QWEN3_235B
from labs.kit.quantities import GIB
from labs.memory import architecture
from labs.memory.architecture import Architecture, Config


@dataclass(frozen=True)
class Run:
    name: str
    job: Job
    plan: DetailedPlan
    seconds: float  # for a step

    @property
    def modelled_seconds(self) -> float:
        """By the simple model, which ignores the settings that it does not know."""
        return planning.step_seconds(self.job, self.plan)

    @property
    def error(self) -> float:
        """Above 0 if the planner's step is the longer."""
        return self.modelled_seconds / self.seconds - 1

    @property
    def detailed_error(self) -> float:
        return step.step_seconds(self.job, self.plan) / self.seconds - 1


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


def _nemo(name: str, config: Config, batch: int, seconds: float, plan: DetailedPlan) -> Run:
    """The most GPUs in bf16, from llama3.1/ of https://github.com/NVIDIA/dgxc-benchmarking"""
    plan = replace(plan, sequence_parallel=plan.tensor > 1, context=2)
    job = Job(plan.gpus_in_a_stage * plan.pipeline, batch, model=architecture.read(config))
    return Run(name, job, plan, seconds)


def _mixtral() -> Run:
    """From the Model Zoo's run_mixtral_8x22B.sh and runtime.conf, with no token dropped."""
    model = Architecture(56, 6144, 48, 8, 128, 16384, 32000, experts=8, active_experts=2)
    job = Job(gpus=128, batch=256, length=4096, model=model)
    plan = DetailedPlan(8, 2, 8, sequence_parallel=True, expert=8, chunks=7)
    return Run("Mixtral 8x22B", job, plan, _seconds_at(455, job))


_LLAMA_8B = LLAMA_70B | {
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "num_attention_heads": 32,
    "intermediate_size": 14336,
}
# These were looked up only once the detailed model was fixed. If a term is ever changed because
# of them, they belong with the others.
HELD_OUT = (
    _nemo("Llama 3 8B", _LLAMA_8B, 2048, 13.10, DetailedPlan(64, 1, 1)),
    _nemo("Llama 3 70B", LLAMA_70B, 4096, 14.84, DetailedPlan(64, 4, 4, chunks=5)),
    _nemo("Llama 3 405B", LLAMA_405B, 1008, 17.70, DetailedPlan(16, 8, 9, chunks=7)),
    _mixtral(),
)


def summary(detailed: bool = False) -> str:
    errors = [run.detailed_error if detailed else run.error for run in RUNS + HELD_OUT]
    return (
        f"On {len(errors)} published runs, the {'detailed' if detailed else 'simple'} model's step "
        f"was off by {min(errors):+.0%} to {max(errors):+.0%}."
    )


def table(runs: Sequence[Run] = RUNS) -> str:
    rows = [_row(run) for run in runs]
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _row(run: Run) -> dict[str, str]:
    simple = planning.memory_bytes(run.job, run.plan) / GIB
    detailed = memory.memory_bytes(run.job, run.plan) / GIB
    return {
        "Model": run.name,
        "GPUs": f"{run.job.gpus:,}",
        "Length": f"{run.job.length:,}",
        "Data × tensor × pipeline": ranking.named(replace(run.plan, sequence_parallel=False)),
        "Published step": f"{run.seconds:.1f} s",
        "Simple model": f"{run.error:+.0%}, {simple:.0f} GiB",
        "Detailed model": f"{run.detailed_error:+.0%}, {detailed:.0f} GiB",
    }


if __name__ == "__main__":
    print(f"{table()}\n\nHeld out:\n\n{table(HELD_OUT)}\n\n{summary()}\n{summary(detailed=True)}")
