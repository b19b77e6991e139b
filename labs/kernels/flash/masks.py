"""Compiled masks: from a bool tensor, or straight from a rule, with no matrix at all."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import torch

from labs.kernels.arguments import check_device
from labs.kernels.flash import operators

AXES = ("batch", "heads", "queries", "keys")
_NO_END = 2**31 - 1
Shape = tuple[int | None, ...]
Device = torch.device | str | int | None


class View(NamedTuple):
    """A mask as its rows see it. They are the queries in one view, and the keys in the other.

    Each part is int32 and starts with [batch, heads]. Any of those two, and the rows, may be 1.
    """

    # [..., rows, 2]: the first column that a row sees, and the one after its last.
    spans: torch.Tensor | None = None
    # [..., tiles across, rows, 4]: a row's 128 bits in each tile, as bits.py orders them.
    # They are written only for partial tiles, and read only there.
    bits: torch.Tensor | None = None
    # [..., bands, 0, :]: a band's tiles: 2 × place + 1 if partial, and 2 × place if full.
    # [..., bands, 1, :]: how many of those entries lie to the left of each place.
    lists: torch.Tensor | None = None


@dataclass(frozen=True, eq=False, repr=False)
class CompiledMask:
    """A mask that is ready for `attention`, in any number of layers and in both passes.

    `shape` is [batch, heads, queries, keys], with None for an axis that fits any size.
    `a & b` lets through what both do.
    """

    shape: Shape
    device: torch.device
    _by_query: View
    _by_key: View

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "CompiledMask":
        if isinstance(device, torch.dtype):
            raise TypeError("a compiled mask has no dtype: `to` takes a device")
        # Both views may share a part, which is then moved once.
        parts = {id(part): part for part in parts_of(self) if part is not None}
        moved = {key: part.to(device, non_blocking=non_blocking) for key, part in parts.items()}
        views = (
            View(*(moved.get(id(part)) for part in view)) for view in (self._by_query, self._by_key)
        )
        return CompiledMask(self.shape, torch.empty(0, device=device).device, *views)

    def __and__(self, other: "CompiledMask") -> "CompiledMask":
        if not isinstance(other, CompiledMask):
            raise TypeError(
                "`&` takes two compiled masks: pass a bool tensor to compile_mask first"
            )
        if self.device != other.device:
            raise ValueError(f"one mask is on {self.device} and the other on {other.device}")
        for axis, mine, theirs in zip(AXES, self.shape, other.shape, strict=True):
            if mine is not None and theirs is not None and mine != theirs:
                raise ValueError(f"one mask has {axis}={mine} and the other {axis}={theirs}")
        sizes = zip(self.shape, other.shape, strict=True)
        shape = tuple(theirs if mine is None else mine for mine, theirs in sizes)
        views = _both(self._by_query, other._by_query), _both(self._by_key, other._by_key)
        return CompiledMask(shape, self.device, *views)

    __rand__ = __and__

    def __repr__(self) -> str:
        sizes = zip(AXES, self.shape, strict=True)
        named = ", ".join(f"{axis}={'any' if size is None else size}" for axis, size in sizes)
        return f"CompiledMask({named}, device={self.device})"


def parts_of(mask: CompiledMask | None) -> list[torch.Tensor | None]:
    return [*View(), *View()] if mask is None else [*mask._by_query, *mask._by_key]


def _both(one: View, other: View) -> View:
    if one.bits is not None and other.bits is not None:
        raise ValueError("both masks hold bits: combine the bool tensors, then call compile_mask")
    spans = other.spans if one.spans is None else one.spans
    if one.spans is not None and other.spans is not None:
        first = torch.maximum(one.spans[..., 0], other.spans[..., 0])
        spans = torch.stack([first, torch.minimum(one.spans[..., 1], other.spans[..., 1])], -1)
        spans = spans.contiguous()
    packed = other if one.bits is None else one
    return View(spans, packed.bits, packed.lists)


def compile_mask(mask: torch.Tensor | CompiledMask) -> CompiledMask:
    """Pack a bool mask to bits, and sort its tiles into empty, partial and full.

    `mask` broadcasts to [batch, heads, queries, keys], and True means attend. It is read once, now:
    later changes to it are not seen. An axis that broadcasts is never expanded.
    """
    if isinstance(mask, CompiledMask):
        return mask
    _check_bool(mask)
    mask = mask[(None,) * (4 - mask.ndim)]
    shape = tuple(None if size == 1 else size for size in mask.shape)
    mask = mask[tuple(slice(1) if stride == 0 else slice(None) for stride in mask.stride())]
    query_bits, query_lists, key_bits, key_lists = operators.pack_mask(mask)
    by_query, by_key = View(None, query_bits, query_lists), View(None, key_bits, key_lists)
    # A row whose columns are all alike sees everything or nothing, however many there are.
    if mask.shape[3] == 1:
        by_query = _all_or_nothing(mask[:, :, :, 0])
    if mask.shape[2] == 1:
        by_key = _all_or_nothing(mask[:, :, 0, :])
    return CompiledMask(shape, mask.device, by_query, by_key)


def _check_bool(mask: torch.Tensor) -> None:
    if not isinstance(mask, torch.Tensor):
        raise TypeError(f"mask must be a bool tensor or a compiled mask, not {type(mask).__name__}")
    if mask.is_floating_point():
        raise TypeError(
            f"mask must be bool, with True meaning attend, not {mask.dtype}. If it is an additive "
            "mask of 0 and -inf, convert it with `mask = mask == 0`; if it holds 1 for attend, "
            "with `mask = mask.bool()`. A bias on the scores is not supported."
        )
    if mask.dtype != torch.bool:
        raise TypeError(
            f"mask must be bool, not {mask.dtype}. If 1 means attend, use `mask = mask.bool()`."
        )
    if mask.layout != torch.strided or mask.is_nested:
        raise TypeError("mask must be a dense tensor, not a sparse or nested one")
    if mask.ndim > 4:
        raise ValueError(
            f"mask must broadcast to [batch, heads, queries, keys], but is {list(mask.shape)}"
        )
    check_device(mask)


def window_mask(
    queries: int, keys: int, left: int | None, right: int | None = 0, *, device: Device = None
) -> CompiledMask:
    """Each query sees its own key, `left` keys before it and `right` after it. None is no limit.

    The last query's own key is the last key. So `left=255` is a causal window of 256.
    """
    _check_counts(queries=queries, keys=keys)
    everything = queries + keys
    left, right = (everything if side is None else side for side in (left, right))
    _check_counts(left=left, right=right)
    left, right = min(left, everything), min(right, everything)
    own_key = torch.arange(queries, device=device) + keys - queries
    own_query = torch.arange(keys, device=device) + queries - keys
    by_query = _spans(own_key - left, own_key + right + 1)
    by_key = _spans(own_query - right, own_query + left + 1)
    return CompiledMask((None, None, queries, keys), own_key.device, by_query, by_key)


def causal_mask(queries: int, keys: int, *, device: Device = None) -> CompiledMask:
    """The same as `causal=True`, for code that passes masks around."""
    return window_mask(queries, keys, None, 0, device=device)


def document_mask(ids: torch.Tensor) -> CompiledMask:
    """Each token sees its own document, which is a run of equal `ids`: [batch, seq] or [seq].

    It sees the whole of it, so add `causal=True` for a decoder.
    """
    _check_integers("ids", ids, "[batch, seq] or [seq]", (1, 2))
    ids = torch.atleast_2d(ids)
    starts_here = torch.ones_like(ids, dtype=torch.bool, memory_format=torch.contiguous_format)
    starts_here[:, 1:] = ids[:, 1:] != ids[:, :-1]
    run = starts_here.cumsum(1)
    first, stop = torch.searchsorted(run, run), torch.searchsorted(run, run, right=True)
    view, (batch, length) = _spans(first[:, None], stop[:, None]), ids.shape
    shape = (None if batch == 1 else batch, None, length, length)
    return CompiledMask(shape, ids.device, view, view)


def padding_mask(lengths: torch.Tensor, keys: int) -> CompiledMask:
    """Every query of batch entry b sees the first `lengths[b]` of the keys."""
    _check_integers("lengths", lengths, "[batch]", (1,))
    _check_counts(keys=keys)
    stop = lengths.long()[:, None, None]
    by_key = _all_or_nothing(torch.arange(keys, device=lengths.device) < stop)
    shape = (None if len(lengths) == 1 else len(lengths), None, None, keys)
    return CompiledMask(shape, lengths.device, _spans(torch.zeros_like(stop), stop), by_key)


def _spans(first: torch.Tensor, stop: torch.Tensor) -> View:
    spans = torch.stack([first, stop], -1).clamp(0, _NO_END).int().contiguous()
    return View(spans[(None,) * (4 - spans.ndim)])


def _all_or_nothing(sees: torch.Tensor) -> View:
    stop = torch.where(sees, _NO_END, 0)
    return _spans(torch.zeros_like(stop), stop)


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, Integral | torch.SymInt):
            raise TypeError(f"{name} must be an int, not {type(count).__name__}")
        if count < 0:
            advice = ": for no limit, pass None" if name in ("left", "right") else ""
            raise ValueError(f"{name} must be 0 or more, not {count}{advice}")


def _check_integers(name: str, tensor: torch.Tensor, form: str, ndims: tuple[int, ...]) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a tensor of integers, not {type(tensor).__name__}")
    if tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool:
        raise TypeError(f"{name} must be a tensor of integers, not of {tensor.dtype}")
    if tensor.ndim not in ndims:
        raise ValueError(f"{name} must be {form}, not {list(tensor.shape)}")
