"""The bytes that an operator's kernel must load and store: each operand and result once.

These are the roofline lab's rules, extended to operators that touch only part of a tensor.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from labs.inspector.script.pytorch import internals
from labs.inspector.script.pytorch.call import Call
from labs.roofline.traffic import _NO_KERNEL, _OVERWRITES, _bytes, _tensors

NO_KERNEL = (*_NO_KERNEL, "unsafe_split", "_local_scalar_dense", "sym_", "is_", "_has_", "resize")
RANDOM_FILLS = ("normal_", "uniform_", "bernoulli_", "random_", "exponential_", "geometric_")
OVERWRITES = (*_OVERWRITES, *RANDOM_FILLS, "_foreach_copy_", "_foreach_zero_", "fill")
# Of their `self`, these want only the shape.
BACKWARD_BY_SHAPE = ("nll_loss", "max_pool", "avg_pool", "adaptive_", "_adaptive_", "reflection_")
# The argument that is picked from, and the one that picks.
GATHERS = {
    "embedding": ("weight", "indices"),
    "_embedding_bag": ("weight", "indices"),
    "_embedding_bag_forward_only": ("weight", "indices"),
    "index_select": ("self", "index"),
    "gather": ("self", "index"),
    "take": ("self", "index"),
    "index": ("self", "indices"),
    "_unsafe_index": ("self", "indices"),
    "nll_loss_forward": ("self", "target"),
    "nll_loss2d_forward": ("self", "target"),
}
SCATTERS = (
    *("index_put_", "_index_put_impl_", "index_add_", "index_copy_", "index_fill_"),
    *("index_reduce_", "scatter_", "scatter_add_", "scatter_reduce_", "put_"),
)


class Access(NamedTuple):
    tensor: Tensor
    bytes: int
    distinct_bytes: int


def launches_a_kernel(func: Any, call: Call) -> bool:
    changes_only_shape = func.is_view or torch.Tag.inplace_view in func.tags
    return not (changes_only_shape or call.name.startswith(NO_KERNEL))


def of(call: Call, result: Any) -> tuple[list[Access], list[Access]]:
    """The loads, and the stores."""
    unread = _unread(call)
    loads = whole(_tensors([x for name, x in call.arguments.items() if name not in unread]))
    stores = whole(_tensors([[call.get(name) for name in _written(call)], result]))
    if call.name in GATHERS:
        loads.append(_picked(call, GATHERS[call.name][0]))
    if call.name in SCATTERS:
        stores = [_picked(call, "self")]
        if "add" in call.name or "reduce" in call.name or call.get("accumulate"):
            loads += stores
    return loads, stores


def whole(tensors: Iterable[Tensor]) -> list[Access]:
    """`x * x` reads it once."""
    plain = (part for x in tensors for part in internals.parts(x))
    views = {(id(x.untyped_storage()), x.storage_offset(), x.shape, x.stride()): x for x in plain}
    return [Access(x, _distinct_bytes(x), _distinct_bytes(x)) for x in views.values()]


def least_bytes(accesses: list[Access]) -> int:
    """Views of one tensor may overlap, as `x[1:]` and `x[:-1]` do."""
    by_storage: dict[int, list[Access]] = {}
    for access in accesses:
        by_storage.setdefault(id(access.tensor.untyped_storage()), []).append(access)
    return sum(map(_union, by_storage.values()))


def _union(views: list[Access]) -> int:
    total = sum(view.distinct_bytes for view in views)
    size = views[0].tensor.element_size()
    is_whole = all(view.distinct_bytes == _distinct_bytes(view.tensor) for view in views)
    if len(views) == 1 or not is_whole or any(x.element_size() != size for x, *_ in views):
        return total
    touched = torch.zeros(views[0].tensor.untyped_storage().nbytes() // size, dtype=torch.bool)
    for x, *_ in views:
        touched.as_strided(x.shape, x.stride(), x.storage_offset()).fill_(True)
    return int(touched.count_nonzero()) * size


def _distinct_bytes(x: Tensor) -> int:
    if x.ndim == 0:  # it is in the GPU's memory, or it would have travelled with the launch
        return x.element_size()
    if 0 in x.stride() and x.numel():
        sides = [side if stride else 1 for side, stride in zip(x.shape, x.stride(), strict=True)]
        x = x.as_strided(sides, x.stride())
    return _bytes(x)


def _unread(call: Call) -> set[str]:
    name = call.name
    unread = set(call.outputs)
    wants_only_shape = name.endswith("_like") or name.startswith("new_")
    wants_only_shape |= "backward" in name and name.startswith(BACKWARD_BY_SHAPE)
    if wants_only_shape or name in OVERWRITES or name in SCATTERS or call.get("beta") == 0:
        unread.add("self")
    if name in GATHERS:
        unread.add(GATHERS[name][0])
    if name == "convolution_backward":  # each one's gradient needs only the other
        needs = zip(("weight", "input"), call["output_mask"], strict=False)
        unread.update(argument for argument, is_needed in needs if not is_needed)
    return unread


def _written(call: Call) -> list[str]:
    if call.name == "native_batch_norm" and call["training"]:  # its schema does not say so
        return ["running_mean", "running_var"]
    if call.name.startswith("_fused_") and call.get("grad_scale") is None:
        return [name for name in call.changed if name != "grads"]
    return list(call.changed)


def _picked(call: Call, argument: str) -> Access:
    """The part of a tensor that a gather or a scatter touches."""
    x = call[argument]
    index = call.get("index", call.get("indices", call.get("target")))
    if isinstance(index, list | tuple):
        picks, distinct, each = _advanced_picks(x, index)
    elif call.name.startswith(("gather", "scatter")):
        picks = index.numel()
        in_order = index.sort(call["dim"]).values if index.ndim else index.view(1)
        distinct = picks - int((in_order.diff(dim=call["dim"]) == 0).sum())
        each = 1
    elif call.name.startswith("nll_loss"):
        picks = distinct = int((index != call["ignore_index"]).sum())
        each = 1
    else:
        picks = index.numel()
        distinct = index.unique().numel()
        is_flat = call.name in ("take", "put_") or not x.numel() or not x.ndim
        each = 1 if is_flat else x.numel() // x.shape[call.get("dim", 0)]
    size = each * x.element_size()
    return Access(x, picks * size, min(distinct * size, _distinct_bytes(x)))


def _advanced_picks(x: Tensor, indices: Any) -> tuple[int, int, int]:
    """For `x[rows, :, mask]`: the picks, the different ones, and the elements in each."""
    columns: list[Tensor | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
        columns += index.nonzero().unbind(1) if is_mask else [index]
    flat = torch.zeros((), dtype=torch.int64, device="cpu")
    each = math.prod(x.shape[len(columns) :])
    for side, column in zip(x.shape, columns, strict=False):
        if column is None:
            each *= side
        elif side:
            flat = flat * side + column % side
    return flat.numel(), flat.unique().numel(), each
