"""The peak memory of real training steps, to set beside the chapter's model."""

from labs.kit.measure.benchmarking import Part, Run


def torch_part(quick: bool) -> Run:
    from labs.memory.bench import experiments  # imports torch

    return experiments.run(quick)


PARTS = {"torch": Part(torch_part, needs=("torch",), timed_code=("memory/bench/small_gpt.py",))}
