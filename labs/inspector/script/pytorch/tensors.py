"""Make tensors on the GPU, move them to and from it, and answer for where they are."""

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from labs.inspector.script.patching import replace
from labs.inspector.script.pytorch import internals, placement
from labs.inspector.script.pytorch.placement import HOST, device_of, is_gpu, label_of, settle
from labs.roofline.traffic import _tensors

FROM_DATA = ("tensor", "as_tensor", "asarray")
LIKE = ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
NEW = ("new", "new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full", "new_tensor")
TYPED = {
    "FloatTensor": torch.float32,
    "DoubleTensor": torch.float64,
    "HalfTensor": torch.float16,
    "BFloat16Tensor": torch.bfloat16,
    "LongTensor": torch.int64,
    "IntTensor": torch.int32,
    "ByteTensor": torch.uint8,
    "BoolTensor": torch.bool,
}

_to: Any = Tensor.to
_type = Tensor.type
_numpy = Tensor.numpy
_data_ptr = Tensor.data_ptr


def install(stack: ExitStack) -> None:
    for real in internals.factories():
        for module in (torch, torch.fft, torch.nested):
            if getattr(module, name := real.__name__.removeprefix("fft_"), None) is real:
                replace(stack, module, **{name: _factory(getattr(module, name))})
    for name in (*(f"{kind}_like" for kind in LIKE), "normal"):
        replace(stack, torch, **{name: _factory(getattr(torch, name), follows_input=True)})
    replace(stack, Tensor, **{name: _factory(getattr(Tensor, name), True) for name in NEW})
    replace(stack, torch, from_numpy=_giving_host_tensors(torch.from_numpy))
    loader: Any = internals.batches_of_a_loader()
    replace(stack, loader, __next__=_giving_host_tensors(loader.__next__))
    replace(stack, torch.cuda, **{name: _typed(name) for name in TYPED})
    replace(
        stack,
        Tensor,
        device=property(where),
        is_cuda=property(lambda x: where(x).type == "cuda"),
        is_cpu=property(lambda x: where(x).type == "cpu"),
        get_device=lambda x: where(x).index if is_gpu(where(x)) else -1,
        to=to,
        cuda=cuda,
        cpu=lambda x, **options: to(x, HOST, **options),
        type=type_,
        type_as=lambda x, other: to(x, other),
        numpy=numpy,
        data_ptr=data_ptr,
        pin_memory=pin_memory,
        is_pinned=lambda x, device=None: label_of(x).is_pinned,
        record_stream=lambda x, stream: None,
    )
    replace(stack, torch.nn.Module, to=_taking_a_gpus_number(torch.nn.Module.to))
    internals.keep_wrappers_on_the_cpu(stack)
    _remember_devices_in_checkpoints(stack)


def _taking_a_gpus_number(real: Callable[..., Any]) -> Callable[..., Any]:
    def module_to(module: Any, *args: Any, **kwargs: Any) -> Any:
        args = tuple(placement.resolve(each) if type(each) is int else each for each in args)
        if type(kwargs.get("device")) is int:
            kwargs["device"] = placement.resolve(kwargs["device"])
        return real(module, *args, **kwargs)

    return module_to


def where(x: Tensor) -> torch.device:
    if placement.thread.is_unwatched or internals.is_tracing():
        return internals.real_device(x)
    return device_of(x) or HOST


def _factory(real: Callable[..., Any], follows_input: bool = False) -> Callable[..., Any]:
    name = real.__name__

    @functools.wraps(real)
    def make(*args: Any, **kwargs: Any) -> Any:
        is_pinned = kwargs.pop("pin_memory", False)
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
        inherits = given and (follows_input or name in FROM_DATA or "sparse" in name)
        device = kwargs.get("device")
        if device is None and (name in FROM_DATA or not follows_input):
            device = internals.default_device()
        if device is None and (inherits or "out" in kwargs):
            device = device_of(given[-1 if "out" in kwargs else 0])
            if device is None:
                return real(*args, **kwargs)
        device = placement.resolve(HOST if device is None else device)
        if device.type not in ("cpu", "cuda"):
            return real(*args, **kwargs)
        if kwargs.get("device") is not None or not follows_input:
            kwargs["device"] = HOST
        if not placement.is_watched() and not is_gpu(device):
            return real(*args, **kwargs)
        if name in FROM_DATA and not (given and device_of(given[0]) == device):
            with placement.unwatched():  # it comes from the host, by a copy and not by a kernel
                made = real(*args, **kwargs)
            if name != "tensor" and (given or is_gpu(device)):
                return move(made, device)
        else:
            with placement.making_on(device):
                made = real(*args, **kwargs)
        settle(made, device)
        label_of(made).is_pinned |= bool(is_pinned)
        return made

    return make


