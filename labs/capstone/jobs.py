"""What is to be trained on which cluster, and one way to share the work out."""

from dataclasses import dataclass, field

from labs.capstone.sizes import LLAMA_70B
from labs.kit.errors import require_amounts, require_counts
from labs.kit.quantities import GIB
from labs.memory import architecture
from labs.memory.architecture import Architecture

VALUE_BYTES = 2
# The fusion chapter's step with all four kernels, in which the GPU waits, over its 30 layers.
HOST_MS = 2.4


@dataclass(frozen=True)
class Job:
    """A model to train, and the cluster to train it on."""

    gpus: int = 512
    batch: int = 512  # sequences in one step, over the whole cluster
    length: int = 8192
    memory: float = 72 * GIB  # what tensors may take on a GPU, after a margin
    peak: float = 700e12  # operations a second that a large matmul really gets
    gpus_in_a_machine: int = 8
    inside_gbs: float = 450  # a GPU's link to those in its machine
    between_gbs: float = 50  # and its own link to the other machines
    model: Architecture = field(default=architecture.read(LLAMA_70B), repr=False)
    memory_gbs: float = 3350  # which limits an expert that gets few tokens
    host_ms: float = HOST_MS  # to launch a layer's two passes. Only the detailed model has a host.

    def __post_init__(self) -> None:
        require_counts(gpus=self.gpus, batch=self.batch, length=self.length)
        require_counts(gpus_in_a_machine=self.gpus_in_a_machine)
        require_amounts(memory=self.memory, peak=self.peak, memory_gbs=self.memory_gbs, zero=False)
        require_amounts(inside_gbs=self.inside_gbs, between_gbs=self.between_gbs, zero=False)
        require_amounts(host_ms=self.host_ms)


@dataclass(frozen=True)
class Plan:
    """Tensor ranks are neighbours, context ranks come next, then data ranks, and then stages."""

    data: int
    tensor: int
    pipeline: int
    recompute: bool = False
    sequence_parallel: bool = False
    context: int = 1  # ranks that share one sequence, in a ring
    expert: int = 1  # neighbouring GPUs of a stage that share its experts. They are no more GPUs.

    @property
    def gpus_in_a_stage(self) -> int:
        return self.data * self.context * self.tensor

    @property
    def passes(self) -> int:
        """A layer's arithmetic, in forward passes. The backward pass counts for two."""
        return 4 if self.recompute else 3

    @property
    def crossings(self) -> int:
        """How often a microbatch goes through a layer, in either direction."""
        return 3 if self.recompute else 2
