"""The words of a ratio or a share, and which way up they put it."""

import re
from collections.abc import Sequence

from labs.kit.arithmetic import Unclear

FASTER = {
    "fast",
    "faster",
    "quick",
    "quicker",
    "quickly",
    "shorter",
    "speed",
    "speedup",
    "speed-up",
}
SLOWER = {"slow", "slower", "slowly", "long", "longer", "time", "slowdown", "slow-down"}
_EITHER_WAY = {"less", "fewer", "smaller", "lower", "better", "worse", "no"}
_FILLER = {"a", "about", "almost", "approx", "approximately", "around", "as", "factor", "i", "is"}
_FILLER |= {"by", "it", "it's", "maybe", "nearly", "of", "roughly", "takes", "the", "think"}
_FILLER |= {"than", "before"}
_THE_SAME = re.compile(
    r"(?:it is |it's )?(?:about |roughly )?(?:(?:the )?same(?: speed| time)?|unchanged|"
    r"(?:just|equally) (?:as )?(?:fast|long)|no (?:faster|change|difference|gain|speed-?up))\.?",
    re.IGNORECASE,
)


def in_symbols(text: str, is_ratio: bool) -> str:
    """With a division for "3 out of 4", and for a ratio's "3:2"."""
    # Neither is ever in the thousands, so this is more likely a decimal comma.
    if comma := re.fullmatch(r"\D*([1-9]\d{0,2},\d{3})\D*", text):
        raise Unclear(f"Is the comma in {comma[1]} a decimal point?")
    if is_ratio:
        text = re.sub(r"\bless time\b", "faster", text, flags=re.IGNORECASE)
        text = re.sub(r"(?<=\d) ?: ?(?=\d)", "/", "1" if _THE_SAME.fullmatch(text) else text)
    return re.sub(r"(?<=\d) (?:in|of|out of) (?=\d)", "/", text, flags=re.IGNORECASE)


def asked_for(question: str) -> str:
    """Which way a question's ratio goes: "as fast", "as long", or nothing if it does not say."""
    found = re.search(r"many times (?:as )?(\w+)", question)
    return _direction(found[1]) if found else ""


def _direction(word: str) -> str:
    return "as fast" if word in FASTER else "as long" if word in SLOWER else ""


def as_asked(ratio: float, words: Sequence[str], is_percent: bool, question: str) -> float:
    """The ratio, turned over if its words compare the other way from the question."""
    asked = asked_for(question)
    how = f"Say how many times {asked or 'as large'} it is, as a number alone."
    said = {_direction(word) for word in words} - {""}
    if ratio != 1 and (unclear := _EITHER_WAY.intersection(words)):
        raise Unclear(f"{min(unclear)!r} could go either way. {how}")
    if is_percent and (said or "more" in words) and not {"as", "of"}.intersection(words):
        raise Unclear(f"The percentage could be the change, or the whole. {how}")
    if not said or not question or said == {asked}:
        return ratio
    # In "the plain loop is 2x slower" it is the other contender that is slower.
    may_be_of_the_other = not (FASTER | SLOWER | _FILLER).issuperset(words)
    is_backwards = ratio < 1 and any(word.endswith("er") for word in words)  # "0.5x slower"
    if not asked or len(said) > 1 or may_be_of_the_other or is_backwards or ratio < 1e-9:
        raise Unclear(f"It is not clear which of the two is the faster. {how}")
    return 1 / ratio
