"""`attention` itself: what it accepts, and how it says no."""

import math
from numbers import Real

import torch

from labs.kernels.arguments import autocast, check_floats
from labs.kernels.flash import operators
from labs.kernels.flash.masks import AXES, CompiledMask, compile_mask, parts_of

MAX_DIM = 256


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | CompiledMask | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> torch.Tensor:
    """Return softmax(q kᵀ · scale) v, without ever holding the scores.

    `q` is [batch, queries, heads, dim], and so is the result. `k` and `v` are [batch, keys,
    kv_heads, dim], where kv_heads divides heads. `mask` is a compiled mask, or a bool tensor that
    broadcasts to [batch, heads, queries, keys] with True meaning attend. `causal` also hides each
    query's later keys, with the last query at the last key. A query that sees no key gets zeros.
    `scale` is 1 / √dim by default.
    """
    _check_tensors(q, k, v)
    q, k, v = autocast(q, k, v)
    _check_match(q, k, v)
    if not isinstance(causal, bool):
        raise TypeError(f"causal must be True or False, not {causal!r}")
    batch, queries, heads, dim = q.shape
    scale = _checked_scale(scale, dim)
    if mask is not None:
        mask = compile_mask(mask)
        _check_fit(mask, (batch, heads, queries, k.shape[1]), q.device)

    dtype = q.dtype
    if q.is_cpu:  # the interpreter gets bf16 wrong and is slow at fp16, and widening is exact
        q, k, v = q.float(), k.float(), v.float()
    if scale < 0:  # the kernels take the maximum first, and scale it afterwards
        q, scale = -q, -scale
    if scale < 1e-30:  # fp32 may round it to 0, and a hidden score would be −∞ × 0
        q, scale = q * scale, 1.0
    out = operators.attend(q, k, v, parts_of(mask), causal, scale)
    return out.to(dtype) if q.is_cpu else out


def _check_tensors(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    tensors = {"q": q, "k": k, "v": v}
    check_floats("attention", tensors)
    for name, tensor in tensors.items():
        if tensor.ndim != 4:
            raise ValueError(f"{name} must be [batch, seq, heads, dim], not {list(tensor.shape)}")


def _check_match(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    if not q.dtype == k.dtype == v.dtype:
        raise TypeError(f"dtypes must match, but q is {q.dtype}, k is {k.dtype} and v is {v.dtype}")
    if k.shape != v.shape:
        raise ValueError(f"k is {list(k.shape)} and v is {list(v.shape)}, but they must match")
    batch, _, heads, dim = q.shape
    kv_batch, _, kv_heads, kv_dim = k.shape
    if batch != kv_batch or dim != kv_dim:
        raise ValueError(
            f"q is {list(q.shape)} and k is {list(k.shape)}, but as [batch, seq, heads, dim] "
            "they must have the same batch and dim"
        )
    if kv_heads == 0 or heads % kv_heads:
        raise ValueError(
            f"q has {heads} heads, which k's {kv_heads} must divide. The layout is "
            "[batch, seq, heads, dim]: from SDPA's, pass `x.transpose(1, 2)`."
        )
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"dim must be from 1 to {MAX_DIM}, not {dim}")


def _checked_scale(scale: float | None, dim: int) -> float:
    if scale is None:
        return dim**-0.5
    if isinstance(scale, bool) or not isinstance(scale, float | Real):
        raise TypeError(f"scale must be a number or None, not {type(scale).__name__}")
    if not -math.inf < scale < math.inf:
        raise ValueError(f"scale must be finite, not {scale}")
    return float(scale)


def _check_fit(mask: CompiledMask, needed: tuple[int, ...], device: torch.device) -> None:
    if mask.device != device:
        raise ValueError(f"q is on {device}, but the mask is on {mask.device}: use `mask.to(...)`")
    for axis, has, needs in zip(AXES, mask.shape, needed, strict=True):
        if has is not None and has != needs:
            advice = ""
            if mask.shape == (None, None, needed[0], needed[3]):
                advice = ". For a [batch, keys] mask, pass `mask[:, None, None, :]`."
            elif axis in ("heads", "queries") and mask.shape[2] == needed[1]:
                advice = ". q is [batch, seq, heads, dim]: from SDPA's, pass `x.transpose(1, 2)`."
            raise ValueError(
                f"the mask is for {axis}={has}, but this call has {axis}={needs}: "
                f"[batch, heads, queries, keys] is {list(needed)}{advice}"
            )
