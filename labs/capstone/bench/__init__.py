"""SmolLM2's architecture with random weights: one token written, and one step of training."""

from labs.kit.measure.benchmarking import Part, Run


def token_part(quick: bool) -> Run:
    from labs.capstone.bench import decoding  # imports torch and transformers

    return decoding.run(quick)


def step_part(quick: bool) -> Run:
    from labs.capstone.bench import training

    return training.run(quick)


PARTS = {
    "token": Part(
        token_part,
        needs=("torch", "transformers"),
        timed_code=("capstone/bench/decoding.py",),
        book_platform="cpu",
    ),
    "step": Part(
        step_part,
        needs=("torch", "triton", "transformers"),
        timed_code=("capstone/solutions/documents.py",),
    ),
}
