"""Run PyTorch that was written for a GPU on the CPU, and count what the GPU would have done."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from labs.inspector.script.program import Program
from labs.inspector.script.pytorch import autocast, compilers, cuda_api, fused, graphs, tensors
from labs.inspector.script.pytorch.operators import Operators

NO_GPU_ASKED_FOR = "The script never asks for a GPU, so every operator is counted as if on one."
ALL_ON_THE_HOST = (
    "Operators on the host are not counted, and the script put no tensor on the GPU. "
    '`torch.set_default_device("cuda")` would put them all there.'
)


@contextmanager
def watching(program: Program) -> Iterator[None]:
    operators = Operators(program)
    with ExitStack() as stack:
        tensors.install(stack)
        cuda_api.install(stack, program)
        autocast.install(stack)
        compilers.install(stack, program)
        fused.install(stack, operators)
        graphs.install(stack, operators)
        operators.install(stack)
        try:
            yield
        finally:
            program.findings.fusions += operators.dataflow.fusions()
            if operators.counts_the_host and program.findings.launches:
                program.note(NO_GPU_ASKED_FOR)
            elif operators.ran_on_host and not program.findings.launches:
                program.note(ALL_ON_THE_HOST)
