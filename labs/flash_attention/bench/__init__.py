"""Three lines of PyTorch, the chapter's kernel, the tuned one and SDPA, as the length grows."""

from labs.kit.measure.benchmarking import Part, Run


def triton_part(quick: bool) -> Run:
    from labs.flash_attention.bench import experiments  # imports torch and Triton

    return experiments.run(quick)


PARTS = {
    "triton": Part(
        triton_part,
        needs=("torch", "triton"),
        timed_code=("flash_attention/solutions/grouped_heads.py",),
    )
}
