"""Run Triton kernels on a CPU, in a process that may also compile them for a GPU.

Triton's own switch, TRITON_INTERPRET, must be set before Triton is imported and then rules out
compiling. `interpreting()` swaps the interpreter in for one `with` block instead. That takes
Triton's private API, and every such use is in this file.
"""

import linecache
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, Literal, Protocol

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, mangle_type

_BF16_REFUSAL = (
    "Triton's interpreter gets bfloat16 arithmetic wrong, so it is refused on a CPU. "
    "Use float16 or float32."
)
_lock = threading.RLock()


@dataclass(frozen=True)
class Launch:
    """One `kernel[grid](...)` call."""

    function: Callable[..., Any]
    arguments: dict[str, Any]  # by name, with options such as num_warps
    tensors: dict[str, torch.Tensor]  # the memory behind each pointer or descriptor
    tuning: bool  # True while the autotuner is trying a config


@dataclass(frozen=True)
class Access:
    """One load or store by one program, about to happen."""

    kind: Literal["load", "store"]
    addresses: np.ndarray  # of the lanes that the mask lets through
    program: tuple[int, int, int]
    through_descriptor: bool


class Observer(Protocol):
    """Watches kernels run. Raising from `access` stops the access."""

    def started(self, launch: Launch) -> None: ...
    def access(self, access: Access) -> None: ...
    def finished(self, grid: tuple[int, int, int]) -> None: ...


