"""One call of an operator, with its arguments by name."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from labs.inspector.script.pytorch import internals
from labs.roofline.traffic import _tensors


@dataclass
class Call:
    name: str
    arguments: dict[str, Any]  # those left at their defaults are missing
    changed: tuple[str, ...] = ()  # the arguments that it writes to
    outputs: tuple[str, ...] = ()  # those of them that are given as `out=`

    @classmethod
    def of(cls, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Call":
        signature = internals.signature(func)
        arguments = {name: x for (name, _), x in zip(signature, args, strict=False)} | kwargs
        changed = tuple(name for name, is_written in signature if is_written)
        outputs = tuple(name for name in changed if name in kwargs)
        return cls(func.overloadpacket.__name__, arguments, changed, outputs)

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def get(self, name: str, default: Any = None) -> Any:
        return self.arguments.get(name, default)

    def tensors(self, *names: str) -> list[Tensor]:
        """In these arguments, or else in all."""
        return list(_tensors([self.get(name) for name in names or self.arguments]))

    @property
    def family(self) -> str:
        """The same for `add` and `add_`."""
        return self.name.removesuffix("_")
