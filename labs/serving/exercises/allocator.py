"""The block allocator: a request takes a page only when it has a token to put there."""

import math

from numpy.random import Generator

from labs.kit.exercise import Call, Case, Exercise, Mistake, WrongAnswer
from labs.kit.quantities import COUNT
from labs.kit.questions import Derivable, Draw
from labs.serving.observed import Grown


def requests_that_fit(draw: Draw) -> Derivable:
    pool = draw(4096, 2048, 3072)
    tokens = draw(200, 100, 150, 260)
    pages = math.ceil(tokens / 16)
    return Derivable(
        f"A pool has {pool:,} pages of 16 tokens. With 2,048 tokens reserved for each, it takes "
        f"{pool // 128} requests. In fact each has {tokens} tokens. How many fit if they take only "
        "the pages that they need?",
        COUNT,
        pool // pages,
        f"{tokens} / 16 = {tokens / 16:g}, so each needs {pages} pages. {pool:,} / {pages} is "
        f"{pool // pages} whole requests.",
        mistakes=[
            (pool * 16 // tokens, "Two requests cannot each have a part of one page."),
            (pool // (pages - 1), "The last few tokens need a page too."),
        ],
    )


def cases(rng: Generator) -> list[Case]:
    def case(held: int, free: int, tokens: int, page_size: int) -> Case:
        pages = rng.permutation(99)[: held + free].tolist()
        inputs = {
            "table": pages[:held],
            "free": pages[held:],
            "tokens": tokens,
            "page_size": page_size,
        }
        return Case(f"{tokens} tokens in pages of {page_size}, {held} held, {free} free", inputs)

    return [
        case(held=0, free=6, tokens=20, page_size=16),
        case(held=2, free=5, tokens=33, page_size=16),
        case(held=2, free=5, tokens=32, page_size=16),
        case(held=2, free=5, tokens=48, page_size=16),
        case(held=2, free=0, tokens=21, page_size=16),
        case(held=3, free=4, tokens=5, page_size=4),
        case(held=1, free=2, tokens=15, page_size=4),
        case(held=0, free=0, tokens=1, page_size=4),
        case(held=5, free=3, tokens=8, page_size=1),
        case(held=3, free=9, tokens=61, page_size=8),
    ]


def _needed(case: Case) -> int:
    """How many more pages."""
    pages = math.ceil(case.inputs["tokens"] / case.inputs["page_size"])
    return max(0, pages - len(case.inputs["table"]))


def judge(case: Case, after: Grown) -> None:
    table = case.inputs["table"]
    free = case.inputs["free"]
    pages = after["table"] + after["free"]
    if twice := [page for page in pages if pages.count(page) > 1]:
        raise Mistake(f"Page {twice[0]} is now in two places, so it could be given out twice.")
    if lost := set(table + free) - set(pages):
        raise Mistake(f"Page {min(lost)} has leaked: it is neither in the table nor free.")
    if made_up := set(pages) - set(table + free):
        raise Mistake(f"Page {min(made_up)} was not free, so it may be another request's.")
    if after["table"][: len(table)] != table:
        raise Mistake(
            f"The table began {table}, and is now {after['table']}. The pages that it had must "
            "keep their places."
        )
    room = len(after["table"]) * case.inputs["page_size"]
    if after["agreed"] and room < case.inputs["tokens"]:
        raise Mistake(f"You return True, but the table has room for only {room} tokens.")
    if not after["agreed"] and after["table"] != table:
        raise Mistake(
            f"You return False, but keep {len(after['table']) - len(table)} more pages, which "
            "another request could have used. Take all that are needed, or none."
        )


def budget(case: Case, after: Grown) -> str:
    needed = _needed(case)
    free = len(case.inputs["free"])
    taken = free - len(after["free"])
    if not after["agreed"] and needed <= free:
        raise Mistake(f"You refuse a request that needs {needed} more pages, with {free} free.")
    if taken > needed:
        raise Mistake(f"You take {taken} of the free pages, and the tokens need only {needed}.")
    return "No page is taken before it is needed, and no request is refused that would fit."


EXERCISE = Exercise(
    name="allocator",
    position=4,
    title="Hand out pages",
    question=requests_that_fit,
    cases=cases,
    harness=Call("grow"),
    judge=judge,
    budget=budget,
    counts=lambda case, after: {
        "pages in the table": str(len(after["table"])),
        "pages free": str(len(after["free"])),
    },
    hints=(
        "Work out how many pages are missing before you move any.",
        "The tokens need `tokens / page_size` pages, rounded up, and the table has some already. "
        "If more are missing than are free, change nothing.",
        "`needed = math.ceil(tokens / page_size) - len(table)`",
    ),
    example=WrongAnswer(
        "This answer rounds up by adding one, even when the last page is exactly full.",
        "math.ceil(tokens / page_size)",
        "tokens // page_size + 1",
    ),
)
