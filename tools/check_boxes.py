"""Use the built book's boxes and progress page as a reader would, and list what goes wrong."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, BrowserContext, Page

from labs.kit import questions
from labs.kit.errors import UsageError
from labs.kit.lab import all_labs
from labs.kit.quantities import BYTES, RATIO, SHARE, TIME, Unit, show
from labs.kit.questions import Derivable
from tools.book.questions import BookQuestion, questions_of

# How a value in the base unit can be written: its unit's worth, and the words after the number.
SPELLINGS: dict[Unit, list[tuple[float, str]]] = {
    BYTES: [(1, " B"), (1e6, " MB"), (2**20, " MiB"), (1e9, " GB"), (2**30, " GiB"), (1e6, " MiB")],
    TIME: [(1, " s"), (1e-3, " ms"), (1e-6, "us"), (1e-6, "")],
    SHARE: [(1, ""), (0.01, "%"), (0.01, "")],
    RATIO: [(1, "x"), (1, "x faster"), (1, " times longer"), (0.01, "%")],
}
ANY_OTHER = [(1, ""), (1e3, "k"), (1e6, " million")]
NO_ONE_VALUE = ["no idea", "3 or 4", "-1", "1/0", "12 MiB/s", "<b>7</b>"]

# One string of JSON goes each way, which Playwright carries far faster than as many values.
TYPE_EACH = """(box, texts) => JSON.stringify(JSON.parse(texts).map(text => {
    box.querySelector("input").value = text;
    box.querySelector("form").requestSubmit();
    const said = box.querySelectorAll(".ptm-reply > :not(.ptm-note)");
    return [box.dataset.verdict, [...said].map(each => each.textContent).join(" ")];
}))"""
BLOCK_STORAGE = """Object.defineProperty(window, "localStorage", {
    configurable: true,
    get() { throw new DOMException("Access is denied", "SecurityError"); }
})"""


def trials(question: BookQuestion) -> Iterator[str]:
    """The answer and each mistake, rounded and written in every way; and each side of each edge."""
    posed = question.posed
    spellings = SPELLINGS.get(posed.unit, ANY_OTHER)
    base = spellings[0][1]
    if isinstance(posed, Derivable):
        values = [posed.answer, *(value for value, _ in posed.mistakes)]
        for low, high in [*posed.key.right, *posed.key.too_rough]:
            yield from (f"{edge!r}{base}" for edge in (low * (1 - 1e-9), low, high, high * 1.00001))
    else:
        values = [posed.model]
    for value in values:
        yield f"({value!r} * 3 + 0) / 3{base}"
        for worth, words in spellings:
            yield from (f"{value / worth:.{figures}g}{words}" for figures in (1, 2, 3, 12))
    yield from NO_ONE_VALUE


def labs_reply(question: BookQuestion, typed: str) -> tuple[str, str]:
    """The verdict, and the words of the lab's own `check()`."""
    posed = question.posed
    try:
        value = questions.read_prediction(posed, typed)
    except UsageError as error:
        return "unclear", str(error)
    if not isinstance(posed, Derivable):
        return "measured", _as_shown(questions.mark_empirical(posed, value, question.runs, typed))
    is_right, said = questions.mark_derivable(posed, value, reveal=True, typed=typed)
    if questions.is_too_rough(posed, value) and not is_right:
        return "unclear", said
    return "right" if is_right else "wrong", _as_shown(said)


def _as_shown(text: str) -> str:
    return text.replace("`", "")


def disagreements(page: Page, question: BookQuestion) -> Iterator[str]:
    box = page.locator(f"#{question.anchor}.ptm-predict")
    if box.count() != 1:
        yield f"question {question.number} has no box"
        return
    unanswered = box.inner_text()
    if _as_shown(question.posed.text) not in unanswered:
        yield f"question {question.number} is not the lab's"
    if question.precision not in unanswered:
        yield f"question {question.number} does not say how many figures it needs"
    if _as_shown(question.working) in unanswered:
        yield f"question {question.number} shows its working before a guess"
    texts = list(dict.fromkeys(trials(question)))
    replies = json.loads(box.evaluate(TYPE_EACH, json.dumps(texts)))
    for typed, (verdict, said) in zip(texts, replies, strict=True):
        pages = (verdict, re.sub(r" Against the \w+, that is .*?\.(?= Modelled)", "", said))
        if pages != (labs := labs_reply(question, typed)):
            yield f"question {question.number}, {typed!r}: the page says {pages}, the lab {labs}"
            return


def commit(page: Page, question: BookQuestion, typed: str) -> str:
    """By keyboard. Returns what a screen reader is told."""
    box = page.locator(f"#{question.anchor}")
    box.get_by_role("textbox", name=f"question {question.number}").fill(typed)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    return box.get_by_role("status").inner_text()


def totals(page: Page) -> list[str]:
    return page.locator(".ptm-totals dd").all_inner_texts()


def progress_faults(context: BrowserContext, site: Path) -> Iterator[str]:
    """One question is right at once. Another is unreadable, then far too high, then right."""
    everything = [question for lab in all_labs() for question in questions_of(lab)]
    first, second, *_ = (each for each in everything if each.is_derivable)
    page = _open(context, site, first.page)
    commit(page, first, _times_the_answer(first, 1))
    for typed in ("no idea", _times_the_answer(second, 10), _times_the_answer(second, 1)):
        commit(page, second, typed)
    page.reload()
    if page.locator(f"#{second.anchor}").get_attribute("data-verdict") != "wrong":
        yield "a first guess is not in its box after a reload"

    progress = _open(context, site, "progress")
    wanted = [f"2 of {len(everything)}", "1 of 2", "1 of 2", "1 : 0"]
    if totals(progress) != wanted:
        yield f"the progress page shows {totals(progress)}, and not {wanted}"
    for left in (2, 0):  # a question that nobody listens for is answered with Cancel
        if not left:
            progress.once("dialog", lambda dialog: dialog.accept())
        progress.get_by_role("button", name="Forget").click()
        progress.reload()
        if totals(progress)[0] != f"{left} of {len(everything)}":
            yield f"starting again leaves {totals(progress)[0]} guesses, and should leave {left}"


def _times_the_answer(question: BookQuestion, factor: float) -> str:
    return show(question.as_data()["truth"] * factor, question.posed.unit, digits=5)


def _open(context: BrowserContext, site: Path, name: str) -> Page:
    page = context.new_page()
    page.goto((site / f"{name}.html").as_uri())
    return page


def faults(browser: Browser, site: Path) -> Iterator[str]:
    """Those that take more than one page, or a browser that is set differently."""
    with browser.new_context() as context:
        yield from progress_faults(context, site)

    question = questions_of(all_labs()[0])[0]
    with browser.new_context() as context:
        context.add_init_script(BLOCK_STORAGE)
        page = _open(context, site, question.page)
        said = commit(page, question, _times_the_answer(question, 1))
        if "is right" not in said or "will not store" not in said:
            yield f"with storage blocked, a box says {said!r}"
    with browser.new_context(java_script_enabled=False) as context:
        box = _open(context, site, question.page).locator(f"#{question.anchor}")
        box.get_by_text("The working").press("Enter")
        if _as_shown(question.working) not in box.inner_text() or box.locator("input").is_visible():
            yield "without scripts, a box does not unfold its working in place of taking a guess"
