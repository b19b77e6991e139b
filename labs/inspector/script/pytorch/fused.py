"""Functions that a GPU does in one kernel, and a CPU in many. Each is counted as the GPU's."""

import functools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from labs.inspector.script.patching import replace
from labs.inspector.script.pytorch import (
    accesses,
    autocast,
    device_rules,
    flops,
    internals,
    limits,
    placement,
)
from labs.inspector.script.pytorch.arithmetic import HALVES
from labs.inspector.script.pytorch.call import Call
from labs.inspector.script.pytorch.dataflow import Reach
from labs.inspector.script.pytorch.operators import Operators
from labs.inspector.script.pytorch.placement import device_of, is_gpu, settle
from labs.roofline.traffic import _tensors

RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
MASKED_SCORES = (
    "Attention's flops include the scores that a mask hides, as PyTorch's FlopCounterMode counts "
    "them. A causal kernel skips nearly half."
)


@dataclass
class Kernel:
    name: str
    compute: Callable[..., Any]  # from the tensors to a tensor, or a tuple of them
    flops: int = 0
    backward_flops: int = 0
    saves_result: bool = True
    statistics: int = 0  # float32 numbers that the forward pass leaves for the backward
    reach: Reach = Reach.OTHER


class _AsOneKernel(torch.autograd.Function):
    """The CPU's own operators, and their graph, stay out of sight inside this."""

    @staticmethod
    def forward(ctx: Any, operators: Operators, kernel: Kernel, trains: bool, *inputs: Any) -> Any:
        device = next(filter(is_gpu, map(device_of, inputs)))
        assert device is not None
        with (
            placement.unwatched(),
            torch.set_grad_enabled(trains),
            torch.autocast("cpu", enabled=False),
            torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda x: x),
        ):
            ctx.inputs = [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]
            wide = [x.float() if x.dtype in HALVES else x for x in ctx.inputs]
            ctx.results = [x.to(inputs[0].dtype) for x in _tensors(kernel.compute(*wide))]
            results = tuple(x.detach().clone() for x in ctx.results)
            statistics = torch.empty(kernel.statistics * trains, dtype=torch.float32)
            for x in (*inputs, *results, statistics):
                settle(x, device)
            stores = accesses.whole([*results, statistics])
            operators.count(kernel.name, accesses.whole(inputs), stores, kernel.flops, kernel.reach)
        ctx.save_for_backward(*inputs, *results[: kernel.saves_result], statistics)
        ctx.counting = (operators, kernel, device)
        return results

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Any:
        operators, kernel, device = ctx.counting
        if torch.is_grad_enabled():
            operators.program.refuse(f"A second derivative of `{kernel.name}` is not covered.")
        saved = ctx.saved_tensors
        wanted = [x for x in ctx.inputs if x.requires_grad]
        with placement.unwatched(), torch.autocast("cpu", enabled=False):
            found = torch.autograd.grad(ctx.results, wanted, upstream, retain_graph=True)
            gradients = [x.clone() for x in found]
            for x in (*upstream, *gradients):
                settle(x, device)
            loads = accesses.whole([*upstream, *saved])
            stores = accesses.whole(gradients)
            name = f"{kernel.name}_backward"
            operators.count(name, loads, stores, kernel.backward_flops, Reach.OTHER)
        return (
            None,
            None,
            None,
            *(gradients.pop(0) if x.requires_grad else None for x in ctx.inputs),
        )


def install(stack: ExitStack, operators: Operators) -> None:
    native = internals.NativeFunctions
    functions: list[tuple[Any, str, Callable[..., Any]]] = [
        (functional, "scaled_dot_product_attention", _attention),
        (torch, "rms_norm", _rms_norm),
        (native, "dropout", _dropout),
        *((native, name, _recurrent) for name in RECURRENT),
        *((native, f"{name}_cell", _recurrent) for name in RECURRENT),
    ]
    for owner, name, on_gpu in functions:
        replace(stack, owner, **{name: _chooser(operators, getattr(owner, name), on_gpu)})
    # Its one operator would hide the products that a GPU launches inside it.
    stack.callback(torch.backends.mha.set_fastpath_enabled, True)
    torch.backends.mha.set_fastpath_enabled(False)


