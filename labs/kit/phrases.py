"""Turn an amount as people write it, words and all, into the tokens of its arithmetic.

A word that only says what is counted is dropped. One that could change the value is understood,
or else the text is refused.
"""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from labs.kit.arithmetic import FUNCTIONS, PLAIN, TWO_NUMBERS, Amount, Suffix, Token, Unclear

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: number for number, word in enumerate(f"{_ONES} {_TEENS}".split())}
_ROUND = {word: 10 * number for number, word in enumerate(_TENS.split(), 2)}
_ORDINALS = "third quarter fifth sixth seventh eighth ninth tenth"
_PARTS = {word: number for number, word in enumerate(_ORDINALS.split(), 3)}
_PARTS |= {"half": 2, "fourth": 4, "sixteenth": 16}
_LARGE = ("hundred", "thousand", "million", "billion", "trillion")

_SYMBOLS = str.maketrans("μ·⋅∗÷−–⁄’[]{}≈", "u***/--/'()()=") | {ord("×"): " x "}  # noqa: RUF001
_PART = rf"(?:(\d+)[ -]|an? )?\b({'|'.join(_PARTS)})s?\b"
_REWRITES = {
    r"\b(?:just|slightly|a (?:bit|little)) (?:under|over|below|above|(?:less|more) than)\b": "",
    r"\b(on|for|per|of|by) 1\b(?= [a-z])": r"\1",  # "on one rank"
    r"(\d+) and a half\b": r"\1.5",
    rf"\ban? (?=(?:{'|'.join(_LARGE)}|dozen)\b)": "1 ",
    r"\b(?:twice|doubled?)\b(?![ -]buffer)": "2 times",
    r"\b(?:thrice|tripled?)\b": "3 times",
    r"-?\bfold\b|(?<=\d)fold\b": " times",
    r"(kilo|mega|giga|tera|milli|micro|nano)[ -](?=byte|bit|sec)": r"\1",
    r"(?<=\d)-(?=[a-z]{2,}\b(?!\())": " ",  # "8-way"
    r"\bper cent\b": "%",
    r"\bplus\b": "+",
    r"\bminus\b": "-",
    r"\bmultiplied by\b": "*",
    r"\bdivided by\b|(?<=[\d)] )over(?= [\d(])": "/",
    r"\bto the power of\b|\*\*": "^",
    r"\bsquared\b": "^2",
    r"\bcubed\b": "^3",
    r"(?<=\d)(?:st|nd|rd|th)\b(?= [a-z]|$)": "",
    r"\(((?:[^\d()]|(?<=[a-z])\d+)*)\)": r" \1 ",  # a remark in brackets
    r"(?<![\w.])([\d.]+|\))\(|(?<=\))\(": r"\1*(",
    r"\b(?:per|a) (?:s|sec|second)\b": "/s",
}
_TOKEN = re.compile(
    r"""(?P<number>\d{1,3}(?:\ \d{3})+(?:\.\d+)?(?![\d,])|(?:\d+(?:[.,_']\d+)*|\.\d+)(?:e[-+]?\d+)?)
      | (?P<times>x(?![a-z])|times\b)
      | (?P<word>%|[a-z][a-z\d]*(?:[-'][a-z]+)*)
      | (?P<sign>//|[-+*/^()])
      | (?P<pause>[\s.,;:!?~"'`]+)
      | (?P<other>.)""",
    re.VERBOSE | re.IGNORECASE,
)
_NO_ONE_VALUE = re.compile(
    r"[<>≤≥±]|\b(?:(?:less|more|fewer|greater) than|between|not|never|negative|or (?:more|less))\b"
    r"|\b(?:under|over|below|above)(?= ?[\d(])|\bhalved\b"
    r"|\b(?:hundred|thousand|[mb]illion|dozen)s\b",
    re.IGNORECASE,
)


