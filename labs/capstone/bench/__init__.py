"""SmolLM2's architecture with random weights: one token written, and one step of training."""

from labs.kit.measure.benchmarking import ATTENTION_CODE, Part, Run


def token_part(quick: bool) -> Run:
    from labs.capstone import decoding  # imports torch and transformers

    return decoding.run(quick)


def step_part(quick: bool) -> Run:
    from labs.capstone import training

    return training.run(quick)


PARTS = {
    "token": Part(
        token_part,
        needs=("torch", "transformers"),
        timed_code=("capstone/decoding.py",),
        book_platform="cpu",
    ),
    "step": Part(
        step_part,
        needs=("torch", "triton", "transformers"),
        timed_code=("capstone/solutions/documents.py", *ATTENTION_CODE),
    ),
}
