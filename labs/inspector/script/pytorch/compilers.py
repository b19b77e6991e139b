"""PyTorch's compilers need the GPU, so what they would have compiled is run eagerly."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from labs.inspector.script.patching import replace
from labs.inspector.script.program import Program
from labs.inspector.script.pytorch import internals


class Compiled(torch.nn.Module):
    """Wraps a module as `torch.compile` does, since scripts rely on the names in its state."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self._orig_mod = module
        self.training = module.training

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name == "_orig_mod":
                raise
            return getattr(self._orig_mod, name)


def install(stack: ExitStack, program: Program) -> None:
    def note(compiler: str) -> None:
        program.note(
            f"`{compiler}` was skipped, and its code ran eagerly. Compiled, it would launch fewer "
            "kernels and move fewer bytes."
        )

    def compile(model: Any = None, **options: Any) -> Any:
        if model is None:
            return compile
        if isinstance(model, torch.nn.Module):
            note("torch.compile")
            return Compiled(model)
        if not getattr(model, "__module__", "").startswith("torch._"):  # not by PyTorch itself
            note("torch.compile")
        return model

    def unscripted(name: str) -> Callable[..., Any]:
        def skip(model: Any, *args: Any, **kwargs: Any) -> Any:
            if program.source().count("jit") or isinstance(model, torch.nn.Module):
                note(f"torch.jit.{name}")
            return model

        return skip

    internals.hide_from_the_compiler(stack)
    replace(stack, torch, compile=compile)
    replace(stack, torch.jit, **{name: unscripted(name) for name in ("script", "trace", "freeze")})
    replace(stack, torch.nn.Module, compile=lambda *args, **kwargs: note("torch.compile"))