@dataclass
class Phrase:
    tokens: list[Token] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # those that were dropped
    suffixes: list[str] = field(default_factory=list)  # as they were typed
    is_worked_out: bool = False  # whether it has an operator
    has_unknown_unit: bool = False  # whether a word that might be a unit follows a number

    @property
    def has_value(self) -> bool:
        """Whether the tokens so far end as a number does."""
        return bool(self.tokens) and (
            self.tokens[-1] == ")" or not isinstance(self.tokens[-1], str)
        )


def in_symbols(typed: str) -> str:
    """With digits for the words that are numbers, and one sign for each operation."""
    text = re.sub(r"[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", r"^\g<0>", typed)
    text = re.sub(r"[¼-¾⅐-⅞]", r" \g<0>", text)  # or 1½ would become 11/2
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SYMBOLS).split())
    text = _replace(rf"\b({'|'.join(_ROUND)})(?:[ -]({'|'.join(_SMALL)}))?\b", _tens, text)
    text = _replace(rf"\b(?:{'|'.join(_SMALL)})(?=\b|fold)", lambda m: _small(m[0]), text)
    for pattern, replacement in _REWRITES.items():
        text = _replace(pattern, replacement, text)
    text = _replace(rf"{_PART}(?:( of)? (?=[\d(])| an?\b)?", _fraction, text)
    return _result_of(text).strip().removeprefix("+")


def _replace(pattern: str, replacement: str | Callable[[re.Match[str]], str], text: str) -> str:
    return re.sub(pattern, replacement, text, flags=re.IGNORECASE | re.ASCII)


def _small(word: str | None) -> str:
    return str(_SMALL[word.casefold()] if word else 0)


def _tens(match: re.Match[str]) -> str:
    return str(_ROUND[match[1].casefold()] + int(_small(match[2])))


def _fraction(match: re.Match[str]) -> str:
    is_of_a_number = match[0].endswith(" ")
    return f"({match[1] or 1}/{_PARTS[match[2].casefold()]}){' * ' * is_of_a_number}"


def _result_of(text: str) -> str:
    """What follows the equals sign, if a name or the working comes before it."""
    before, _, result = text.rpartition("=")
    numbers = [match for match in _TOKEN.finditer(before) if match["number"]]
    if numbers and not re.search(r"[-+*/^]|\d ?x", before):
        raise Unclear(TWO_NUMBERS)
    return result


def parse(text: str, suffixes: Mapping[str, Amount]) -> Phrase:
    """`text` is from `in_symbols`. `suffixes` are in lower case."""
    if vague := _NO_ONE_VALUE.search(text):
        raise Unclear(f"With {vague[0]!r} it names no one value. Give your best single number.")
    found = [match for match in _TOKEN.finditer(text) if not match["pause"]]
    phrase = Phrase()
    while found:
        match = found.pop(0)
        following = found[0] if found else None
        if match["other"]:
            raise Unclear(f"{match[0]!r} is neither arithmetic nor part of an English word.")
        if match["number"]:
            phrase.tokens.append(Amount(_number(match[0])))
        elif match[0].lower() in ("/", "per") and following and _is_a_name(following):
            _add_per(phrase, found.pop(0)[0], suffixes)
        elif match["sign"] or match["times"]:
            _add_sign(phrase, match, following)
        else:
            _add_word(phrase, match, following, suffixes)
    if not any(isinstance(token, Amount) for token in phrase.tokens):
        raise Unclear("It has no number.")
    _widen_a_last_suffix(phrase)
    return phrase


def _number(text: str) -> float:
    digits, _, exponent = re.sub(r"[ _']", "", text.lower()).partition("e")
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?", digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}(\.\d{3}){2,}", digits):
        digits = digits.replace(".", "")
    elif re.fullmatch(r"\d+,\d+", digits):  # not in threes, so the comma is a decimal point
        digits = digits.replace(",", ".")
    elif "," in digits:
        raise Unclear(f"In {text}, write a decimal with a point, and keep commas for thousands.")
    elif digits.count(".") > 1:
        raise Unclear(f"{text} has more than one decimal point.")
    return float(f"{digits}e{exponent or 0}")


