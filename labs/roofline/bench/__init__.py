"""This machine's two ceilings, and how near PyTorch's kernels come to them."""

from labs.kit.measure.benchmarking import Part, Run


def torch_part(quick: bool) -> Run:
    from labs.roofline.bench import experiments  # imports torch

    return experiments.run(quick)


PARTS = {
    "torch": Part(
        torch_part,
        needs=("torch",),
        timed_code=(
            "roofline/bench/decoder.py",
            "roofline/s*s/fusion.py",
            "roofline/s*s/launches.py",
        ),
    )
}
