"""One id, as different people and programs write it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from labs.kit.errors import UsageError
from labs.kit.storage.identity import fold

T = TypeVar("T")


def core(text: str) -> str:
    """Without an email's domain, or the zeros that a spreadsheet drops from a number or adds."""
    local = fold(text).removeprefix("'").partition("@")[0]
    digits = re.fullmatch(r"0*(\d+)(\.0+)?", local)
    return digits[1] if digits else local


def alike(one: str, other: str) -> bool:
    domains = {fold(each).partition("@")[2] for each in (one, other)} - {""}
    return core(one) == core(other) != "" and len(domains) < 2


class Index(Generic[T]):
    """Finds whose an id is. The exact spelling wins, so 123 and 00123 can be two people."""

    def __init__(self, owners: Iterable[tuple[str, T]]) -> None:
        self._by_core: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for text, owner in owners:
            self._by_core[core(text)].append((text, owner))

    def owners(self, text: str) -> set[T]:
        near = [pair for pair in self._by_core.get(core(text), []) if alike(pair[0], text)]
        exact = {owner for known, owner in near if fold(known) == fold(text)}
        return exact or {owner for _, owner in near}


def only(found: set[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None


def refuse_rounded(text: str) -> None:
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+\d+", text):
        raise UsageError(
            f"A spreadsheet has rounded the id {text}, and its last digits are lost. Use the file "
            "as it was downloaded, or format that column as text and enter the ids again."
        )
