"""Read a chapter's Markdown into blocks. docs/writing-a-lab.md describes the format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from labs.kit.errors import unknown
from labs.kit.files import read_text
from tools.sync.errors import Location

MARKDOWN = MarkdownIt().enable("table").use(dollarmath_plugin).use(front_matter_plugin)
CELL_BREAK = "+++"
CODE_CELL = ["python", "cell"]
TAGS = ("remove-cell", "remove-input", "remove-output", "remove-stderr")
SUMMARY_KEYS = ("short_title", "teaches", "builds_on", "exercises_in")


@dataclass(frozen=True)
class Block:
    kind: Literal["prose", "code", "marker"]
    text: str
    start: Location
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    path: Path
    summary: dict[str, str]  # the front matter: the chapter's row in the book's tables
    blocks: list[Block]


def read(path: Path) -> Source:
    if not path.is_file():
        raise Location(path, 1).error("This lab has no chapter yet. Write it in this file.")
    text = read_text(path)
    tokens = MARKDOWN.parse(text)
    return Source(path, _summary(path, tokens), list(_blocks(path, text.split("\n"), tokens)))


def _summary(path: Path, tokens: list[Token]) -> dict[str, str]:
    has_front_matter = tokens and tokens[0].type == "front_matter"
    try:
        summary = yaml.load(tokens[0].content, yaml.BaseLoader) if has_front_matter else None
    except yaml.MarkedYAMLError as error:
        line = 2 + (error.problem_mark.line if error.problem_mark else 0)
        advice = "Put quotes round text that has a colon in it, or starts with a brace."
        raise Location(path, line).error(f"{error.problem}. {advice}") from None
    if isinstance(summary, dict):
        kinds = {key: type(value) for key, value in summary.items()}
        if kinds == dict.fromkeys(SUMMARY_KEYS, str):
            return summary
    keys = ", ".join(SUMMARY_KEYS)
    raise Location(path, 1).error(f"Start with front matter that gives text for: {keys}.")


def _blocks(path: Path, lines: list[str], tokens: list[Token]) -> Iterator[Block]:
    """Prose is whatever lies between markers, code cells and cell breaks."""
    prose_start = 0
    for token in tokens:
        if token.map is None or token.level > 0:
            continue
        first, end = token.map
        start = Location(path, first + 1)
        written = "\n".join(lines[first:end]).strip()
        block = _code_cell(token, written, start) or _marker(token, written, start)
        if block or written == CELL_BREAK or token.type == "front_matter":
            yield from _prose(path, lines, prose_start, first)
            yield from [block] if block else []
            prose_start = end
        elif token.type != "fence":
            _refuse_buried_markers(written, start)
    yield from _prose(path, lines, prose_start, len(lines))


def _code_cell(token: Token, written: str, start: Location) -> Block | None:
    if token.type != "fence":
        return None
    # A fence that was left open would swallow the prose and the markers that follow it.
    reopened = re.search(f"(?m)^{token.markup}\\w", token.content)
    if reopened or "\n" not in written or not written.endswith(token.markup):
        raise start.error(f"This block of code is not closed. End it with {token.markup}.")
    words = token.info.split()
    if len(words) < 2:
        return None
    if words[:2] != CODE_CELL:
        raise start.error(f"A cell that runs opens with {token.markup}{' '.join(CODE_CELL)}.")
    for tag in words[2:]:
        if tag not in TAGS:
            raise start.error(unknown("tag", tag, TAGS))
    return Block("code", token.content.rstrip("\n"), start, tuple(words[2:]))


def _marker(token: Token, written: str, start: Location) -> Block | None:
    found = re.fullmatch(r"<!--(.*)-->", written)
    if token.type != "html_block" or not found:
        return None
    return Block("marker", " ".join(found[1].split()), start)


def _refuse_buried_markers(written: str, start: Location) -> None:
    """Inside a paragraph, a list or some HTML, these would pass for text."""
    if found := re.search(r"(?m)^[ >]*(<!--|\+\+\+|`{3,}python cell)", written):
        where = start.after(written[: found.start()])
        raise where.error(f"Put {found[1]} at the start of a line, between blank lines.")


def _prose(path: Path, lines: list[str], first: int, end: int) -> Iterator[Block]:
    written = [number for number in range(first, end) if lines[number].strip()]
    if written:
        text = "\n".join(lines[written[0] : written[-1] + 1])
        yield Block("prose", text.rstrip(), Location(path, written[0] + 1))


def unwrap(prose: str) -> str:
    """Put each paragraph on one line, since a notebook's editor does its own wrapping."""
    lines = prose.split("\n")
    for token in reversed(MARKDOWN.parse(prose)):
        if token.type == "inline" and token.map and "\n" in token.content:
            first, end = token.map
            rest = token.content.partition("\n")[2]  # without the > of a quotation
            soft_break = r"(?<!\\)(?<! ) ?\n *"  # two spaces or a backslash keep the break
            lines[first:end] = [re.sub(soft_break, " ", f"{lines[first]}\n{rest}")]
    return "\n".join(lines)
