"""The chapter's kernels and `labs.kernels.matmul`, each beside cuBLAS in alternating rounds."""

from labs.kit.measure.benchmarking import Part, Run


def triton_part(quick: bool) -> Run:
    from labs.triton_matmul.bench import experiments  # imports torch and Triton

    return experiments.run(quick)


PARTS = {
    "triton": Part(
        triton_part,
        needs=("torch", "triton"),
        timed_code=("triton_matmul/solutions/*.py",),
    )
}
