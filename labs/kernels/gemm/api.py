"""`matmul` itself: its argument checks and its gradients."""

from typing import Any, Literal

import torch

from labs.kernels.arguments import autocast, check_floats
from labs.kernels.gemm import paths
from labs.kernels.torch_internals import needs_operator


def matmul(
    a: torch.Tensor,
    b: torch.Tensor,
    *,
    bias: torch.Tensor | None = None,
    activation: Literal["gelu"] | None = None,
) -> torch.Tensor:
    """Return `activation(a @ b + bias)` as a new contiguous tensor, computed by a Triton kernel.

    `a` is [m, k], `b` is [k, n] and `bias` is [n], with any strides. They share one device (an
    NVIDIA GPU, or the CPU through Triton's slow interpreter) and one dtype: bfloat16, float16 or
    float32. Sums are kept in float32, and float32 operands are never rounded to TF32. "gelu" is
    the erf form, `torch.nn.functional.gelu`'s default. Gradients flow to all three tensors. Under
    `torch.autocast`, all three are first cast to its dtype.
    """
    check_floats("matmul", {"a": a, "b": b} if bias is None else {"a": a, "b": b, "bias": bias})
    a, b, bias = autocast(a, b, bias)
    _check_dtypes(a, b, bias)
    _check_shapes(a, b, bias)
    if activation not in (None, "gelu"):
        raise ValueError(f"activation must be None or 'gelu', not {activation!r}")
    gelu = activation is not None

    is_traced = needs_operator(a, b, bias)
    is_trained = a.requires_grad or b.requires_grad or (bias is not None and bias.requires_grad)
    if not (is_trained and torch.is_grad_enabled()):
        return (operator if is_traced else paths.multiply)(a, b, bias, gelu)
    # GELU's gradient needs its input, which the fused kernel never writes to memory.
    linear = operator(a, b, bias, False) if is_traced else Linear.apply(a, b, bias, False)
    return torch.nn.functional.gelu(linear) if gelu else linear


def _check_dtypes(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None) -> None:
    for name, tensor in (("b", b), ("bias", bias)):
        if tensor is not None and tensor.dtype != a.dtype:
            raise TypeError(f"dtypes must match, but a is {a.dtype} and {name} is {tensor.dtype}")


def _check_shapes(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None) -> None:
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise ValueError(
            f"a must be [m, k] and b must be [k, n], but a is {list(a.shape)} "
            f"and b is {list(b.shape)}"
        )
    if bias is not None and bias.shape != (b.shape[1],):
        raise ValueError(
            f"bias must be [{b.shape[1]}], one value for each column of b, not {list(bias.shape)}"
        )


class Linear(torch.autograd.Function):
    """a @ b + bias. Its gradients are two more products, of transposed views."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> torch.Tensor:
        output = paths.multiply(*inputs)
        _remember(ctx, inputs, output)
        return output

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if ctx.gelu:  # only a graph that was traced without gradients comes here
            raise NotImplementedError("matmul's fused GELU has no gradient: trace it with one")
        a, b = ctx.saved_tensors
        needs_a, needs_b, needs_bias, _ = ctx.needs_input_grad
        return (
            matmul(grad, b.T) if needs_a else None,
            matmul(a.T, grad) if needs_b else None,
            grad.sum(0) if needs_bias else None,
            None,
        )


def _remember(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
    a, b, _bias, ctx.gelu = inputs
    ctx.save_for_backward(a, b)


def _empty_product(a: torch.Tensor, b: torch.Tensor, *_: Any) -> torch.Tensor:
    return a.new_empty((a.shape[0], b.shape[1]))


operator = torch.library.custom_op("predict_then_measure::matmul", paths.multiply, mutates_args=())
operator.register_fake(_empty_product)
operator.register_autograd(Linear.backward, setup_context=_remember)
