"""Prefix sharing: a page's keys and values depend on its tokens, and on all the tokens before."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.serving import workloads
from labs.serving.observed import Named


def pages_with_sharing(draw: Draw) -> Derivable:
    users = draw(50, 20, 30, 40)
    system = draw(1000, 600, 1500)
    common = system // 16
    each = math.ceil((system + 100) / 16)
    total = common + users * (each - common)
    return Derivable(
        f"{users} requests begin with the same {system:,} tokens, and then each has 100 of its "
        "own. With pages of 16, and all possible sharing, how many pages do they hold?",
        COUNT,
        total,
        f"The prefix fills {common} pages, with {system % 16} tokens over. Those and the other 100 "
        f"take {each - common} pages for each request: {common} + {users} × {each - common} = "
        f"{total}. Without sharing it is {users * each:,}.",
        mistakes=[
            (users * each, "That is with no sharing."),
            (
                common + 1 + users * (each - common - 1),
                "The prefix ends in mid-page, and the rest of that page differs for each request.",
            ),
            (common + 1 + users * (each - common), "The prefix's part-filled page is not shared."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(label: str, prompts: list[list[int]], page_size: int = 2) -> Case:
        return Case(label, {"prompts": prompts, "page_size": page_size})

    a, b, c, d = rng.permutation(90)[:8].reshape(4, 2).tolist()
    system = workloads.text(rng, 70)
    first_turn = system + workloads.text(rng, 30)
    chats = [first_turn, system + workloads.text(rng, 45), first_turn + workloads.text(rng, 28)]
    text = a + b + c + d + a[:1]
    one_changed = [[*text[:place], 99, *text[place + 1 :]] for place in range(len(text))]
    long = (c + d) * 6
    # In base b, the digits 1, 0 make the same number as 0, b.
    in_any_base = [[1, 0], *([0, base] for base in range(2, 1025))]
    return [
        case("the same page after different ones", [a + c, b + c]),
        case("the same start", [a + b + c, a + b + d, a]),
        case("pages that are not full", [a + b[:1], a[:1], a + b]),
        case("a difference two pages back", [a + c + d, b + c + d]),
        case("one page again and again", [a + a + a, a + a]),
        case("the same tokens in another order", [a + b + c, b + a + c, a[::-1] + b]),
        case("the same digits", [[1, 23, 4, 5], [12, 3, 4, 5], [1, 2, 34, 5]]),
        case("a difference twelve pages back", [a + long, b + long]),
        case("tokens that make the same number in some base", in_any_base),
        case("prompts that differ in one token", [text, *one_changed], page_size=3),
        case("three chats with one system prompt", chats, page_size=16),
    ]


class Page(NamedTuple):
    prompt: int
    number: int
    name: int
    before: tuple[int, ...]
    tokens: tuple[int, ...]

    def __str__(self) -> str:
        return f"page {self.number} of prompt {self.prompt}"


def _pages(case: Case, seen: Named) -> Iterator[Page]:
    size = case.inputs["page_size"]
    for prompt, names in enumerate(seen["names"]):
        tokens = tuple(case.inputs["prompts"][prompt])
        for number, name in enumerate(names):
            start = number * size
            yield Page(prompt, number, name, tokens[:start], tokens[start : start + size])


def judge(case: Case, seen: Named) -> None:
    size = case.inputs["page_size"]
    for tokens, names in zip(case.inputs["prompts"], seen["names"], strict=True):
        if len(names) != len(tokens) // size:
            is_part_filled = len(names) == math.ceil(len(tokens) / size)
            why = " A page that is not full will be written to again." if is_part_filled else ""
            raise Mistake(
                f"{len(tokens)} tokens fill {len(tokens) // size} of their pages of {size}, and "
                f"you name {len(names)}.{why}"
            )
    first_with: dict[int, Page] = {}
    for page in _pages(case, seen):
        other = first_with.setdefault(page.name, page)
        same_name = f"You give one name to {other} and {page}"
        if other.tokens != page.tokens:
            raise Mistake(f"{same_name}, whose own tokens are {other.tokens} and {page.tokens}.")
        if other.before != page.before:
            raise Mistake(
                f"{same_name}. Their tokens are the same, but one comes after {other.before} and "
                f"the other after {page.before}, so their keys and values differ."
            )


def budget(case: Case, seen: Named) -> str:
    first_with: dict[tuple[int, ...], Page] = {}
    for page in _pages(case, seen):
        other = first_with.setdefault(page.before + page.tokens, page)
        if other.name != page.name:
            raise Mistake(
                f"You give different names to {other} and {page}. The prompts are the same up to "
                "the end of that page, so it could be shared."
            )
    return "Every page that can be shared is."


def counts(case: Case, seen: Named) -> dict[str, str]:
    names = [page.name for page in _pages(case, seen)]
    return {"full pages": str(len(names)), "stored": str(len(set(names)))}


EXERCISE = Exercise(
    name="prefix",
    position=5,
    title="Name the pages",
    question=pages_with_sharing,
    cases=cases,
    harness=Call("name_pages"),
    judge=judge,
    budget=budget,
    counts=counts,
    hints=(
        "A name must stand for the page's tokens and for all those before them.",
        "The name of the page before already stands for all those. And stop the loop before a "
        "page that would run past the end.",
        "`name = hash((name, page))`, starting from `name = 0`.",
    ),
    example=WrongAnswer(
        "This answer names a page by its tokens and its position.", "(name, page)", "(start, page)"
    ),
)