@contextmanager
def interpreting(observer: Observer | None = None) -> Iterator[None]:
    """Inside this block, every Triton launch runs in the interpreter.

    The swap is process-wide: other threads wait to interpret, and must not compile meanwhile.
    """
    tuning = False

    def run(kernel: JITFunction, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
        if not warmup:
            _launch(kernel, grid, args, kwargs, observer, tuning)

    def try_config(kernel_call: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
        nonlocal tuning
        tuning = True
        try:
            kernel_call()
        finally:
            tuning = False
        return [0.0] * len(quantiles)  # an interpreted time means nothing, so every config ties

    # The first use of this imports Gluon, which would keep the interpreter's `tl` for ever.
    mangle_type(0)
    builder = interpreter.interpreter_builder
    with _lock, _restoring(JITFunction, Autotuner, builder):
        JITFunction.run = run
        Autotuner.do_bench = property(lambda _: try_config)
        # Outside debug mode the overflow tests' results are thrown away, yet take half the time.
        builder.options = replace(builder.options, sanitize_overflow=builder.options.debug)
        _refuse_bfloat16_casts(builder)
        _keep_masks_boolean(builder)
        if observer is not None:
            _report_accesses(builder, observer)
        yield


def _launch(
    kernel: JITFunction,
    grid: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    observer: Observer | None,
    tuning: bool,
) -> None:
    arguments = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
    bases = {name: getattr(value, "base", value) for name, value in arguments.items()}
    tensors = {name: base for name, base in bases.items() if isinstance(base, torch.Tensor)}
    if any(tensor.dtype == torch.bfloat16 for tensor in tensors.values()):
        raise TypeError(_BF16_REFUSAL)
    # The interpreter would hand a grid function its own scalars, where a GPU launch hands it ints.
    sizes = tuple(grid(arguments) if callable(grid) else grid)
    if observer is not None:
        observer.started(Launch(kernel.fn, arguments, tensors, tuning))
    with _interpreted_language(), np.errstate(all="ignore"):
        interpreted = interpreter.InterpretedFunction(kernel.fn)
        try:
            interpreted.run(*args, grid=sizes, warmup=False, **kwargs)
        except interpreter.InterpreterError as wrapper:
            raise (wrapper.__cause__ or wrapper) from None
    if observer is not None:
        x, y, z = (*sizes, 1, 1)[:3]
        observer.finished((x, y, z))


@contextmanager
def _interpreted_language() -> Iterator[None]:
    """Point `tl` at NumPy, for the kernel and for every jit function that it calls."""
    patched = (tl, tl.core, tl.math, tl.tensor, tl.dtype, tl.core.tensor_descriptor_base)
    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_and_index(tensor: type, scope: Any) -> None:
        patch_tensor(tensor, scope)
        # Triton 3.6 calls int() on a one-element array, which NumPy 2.4 forbids.
        scope.set_attr(tensor, "__index__", _as_index)
        scope.set_attr(tensor, "__bool__", _as_bool)

    def call(function: JITFunction, *args: Any, **kwargs: Any) -> Any:
        return interpreter.InterpretedFunction(function.fn).rewrite()(*args, **kwargs)

    with _restoring(*patched, JITFunction, interpreter):
        interpreter._patch_lang_tensor = patch_tensor_and_index
        JITFunction.__call__ = call
        # Triton patches the modules that it finds among a function's globals.
        interpreter._patch_lang(FunctionType(call.__code__, {"tl": tl, "core": tl.core}))
        yield


def _as_index(tensor: Any) -> int:
    if tensor.dtype.is_floating():  # the interpreter would round it, and the compiler refuses
        raise TypeError(
            "A loop's bounds must be integers, and one is a float. Did it meet a float "
            "in a `where`?"
        )
    return int(tensor.handle.data.item())


def _as_bool(tensor: Any) -> bool:
    """The interpreter takes any block for true. The compiler refuses to branch on one."""
    if tensor.handle.data.size == 1:
        return bool(tensor.handle.data.item())
    caller = sys._getframe(1)  # Triton's own code, and a kernel's `and`, may ask
    if not caller.f_globals["__name__"].startswith("triton."):
        code = linecache.getline(caller.f_code.co_filename, caller.f_lineno).lstrip()
        if code.startswith(("if ", "elif ", "while ")):
            raise TypeError(
                "A branch needs one true or false, and this is a block of them. To choose entry "
                "by entry, use `tl.where(test, a, b)`."
            )
    return True


def _refuse_bfloat16_casts(builder: Any) -> None:
    def refuse() -> None:
        raise TypeError(_BF16_REFUSAL)

    builder.get_bf16_ty = refuse


def _keep_masks_boolean(builder: Any) -> None:
    """A comparison of two numbers turns into integers when it is broadcast, which 3.9 refuses."""
    load, store = builder.create_masked_load, builder.create_masked_store

    def boolean(mask: Any) -> Any:
        return interpreter.TensorHandle(np.asarray(mask.data, bool), tl.int1)

    builder.create_masked_load = lambda at, mask, *rest, **more: load(
        at, boolean(mask), *rest, **more
    )
    builder.create_masked_store = lambda at, value, mask, *rest, **more: store(
        at, value, boolean(mask), *rest, **more
    )


def _report_accesses(builder: Any, observer: Observer) -> None:
    """Wrap the three builder methods that all loads, stores and atomic updates end in."""
    load, store = builder.create_masked_load, builder.create_masked_store
    atomic = builder.create_atomic_rmw
    in_descriptor = False

    def report(kind: Literal["load", "store"], pointers: Any, mask: Any) -> None:
        # A mask is a handle, or from a descriptor a bare array, whose own .data is a buffer.
        lanes = np.broadcast_to(np.asarray(mask.data), pointers.data.shape)
        addresses = pointers.data[lanes].astype(np.int64)
        observer.access(Access(kind, addresses, builder.grid_idx, in_descriptor))

    def watched_load(pointers: Any, mask: Any, other: Any, *args: Any, **kwargs: Any) -> Any:
        report("load", pointers, mask)
        loaded = load(pointers, mask, other, *args, **kwargs)
        if other is None and loaded.data.dtype.kind == "f":
            # Without `other`, masked lanes are undefined. The interpreter's zeros would hide that.
            loaded.data = np.where(np.asarray(mask.data), loaded.data, np.nan)
        return loaded

    def watched_store(pointers: Any, value: Any, mask: Any, *args: Any, **kwargs: Any) -> Any:
        report("store", pointers, mask)
        return store(pointers, value, mask, *args, **kwargs)

    def watched_atomic(op: Any, pointers: Any, value: Any, mask: Any, *args: Any) -> Any:
        report("load", pointers, mask)
        report("store", pointers, mask)
        return atomic(op, pointers, value, mask, *args)

    def flagged(method: Callable[..., Any]) -> Callable[..., Any]:
        def through_descriptor(*args: Any, **kwargs: Any) -> Any:
            nonlocal in_descriptor
            in_descriptor = True
            try:
                return method(*args, **kwargs)
            finally:
                in_descriptor = False

        return through_descriptor

    builder.create_masked_load = watched_load
    builder.create_masked_store = watched_store
    builder.create_atomic_rmw = watched_atomic
    builder.create_descriptor_load = flagged(builder.create_descriptor_load)
    builder.create_descriptor_store = flagged(builder.create_descriptor_store)


@contextmanager
def _restoring(*owners: Any) -> Iterator[None]:
    """On exit, put back every attribute of these modules, classes or objects."""
    with ExitStack() as stack:
        for owner in owners:
            stack.callback(_restore, owner, dict(vars(owner)))
        yield


def _restore(owner: Any, saved: dict[str, Any]) -> None:
    for name in vars(owner).keys() - saved.keys():
        delattr(owner, name)
    for name, value in saved.items():
        if name not in vars(owner) or vars(owner)[name] is not value:
            setattr(owner, name, value)
