"""Replace a library's attributes for as long as an `ExitStack` is open."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

_INHERITED = object()


@dataclass
class _Patch:
    owner: object
    name: str
    other: object  # whichever of the two values is not in place

    def swap(self) -> None:
        value = self.other
        self.other = vars(self.owner).get(self.name, _INHERITED)
        if value is _INHERITED:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, value)


_patches: list[_Patch] = []


def replace(stack: ExitStack, owner: object, /, **attributes: object) -> None:
    for name, value in attributes.items():
        patch = _Patch(owner, name, value)
        patch.swap()
        _patches.append(patch)
        stack.callback(_patches.pop)
        stack.callback(patch.swap)


@contextmanager
def originals() -> Iterator[None]:
    """In this block, everything that has been replaced so far is back."""
    with ExitStack() as stack:
        for patch in reversed(_patches):
            patch.swap()
            stack.callback(patch.swap)
        yield
