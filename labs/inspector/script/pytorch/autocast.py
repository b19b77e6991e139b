"""`torch.autocast("cuda")`, which PyTorch applies only to tensors that are really on a GPU.

The CPU's autocast is switched on in its place. The two agree about products. Where their rules
differ, the GPU's are registered over the CPU's.
"""

import functools
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from labs.inspector.script.patching import replace
from labs.inspector.script.pytorch.placement import device_of, is_gpu

LOWER_PRECISION = ["addmv", "addr", "mv"]
FLOAT32 = (
    *("acos", "asin", "cosh", "erfinv", "exp", "expm1", "log", "log10", "log2", "log1p"),
    *("reciprocal", "rsqrt", "sinh", "tan", "softplus", "pow.Tensor_Scalar"),
    *("pow.Tensor_Tensor", "pow.Scalar", "layer_norm", "native_layer_norm", "group_norm"),
    *("cosine_similarity", "nll_loss", "nll_loss2d", "dist", "pdist", "renorm", "logsumexp"),
    *("upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d", "upsample_linear1d"),
    *("upsample_bilinear2d", "upsample_bicubic2d", "upsample_trilinear3d"),
)
FLOAT32_RESULT = (
    *("softmax.int", "log_softmax.int", "cumprod", "cumsum", "sum", "sum.dim_IntList"),
    "linalg_vector_norm",
)
WIDEST = (
    *("addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "vdot", "index_put"),
    *("tensordot", "scatter_add"),
)

_enable = torch.set_autocast_enabled
_set_dtype = torch.set_autocast_dtype


def install(stack: ExitStack) -> None:
    replace(stack, torch, set_autocast_enabled=_enable_both, set_autocast_dtype=_set_both_dtypes)
    rules: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(LOWER_PRECISION, _in_lower_precision),
        **dict.fromkeys(FLOAT32, _in_float32),
        **dict.fromkeys(FLOAT32_RESULT, _with_float32_result),
        **dict.fromkeys(WIDEST, _in_the_widest),
        "binary_cross_entropy": _forbidden,
    }
    library = torch.library.Library("aten", "IMPL")
    stack.callback(lambda: library)  # its rules last for as long as it does
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that some replace the CPU's
        for name, rule in rules.items():
            packet, _, overload = name.partition(".")
            func = getattr(getattr(torch.ops.aten, packet), overload or "default")
            library.impl(func, functools.partial(_apply, rule, func), "AutocastCPU")


def _enable_both(*args: Any) -> None:
    _enable(*args)
    if args[0] == "cuda" or len(args) == 1:
        _enable("cpu", args[-1])


def _set_both_dtypes(device_type: str, dtype: torch.dtype) -> None:
    _set_dtype(device_type, dtype)
    if device_type == "cuda":
        _set_dtype("cpu", dtype)


def is_eligible(x: Any) -> bool:
    is_floating = isinstance(x, torch.Tensor) and x.is_floating_point()
    return is_floating and x.dtype != torch.float64 and is_gpu(device_of(x))


def cast(values: Any, dtype: torch.dtype) -> list[Any]:
    return [x.to(dtype) if is_eligible(x) else x for x in values]


def _apply(rule: Callable[..., Any], func: Any, *args: Any, **kwargs: Any) -> Any:
    _enable("cpu", False)
    try:
        if torch.is_autocast_enabled("cuda") and any(map(is_eligible, args)):
            return rule(func, *args, **kwargs)
        return func(*args, **kwargs)
    finally:
        _enable("cpu", True)


def _in_lower_precision(func: Any, *args: Any, **kwargs: Any) -> Any:
    return func(*cast(args, torch.get_autocast_dtype("cuda")), **kwargs)


def _in_float32(func: Any, *args: Any, **kwargs: Any) -> Any:
    return func(*cast(args, torch.float32), **kwargs)


def _with_float32_result(func: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("dtype") is None and not isinstance(args[-1], torch.dtype):
        kwargs["dtype"] = torch.float32
    return func(*args, **kwargs)


def _in_the_widest(func: Any, *args: Any, **kwargs: Any) -> Any:
    widest = functools.reduce(torch.promote_types, [x.dtype for x in args if is_eligible(x)])
    return func(*cast(args, widest), **kwargs)


def _forbidden(func: Any, *args: Any, **kwargs: Any) -> Any:
    raise RuntimeError(
        "A GPU's autocast forbids `binary_cross_entropy` and `BCELoss`, whose gradients overflow "
        "in 16 bits. Drop the sigmoid, and use `binary_cross_entropy_with_logits`."
    )
