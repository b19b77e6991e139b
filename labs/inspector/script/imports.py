"""Act when the script imports a framework, so that one it does not use is never loaded."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

Surrounding = Callable[[], AbstractContextManager[object]]


class _Finder:
    def __init__(self, name: str, surrounding: Surrounding) -> None:
        self._name = name
        self._surrounding = surrounding
        self._is_finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_surrounded(module: ModuleType) -> None:
            with self._surrounding():
                load(module)

        spec.loader.exec_module = load_surrounded
        return spec


@contextmanager
def around_importing(name: str, surrounding: Surrounding) -> Iterator[None]:
    """If the module is loaded in this block, that happens inside `surrounding()`."""
    finder = _Finder(name, surrounding)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def after_importing(name: str, action: Callable[[], object]) -> Iterator[None]:
    """The action runs as the module finishes loading, or now if it is loaded."""

    @contextmanager
    def then_act() -> Iterator[None]:
        yield
        action()

    if name in sys.modules:
        action()
    with around_importing(name, then_act):
        yield


@contextmanager
def standing_in(name: str, make: Callable[[], ModuleType]) -> Iterator[None]:
    """In this block, importing the module gives what `make` returns, installed or not."""
    loader: Any = SimpleNamespace(
        create_module=lambda spec: make(), exec_module=lambda module: None
    )

    def find_spec(wanted: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, loader, is_package=True) if wanted == name else None

    finder: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
