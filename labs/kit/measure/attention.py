"""Race implementations of attention. Each one's values are checked before it is timed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from labs.kit.measure import methods
from labs.kit.measure.backend import Function, Inputs, MisleadingBenchmark
from labs.kit.measure.records import Series

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]  # all [batch, seq, heads, dim]
REFERENCE_ROWS = 1024  # at a time, so that a long sequence needs no whole score matrix
ALLOWED_ERROR = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 1e-5}


@dataclass(frozen=True)
class Problem:
    batch: int
    length: int
    heads: int
    kv_heads: int
    dim: int
    dtype: str = "float16"
    causal: bool = False
    device: str = "cuda"

    def normal(self, heads: int) -> Tensor:
        shape = self.batch, self.length, heads, self.dim
        return torch.randn(shape, dtype=getattr(torch, self.dtype), device=self.device)

    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.normal(self.heads), self.normal(self.kv_heads), self.normal(self.kv_heads)

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "device"}


@dataclass(frozen=True)
class Contender:
    attend: Attention
    mask: Tensor | None = None  # what it should be applying, as [batch, heads, queries, keys]


def race(
    experiment: str,
    contenders: Mapping[str, Contender],
    problem: Problem,
    rounds: int,
    calls: int,
    backward: bool,
    **settings: Any,
) -> Iterator[Series]:
    """One pass, in alternating rounds. The backward pass is timed alone, from a kept graph."""
    errors = {name: error_of(each, problem, backward) for name, each in contenders.items()}
    for name, error in errors.items():
        if not error < ALLOWED_ERROR[problem.dtype]:
            raise MisleadingBenchmark(f"{name} is wrong by {error:.2g} on {problem}, {settings}.")
    timed: dict[str, Function] = {name: each.attend for name, each in contenders.items()}
    make_inputs: Callable[[], Inputs] = problem.inputs
    if backward:
        inputs = [each.requires_grad_() for each in problem.inputs()]
        differentiate = partial(torch.autograd.grad, retain_graph=True)
        timed = {name: partial(differentiate, fn(*inputs), inputs) for name, fn in timed.items()}
        make_inputs = lambda: (problem.normal(problem.heads),)  # noqa: E731
    settings = problem.settings() | settings | {"backward": backward}
    for name, times in methods.alternating(timed, make_inputs, rounds, calls, "device").items():
        yield times.series(experiment, name, error=float(f"{errors[name]:.2g}"), **settings)


def error_of(contender: Contender, problem: Problem, backward: bool) -> float:
    """The largest relative error against float64, over the last entry's last group of heads."""
    inputs = [each.requires_grad_(backward) for each in problem.inputs()]
    d_out, group = problem.normal(problem.heads), problem.heads // problem.kv_heads
    results = [contender.attend(*inputs)]
    results += torch.autograd.grad(results[0], inputs, d_out) if backward else []

    def last(tensor: Tensor, heads: int) -> Tensor:
        return tensor.detach()[-1, :, -heads:].transpose(0, 1).double()

    exact = _by_definition(
        *map(last, [*inputs, d_out], (group, 1, 1, group)),
        None if contender.mask is None else contender.mask[-1, -group:],
        problem.causal,
    )
    pairs = zip(map(last, results, (group, group, 1, 1)), exact, strict=False)
    # A gradient can truly be 0, as when each query sees one key. Then the error is absolute.
    errors = [
        (got - want).norm() / (want.norm() if want.norm() > 1e-9 else want.numel() ** 0.5)
        for got, want in pairs
    ]
    return torch.stack(errors).max().item()


def _by_definition(
    q: Tensor, k: Tensor, v: Tensor, d_out: Tensor, mask: Tensor | None, causal: bool
) -> list[Tensor]:
    """The output, and the gradients of q, k and v. All are [heads, seq, dim]."""
    q, k, v = (each.requires_grad_() for each in (q, k, v))
    place, pieces = torch.arange(q.shape[1], device=q.device), []
    for top in range(0, q.shape[1], REFERENCE_ROWS):
        rows = slice(top, top + REFERENCE_ROWS)
        seen = (place <= place[rows, None]) | (not causal)
        seen = seen if mask is None else seen & mask[:, rows]
        sees_any = seen.any(-1, keepdim=True)
        scores = (q[:, rows] @ k.mT / q.shape[2] ** 0.5).masked_fill(~seen & sees_any, -torch.inf)
        piece = (scores.softmax(-1) * sees_any) @ v
        piece.backward(d_out[:, rows])
        pieces.append(piece.detach())
    return [torch.cat(pieces, 1), *(each.grad for each in (q, k, v) if each.grad is not None)]


def sdpa(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    """PyTorch's attention, in our layout. Before Ampere, its fused kernel has no grouped heads."""
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    if q.is_cuda and torch.cuda.get_device_capability()[0] < 8:
        k, v = (each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    grouped = q.shape[1] != k.shape[1]
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(q, k, v, mask, is_causal=causal, enable_gqa=grouped).transpose(1, 2)