def _chooser(operators: Operators, real: Any, on_gpu: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def choose(*args: Any, **kwargs: Any) -> Any:
        tensors = list(_tensors([args, list(kwargs.values())]))
        is_plain = not any(internals.is_wrapper(type(x)) or x.is_nested for x in tensors)
        is_plain &= not internals.is_transforming() and placement.is_watched()
        if is_plain and any(is_gpu(device_of(x)) for x in tensors):
            return on_gpu(operators, real, *args, **kwargs)
        return real(*args, **kwargs)

    return choose


def _launch(operators: Operators, kernel: Kernel, inputs: Sequence[Tensor]) -> Any:
    device_rules.require_legal(Call(kernel.name, {"inputs": inputs}), is_pointwise=True)
    shapes = [x.shape for x in inputs[:2]]
    limits.require_few_flops(operators.program, kernel.name, kernel.flops, shapes)
    trains = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    return _AsOneKernel.apply(operators, kernel, trains, *inputs)


def _autocast(inputs: Sequence[Tensor], dtype: torch.dtype | None = None) -> list[Tensor]:
    if not torch.is_autocast_enabled("cuda"):
        return list(inputs)
    return autocast.cast(inputs, dtype or torch.get_autocast_dtype("cuda"))


def _attention(
    operators: Operators,
    real: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor:
    inputs = _autocast([x for x in (query, key, value, attn_mask) if x is not None])

    def compute(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Tensor:
        return real(query, key, value, mask, dropout_p, is_causal, **options)

    backends = torch.backends.cuda
    fuses = backends.flash_sdp_enabled() or backends.mem_efficient_sdp_enabled()
    fuses |= backends.cudnn_sdp_enabled()
    is_well_formed = len({x.dtype for x in inputs[:3]}) == 1 and query.ndim > 1
    if not fuses or query.dtype == torch.float64 or not is_well_formed:
        return compute(*inputs)

    def compute_by_any_means(*inputs: Tensor) -> Tensor:
        """The script may have chosen a back end that the CPU lacks."""
        from torch.nn.attention import SDPBackend, sdpa_kernel

        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
            return compute(*inputs)

    if is_causal or attn_mask is not None:
        operators.program.note(MASKED_SCORES)
    count = flops.attention(query, key, value)
    kernel = Kernel(
        "scaled_dot_product_attention",
        compute_by_any_means,
        flops=count,
        backward_flops=int(count * flops.ATTENTION_BACKWARD),
        statistics=query.shape[:-1].numel(),
    )
    return _launch(operators, kernel, inputs)[0]


def _rms_norm(
    operators: Operators,
    real: Any,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    inputs = _autocast([x for x in (input, weight) if x is not None], torch.float32)
    kernel = Kernel(
        "rms_norm",
        lambda x, weight=None: real(x, normalized_shape, weight, eps),
        saves_result=False,
        statistics=input.shape[: -len(normalized_shape)].numel(),
        reach=Reach.ROW,
    )
    return _launch(operators, kernel, inputs)[0]


def _dropout(operators: Operators, real: Any, x: Tensor, p: float, train: bool) -> Tensor:
    return torch.native_dropout(x, p, True)[0] if train and 0 < p < 1 else real(x, p, train)


def _recurrent(operators: Operators, real: Any, *args: Any) -> Any:
    """A whole LSTM, GRU or RNN, or one cell. Every token meets each matrix once."""
    given = [x for x in _tensors(args) if x.is_floating_point()]  # not a packed batch's sizes
    inputs = _autocast(given)
    if len({x.dtype for x in inputs}) > 1:
        return real(*args)  # which says what is wrong

    def compute(*tensors: Tensor) -> Any:
        stand_ins = dict(zip(map(id, given), tensors, strict=True))

        def swapped(x: Any) -> Any:
            return list(map(swapped, x)) if isinstance(x, list | tuple) else stand_ins.get(id(x), x)

        return real(*swapped(args))

    states = 2 if real.__name__.startswith("lstm") else 1
    weights = sum(x.numel() for x in given[1 + states :] if x.ndim == 2)
    count = 2 * args[0].shape[:-1].numel() * weights
    results = _launch(operators, Kernel(real.__name__, compute, count, 2 * count), inputs)
    return results if len(results) > 1 else results[0]
