"""What this lab's harnesses return. The judges import it too, so it loads no framework."""

from typing import TypedDict

import numpy as np

from labs.kit.child.triton.observed import Bill


class Kernel(TypedDict):
    """One launch, of a Triton kernel or of one of PyTorch's operators."""

    name: str
    line: int | None  # of the learner's file
    is_triton: bool
    is_gemm: bool
    loaded: int  # bytes, but not of tensors so small that they stay in the cache
    stored: int
    busiest: int  # the most bytes that one of its programs moved; 0 for PyTorch's


class Run(Bill):
    results: dict[str, np.ndarray]
    kernels: list[Kernel]
    saved: int  # bytes held between the forward pass and the backward pass, the results apart
    peak_memory: int  # bytes, of the tensors that the code made


class GraphBreak(TypedDict):
    line: int | None
    reason: str  # Dynamo's own words


class Compiled(TypedDict):
    results: dict[str, np.ndarray]
    graphs: int  # that ran in one call
    breaks: list[GraphBreak]
    is_all_traced: bool  # whether every result came straight out of a graph


class Step(TypedDict):
    loss: float  # read as soon as it was returned
    loss_later: float  # the same tensor, read after the last step
    weight: np.ndarray
    captures: int
    replays: int
    launches: list[str]  # the operators that ran outside a graph


class Training(TypedDict):
    weight_before: np.ndarray  # once the step has been made, and before it is called
    is_weight_written: bool  # whether any operator changed it in place
    steps: list[Step]
