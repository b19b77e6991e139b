"""The two passes as autograd sees them, and as operators for `torch.compile` and other tracers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from labs.kernels.flash import packing, passes
from labs.kernels.launching import Tensors
from labs.kernels.torch_internals import needs_operator


def pack_mask(mask: Tensor) -> list[Tensor]:
    return pack_operator(mask) if needs_operator(mask) else passes.pack(mask)


def attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensors, causal: bool, scale: float) -> Tensor:
    if needs_operator(q, k, v):
        return forward_operator(q, k, v, *mask, causal, scale)[0]
    if torch.is_grad_enabled() and (q.requires_grad or k.requires_grad or v.requires_grad):
        return Attention.apply(q, k, v, mask, causal, scale)
    return passes.forward(q, k, v, mask, causal, scale)[0]


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, mask: Tensors, causal: bool, scale: float
    ) -> Tensor:
        outputs = passes.forward(q, k, v, mask, causal, scale)
        _remember(ctx, (q, k, v, *mask, causal, scale), outputs)
        return outputs[0]

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return *_gradients(ctx, d_out), None, None, None


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Sequence[Tensor]) -> None:
    q, k, v, *mask, ctx.causal, ctx.scale = inputs
    # A mask may have been made under inference mode, as in a validation pass, and then kept.
    mask = [part.clone() if part is not None and part.is_inference() else part for part in mask]
    ctx.save_for_backward(q, k, v, *output, *mask)


def _gradients(ctx: Any, d_out: Tensor) -> Sequence[Tensor]:
    saved = ctx.saved_tensors
    # Gradients are enabled here only for a second derivative, which the operator refuses.
    if torch.is_grad_enabled() or needs_operator(d_out, *saved[:3]):
        return backward_operator(*saved[:5], d_out, *saved[5:], ctx.causal, ctx.scale)
    return passes.backward(saved, d_out, ctx.causal, ctx.scale)


def _contiguous(*tensors: Tensor | None) -> Tensors:
    """A compiler may lay out what it passes to an operator in any way."""
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


@torch.library.custom_op("predict_then_measure::pack_mask", mutates_args=())
def pack_operator(mask: Tensor) -> list[Tensor]:
    return passes.pack(mask)


@torch.library.custom_op("predict_then_measure::attention", mutates_args=())
def forward_operator(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_spans: Tensor | None,
    query_bits: Tensor | None,
    query_lists: Tensor | None,
    key_spans: Tensor | None,
    key_bits: Tensor | None,
    key_lists: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp. An operator takes only tensors, so a mask comes in parts."""
    mask = query_spans, query_bits, query_lists, key_spans, key_bits, key_lists
    out, lse = passes.forward(q, k, v, _contiguous(*mask), causal, scale)
    return out, lse


@torch.library.custom_op("predict_then_measure::attention_backward", mutates_args=())
def backward_operator(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    d_out: Tensor,
    query_spans: Tensor | None,
    query_bits: Tensor | None,
    query_lists: Tensor | None,
    key_spans: Tensor | None,
    key_bits: Tensor | None,
    key_lists: Tensor | None,
    causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor, Tensor]:
    mask = query_spans, query_bits, query_lists, key_spans, key_bits, key_lists
    d_q, d_k, d_v = passes.backward((q, k, v, out, *_contiguous(lse, *mask)), d_out, causal, scale)
    return d_q, d_k, d_v


def _empty_gradients(q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return q.new_empty(q.shape), k.new_empty(k.shape), v.new_empty(v.shape)


def _prepare_operator(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _remember(ctx, inputs, output)
    ctx.mark_non_differentiable(output[1])


def _differentiate_operator(ctx: Any, d_out: Tensor, _d_lse: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(ctx, d_out), *[None] * 8  # for the mask's parts, `causal` and `scale`


def _refuse_second_derivative(*_: Any) -> None:
    raise NotImplementedError("attention has no second derivative")


pack_operator.register_fake(packing.empty_results)
forward_operator.register_fake(passes.empty_outputs)
backward_operator.register_fake(_empty_gradients)
forward_operator.register_autograd(_differentiate_operator, setup_context=_prepare_operator)
backward_operator.register_autograd(_refuse_second_derivative)
