"""`attention` itself: what it accepts, and how it says no."""

import math
from numbers import Real

import torch
from torch.autograd import forward_ad

from labs.kernels.flash import operators
from labs.kernels.flash.masks import AXES, CompiledMask, compile_mask, parts_of

MAX_DIM = 256
_DTYPES = (torch.bfloat16, torch.float16, torch.float32)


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
    if torch.is_autocast_enabled(q.device.type):
        q, k, v = (each.to(torch.get_autocast_dtype(q.device.type)) for each in (q, k, v))
    _check_match(q, k, v)
    if not isinstance(causal, bool):
        raise TypeError(f"causal must be True or False, not {causal!r}")
    scale = _checked_scale(scale, q.shape[3])
    if mask is not None:
        mask = compile_mask(mask)
        _check_fit(mask, (q.shape[0], q.shape[2], q.shape[1], k.shape[1]), q.device)

    dtype = q.dtype
    if q.is_cpu:  # the interpreter gets bf16 wrong and is slow at fp16, and widening is exact
        q, k, v = q.float(), k.float(), v.float()
    if scale < 0:  # the kernels take the maximum first, and scale it afterwards
        q, scale = -q, -scale
    if scale < 1e-30:  # fp32 may round it to 0, and a hidden score would be −∞ × 0
        q, scale = q * scale, 1.0
    out, _lse = operators.attend(q, k, v, *parts_of(mask), causal, scale)
    return out.to(dtype)


def _check_tensors(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    for name, tensor in (("q", q), ("k", k), ("v", v)):
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
        if tensor.layout != torch.strided or tensor.is_nested:
            raise TypeError(f"{name} must be a dense tensor, not a sparse or nested one")
        if tensor.dtype not in _DTYPES:
            raise TypeError(f"{name} must be bfloat16, float16 or float32, not {tensor.dtype}")
        if tensor.ndim != 4:
            raise ValueError(f"{name} must be [batch, seq, heads, dim], not {list(tensor.shape)}")
        if forward_ad.unpack_dual(tensor).tangent is not None:  # an operator would drop it silently
            raise NotImplementedError("attention has no forward-mode derivative")
        if tensor.device != q.device:
            raise ValueError(
                f"devices must match, but q is on {q.device} and {name} is on {tensor.device}"
            )
    operators.check_device(q.device)


def _check_match(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    if not q.dtype == k.dtype == v.dtype:
        raise TypeError(f"dtypes must match, but q is {q.dtype}, k is {k.dtype} and v is {v.dtype}")
    if k.shape != v.shape:
        raise ValueError(f"k is {list(k.shape)} and v is {list(v.shape)}, but they must match")
    if q.shape[0] != k.shape[0] or q.shape[3] != k.shape[3]:
        raise ValueError(
            f"q is {list(q.shape)} and k is {list(k.shape)}, but as [batch, seq, heads, dim] "
            "they must have the same batch and dim"
        )
    if k.shape[2] == 0 or q.shape[2] % k.shape[2]:
        raise ValueError(
            f"q has {q.shape[2]} heads, which k's {k.shape[2]} must divide. The layout is "
            "[batch, seq, heads, dim]: from SDPA's, pass `x.transpose(1, 2)`."
        )
    if not 1 <= q.shape[3] <= MAX_DIM:
        raise ValueError(f"dim must be from 1 to {MAX_DIM}, not {q.shape[3]}")


def _checked_scale(scale: float | None, dim: int) -> float:
    if scale is None:
        return dim**-0.5
    if isinstance(scale, bool) or not isinstance(scale, Real):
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
