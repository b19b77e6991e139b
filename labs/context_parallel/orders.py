"""Which tokens each rank holds, and which of a step's scores a causal mask leaves it."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from numbers import Integral
from typing import NamedTuple

ORDERS = ("plain", "striped", "zigzag")


class Block(NamedTuple):
    """The part of a step that has to be computed. Both slices count within a rank's tokens."""

    queries: slice
    keys: slice
    causal: bool  # if so it is square, and query i sees keys 0 to i


@dataclass(frozen=True)
class Layout:
    order: str
    runs: tuple[tuple[range, ...], ...]  # for each rank, the positions that it holds, ascending

    @property
    def ranks(self) -> int:
        return len(self.runs)

    @property
    def lengths(self) -> list[int]:
        return [self.tokens(rank) for rank in range(self.ranks)]

    def tokens(self, rank: int) -> int:
        return sum(map(len, self.runs[rank]))

    def positions(self, rank: int) -> list[int]:
        return [position for run in self.runs[rank] for position in run]

    def block(self, rank: int, source: int, causal: bool) -> Block | None:
        """What is left when `rank` holds the keys of `source`. None if the mask hides it all."""
        queries = slice(0, self.tokens(rank))
        keys = slice(0, self.tokens(source))
        if not causal or source == rank:
            return Block(queries, keys, causal)
        if self.order == "plain":
            return Block(queries, keys, causal=False) if source < rank else None
        if self.order == "striped":
            # A later rank's key i comes just after our query i, so the diagonal is hidden too.
            first = int(source > rank)
            block = Block(slice(first, queries.stop), slice(0, queries.stop - first), causal=True)
        elif source < rank:
            block = Block(queries, slice(0, len(self.runs[source][0])), causal=False)
        else:
            block = Block(slice(len(self.runs[rank][0]), queries.stop), keys, causal=False)
        return block if block.queries.start < block.queries.stop else None


def require_order(order: str) -> None:
    if order not in ORDERS:
        raise ValueError(f"order must be 'plain', 'striped' or 'zigzag', not {order!r}")


def require_ints(**numbers: object) -> None:
    for name, number in numbers.items():
        if isinstance(number, bool) or not isinstance(number, Integral):
            raise TypeError(f"{name} must be an int, not {type(number).__name__}")


def deal(order: str, length: int, ranks: int) -> Layout:
    """Where the length does not divide evenly, the first chunks or stripes have one token more."""
    require_order(order)
    require_ints(length=length, ranks=ranks)
    if not 1 <= ranks <= length:
        raise ValueError(f"{length} tokens cannot be dealt to {ranks} ranks: each needs a token")
    if order == "striped":
        return Layout(order, tuple((range(rank, length, ranks),) for rank in range(ranks)))
    if order == "plain":
        return end_to_end(_even_sizes(length, ranks))
    chunks = _chunks(_even_sizes(length, 2 * ranks))
    return Layout(order, tuple((chunks[rank], chunks[-1 - rank]) for rank in range(ranks)))


def end_to_end(lengths: list[int]) -> Layout:
    """The plain order, for shards of any lengths."""
    return Layout("plain", tuple((chunk,) for chunk in _chunks(lengths)))


def holding(order: str, lengths: list[int]) -> Layout:
    """The layout in which the ranks hold this many tokens each."""
    if min(lengths) < 1:
        raise ValueError(f"the ranks hold {lengths} tokens, but each needs a token")
    if order == "plain":
        return end_to_end(lengths)
    layout = deal(order, sum(lengths), len(lengths))
    if layout.lengths != lengths:
        raise ValueError(
            f"the ranks hold {lengths} tokens, but the {order} order gives them {layout.lengths}: "
            "cut the sequence with `shard`"
        )
    return layout


def _even_sizes(length: int, parts: int) -> list[int]:
    size, spare = divmod(length, parts)
    return [size + (part < spare) for part in range(parts)]


def _chunks(sizes: list[int]) -> list[range]:
    return [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
