"""Something to show, in whichever form suits the place where it is called."""

import sys
from typing import Any, Self

from labs.kit.report import markup


def notebook() -> Any:
    """The IPython shell behind this notebook, or None in a terminal."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


class Output:
    """Shown at once, so that it appears even from the middle of a cell or from a script."""

    def __init__(self, text: str = "", html: str | None = None, receipt: str = "") -> None:
        self._text = text
        self._html = html
        self._receipt = receipt
        self._shown_in_cell: int | None = None

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: print it to see it again>"

    def _repr_html_(self) -> str:
        lines = [markup.paragraph(markup.inline(line)) for line in str(self).splitlines()]
        return (self._html or (markup.box("".join(lines)) if lines else "")) + self._receipt

    def show(self) -> Self:
        if shell := notebook():
            shell.display_pub.publish({"text/html": self._repr_html_(), "text/plain": str(self)})
            self._shown_in_cell = shell.execution_count
        else:
            print(self)
        return self

    def _ipython_display_(self) -> None:
        """As a cell's last value it has just been shown; in a later cell it is shown again."""
        shell = notebook()
        if shell is not None and shell.execution_count != self._shown_in_cell:
            self.show()