def _is_a_name(match: re.Match[str]) -> bool:
    return bool(match["word"]) and match[0].lower() not in (*FUNCTIONS, "e", "%")


def _add_per(phrase: Phrase, word: str, suffixes: Mapping[str, Amount]) -> None:
    """After "per", a time makes a rate. A word like "rank" or "byte" only says what is counted."""
    worth = suffixes.get(word.lower())
    if not phrase.tokens:
        phrase.words.append(word)
    elif not phrase.has_value or (worth is None and len(word) == 1):
        raise Unclear(f"{word!r} stands where a number should be.")
    elif worth and worth.seconds:
        phrase.tokens.append(Suffix(Amount(1 / worth.value, seconds=-1)))
        phrase.suffixes.append(word)
    elif worth and word.lower() not in ("b", "byte"):
        raise Unclear(f"Put a number before {word!r}, or leave it out.")


def _add_sign(phrase: Phrase, match: re.Match[str], following: re.Match[str] | None) -> None:
    """An x with a number on both sides multiplies. Otherwise it only marks a ratio."""
    if match["times"]:
        is_operand = following and (following["number"] or following[0] in ("(", *FUNCTIONS))
        if not (phrase.has_value and is_operand):
            return
    sign = match["sign"] or "*"
    if sign not in "()" and phrase.words and not phrase.tokens:
        raise Unclear(f"{phrase.words[-1]!r} stands where a number should be.")
    phrase.tokens.append(sign)
    phrase.is_worked_out |= sign not in "()"


def _add_word(
    phrase: Phrase,
    match: re.Match[str],
    following: re.Match[str] | None,
    suffixes: Mapping[str, Amount],
) -> None:
    word = match[0].lower()
    next_one = following[0] if following else ""
    before = match.string[: match.start()].lower()
    touches_a_number = before[-1:].isdigit()
    follows_a_word = bool(phrase.words) and before.endswith(f" {phrase.words[-1]} ")
    if word in FUNCTIONS and next_one == "(":
        phrase.tokens.append(word)
    elif word == "e" and (phrase.tokens or next_one in ("^", "/", "*")):
        phrase.tokens.append(Amount(math.e))
    elif word in suffixes and phrase.has_value and not follows_a_word:
        phrase.tokens.append(Suffix(suffixes[word]))
        phrase.suffixes.append(match[0])
    elif word in suffixes:
        raise Unclear(f"{match[0]!r} must come right after its number.")
    elif phrase.tokens and not phrase.has_value:
        raise Unclear(f"{match[0]!r} stands where a number should be.")
    elif match.string[match.end() :].startswith("("):
        raise Unclear(f"There is no function {match[0]!r}. There are {', '.join(FUNCTIONS)}.")
    elif meant := difflib.get_close_matches(word, _LARGE, n=1, cutoff=0.8):
        raise Unclear(f"Is {match[0]!r} meant to be {meant[0]!r}?")
    elif touches_a_number or (phrase.tokens and len(word) == 1 and word not in "ai"):
        raise Unclear(f"{match[0]!r} is not a unit that is known here.")
    else:
        phrase.words.append(word)
        phrase.has_unknown_unit |= phrase.has_value


def _widen_a_last_suffix(phrase: Phrase) -> None:
    """In "1/8 MiB" and "5 + 2 ms" the one unit is that of the whole, and not of the last number."""
    *body, last = phrase.tokens
    if not isinstance(last, Suffix):
        return
    others = [token.worth for token in body if isinstance(token, Suffix)]
    if last.worth.dimension == PLAIN:
        is_a_word = len(phrase.suffixes[-1]) > 2 or phrase.suffixes[-1] == "%"  # not as in 8/4k
        is_of_the_whole = is_a_word and not others and "+" not in body and "-" not in body
    else:
        is_of_the_whole = all(worth.dimension == PLAIN for worth in others)
    if is_of_the_whole:
        phrase.tokens = ["(", *body, ")", last]
