"""Plan the training of anyone's model, on a cluster of any GPU."""

from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

from labs.capstone import planning, ranking
from labs.capstone.clusters import Gpu, find_gpu
from labs.capstone.detailed import memory, search, step
from labs.capstone.planning import Job, Plan
from labs.kit.errors import UsageError
from labs.kit.quantities import GIB
from labs.memory import any_model, architecture, parameters
from labs.memory.any_model import plain
from labs.memory.architecture import Architecture, Config
from labs.memory.calculator.estimates import read_config

QUANTISED = ("quantization_config", "compression_config", "quantization")


@dataclass(frozen=True)
class PricedPlan:
    plan: Plan
    seconds: float  # for a step
    memory: float  # bytes on the fullest GPU
    parts: dict[str, float]  # the seconds, by what they go on


@dataclass(frozen=True)
class Plans:
    fitting: list[PricedPlan]  # quickest first
    possible: int  # how many can be set up, whether or not they fit
    assumed: list[str]


def plan_training(
    config: Config | Architecture | str | PathLike[str],
    chip: str | Gpu = "H100",
    gpus: int = 512,
    batch: int = 512,
    length: int | None = None,
    sequence_parallel: bool = True,
    context_parallel: bool = False,
    detailed: bool = False,
) -> Plans:
    """`config` is a config.json, its folder or its contents. `batch` is in sequences a step.

    By default a sequence is 8,192 tokens, or as many as the model's learned positions allow.
    Expert parallelism is tried for any mixture of experts, and context parallelism if you ask.
    `detailed` prices a tuned trainer, and gives each way to share the GPUs its best settings.
    What cannot be priced raises ValueError with the cause, and so does a job that nothing fits.
    """
    gpu = chip if isinstance(chip, Gpu) else find_gpu(chip)
    if isinstance(config, str | PathLike):
        config = read_config(Path(config))
    model, notes = (config, []) if isinstance(config, Architecture) else _model(config)
    if length is None:
        length = min(Job.length, model.positions or Job.length)
    job = Job(gpus, batch, length, model=model, **asdict(gpu))
    if 0 < model.positions < length:
        raise UsageError(
            f"This model has {model.positions:,} positions, so {length:,} is too long."
        )
    plans = ranking.possible(job, sequence_parallel, context_parallel)
    possible = _tuned(job, plans) if detailed else [_priced(job, plan) for plan in plans]
    advice = "" if context_parallel else " Context parallelism, which is off, would add plans."
    if not possible:
        raise UsageError(
            f"No plan uses exactly {gpus} GPUs and shares {batch} sequences evenly.{advice}"
        )
    fitting = [each for each in possible if each.memory <= job.memory]
    if not fitting:
        advice += "" if detailed else " The detailed model has more ways to save memory."
        least = min(each.memory for each in possible) / GIB
        raise UsageError(
            f"No plan fits in {job.memory / GIB:g} GiB. The smallest needs {least:,.1f} GiB."
            + advice
        )
    assumed = _assumed(job, sequence_parallel, context_parallel, detailed)
    return Plans(fitting, len(possible), [*notes, *assumed])


def _model(config: Config) -> tuple[Architecture, list[str]]:
    model: Architecture
    notes: list[str] = []
    if any_model.needs_transformers(config):
        inventory = any_model.read(config)
        notes += inventory.notes
        if any(weight.place == "tower" for weight in inventory.weights):
            notes.append("Only the language model is trained. Its tower is left out.")
        try:
            model = plain.as_variant(inventory)
        except UsageError as error:
            raise UsageError(f"The planner cannot price this model: {error}.") from None
    else:
        model = architecture.read(config)
    if any(part.get(key) for part in (config, any_model.text_part(config)) for key in QUANTISED):
        raise UsageError(
            "The planner cannot price quantised weights, since Adam cannot update them. Use the "
            "unquantised model's config."
        )
    return model, notes


def _priced(job: Job, plan: Plan) -> PricedPlan:
    parts = planning.step_parts(job, plan)
    return PricedPlan(plan, sum(parts.values()), planning.memory_bytes(job, plan), parts)


def _tuned(job: Job, plans: list[Plan]) -> list[PricedPlan]:
    priced = []
    for plan in (search.tuned(job, layout) for layout in plans if not layout.recompute):
        parts = step.step_parts(job, plan)
        priced.append(PricedPlan(plan, sum(parts.values()), memory.memory_bytes(job, plan), parts))
    return sorted(priced, key=lambda each: each.seconds)


def _assumed(
    job: Job, sequence_parallel: bool, context_parallel: bool, detailed: bool
) -> list[str]:
    lines = [
        f"{parameters.on_rank(job.model):,} parameters train on {job.batch:,} sequences of "
        f"{job.length:,} tokens a step, in 16 bits with Adam.",
        f"Each of {job.gpus:,} GPUs reaches {job.peak / 1e12:g} TFLOP/s, and has "
        f"{job.memory / GIB:g} GiB for tensors.",
        f"A machine has {job.gpus_in_a_machine} GPUs. Each sends {job.inside_gbs:g} GB/s inside "
        f"it, and {job.between_gbs:.3g} GB/s to other machines. A step of a ring waits "
        f"{planning.LATENCY_US:g} µs.",
    ]
    if detailed:
        lines += [
            "Unless a plan says otherwise, it has ZeRO stage 1, microbatches of one sequence, and "
            "1F1B. Gradients are in fp32, and are sent while a microbatch computes. Tensor "
            "all-reduces and sends between stages overlap with nothing.",
            "Norms, activations, RoPE and the loss are fused kernels. The host takes "
            f"{job.host_ms:g} ms to launch a layer's two passes.",
        ]
    else:
        lines += [
            "Every plan has ZeRO stage 1, microbatches of one sequence, and 1F1B.",
            "Only matmuls and attention take time to compute. A layer all-reduces twice in each "
            "pass, sends between stages are free, and no all-reduce overlaps with computing.",
        ]
    if job.model.sliding_layers and job.model.window < job.length:
        lines.append(f"Attention skips what a window of {job.model.window:,} tokens hides.")
    if sequence_parallel:
        lines.append("Sequence parallelism's extra all-gathers hide behind the backward matmuls.")
    if context_parallel:
        lines.append(
            "Context ranks take two chunks each, in the zigzag order, and pass keys and values "
            "round a ring. Only the part of a send that outlasts its block's attention takes time."
        )
    if job.model.experts:
        lines.append(
            f"A token uses {job.model.active_experts} of {job.model.experts} experts, and each "
            "expert gets as many tokens. No expert is cut, so two all-to-alls take the place of "
            f"the MLP's all-reduce, and overlap with nothing. Weights are read at "
            f"{job.memory_gbs:,.0f} GB/s."
        )
    return lines
