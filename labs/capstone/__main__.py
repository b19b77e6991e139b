"""The quickest ways to train a model on a cluster. By default, the chapter's Llama 3 70B."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from labs.capstone import published, ranking
from labs.capstone.clusters import GPUS, find_gpu
from labs.capstone.planner import plan_training
from labs.capstone.sizes import LLAMA_70B
from labs.kit.errors import UsageError, require_amounts, run_command
from labs.kit.quantities import GIB

SHOWN = 8


def main(
    config: Annotated[Path | None, typer.Argument(help="A config.json, or its folder.")] = None,
    chip: Annotated[str, Option(help=f"One of {', '.join(GPUS)}.")] = "H100",
    gpus: int = 512,
    batch: Annotated[int, Option(help="Sequences in a step, on all GPUs together.")] = 512,
    length: Annotated[int | None, Option(help="Tokens in a sequence. By default, 8192.")] = None,
    sequence_parallel: Annotated[bool, Option(help="Tensor ranks share the tokens too.")] = True,
    context_parallel: Annotated[
        bool, Option(help="Ranks may share a sequence, in a ring.")
    ] = False,
    detailed: Annotated[
        bool, Option(help="Price a tuned trainer: interleaving, ZeRO, small kernels and the host.")
    ] = False,
    memory_gib: Annotated[float | None, Option(help="What tensors may take on a GPU.")] = None,
    tflops: Annotated[float | None, Option(help="What a large matmul really gets.")] = None,
    inside_gbs: Annotated[float | None, Option(help="A GPU's GB/s within its machine.")] = None,
    between_gbs: Annotated[float | None, Option(help="A GPU's GB/s to other machines.")] = None,
    gpus_in_a_machine: int | None = None,
    host_ms: Annotated[float | None, Option(help="To launch a layer, with --detailed.")] = None,
) -> None:
    """List the plans that fit, by their modelled time for a step.

    The last six options take the place of the chip's own figures. The last column is the share of
    a step for which the slowest stage computes.
    """
    own: dict[str, Any] = {
        "inside_gbs": inside_gbs,
        "between_gbs": between_gbs,
        "gpus_in_a_machine": gpus_in_a_machine,
        "host_ms": host_ms,
    }
    if host_ms is not None and not detailed:
        raise UsageError("Only the detailed model has a host, so --host-ms needs --detailed.")
    if memory_gib is not None:
        require_amounts(memory_gib=memory_gib, zero=False)
        own["memory"] = memory_gib * GIB
    if tflops is not None:
        require_amounts(tflops=tflops, zero=False)
        own["peak"] = tflops * 1e12
    gpu = replace(find_gpu(chip), **{name: each for name, each in own.items() if each is not None})
    plans = plan_training(
        config or LLAMA_70B, gpu, gpus, batch, length, sequence_parallel, context_parallel, detailed
    )

    print("Assumed:")
    for sentence in plans.assumed:
        print(textwrap.fill(sentence, 100, initial_indent="- ", subsequent_indent="  "))
    print(f"\nModelled: {len(plans.fitting)} of {plans.possible} plans fit.")
    names = [ranking.named(each.plan) for each in plans.fitting[:SHOWN]]
    width = max(48, *map(len, names))
    print(f"{'data × tensor × pipeline':<{width}}{'step':>9}{'memory':>11}{'computing':>11}")
    for name, each in zip(names, plans.fitting, strict=False):
        busy = each.parts["compute"] / each.seconds
        print(f"{name:<{width}}{each.seconds:>7.2f} s{each.memory / GIB:>7.1f} GiB{busy:>11.0%}")
    print(f"\n{published.summary(detailed)}\nSee: python -m {published.__name__}")
    if not detailed:
        print("That is the chapter's model. To plan a real run, add --detailed.")


if __name__ == "__main__":
    run_command(main)
