"""Small pieces of HTML. Styles are inline, since Colab and JupyterLab load no sheet of ours."""

import difflib
import html
import re

GOOD = "#2a9d78"
BAD = "#d9731a"
QUIET = "#8a8f98"


def inline(text: str) -> str:
    """Escape a message, and set what it has in backticks as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def paragraph(content: str) -> str:
    return f'<p style="margin:0.35em 0">{content}</p>'


def preformatted(text: str) -> str:
    style = "margin:0.35em 0;padding:0.4em 0.6em;white-space:pre-wrap;background:#8881"
    return f'<pre style="{style}">{html.escape(text)}</pre>'


def box(content: str, colour: str = QUIET) -> str:
    style = f"border-left:4px solid {colour};padding:0.2em 0.8em;margin:0.6em 0"
    return f'<div class="ptm-box" style="{style};overflow-wrap:anywhere">{content}</div>'


def folded(summary: str, content: str) -> str:
    return (
        '<details class="ptm-fold" style="margin:0.4em 0">'
        f'<summary style="cursor:pointer">{inline(summary)}</summary>{content}</details>'
    )


def code(source: str, filename: str, compared_with: str) -> str:
    """Highlighted source, with a mark on the lines that `compared_with` does not have."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_for_filename

    matcher = difflib.SequenceMatcher(None, compared_with.splitlines(), source.splitlines())
    changed = [
        line + 1
        for action, _, _, first, last in matcher.get_opcodes()
        if action != "equal"
        for line in range(first, last)
    ]
    lexer = get_lexer_for_filename(filename)
    marked = highlight(source, lexer, HtmlFormatter(hl_lines=changed))
    return marked.replace('class="hll"', 'style="display:block;background:#2a9d7826"')