def _giving_host_tensors(real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def give(*args: Any) -> Any:
        result = real(*args)
        for x in _tensors(list(result.values()) if isinstance(result, dict) else result):
            settle(x, HOST)
        return result

    return give


def to(x: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
    if "other" in kwargs:
        args = (kwargs.pop("other"), *args)
    if args and isinstance(args[0], Tensor):
        args = (where(args[0]), args[0].dtype, *args[1:])
    if args and type(args[0]) is int:
        args = (placement.resolve(args[0]), *args[1:])
    if type(kwargs.get("device")) is int:
        kwargs["device"] = placement.resolve(kwargs["device"])
    if [type(each) for each in args[-2:]] == [bool, bool]:
        copy = args[-1]
        args = args[:-1]
    device, dtype, memory_format = internals.parse_to(*args, **kwargs)
    options: dict[str, Any] = {
        "dtype": dtype or x.dtype,
        "memory_format": memory_format or torch.preserve_format,
    }
    if device is None or placement.resolve(device) == where(x):
        return _to(x, copy=copy, **options)
    if device.type not in ("cpu", "cuda") or x.is_meta:
        return _to(x, HOST if is_gpu(device) else device, **options)
    return move(x, placement.resolve(device), **options)


def move(x: Tensor, device: torch.device, **options: Any) -> Tensor:
    """A copy between host and GPU. Its gradient is copied back."""
    source = where(x)
    with placement.making_on(device):
        moved = _to(x, copy=True, **options)
    settle(moved, device)
    if moved.grad_fn is not None:
        moved.grad_fn.register_hook(
            lambda gradients, _: tuple(g if g is None else move(g, source) for g in gradients)
        )
    return moved


def cuda(x: Tensor, device: Any = None, non_blocking: bool = False, **options: Any) -> Tensor:
    return to(x, "cuda" if device is None else device, **options)


def type_(x: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if dtype is None:
        return _type(x).replace("torch.", "torch.cuda.") if x.is_cuda else _type(x)
    if isinstance(dtype, torch.dtype):
        return to(x, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    module, _, kind = name.rpartition(".")
    device = "cuda" if module == "torch.cuda" else HOST
    return to(x, device, TYPED[kind]) if kind in TYPED else _type(x, dtype)


def _typed(name: str) -> type:
    """`torch.cuda.FloatTensor` and its kind, which older scripts use."""

    class Typed(type):
        def __call__(cls, *args: Any) -> Tensor:
            return cuda(getattr(torch, name)(*args))

        def __instancecheck__(cls, x: Any) -> bool:
            return isinstance(x, Tensor) and x.is_cuda and x.dtype == TYPED[name]

    return Typed(name, (), {"__module__": "torch.cuda", "dtype": TYPED[name], "is_cuda": True})


def numpy(x: Tensor, *, force: bool = False) -> Any:
    if is_gpu(device_of(x)) and placement.is_watched():
        if not force:
            raise TypeError(
                f"This tensor is on {device_of(x)}, where NumPy cannot read it. Copy it to the "
                "host first, with `.cpu()`."
            )
        x = move(x.detach(), HOST)
    return _numpy(x, force=force)


def data_ptr(x: Tensor) -> int:
    """Whoever has its address, such as a Triton kernel, may read it."""
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if (value := label_of(x).value) and not caller.startswith("torch."):
        value.is_needed = True
    return _data_ptr(x)


def pin_memory(x: Tensor, device: Any = None) -> Tensor:
    if x.is_cuda:
        raise RuntimeError(f"Only host memory can be pinned, and this tensor is on {x.device}.")
    pinned = x if label_of(x).is_pinned else move(x, HOST)
    label_of(pinned).is_pinned = True
    return pinned


def _remember_devices_in_checkpoints(stack: ExitStack) -> None:
    def location(storage: Any) -> str | None:
        device = label_of(storage).device
        return str(device) if is_gpu(device) else None

    def restore(storage: Any, location: str) -> Any:
        if not location.startswith(("cpu", "cuda")):
            return None
        settle(storage, placement.resolve(location))
        return storage

    internals.add_serializer(stack, location, restore)
