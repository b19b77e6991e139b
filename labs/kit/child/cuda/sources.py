"""The text of `.cu` files and of the emulator's headers."""

import re
from pathlib import Path

INCLUDE = Path(__file__).with_name("include")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""

    def blanked(found: re.Match[str]) -> str:
        if string := found[1]:  # which may hold what looks like a comment
            return string
        return " " + "\n" * found[0].count("\n")

    pattern = r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/'
    return re.sub(pattern, blanked, text, flags=re.DOTALL)
