"""The benchmark's masks on a device, in each form that some contender wants."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from labs import kernels
from labs.attention_masks.tiles import WINDOW, benchmark_batch
from labs.flash_attention.bench.contenders import Problem

Rule = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # of batch, head, query and key
STRUCTURED = ("documents", "window", "padding")


class Pattern:
    """The same name and sizes always give the same mask."""

    def __init__(self, name: str, problem: Problem) -> None:
        self.name = name
        self.problem = problem
        ids, lengths = benchmark_batch(problem.batch, problem.length)
        self.ids = torch.tensor(ids, dtype=torch.int32, device=problem.device)
        self.lengths = torch.tensor(lengths, dtype=torch.int32, device=problem.device)

    @cached_property
    def dense(self) -> Tensor:
        """A real byte for every entry of [batch, heads, queries, keys]: nothing is broadcast."""
        problem = self.problem
        shape = problem.batch, problem.heads, problem.length, problem.length
        mask = torch.empty(shape, dtype=torch.bool, device=problem.device)
        if self.name == "all-true":
            return mask.fill_(True)
        place = torch.arange(problem.length, device=problem.device)
        generator = torch.Generator(problem.device).manual_seed(0)
        for batch, entry in zip(torch.arange(problem.batch), mask, strict=True):
            if self.name == "random":
                entry.bernoulli_(0.5, generator=generator)
            else:
                entry.copy_(self.rule()(batch, batch, place[:, None], place))
        return mask

    def rule(self) -> Rule:
        """As arithmetic, which is also FlexAttention's `mask_mod`."""
        ids = self.ids
        lengths = self.lengths
        rules: dict[str, Rule] = {
            "documents": lambda b, h, query, key: (ids[b, query] == ids[b, key]) & (key <= query),
            "window": lambda b, h, query, key: (key <= query) & (query - key < WINDOW),
            "padding": lambda b, h, query, key: key < lengths[b],
        }
        return rules[self.name]

    def from_rule(self) -> kernels.CompiledMask:
        length = self.problem.length
        device = self.problem.device
        if self.name == "padding":
            return kernels.padding_mask(self.lengths, length)
        if self.name == "window":
            return kernels.window_mask(length, length, WINDOW - 1, device=device)
        return kernels.document_mask(self.ids) & kernels.causal_mask(length, length, device=device)

    def boundaries(self) -> tuple[Tensor, Tensor]:
        """Where each sequence's queries and keys start, with the batch laid end to end."""
        batch = self.problem.batch
        length = self.problem.length
        starts = torch.arange(batch + 1, dtype=torch.int32, device=self.ids.device) * length
        if self.name == "documents":
            first = self.ids.diff(prepend=self.ids[:, :1] - 1).flatten().nonzero()[:, 0]
            edges = torch.cat([first.int(), starts[-1:]])
            return edges, edges
        # The padding is a sequence of its own, with keys and no queries. So nothing is copied.
        queries = torch.stack([starts[:-1], starts[1:]], 1).flatten()
        keys = torch.stack([starts[:-1], starts[:-1] + self.lengths], 1).flatten()
        return torch.cat([queries, starts[-1:]]), torch.cat([keys, starts[-1:]])

    def visited_share(self, tile: int) -> float:
        """Of all tiles, those with any score that counts. The length is a multiple of `tile`."""
        tiles = self.problem.length // tile
        shares = [
            entry.unflatten(2, (tiles, tile))
            .unflatten(1, (tiles, tile))
            .any(4)
            .any(2)
            .float()
            .mean()
            for entry in self.dense
        ]
        return torch.stack(shares).mean().item()
